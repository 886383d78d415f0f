//! numpy's `.npy` arrays, and `.npz` archives of them.
//!
//! ```
//! use tfscope::tensor::{Tensor, TensorHandle, npy};
//! let (tensor, mut file) = (Tensor::new([[1.5f32, 2.0]])?, Vec::new());
//! npy::write(&mut file, &TensorHandle::new(tensor.clone()))?;
//! assert_eq!(npy::read(&mut &file[..])?, tensor);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use nom::branch::alt;
use nom::bytes::complete::take_till;
use nom::character::complete::{alpha1, char, multispace0, one_of, usize as number};
use nom::combinator::opt;
use nom::multi::many0;
use nom::sequence::{delimited, separated_pair, terminated};
use nom::{IResult, Parser};

use super::{DType, Data, Shape, Tensor, TensorError, TensorHandle};
use super::{Element, with_data};
use crate::source::ReadError;
use crate::task::Task;

const MAGIC: &[u8] = b"\x93NUMPY";
const LONGEST_HEADER: u32 = 1 << 16;
/// The most bytes read into memory, or written out from a few values that repeat.
const MOST_BYTES: u64 = 4 << 30;

/// numpy's code for each dtype that it has.
const CODES: &[(&str, DType)] = &[
    ("b1", DType::BOOL),
    ("u1", DType::UINT8),
    ("i1", DType::INT8),
    ("u2", DType::UINT16),
    ("i2", DType::INT16),
    ("u4", DType::UINT32),
    ("i4", DType::INT32),
    ("u8", DType::UINT64),
    ("i8", DType::INT64),
    ("f2", DType::HALF),
    ("f4", DType::FLOAT),
    ("f8", DType::DOUBLE),
    ("c8", DType::COMPLEX64),
    ("c16", DType::COMPLEX128),
];

