//! What strings encode: base64, raw numbers, CSV and Unicode.

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::prelude::*;
use super::ragged::{rows_of, splits_of};
use super::text::{parse_numbers, strings};
use super::tokens::{NewStrings, rewrite};
use crate::ops::value::tensor_bytes;
use crate::tensor::Data;

/// As `DecodeBase64` takes it.
pub(crate) const WEB_SAFE_BASE64: GeneralPurpose = GeneralPurpose::new(
    &URL_SAFE,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub static ROWS: &[Row] = &[
    like("EncodeBase64", "A -> A").run(|call| {
        let engine =
            GeneralPurpose::new(&URL_SAFE, GeneralPurposeConfig::new().with_encode_padding(call.flag("pad")));
        rewrite(call, &|bytes| Ok(engine.encode(bytes).into()))
    }),
    like("DecodeBase64", "A -> A").run(|call| {
        rewrite(call, &|text| {
            WEB_SAFE_BASE64.decode(text).map_err(|_| invalid("a string is not web-safe base64, with - and _"))
        })
    }),
    like("DecodeRaw DecodePaddedRaw", "A -> [A,?]").run(raw_numbers),
    like("DecodeCSV", "A -> A").run_many(csv),
    like("UnicodeDecode UnicodeDecodeWithOffsets", "-> [?]").run_many(code_points),
    like("UnicodeEncode", "-> [?]").run(from_code_points),
    like("UnicodeTranscode", "A -> A").run(|call| {
        let policy = Policy::of(call)?;
        rewrite(call, &|text| {
            call.machine.afford_tensor(DType::COMPLEX128, &[text.len(), 3])?;
            Ok(String::from_iter(policy.decode(text)?.iter().map(|found| found.1)).into())
        })
    }),
];

fn raw_numbers(call: &mut Call) -> Res<Tensor> {
    let all = strings(call.tensor(0)?)?;
    let dtype = call.dtype();
    let width = dtype.width().ok_or_else(|| invalid(format!("bytes cannot be read as {dtype}")))?;
    let is_padded = call.op == "DecodePaddedRaw";
    let length = if is_padded {
        moves::checked(call.scalar(1)?, usize::MAX)?
    } else {
        all.first().map_or(0, Vec::len)
    };
    ensure_runs!(is_padded || all.iter().all(|bytes| bytes.len() == length), "its strings differ in length");
    ensure_runs!(length.is_multiple_of(width), "{length} bytes are not a whole number of {dtype} values");
    call.machine.afford_tensor(DType::UINT16, &[all.len(), length])?;
    let mut joined = vec![0; all.len() * length];
    for (row, bytes) in joined.chunks_mut(length.max(1)).zip(all) {
        let kept = bytes.len().min(length);
        row[..kept].copy_from_slice(&bytes[..kept]);
    }
    if !call.flag("little_endian") {
        joined.chunks_mut(dtype.word_width()).for_each(<[u8]>::reverse);
    }
    let dims = [call.tensor(0)?.dims(), &[length / width]].concat();
    Ok(Tensor::from_data(dtype, dims, Data::from_slice(dtype, &joined)?)?)
}

/// The fields of one line. Within quotes, two quotes stand for one.
fn fields(mut rest: &[u8], delimiter: u8, has_quotes: bool) -> Res<Vec<Vec<u8>>> {
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let mut field = Vec::new();
        if has_quotes && rest[0] == b'"' {
            while let [b'"', quoted @ ..] = rest {
                let end = memchr::memchr(b'"', quoted).ok_or_else(|| invalid("a quote is not closed"))?;
                rest = &quoted[end + 1..];
                field.extend(&quoted[..end + usize::from(rest.starts_with(b"\""))]);
            }
        } else {
            let is_plain =
                |byte: &&u8| ![delimiter, b'\n', b'\r'].contains(byte) && !(has_quotes && **byte == b'"');
            field.extend(rest.iter().take_while(is_plain));
            rest = &rest[field.len()..];
        }
        fields.push(field);
        match rest {
            [] => {}
            [next, after @ ..] if *next == delimiter => {
                fields.extend(after.is_empty().then(Vec::new));
                rest = after;
            }
            _ => return Err(invalid("a quote or a line break is inside a field")),
        }
    }
    Ok(fields)
}

