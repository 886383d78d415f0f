//! One attr value against its definition: kind, then minimum, then allowed values.

use crate::proto::attr_value::{ListValue, Value};
use crate::proto::{AttrValue, op_def::AttrDef};
use crate::tensor::DType;

/// What is wrong with an attr's value, in TensorFlow's words.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]

pub enum AttrFault {
    #[error("AttrValue had value with type '{found}' when '{wanted}' expected\n\t for attr '{attr}'")]
    Kind { attr: String, found: String, wanted: String },
    #[error("AttrValue missing value with expected type '{wanted}'\n\t for attr '{attr}'")]
    NoValue { attr: String, wanted: String },
    #[error("AttrValue {reason}\n\t for attr '{attr}'")]
    DType { attr: String, reason: String },
    #[error("Value for attr '{attr}' of {value} must be at least minimum {minimum}")]
    BelowMinimum { attr: String, value: i64, minimum: i64 },
    #[error("Length for attr '{attr}' of {len} must be at least minimum {minimum}")]
    TooShort { attr: String, len: usize, minimum: i64 },
    #[error("Value for attr '{attr}' of {value} is not in the list of allowed values: {allowed}")]
    NotAllowed { attr: String, value: String, allowed: String },
}

impl AttrFault {
    /// The attr at fault.
    pub fn attr(&self) -> &str {
        match self {
            Self::Kind { attr, .. }
            | Self::NoValue { attr, .. }
            | Self::DType { attr, .. }
            | Self::BelowMinimum { attr, .. }
            | Self::TooShort { attr, .. }
            | Self::NotAllowed { attr, .. } => attr,
        }
    }
}

fn lengths(list: &ListValue) -> [(&'static str, usize); 8] {
    [
        ("list(string)", list.s.len()),
        ("list(int)", list.i.len()),
        ("list(float)", list.f.len()),
        ("list(bool)", list.b.len()),
        ("list(type)", list.r#type.len()),
        ("list(shape)", list.shape.len()),
        ("list(tensor)", list.tensor.len()),
        ("list(func)", list.func.len()),
    ]
}

/// Checks a value against the definition of its attr.
pub fn check_attr(value: &AttrValue, def: &AttrDef) -> Result<(), AttrFault> {
    let attr = || def.name.clone();
    let wanted = def.r#type.as_str();
    // An empty list has no kind, and so suits every list attr.
    let lengths = value.list().map(lengths).unwrap_or_default();
    let len: usize = lengths.iter().map(|kind| kind.1).sum();
    let found = match &value.value {
        None => None,
        Some(Value::List(_)) => {
            lengths.iter().filter(|kind| kind.1 > 0).map(|kind| kind.0).min_by_key(|&kind| kind == wanted)
        }
        Some(Value::S(_)) => Some("string"),
        Some(Value::I(_)) => Some("int"),
        Some(Value::F(_)) => Some("float"),
        Some(Value::B(_)) => Some("bool"),
        Some(Value::Type(_)) => Some("type"),
        Some(Value::Shape(_)) => Some("shape"),
        Some(Value::Tensor(_)) => Some("tensor"),
        Some(Value::Func(_)) => Some("func"),
        Some(Value::Placeholder(_)) => Some("placeholder"),
    };
    match found {
        Some(found) if found != wanted => {
            return Err(AttrFault::Kind { attr: attr(), found: found.into(), wanted: wanted.into() });
        }
        None if !wanted.starts_with("list(") => {
            return Err(AttrFault::NoValue { attr: attr(), wanted: wanted.into() });
        }
        _ => {}
    }

    let (dtypes, strings, verb) = match &value.value {
        Some(Value::Type(number)) => (std::slice::from_ref(number), &[][..], "has"),
        Some(Value::S(bytes)) => (&[][..], std::slice::from_ref(bytes), "has"),
        Some(Value::List(list)) => (&list.r#type[..], &list.s[..], "contains"),
        _ => (&[][..], &[][..], ""),
    };
    if let Some(reason) = dtypes.iter().find_map(|&number| unusable(DType(number), verb)) {
        return Err(AttrFault::DType { attr: attr(), reason });
    }

    let minimum = def.minimum;
    match value.value {
        _ if !def.has_minimum => {}
        Some(Value::I(value)) if value < minimum => {
            return Err(AttrFault::BelowMinimum { attr: attr(), value, minimum });
        }
        None | Some(Value::List(_)) if (len as i64) < minimum => {
            return Err(AttrFault::TooShort { attr: attr(), len, minimum });
        }
        _ => {}
    }

    let Some(allowed) = def.allowed_values.as_ref().and_then(AttrValue::list) else { return Ok(()) };
    let refused = first_outside(dtypes, &allowed.r#type, |&number| DType(number).to_string()).or_else(|| {
        first_outside(strings, &allowed.s, |bytes| format!("\"{}\"", String::from_utf8_lossy(bytes)))
    });
    refused.map_or(Ok(()), |(value, allowed)| Err(AttrFault::NotAllowed { attr: attr(), value, allowed }))
}

fn unusable(dtype: DType, verb: &str) -> Option<String> {
    match dtype {
        DType::INVALID => Some(format!("{verb} invalid DataType")),
        _ if !dtype.is_valid() => Some(format!("has invalid DataType enum: {}", dtype.0)),
        _ if dtype.is_ref() => Some(format!("must not have reference type value of {dtype}")),
        _ => None,
    }
}

/// The first value that is not allowed, and the list of those that are.
fn first_outside<T: PartialEq>(
    values: &[T],
    allowed: &[T],
    show: impl Fn(&T) -> String,
) -> Option<(String, String)> {
    let value = values.iter().find(|value| !allowed.contains(value))?;
    Some((show(value), allowed.iter().map(&show).collect::<Vec<_>>().join(", ")))
}
