//! Making attr values from plain Rust values.

use super::attr_value::{ListValue, Value};
use super::{AttrValue, NodeDef};

impl From<Value> for AttrValue {
    fn from(value: Value) -> Self {
        Self { value: Some(value) }
    }
}

impl From<ListValue> for AttrValue {
    fn from(list: ListValue) -> Self {
        Value::List(Box::new(list)).into()
    }
}

impl From<i64> for AttrValue {
    fn from(value: i64) -> Self {
        Value::I(value).into()
    }
}

impl From<f32> for AttrValue {
    fn from(value: f32) -> Self {
        Value::F(value).into()
    }
}

impl From<bool> for AttrValue {
    fn from(value: bool) -> Self {
        Value::B(value).into()
    }
}

impl From<&str> for AttrValue {
    fn from(value: &str) -> Self {
        Value::S(value.into()).into()
    }
}

impl From<&[i64]> for AttrValue {
    fn from(values: &[i64]) -> Self {
        ListValue { i: values.to_vec(), ..ListValue::default() }.into()
    }
}

impl AttrValue {
    /// The list, if this is one.
    pub fn list(&self) -> Option<&ListValue> {
        match &self.value {
            Some(Value::List(list)) => Some(list),
            _ => None,
        }
    }

    /// The names of the functions that this value mentions, at any depth.
    pub fn function_names(&self) -> Vec<&str> {
        let functions = match &self.value {
            Some(Value::Func(function)) => std::slice::from_ref(function),
            Some(Value::List(list)) => &list.func,
            _ => &[][..],
        };
        let mut names = Vec::new();
        for function in functions {
            names.extend(Some(function.name.as_str()).filter(|name| !name.is_empty()));
            names.extend(function.attr.values().flat_map(Self::function_names));
        }
        names
    }
}

impl NodeDef {
    /// Sets an attr, replacing any of that name.
    pub fn set_attr(&mut self, name: &str, value: impl Into<AttrValue>) {
        self.attr.insert(name.to_owned(), value.into());
    }
}