fn invalid(reason: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

/// Reads a `.npy` file.
pub fn load(path: &Path) -> Result<Tensor, ReadError> {
    File::open(path).and_then(|mut file| read(&mut file)).map_err(|cause| ReadError::io(path, cause))
}

/// Reads a `.npz` file: each array with its key.
pub fn load_npz(path: &Path) -> Result<Vec<(String, Tensor)>, ReadError> {
    File::open(path)
        .and_then(|file| read_npz(BufReader::new(file)))
        .map_err(|cause| ReadError::io(path, cause))
}

/// Reads an archive, compressed or not.
pub fn read_npz(input: impl Read + Seek) -> io::Result<Vec<(String, Tensor)>> {
    let mut archive = zip::ZipArchive::new(input)
        .map_err(|_| invalid("this is not a .npz archive; write one with numpy.savez"))?;
    let count = archive.len();
    let entry = |index| {
        let mut file = archive.by_index(index)?;
        let name = String::from_utf8_lossy(file.name_raw()).into_owned();
        let key = name.strip_suffix(".npy").unwrap_or(&name).to_owned();
        // The archive's checksum is compared only once the end is reached.
        let tensor = read(&mut file).and_then(|tensor| file.read(&mut [0]).and(Ok(tensor)));
        tensor.map_err(|error| invalid(format!("{key}: {error}"))).map(|tensor| (key, tensor))
    };
    (0..count).map(entry).collect()
}

#[derive(Debug, Clone)]
enum Literal<'a> {
    Text(&'a str),
    Word(&'a str),
    Tuple(Vec<usize>),
}

fn quoted(text: &str) -> IResult<&str, &str> {
    delimited(one_of("'\""), take_till(|c| "'\"".contains(c)), one_of("'\"")).parse(text)
}

fn mark<'a>(mark: char) -> impl Parser<&'a str, Output = char, Error = nom::error::Error<&'a str>> {
    delimited(multispace0, char(mark), multispace0)
}

/// The Python dict in a header.
fn dict(text: &str) -> IResult<&str, Vec<(&str, Literal<'_>)>> {
    let tuple = delimited(mark('('), many0(terminated(number, (opt(char('L')), opt(mark(','))))), mark(')'));
    let literal = alt((quoted.map(Literal::Text), alpha1.map(Literal::Word), tuple.map(Literal::Tuple)));
    let entry = terminated(separated_pair(quoted, mark(':'), literal), opt(mark(',')));
    delimited(mark('{'), many0(entry), mark('}')).parse(text)
}

/// Reads `len` bytes, with memory for only those that are really there.
fn cut_short(found: u64, len: u64) -> io::Error {
    invalid(format!("the array is cut short: {found} of {len} bytes are there"))
}

fn take(input: &mut dyn Read, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match input.take(len).read_to_end(&mut bytes)? as u64 {
        found if found < len => Err(cut_short(found, len)),
        _ => Ok(bytes),
    }
}

/// Reads one array. Byte strings and Unicode strings both become `string`.
pub fn read(input: &mut dyn Read) -> io::Result<Tensor> {
    let foreign = || invalid("this is not a .npy array; write one with numpy.save");
    let start = take(input, 8).ok().filter(|start| start.starts_with(MAGIC)).ok_or_else(foreign)?;
    let len = take(input, if start[6] == 1 { 2 } else { 4 })?;
    let len = len.iter().rfold(0, |len, &byte| len << 8 | u32::from(byte));
    let header = take(input, len.min(LONGEST_HEADER).into())?;
    let header = String::from_utf8_lossy(&header);
    let entries = dict(&header).map(|parsed| parsed.1).unwrap_or_default();
    let get = |key| entries.iter().find(|entry| entry.0 == key).map(|entry| &entry.1);
    let (Some(Literal::Text(code)), Some(Literal::Word(fortran)), Some(Literal::Tuple(dims))) =
        (get("descr"), get("fortran_order"), get("shape"))
    else {
        return Err(invalid("the array's header is damaged, or describes a record type"));
    };
    let tensor = read_values(input, code, dims)?;
    if *fortran != "True" {
        return Ok(tensor);
    }
    let dtype = tensor.dtype();
    let data = TensorHandle::new(tensor).read_column_major().map_err(invalid)?;
    Tensor::from_data(dtype, dims.clone(), data).map_err(invalid)
}

fn read_values(input: &mut dyn Read, descr: &str, dims: &[usize]) -> io::Result<Tensor> {
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let letters =
        |kind| code.strip_prefix(kind)?.parse::<u32>().ok().filter(|&len| len > 0).map(|len| len as usize);
    let (dtype, width) = match (CODES.iter().find(|known| known.0 == code), letters('S'), letters('U')) {
        (Some(&(_, dtype)), ..) => (dtype, dtype.width().unwrap_or(1)),
        (_, Some(len), _) => (DType::STRING, len),
        (.., Some(len)) => (DType::STRING, len * 4),
        _ if code.starts_with('O') => {
            return Err(invalid(
                "the array holds pickled Python objects; save strings as array.astype(bytes)",
            ));
        }
        _ => return Err(invalid(format!("numpy's type '{descr}' is not one that TensorFlow has"))),
    };
    let shape = Shape::known(dims);
    let size =
        shape.elements().and_then(|count| count.checked_mul(width as u64)).filter(|&size| size <= MOST_BYTES);
    let size = size.ok_or_else(|| invalid(format!("an array of shape {shape} is over 4 GiB")))?;
    // Memory is taken only as bytes arrive, since a header may claim any size.
    let mut data = Data::empty(dtype).map_err(invalid)?;
    let mut bytes = Vec::new();
    let step = (1usize << 18).next_multiple_of(width);
    for start in (0..size).step_by(step) {
        let wanted = (size - start).min(step as u64);
        bytes.clear();
        let found = input.take(wanted).read_to_end(&mut bytes)? as u64;
        if found < wanted {
            return Err(cut_short(start + found, size));
        }
        if descr.starts_with('>') && !code.starts_with('S') {
            let word = if dtype == DType::STRING { 4 } else { dtype.word_width() };
            bytes.chunks_mut(word).for_each(<[u8]>::reverse);
        }
        let mut more = match dtype {
            DType::STRING => {
                Data::Str(bytes.chunks(width).map(|text| unpadded(text, code.starts_with('U'))).collect())
            }
            _ => Data::from_slice(dtype, &bytes).map_err(invalid)?,
        };
        with_data!(&mut data, all => all.append(Element::view_mut(&mut more).unwrap_or(&mut Vec::new())));
    }
    Tensor::from_data(dtype, dims, data).map_err(invalid)
}

fn unpadded(padded: &[u8], is_unicode: bool) -> Vec<u8> {
    let letter = |&code| char::from_u32(u32::from_le_bytes(code)).unwrap_or(char::REPLACEMENT_CHARACTER);
    let mut text = match is_unicode {
        true => padded.as_chunks().0.iter().map(letter).collect::<String>().into_bytes(),
        false => padded.to_vec(),
    };
    text.truncate(text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    text
}

/// The dtype that numpy will see: bfloat16 and minifloats widen, and quantized types become plain.
pub(crate) fn written_dtype(dtype: DType) -> Result<DType, TensorError> {
    if dtype == DType::BFLOAT16 || dtype.is_minifloat() {
        return Ok(DType::FLOAT);
    }
    let held = Data::empty(dtype)?;
    Ok(CODES
        .iter()
        .map(|known| known.1)
        .find(|&plain| Data::empty(plain).is_ok_and(|data| data == held))
        .unwrap_or(dtype))
}

/// Streams a tensor out as one array, after verifying its checksum. Strings become numpy's
/// fixed-width byte strings.
pub fn write(out: &mut dyn Write, tensor: &TensorHandle) -> io::Result<()> {
    let dtype = tensor.dtype();
    let task = Task::default();
    let written = written_dtype(dtype).map_err(invalid)?;
    tensor.verify(&task).map_err(invalid)?;
    let (code, width) = match CODES.iter().find(|known| known.1 == written) {
        Some(known) => (format!("<{}", known.0), written.width().unwrap_or(1)),
        None => {
            let longest = tensor.stats(&task).map_err(invalid)?.max.map_or(1, |len| (len as usize).max(1));
            (format!("|S{longest}"), longest)
        }
    };
    let is_expanded = tensor.elements() > 0 && tensor.stored_elements().map_err(invalid)? < tensor.elements();
    if is_expanded && tensor.elements().saturating_mul(width as u64) > MOST_BYTES {
        return Err(invalid("its few stored values would expand to over 4 GiB; take a slice"));
    }
    let dims: String = tensor.dims().iter().map(|size| format!("{size}, ")).collect();
    let header = format!("{{'descr': '{code}', 'fortran_order': False, 'shape': ({}), }}", dims.trim_end());
    let len = (header.len() + 11).next_multiple_of(64) - 10;
    out.write_all(
        &[MAGIC, &[1, 0], &(len as u16).to_le_bytes(), format!("{header:0$}\n", len - 1).as_bytes()].concat(),
    )?;
    for chunk in tensor.chunks() {
        match chunk.map_err(invalid)? {
            Data::Str(strings) => strings.into_iter().try_for_each(|mut string| {
                string.resize(width, 0);
                out.write_all(&string)
            })?,
            data if Some(width) != dtype.width() => {
                let widened =
                    (0..data.len()).filter_map(|index| data.number(dtype, index)).map(|value| value as f32);
                out.write_all(bytemuck::cast_slice(&widened.collect::<Vec<_>>()))?;
            }
            data => out.write_all(data.as_bytes().unwrap_or_default())?,
        }
    }
    Ok(())
}

/// Streams tensors out as an archive, each under its key. A repeated key is written once.
pub fn write_npz(out: impl Write + Seek, arrays: &[(String, TensorHandle)]) -> io::Result<()> {
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    let mut archive = zip::ZipWriter::new(out);
    let mut written = std::collections::HashSet::new();
    for (key, tensor) in arrays.iter().filter(|array| written.insert(&array.0)) {
        archive.start_file(format!("{key}.npy"), options.large_file(true))?;
        write(&mut archive, tensor)
            .map_err(|error| io::Error::new(error.kind(), format!("{key}: {error}")))?;
    }
    Ok(archive.finish().map(drop)?)
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::*;

    fn array(header: &str, values: &[u8]) -> io::Result<Tensor> {
        read(&mut &[MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes(), values].concat()[..])
    }

    fn samples() -> Vec<(String, TensorHandle)> {
        let tensors = [
            Tensor::new([[true], [false]]),
            Tensor::new(f16::ONE),
            Tensor::new(["né".to_owned(), String::new()]),
            Tensor::from_vec([0, 3], Vec::<i64>::new()),
            Tensor::from_vec([1], vec![[1.0f32, -2.0]]),
        ];
        tensors
            .into_iter()
            .enumerate()
            .map(|(n, tensor)| (format!("a/{n}:0"), TensorHandle::new(tensor.unwrap())))
            .collect()
    }

    fn archive() -> Vec<u8> {
        let mut file = io::Cursor::new(Vec::new());
        write_npz(&mut file, &samples()).unwrap();
        file.into_inner()
    }

    #[test]
    fn archives_come_back_equal() {
        let want: Vec<_> =
            samples().into_iter().map(|(key, handle)| (key, handle.to_tensor().unwrap())).collect();
        assert_eq!(read_npz(io::Cursor::new(archive())).unwrap(), want);
    }

    #[test]
    fn what_numpy_lacks_is_widened() {
        let mut file = Vec::new();
        write(&mut file, &TensorHandle::new(Tensor::new([bf16::from_f32(1.5)]).unwrap())).unwrap();
        assert_eq!(read(&mut &file[..]).unwrap(), Tensor::new([1.5f32]).unwrap());
    }

    #[test]
    fn column_order_byte_order_and_unicode() {
        let fortran = array(
            "{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L)}",
            b"\0\x01\0\x04\0\x02\0\x05\0\x03\0\x06",
        );
        assert_eq!(fortran.unwrap(), Tensor::new([[1i16, 2, 3], [4, 5, 6]]).unwrap());
        let unicode = array("{'descr': '<U2', 'fortran_order': False, 'shape': (), }", b"\xe9\0\0\0\0\0\0\0");
        assert_eq!(unicode.unwrap(), Tensor::new("é".to_owned()).unwrap());
    }

    #[test]
    fn each_refusal_names_its_cause() {
        for (code, shape, want) in
            [("|O", "(1,)", "pickled"), ("<f4", "(9,)", "cut short"), ("<f4", "(99999999999,)", "4 GiB")]
        {
            let header = format!("{{'descr': '{code}', 'fortran_order': False, 'shape': {shape}}}");
            assert!(array(&header, b"1234").unwrap_err().to_string().contains(want), "{want}");
        }
    }

    #[test]
    fn damage_is_refused_without_a_panic() {
        let mut single = Vec::new();
        write(&mut single, &samples()[2].1).unwrap();
        assert!(
            crate::tensor::mutations(&single, 2000).filter(|bytes| read(&mut &bytes[..]).is_err()).count()
                > 0
        );
        let refused = crate::tensor::mutations(&archive(), 2000)
            .filter(|bytes| read_npz(io::Cursor::new(bytes)).is_err());
        assert!(refused.count() > 0);
    }
}
