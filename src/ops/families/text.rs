//! Strings: their case, their length, joining them and reading numbers from them.

use super::gather::{after_prefix, keys};
use super::prelude::*;
use crate::ops::cast;
use crate::ops::numerals::{parse_float, parse_integer};
use crate::ops::value::tensor_bytes;
use crate::tensor::Element;

pub static ROWS: &[Row] = &[
    like("DecodeCompressed DecodeJSONExample UnicodeScript", "A -> A"),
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
    like("StringToNumber", "A -> A").run(|call| parse_numbers(call.tensor(0)?, call.dtype())),
    op("StringJoin", join_shape).run(|call| concatenate(call, call.attrs.str("separator")?.as_bytes())),
    op("ReduceJoin", super::reduce::reduced).run(join_along),
    op("UnsortedSegmentJoin", |site| {
        site.beyond_importer()?;
        Ok(dims::chain(&shape([site.size(2)?]), &after_prefix(site, 0, site.shape(1))?))
    })
    .run(join_segments)
    .scratch(Scratch::PerElement { first_input: 48, other_inputs: 8, outputs: 72 }),
    like("StringFormat", "-> []"),
    like("Fingerprint", "~-> [?,?]"),
    like("SerializeTensor", "-> []"),
    like("EncodeProto", "~[A,?] -> A"),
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

/// Reads each string as a number.
pub(super) fn parse_numbers(texts: &Tensor, dtype: DType) -> Res<Tensor> {
    match dtype {
        DType::DOUBLE => to_number(texts, parse_float::<f64>),
        DType::INT32 => to_number(texts, parse_integer::<i32>),
        DType::INT64 => to_number(texts, parse_integer::<i64>),
        DType::UINT32 => to_number(texts, parse_integer::<u32>),
        DType::UINT64 => to_number(texts, parse_integer::<u64>),
        _ => cast(&to_number(texts, parse_float::<f32>)?, dtype),
    }
}

fn to_number<T: Element>(texts: &Tensor, parse: fn(&[u8]) -> Option<T>) -> Res<Tensor> {
    let number = |text: &Vec<u8>| {
        parse(text).ok_or_else(|| {
            let text = String::from_utf8_lossy(text);
            invalid(format!("StringToNumberOp could not correctly convert string: {text}"))
        })
    };
    Ok(Tensor::from_vec(texts.dims(), strings(texts)?.iter().map(number).collect::<Res<_>>()?)?)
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

fn join_segments(call: &mut Call) -> Res<Tensor> {
    let all = strings(call.tensor(0)?)?;
    let separator = call.attrs.str("separator")?.as_bytes();
    let dims = call.dims()?;
    let run = call.count()? / dims[0];
    let mut parts = vec![Vec::new(); call.count()?];
    for (&id, row) in call.ints(1)?.iter().zip(all.chunks(run)) {
        let own = &mut parts[moves::checked(id, dims[0])? * run..];
        own.iter_mut().zip(row).for_each(|(parts, text)| parts.push(&text[..]));
    }
    call.machine.afford_tensor(DType::UINT8, &[all.len(), separator.len()])?;
    Ok(Tensor::from_vec(dims, parts.iter().map(|parts| parts.join(separator)).collect())?)
}
