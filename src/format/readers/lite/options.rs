//! An operator's options as attrs.

use prost::Message;

use super::flat::{Result, Table};
use super::flex::Flex;
use crate::catalog::lite::{self, FLEX_PREFIX, OptionField};
use crate::proto::attr_value::{ListValue, Value};
use crate::proto::{AttrValue, NodeDef};
use crate::source::Span;
use crate::tensor::DType;

/// Longer custom options are compiled code, such as an accelerator's, and stay on disk.
pub(super) const LONGEST_CUSTOM: u64 = 64 << 10;

/// The dtype that the schema's `TensorType` numbers so.
pub(super) fn dtype(code: i64) -> Option<DType> {
    let name = lite::enum_values("TensorType")?.get(usize::try_from(code).ok()?)?;
    DType::from_name(&name.to_lowercase())
}

/// Every field of a table of builtin options, the absent ones with their defaults.
pub(super) fn builtin(number: u32, table: &Table) -> Result<Vec<(&'static str, AttrValue)>> {
    let value =
        |field: &OptionField| if field.is_vector { vector(field, table) } else { single(field, table) };
    lite::option_fields(number).iter().map(|field| Ok((field.name, value(field)?))).collect()
}

fn single(field: &OptionField, table: &Table) -> Result<AttrValue> {
    let slot = field.slot;
    let number = match field.element {
        "string" => return Ok(Value::S(table.numbers(slot)?).into()),
        "f32" => return Ok(table.number::<f32>(slot)?.into()),
        _ if !table.has(slot) => field.default,
        "i64" => table.number(slot)?,
        "i32" => table.number::<i32>(slot)?.into(),
        "u32" => table.number::<u32>(slot)?.into(),
        // An enum's first byte is all that any of its values needs.
        _ => table.number::<u8>(slot)?.into(),
    };
    let named = || match field.element {
        "bool" => Some((number != 0).into()),
        "TensorType" => dtype(number).map(Into::into),
        name => lite::enum_values(name)?.get(usize::try_from(number).ok()?).map(|&value| value.into()),
    };
    Ok(named().unwrap_or_else(|| number.into()))
}

fn vector(field: &OptionField, table: &Table) -> Result<AttrValue> {
    let slot = field.slot;
    let mut list = ListValue::default();
    match field.element {
        "u8" => return Ok(Value::S(table.numbers(slot)?).into()),
        "f32" => list.f = table.numbers(slot)?,
        "bool" => list.b = table.numbers::<u8>(slot)?.iter().map(|&byte| byte != 0).collect(),
        "i64" => list.i = table.numbers(slot)?,
        _ => list.i = table.numbers::<i32>(slot)?.into_iter().map(i64::from).collect(),
    }
    Ok(list.into())
}

/// A custom op's options, if they are a map of plain values, or a Flex op's attrs.
pub(super) fn custom(op: &str, options: &Span) -> Option<Vec<(String, AttrValue)>> {
    let bytes = Some(options).filter(|options| options.len() <= LONGEST_CUSTOM)?.to_vec().ok()?;
    let root = Flex::root(&bytes)?;
    if op.starts_with(FLEX_PREFIX) {
        // The op's name, then its NodeDef.
        return Some(NodeDef::decode(root.element(1)?.bytes()?).ok()?.attr.into_iter().collect());
    }
    root.attrs()
}

/// The attr that TensorFlow's ops name a function in, for an option that numbers a subgraph.
pub(super) fn function_attr(op: &str, option: &str) -> Option<&'static str> {
    Some(match option {
        "then_subgraph_index" => "then_branch",
        "else_subgraph_index" => "else_branch",
        "cond_subgraph_index" => "cond",
        "body_subgraph_index" => "body",
        "branch_subgraph_indices" => "branches",
        "update_computation_subgraph_index" => "update_computation",
        "comparator_subgraph_index" => "comparator",
        "init_subgraph_index" | "decomposition_subgraph_index" => "f",
        "subgraph" if op == "CALL" => "f",
        _ => return None,
    })
}