fn csv(call: &mut Call) -> Res<Vec<Value>> {
    let records = call.tensor(0)?.clone();
    // A byte may be a whole field.
    call.reserve(DType::STRING, &[tensor_bytes(&records) as usize, 4])?;
    let &[delimiter] = call.attrs.str("field_delim")?.as_bytes() else {
        return Err(invalid("field_delim must be one character"));
    };
    let absent = call.attrs.str("na_value")?.as_bytes();
    let selected = call.attrs.ints("select_cols").unwrap_or_default();
    let mut columns = vec![Vec::new(); call.outputs.len()];
    for (at, record) in strings(&records)?.iter().enumerate() {
        let all = fields(record, delimiter, call.flag("use_quote_delim"))?.into_iter().zip(0..);
        let own: Vec<_> = all.filter(|field| selected.is_empty() || selected.contains(&field.1)).collect();
        ensure_runs!(
            own.len() == columns.len(),
            "Expect {} fields but have {} in record {at}",
            columns.len(),
            own.len()
        );
        columns.iter_mut().zip(own).for_each(|(column, field)| column.push(field.0));
    }
    let column = |(index, mut fields): (usize, Vec<Vec<u8>>)| {
        let default = call.tensor(index + 1)?;
        let is_given = |field: &Vec<u8>| !field.is_empty() && field != absent;
        let mut given = default.len()..;
        let mut picks = Vec::with_capacity(fields.len());
        for (at, field) in fields.iter().enumerate() {
            ensure_runs!(
                is_given(field) || !default.is_empty(),
                "Field {index} is required but missing in record {at}!"
            );
            picks.extend(if is_given(field) { given.next() } else { Some(0) });
        }
        fields.retain(is_given);
        let texts = Tensor::from_vec([fields.len()], fields)?;
        let values =
            if default.dtype() == DType::STRING { texts } else { parse_numbers(&texts, default.dtype())? };
        call.afford_copies(default.dtype(), &[records.len(), call.outputs.len()], &[default])?;
        let all = moves::join(&[default, &values], 1, vec![default.len() + values.len()])?;
        Ok(moves::take(&all, &picks, 1, records.dims().to_vec())?.into())
    };
    columns.into_iter().enumerate().map(column).collect()
}

/// What a Unicode op does about faults in its text.
struct Policy<'a> {
    errors: &'a str,
    replacement: char,
    replaces_controls: bool,
}

impl<'a> Policy<'a> {
    fn of(call: &Call<'a>) -> Res<Self> {
        for encoding in ["input_encoding", "output_encoding"].iter().flat_map(|name| call.attrs.str(name)) {
            let is_utf8 = encoding.eq_ignore_ascii_case("utf-8") || encoding.eq_ignore_ascii_case("utf8");
            ensure_runs!(is_utf8, "there is no kernel for the encoding {encoding}");
        }
        let replacement = u32::try_from(call.attrs.int("replacement_char")?).ok().and_then(char::from_u32);
        Ok(Self {
            errors: call.attrs.str("errors")?,
            replacement: replacement.ok_or_else(|| invalid("replacement_char is not a character"))?,
            replaces_controls: call.flag("replace_control_characters"),
        })
    }

    /// What stands for a character, or for something that is not one.
    fn judge(&self, found: Option<char>) -> Res<Option<char>> {
        match (found.filter(|&found| !(self.replaces_controls && found < ' ')), self.errors) {
            (Some(found), _) => Ok(Some(found)),
            (None, "strict") => Err(invalid("its input is not valid Unicode")),
            (None, "ignore") => Ok(None),
            (None, _) => Ok(Some(self.replacement)),
        }
    }

    /// Each character, after the offset at which it starts.
    fn decode(&self, text: &[u8]) -> Res<Vec<(usize, char)>> {
        let mut decoded = Vec::new();
        let mut start = 0;
        for chunk in text.utf8_chunks() {
            let valid = chunk.valid().chars().map(|found| (Some(found), found.len_utf8()));
            for (found, size) in valid.chain([(None, chunk.invalid().len())]).filter(|pair| pair.1 > 0) {
                decoded.extend(self.judge(found)?.map(|kept| (start, kept)));
                start += size;
            }
        }
        Ok(decoded)
    }
}

fn code_points(call: &mut Call) -> Res<Vec<Value>> {
    let policy = Policy::of(call)?;
    call.machine.afford_tensor(DType::COMPLEX128, &[tensor_bytes(call.tensor(0)?) as usize, 4])?;
    let rows = strings(call.tensor(0)?)?.iter().map(|text| policy.decode(text)).collect::<Res<Vec<_>>>()?;
    let outputs = [
        splits_of(rows.iter().map(Vec::len), call.dtype())?,
        Tensor::new(Vec::from_iter(rows.iter().flatten().map(|found| found.1 as i32)))?,
        Tensor::new(Vec::from_iter(rows.iter().flatten().map(|found| found.0 as i64)))?,
    ];
    Ok(outputs.into_iter().take(call.outputs.len()).map(Value::from).collect())
}

fn from_code_points(call: &mut Call) -> Res<Tensor> {
    let policy = Policy::of(call)?;
    let codes = call.ints(0)?;
    let mut made = NewStrings::default();
    for row in rows_of(&call.ints(1)?, codes.len())? {
        let character =
            |&code: &i64| policy.judge(u32::try_from(code).ok().and_then(char::from_u32)).transpose();
        made.push(call, codes[row].iter().filter_map(character).collect::<Res<String>>()?.into())?;
    }
    made.into_vector()
}
