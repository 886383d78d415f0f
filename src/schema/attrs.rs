//! Typed access to a node's attrs, with its op's defaults behind them.

use std::collections::BTreeMap;

use compact_str::CompactString;

use crate::proto::attr_value::{ListValue, Value};
use crate::proto::field::{map_entry, node_def};
use crate::proto::{AttrValue, NameAttrList, NodeDef, OpDef, wire};
use crate::tensor::{DType, Shape, TensorHandle};

/// An attr is absent, or holds another kind of value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("attr '{name}' is missing or is not of type {wanted}")]
pub struct AttrError {
    /// The attr.
    pub name: String,
    /// The kind of value that was asked for.
    pub wanted: &'static str,
}

type Result<T> = std::result::Result<T, AttrError>;

static EMPTY_LIST: std::sync::LazyLock<ListValue> = std::sync::LazyLock::new(ListValue::default);

/// Attrs in the order of their names. A map would take a kilobyte for even one.
#[derive(Debug, Default)]
pub(crate) struct AttrList(Box<[(CompactString, AttrValue)]>);

impl AttrList {
    /// The attrs of a serialized NodeDef, and whether all decode. One that does not hides no others.
    pub fn decode(node: &[u8]) -> (Self, bool) {
        let entries = || wire::fields(node).flatten().filter(|field| field.delimited() == node_def::ATTR);
        let count = entries().count();
        let mut attrs = Vec::with_capacity(count);
        attrs.extend(entries().filter_map(|entry| decode_entry(entry.body)));
        let is_whole = attrs.len() == count;
        // Of two with one name, the later wins.
        attrs.reverse();
        attrs.sort_by(|a, b| a.0.cmp(&b.0));
        attrs.dedup_by(|a, b| a.0 == b.0);
        (Self(attrs.into()), is_whole)
    }

    /// These attrs, with the defaults of `op` behind them.
    pub fn with_op<'a>(&'a self, op: Option<&'a OpDef>) -> Attrs<'a> {
        Attrs { own: Own::List(&self.0), op }
    }
}

fn decode_entry(entry: &[u8]) -> Option<(CompactString, AttrValue)> {
    let mut name = "";
    let mut value = std::borrow::Cow::from(&[][..]);
    for field in wire::fields(entry) {
        let field = field.ok()?;
        match field.delimited() {
            map_entry::KEY => name = str::from_utf8(field.body).ok()?,
            map_entry::VALUE if value.is_empty() => value = field.body.into(),
            map_entry::VALUE => value.to_mut().extend_from_slice(field.body),
            _ => {}
        }
    }
    Some((name.into(), wire::parse(&value).ok()?))
}

#[derive(Debug, Clone, Copy)]
enum Own<'a> {
    Map(&'a BTreeMap<String, AttrValue>),
    List(&'a [(CompactString, AttrValue)]),
}

/// A node's attrs. Those that it leaves out take their op's default.
#[derive(Debug, Clone, Copy)]
pub struct Attrs<'a> {
    own: Own<'a>,
    op: Option<&'a OpDef>,
}

impl<'a> Attrs<'a> {
    /// With no `op`, there are no defaults.
    pub fn new(node: &'a NodeDef, op: Option<&'a OpDef>) -> Self {
        Self { own: Own::Map(&node.attr), op }
    }

    /// The same attrs with another definition's defaults behind them.
    pub fn with_op(self, op: &'a OpDef) -> Self {
        Self { op: Some(op), ..self }
    }

