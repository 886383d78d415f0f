//! What a node or a function is, apart from the accidents of one export.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash};
use std::sync::{LazyLock, OnceLock};

use prost::Message;
use regex::Regex;

use crate::graph::{Graph, Kind, Origin};
use crate::proto::attr_value::Value;
use crate::proto::{AttrValue, NameAttrList};
use crate::tensor::Data;

pub fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// A generated name without TensorFlow's serial numbers: `while_body` for `while_body_1234`.
pub fn stem(name: &str) -> Cow<'_, str> {
    static SERIAL: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new("(?:[_/-][0-9]+)+($|_grad|_rewritten|_frozen)").ok());
    if !name.bytes().any(|byte| byte.is_ascii_digit()) {
        return name.into();
    }
    SERIAL.as_ref().map_or(name.into(), |serial| serial.replace_all(name, "$1"))
}

/// What the names of Keras's seeds have in them, followed by a serial number.
pub const SEED_GENERATOR: &str = "seed_generator";

/// The name of a node or a variable, without the serial number of a table's initializer or of a seed.
pub fn unnumbered(name: &str) -> Cow<'_, str> {
    static SERIAL: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new("(^key_value_init|seed_generator)_?[0-9]+").ok());
    if !name.starts_with("key_value_init") && !name.contains(SEED_GENERATOR) {
        return name.into();
    }
    SERIAL.as_ref().map_or(name.into(), |serial| serial.replace_all(name, "$1"))
}

/// Whether two nodes have one name, serial numbers aside.
pub fn is_same_name(old: &str, new: &str) -> bool {
    old == new || unnumbered(old) == unnumbered(new)
}

/// The op, or the stem of the function that is called by name.
pub fn op_stem(kind: Kind<'_>) -> Cow<'_, str> {
    if matches!(kind.origin(), Origin::Function(_)) { stem(kind.op()) } else { kind.op().into() }
}

/// An attr's value, serialized, with stems for the names of functions.
pub fn normalized(key: &str, value: &AttrValue) -> Vec<u8> {
    fn strip_serials(value: &mut AttrValue) {
        let each = |function: &mut NameAttrList| {
            function.name = stem(&function.name).into();
            function.attr.values_mut().for_each(strip_serials);
        };
        match &mut value.value {
            Some(Value::Func(function)) => each(function),
            Some(Value::List(list)) if **list == Default::default() => value.value = None,
            Some(Value::List(list)) => list.func.iter_mut().for_each(each),
            _ => {}
        }
    }
    let is_serial = |name: &[u8]| !name.is_empty() && name.iter().all(u8::is_ascii_digit);
    let mut value = value.clone();
    let names_function =
        key == "_gradient_op_type" || key.ends_with("function_name") || key.ends_with("func_name");
    match &mut value.value {
        Some(Value::S(name)) if names_function => {
            *name = stem(&String::from_utf8_lossy(name)).as_bytes().into()
        }
        // A table that the user did not name is given a serial number.
        Some(Value::S(name))
            if key == "shared_name" && is_serial(name.strip_prefix(b"table_").unwrap_or(name)) =>
        {
            *name = b"0".into()
        }
        Some(Value::S(name)) if matches!(key, "shared_name" | "debug_name") => {
            if let Ok(text) = str::from_utf8(name) {
                *name = unnumbered(text).as_bytes().into();
            }
        }
        _ => strip_serials(&mut value),
    }
    value.encode_to_vec()
}

/// Hashes of a kind that are equal across graphs.
#[derive(Clone, Copy)]
pub struct KindHash {
    /// Of its op.
    pub op: u64,
    /// Of its op and attrs, with the first values of any tensor.
    pub content: u64,
}

fn hash_kind(kind: Kind) -> KindHash {
    const SAMPLE: u64 = 64;
    let op = hash(op_stem(kind));
    let mut form = op;
    let mut values = 0;
    for (key, value) in kind.attrs().iter() {
        // A loop's frame is renamed with its nodes.
        if key.starts_with('_') || key == "frame_name" || kind.attrs().restates_default(key) {
            continue;
        }
        let Some(Ok(tensor)) = kind.tensor(key) else {
            form = hash((form, key, normalized(key, value)));
            continue;
        };
        form = hash((form, key, tensor.dtype(), tensor.dims()));
        values = match tensor.read(0..SAMPLE) {
            Ok(Data::Str(strings)) => hash((values, strings)),
            sample => hash((values, sample.as_ref().ok().and_then(Data::as_bytes))),
        };
    }
    KindHash { op, content: hash((form, values)) }
}

/// The hashes of each kind of one graph, worked out when first asked for.
pub struct KindHashes(Vec<OnceLock<KindHash>>);

impl KindHashes {
    pub fn new(graph: &Graph) -> Self {
        Self(vec![OnceLock::new(); graph.kinds().len()])
    }

    pub fn of(&self, kind: Kind) -> KindHash {
        *self.0[kind.id().index()].get_or_init(|| hash_kind(kind))
    }
}
