//! Strings and parsed examples.

use super::gather::keys;
use super::prelude::*;
use crate::ops::cast;
use crate::ops::numerals::{parse_float, parse_integer};
use crate::ops::value::tensor_bytes;
use crate::tensor::Element;

pub static ROWS: &[Row] = &[
    like(
        "StringToHashBucket StringToHashBucketStrong EncodeBase64 DecodeBase64 DecodeCompressed
         DecodeJSONExample UnicodeScript UnicodeTranscode",
        "A -> A",
    ),
    like("StringLower StringUpper", "A -> A").run(|call| {
        let is_upper = call.op == "StringUpper";
        let is_unicode = call.attrs.str("encoding")? == "utf-8";
        let convert = |text: &Vec<u8>| match (str::from_utf8(text).ok().filter(|_| is_unicode), is_upper) {
            (Some(text), true) => text.to_uppercase().into_bytes(),
            (Some(text), false) => text.to_lowercase().into_bytes(),
            (None, true) => text.to_ascii_uppercase(),
            (None, false) => text.to_ascii_lowercase(),
        };
        Ok(Tensor::from_vec(call.dims()?, strings(call.tensor(0)?)?.iter().map(convert).collect())?)
    }),
    like("StringLength", "A -> A").run(length),
    like("StringToHashBucketFast", "A -> A").run(hash_bucket),
    like("StringToNumber", "A -> A").run(|call| match call.dtype() {
        DType::DOUBLE => to_number(call, parse_float::<f64>),
        DType::INT32 => to_number(call, parse_integer::<i32>),
        DType::INT64 => to_number(call, parse_integer::<i64>),
        DType::UINT32 => to_number(call, parse_integer::<u32>),
        DType::UINT64 => to_number(call, parse_integer::<u64>),
        _ => cast(&to_number(call, parse_float::<f32>)?, call.dtype()),
    }),
    op("StringJoin", join_shape).run(|call| concatenate(call, call.attrs.str("separator")?.as_bytes())),
    op("ReduceJoin", super::reduce::reduced).run(join_along),
    like("StringFormat", "-> []"),
    like("UnicodeDecode UnicodeDecodeWithOffsets", "-> [?]"),
    like("UnicodeEncode", "-> [?]"),
    like("Fingerprint", "~-> [?,?]"),
    like("DecodeRaw DecodePaddedRaw", "A -> [A,?]"),
    like("DecodeCSV", "A -> A"),
    like("SerializeTensor", "-> []"),
    like("EncodeProto", "~[A,?] -> A"),
    each("ParseExample ParseExampleV2 ParseSingleExample", parse_example),
];

pub(super) fn strings(tensor: &Tensor) -> Res<&[Vec<u8>]> {
    tensor.as_slice().ok_or_else(|| invalid("an input does not hold strings"))
}

fn length(call: &mut Call) -> Res<Tensor> {
    let counts_all = call.attrs.str("unit")? == "BYTE";
    let length =
        |text: &Vec<u8>| text.iter().filter(|&&byte| counts_all || byte & 0xc0 != 0x80).count() as i64;
    call.finish(strings(call.tensor(0)?)?.iter().map(length).collect())
}

fn hash_bucket(call: &mut Call) -> Res<Tensor> {
    let buckets = call.attrs.int("num_buckets")?.max(1) as u64;
    call.finish(
        strings(call.tensor(0)?)?
            .iter()
            .map(|text| (farmhash::fingerprint64(text) % buckets) as i64)
            .collect(),
    )
}

fn to_number<T: Element>(call: &Call, parse: fn(&[u8]) -> Option<T>) -> Res<Tensor> {
    let number = |text: &Vec<u8>| {
        parse(text).ok_or_else(|| {
            let text = String::from_utf8_lossy(text);
            invalid(format!("StringToNumberOp could not correctly convert string: {text}"))
        })
    };
    Ok(Tensor::from_vec(call.dims()?, strings(call.tensor(0)?)?.iter().map(number).collect::<Res<_>>()?)?)
}

fn join_shape(site: &Site) -> Res<Shape> {
    let mut larger =
        site.inputs.iter().map(|input| &input.shape).filter(|shape| shape.rank() != Some(0)).peekable();
    let start = if larger.peek().is_some() { Shape::UNKNOWN } else { Shape::scalar() };
    larger.try_fold(start, |so_far, shape| dims::merge(&so_far, shape))
}

/// Joins the strings of all inputs, element by element.
pub(super) fn concatenate(call: &Call, separator: &[u8]) -> Res<Tensor> {
    let dims = call.dims()?;
    let inputs = call.tensors(0..call.inputs.len())?;
    let longest =
        |input: &&Tensor| keys(input).iter().map(|text| text.len()).max().unwrap_or(0) + separator.len();
    call.machine
        .afford((inputs.iter().map(longest).sum::<usize>() as u64).saturating_mul(call.count()? as u64))?;
    let parts = inputs.iter().map(|input| moves::broadcast_to(input, &dims)).collect::<Res<Vec<_>>>()?;
    let parts = parts.iter().map(strings).collect::<Res<Vec<_>>>()?;
    let joined = |at: usize| parts.iter().map(|part| &part[at][..]).collect::<Vec<_>>().join(separator);
    Ok(Tensor::from_vec(dims, (0..call.count()?).map(joined).collect())?)
}

fn join_along(call: &mut Call) -> Res<Tensor> {
    let input = call.tensor(0)?;
    let separator = call.attrs.str("separator")?.as_bytes();
    let rank = input.dims().len();
    // The axis that is listed first varies fastest.
    let joined = call.ints(1)?.iter().rev().map(|&axis| dims::axis(axis, rank)).collect::<Res<Vec<_>>>()?;
    let order: Vec<_> =
        (0..rank).filter(|axis| !joined.contains(axis)).chain(joined.iter().copied()).collect();
    ensure_runs!(order.len() == rank, "an axis is listed twice");
    call.machine.afford(tensor_bytes(input).saturating_add((input.len() * separator.len()) as u64))?;
    let moved = moves::transpose(input, &order)?;
    let run = input.len() / call.count()?;
    let all = strings(&moved)?;
    Ok(Tensor::from_vec(
        call.dims()?,
        (0..call.count()?).map(|at| all[at * run..][..run].join(separator)).collect(),
    )?)
}

fn parse_example(site: &mut Site) -> Res<()> {
    let batch = match site.op {
        "ParseExample" => shape(site.ranked::<1>(0)?),
        "ParseSingleExample" => shape(site.ranked::<0>(0)?),
        _ => site.at_most(0, 1).map(|()| site.shape(0).clone())?,
    };
    let sparse = site.attrs.dtypes("sparse_types")?.len();
    let rank = dims::rank_of(&batch) + Known(1);
    let sparse =
        [shape([Unknown, rank]), shape([Unknown]), shape([rank])].map(|part| vec![part; sparse]).concat();
    let dense: Vec<_> =
        site.attrs.shapes("dense_shapes")?.iter().map(|each| dims::chain(&batch, each)).collect();
    ensure_runs!(
        dense.len() == site.attrs.dtypes("Tdense")?.len(),
        "there must be one shape for each dense feature"
    );
    site.set_from(0, sparse.into_iter().chain(dense).chain(std::iter::repeat(shape([Unknown]))));
    Ok(())
}