    /// The definition that the defaults come from.
    pub(crate) fn op(&self) -> Option<&'a OpDef> {
        self.op
    }

    /// Those that the node itself sets, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a AttrValue)> + use<'a> {
        let (map, list) = match self.own {
            Own::Map(map) => (Some(map), &[][..]),
            Own::List(list) => (None, list),
        };
        let mapped = map.into_iter().flatten().map(|(name, value)| (name.as_str(), value));
        list.iter().map(|(name, value)| (name.as_str(), value)).chain(mapped)
    }

    /// The value that the node itself sets.
    pub fn own(&self, name: &str) -> Option<&'a AttrValue> {
        // Comparing lengths settles most names, but a node may have any number of attrs.
        const FEW: usize = 16;
        match self.own {
            Own::Map(map) => map.get(name),
            Own::List(list) if list.len() <= FEW => {
                list.iter().find(|attr| attr.0 == name).map(|attr| &attr.1)
            }
            Own::List(list) => Some(&list[list.binary_search_by(|attr| attr.0.as_str().cmp(name)).ok()?].1),
        }
    }

    /// The op's default for an attr.
    pub fn default(&self, name: &str) -> Option<&'a AttrValue> {
        self.op?.attr.iter().find(|attr| attr.name == name)?.default_value.as_ref()
    }

    /// Whether the node sets this attr to the very value that it would have by default.
    pub fn restates_default(&self, name: &str) -> bool {
        self.own(name).zip(self.default(name)).is_some_and(|(own, default)| same_value(own, default))
    }

    /// The node's value, or else the default.
    pub fn get(&self, name: &str) -> Option<&'a AttrValue> {
        self.own(name).or_else(|| self.default(name))
    }

    fn typed<T>(
        &self,
        name: &str,
        wanted: &'static str,
        pick: impl FnOnce(Option<&'a Value>) -> Option<T>,
    ) -> Result<T> {
        self.get(name)
            .and_then(|attr| pick(attr.value.as_ref()))
            .ok_or_else(|| AttrError { name: name.into(), wanted })
    }

    /// An `int` attr.
    pub fn int(&self, name: &str) -> Result<i64> {
        self.typed(name, "int", |value| if let Value::I(int) = value? { Some(*int) } else { None })
    }

    /// A `float` attr.
    pub fn float(&self, name: &str) -> Result<f32> {
        self.typed(name, "float", |value| if let Value::F(float) = value? { Some(*float) } else { None })
    }

    /// A `bool` attr.
    pub fn bool(&self, name: &str) -> Result<bool> {
        self.typed(name, "bool", |value| if let Value::B(flag) = value? { Some(*flag) } else { None })
    }

    /// A `string` attr that holds UTF-8.
    pub fn str(&self, name: &str) -> Result<&'a str> {
        self.typed(name, "string", |value| {
            if let Value::S(bytes) = value? { str::from_utf8(bytes).ok() } else { None }
        })
    }

    /// A `type` attr.
    pub fn dtype(&self, name: &str) -> Result<DType> {
        self.typed(
            name,
            "type",
            |value| if let Value::Type(number) = value? { Some(DType(*number)) } else { None },
        )
    }

    /// A `shape` attr.
    pub fn shape(&self, name: &str) -> Result<Shape> {
        self.typed(
            name,
            "shape",
            |value| if let Value::Shape(shape) = value? { Some(shape.into()) } else { None },
        )
    }

    /// A `func` attr.
    pub fn func(&self, name: &str) -> Result<&'a NameAttrList> {
        self.typed(
            name,
            "func",
            |value| if let Value::Func(function) = value? { Some(function) } else { None },
        )
    }

    /// A list attr of any kind. No value at all is an empty list.
    pub fn list(&self, name: &str) -> Result<&'a ListValue> {
        self.typed(name, "list", |value| match value {
            Some(Value::List(list)) => Some(&**list),
            None => Some(&*EMPTY_LIST),
            Some(_) => None,
        })
    }

    /// A `list(int)` attr.
    pub fn ints(&self, name: &str) -> Result<&'a [i64]> {
        Ok(&self.list(name)?.i)
    }

    /// A `list(type)` attr.
    pub fn dtypes(&self, name: &str) -> Result<Vec<DType>> {
        Ok(self.list(name)?.r#type.iter().map(|&number| DType(number)).collect())
    }

    /// A `list(shape)` attr.
    pub fn shapes(&self, name: &str) -> Result<Vec<Shape>> {
        Ok(self.list(name)?.shape.iter().map(Shape::from).collect())
    }
}

/// Whether two attr values are equal. NaN equals NaN, and tensors compare by what they decode to.
pub fn same_value(a: &AttrValue, b: &AttrValue) -> bool {
    const MOST_ELEMENTS: u64 = 1 << 16;
    let decode = |proto| {
        TensorHandle::from_proto(proto)
            .ok()
            .filter(|handle| handle.elements() <= MOST_ELEMENTS)?
            .to_tensor()
            .ok()
    };
    match (&a.value, &b.value) {
        (Some(Value::F(a)), Some(Value::F(b))) => a.to_bits() == b.to_bits(),
        (Some(Value::Tensor(a)), Some(Value::Tensor(b))) => {
            a == b || decode(a).is_some_and(|a| Some(a) == decode(b))
        }
        _ => a == b,
    }
}
