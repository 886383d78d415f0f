//! The definitions of the ops that a file uses.
//!
//! An operator's tensors may each have a dtype of their own, so each input has an attr for that.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::file::{Code, File};
use crate::catalog::lite::{self, Count, FLEX_PREFIX, SUBGRAPH_OP, dtype_attr};
use crate::catalog::{ARGUMENT_OP, CONSTANT_OP, PLACEHOLDER_OP};
use crate::proto::attr_value::{ListValue, Value};
use crate::proto::op_def::{ArgDef, AttrDef};
use crate::proto::{AttrValue, OpDef};
use crate::schema::Release;

/// What every op calls its outputs.
pub(super) const OUTPUT: &str = "output";

pub(super) fn is_custom(code: &Code) -> bool {
    builtin_name(code) == Some("CUSTOM")
}

fn builtin_name(code: &Code) -> Option<&'static str> {
    Some(lite::builtins().get(usize::try_from(code.builtin).ok()?)?.name)
}

/// The name of the op that a code stands for.
fn name(code: &Code) -> String {
    const LONGEST: usize = 100;
    let custom = &code.custom[..code.custom.floor_char_boundary(LONGEST)];
    let is_taken = lite::is_known(custom) || [PLACEHOLDER_OP, CONSTANT_OP, ARGUMENT_OP].contains(&custom);
    match builtin_name(code) {
        _ if is_custom(code) && is_taken => format!("CUSTOM_{custom}"),
        _ if is_custom(code) && !custom.is_empty() => custom.into(),
        Some(builtin) => builtin.into(),
        None => format!("BUILTIN_{}", code.builtin),
    }
}

/// An op, as far as this file shows it.
#[derive(Default)]
pub(super) struct Definition {
    pub inputs: Vec<(String, Count)>,
    pub has_one_output: bool,
    /// The type of each option that it has been seen with.
    pub options: BTreeMap<String, &'static str>,
}

pub(super) struct Ops {
    /// The op of each of the file's codes.
    pub names: Vec<String>,
    definitions: HashMap<String, Definition>,
    /// Those that somewhere have other than one output.
    with_output_lists: HashSet<String>,
}

impl Ops {
    /// The op of an operator whose code is not in the file.
    pub const UNKNOWN: &str = "UNKNOWN";

    pub fn new(file: &File) -> Self {
        let mut ops = Self {
            names: file.codes.iter().map(name).collect(),
            definitions: HashMap::default(),
            with_output_lists: [SUBGRAPH_OP.into()].into_iter().collect(),
        };
        let operators = file.subgraphs.iter().flat_map(|subgraph| &subgraph.operators);
        for operator in operators.filter(|operator| operator.outputs.len() != 1) {
            ops.with_output_lists.insert(ops.name(operator.code).into());
        }
        ops
    }

    pub fn name(&self, code: u32) -> &str {
        self.names.get(code as usize).map_or(Self::UNKNOWN, String::as_str)
    }

    pub fn define(&mut self, op: &str) -> &mut Definition {
        self.definitions.entry(op.into()).or_insert_with(|| Definition {
            inputs: flex_inputs(op)
                .unwrap_or_else(|| lite::inputs(op).map(|(name, count)| (name.into(), count)).collect()),
            has_one_output: !self.with_output_lists.contains(op),
            options: BTreeMap::new(),
        })
    }

    pub fn into_defs(self) -> Vec<Arc<OpDef>> {
        self.definitions.into_iter().map(|(name, definition)| Arc::new(definition.into_def(name))).collect()
    }
}

/// The inputs of a Flex op by TensorFlow's names, unless some of them are lists.
fn flex_inputs(op: &str) -> Option<Vec<(String, Count)>> {
    let args = &Release::newest().op(op.strip_prefix(FLEX_PREFIX)?)?.input_arg;
    let is_plain =
        |arg: &ArgDef| arg.number_attr.is_empty() && arg.type_list_attr.is_empty() && arg.name != OUTPUT;
    args.iter().map(|arg| is_plain(arg).then(|| (arg.name.clone(), Count::One))).collect()
}

/// The type that an op's definition gives an attr with this value.
pub(super) fn attr_type(value: &AttrValue) -> &'static str {
    match &value.value {
        Some(Value::I(_)) => "int",
        Some(Value::F(_)) => "float",
        Some(Value::B(_)) => "bool",
        Some(Value::Type(_)) => "type",
        Some(Value::Shape(_)) => "shape",
        Some(Value::Tensor(_)) => "tensor",
        Some(Value::Func(_)) => "func",
        Some(Value::List(list)) => match &**list {
            ListValue { f, .. } if !f.is_empty() => "list(float)",
            ListValue { b, .. } if !b.is_empty() => "list(bool)",
            ListValue { s, .. } if !s.is_empty() => "list(string)",
            ListValue { r#type, .. } if !r#type.is_empty() => "list(type)",
            ListValue { shape, .. } if !shape.is_empty() => "list(shape)",
            ListValue { func, .. } if !func.is_empty() => "list(func)",
            _ => "list(int)",
        },
        _ => "string",
    }
}

impl Definition {
    fn into_def(self, name: String) -> OpDef {
        let mut attrs = self.options;
        let mut arg = |name: &str, is_one: bool| {
            let attr = dtype_attr(name);
            attrs.insert(attr.clone(), if is_one { "type" } else { "list(type)" });
            let (type_attr, type_list_attr) =
                if is_one { (attr, String::new()) } else { (String::new(), attr) };
            ArgDef { name: name.into(), type_attr, type_list_attr, ..ArgDef::default() }
        };
        let input_arg = self.inputs.iter().map(|(name, count)| arg(name, *count == Count::One)).collect();
        let output_arg = vec![arg(OUTPUT, self.has_one_output)];
        let attr = |(name, kind): (String, &str)| AttrDef { name, r#type: kind.into(), ..AttrDef::default() };
        OpDef { name, input_arg, output_arg, attr: attrs.into_iter().map(attr).collect(), ..OpDef::default() }
    }
}
