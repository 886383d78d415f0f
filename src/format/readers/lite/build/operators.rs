//! Makes a node of an operator, with its options and its inputs.

use super::{ABSENT, Body, Source, describe};
use crate::catalog::Class;
use crate::catalog::lite::{self, Count, dtype_attr, traits};
use crate::format::lite::LiteFaultKind;
use crate::format::readers::lite::attrs::{self, Stored};
use crate::format::readers::lite::file::{Operator, Scaling};
use crate::format::readers::lite::flat::Result;
use crate::format::readers::lite::{faults, ops, options};
use crate::proto::attr_value::{ListValue, Value};
use crate::proto::{AttrValue, NameAttrList, NodeDef};
use crate::report::counted;

impl Body<'_, '_> {
    pub(super) fn add_operator(&mut self, operator: &Operator, name: String) -> Result<()> {
        let op = self.shared.ops.name(operator.code).to_owned();
        let mut node = NodeDef { name, op, ..NodeDef::default() };
        let mut stored = Vec::from_iter(self.set_options(&mut node, operator));
        self.connect(&mut node, operator);
        stored.extend(self.set_results(&mut node, self.subgraph, &operator.outputs)?);
        if is_stateful(&node.op, operator) {
            let earlier = self.last_stateful.replace(node.name.clone());
            node.input.extend(earlier.map(|name| format!("^{name}")));
        }
        for &index in &operator.inputs {
            if self.subgraph.tensor(index).is_some_and(|tensor| tensor.is_variable) {
                let earlier =
                    self.last_users.insert(index, node.name.clone()).filter(|name| *name != node.name);
                node.input.extend(earlier.map(|name| format!("^{name}")));
            }
        }
        let read: foldhash::HashSet<_> = operator.inputs.iter().collect();
        for (slot, &index) in operator.outputs.iter().enumerate().filter(|output| *output.1 != ABSENT) {
            let Some(position) = self.checked(index, Some(&node.name)) else { continue };
            if lite::is_known(&node.op) && read.contains(&index) {
                let tensor = describe(position, &self.subgraph.tensors[position]);
                let message = format!("{tensor} is both an input and an output of {}", node.op);
                self.fault(LiteFaultKind::Wiring, Some(&node.name), message);
            }
            self.sources[position] = Some(Source::new(&node.name, slot));
            self.has_value[position] = true;
        }
        self.push(&node, stored)
    }

    fn set_options(&mut self, node: &mut NodeDef, operator: &Operator) -> Option<Stored> {
        let file = self.shared.file;
        match file.codes.get(operator.code as usize) {
            Some(code) => {
                if code.version != 1 {
                    node.set_attr("op_version", i64::from(code.version));
                }
                faults::of_code(code)
                    .into_iter()
                    .for_each(|why| self.fault(LiteFaultKind::Op, Some(&node.name), why));
            }
            None => {
                let there_are = counted(file.codes.len(), "op code");
                let message =
                    format!("An operator has the opcode_index {}; the file lists {there_are}", operator.code);
                self.fault(LiteFaultKind::Structure, Some(&node.name), message);
            }
        }
        for (option, value) in &operator.options {
            match options::function_attr(&node.op, option) {
                Some(attr) => {
                    let functions = self.functions(node, operator, attr, value);
                    node.set_attr(attr, functions);
                }
                None => node.set_attr(option, value.clone()),
            }
        }
        let scales =
            operator.intermediates.iter().filter_map(|&index| match &self.subgraph.tensor(index)?.scaling {
                Scaling::Affine { scale, .. } => scale.first().copied(),
                _ => None,
            });
        let scales = ListValue { f: scales.collect(), ..ListValue::default() };
        if !scales.f.is_empty() {
            node.set_attr("intermediate_scales", scales);
        }
        let custom = Some(&operator.custom_options).filter(|bytes| !bytes.is_empty());
        let stored = custom.and_then(|bytes| match options::custom(&node.op, bytes) {
            Some(attrs) => {
                node.attr.extend(attrs);
                None
            }
            None => Some(attrs::stored_bytes(node, "custom_options", bytes.clone())),
        });
        let types = node.attr.iter().map(|(name, value)| (name.clone(), ops::attr_type(value)));
        self.shared.ops.define(&node.op).options.extend(types);
        stored
    }

    /// The functions for an option that numbers one subgraph or several.
    fn functions(
        &mut self,
        node: &NodeDef,
        operator: &Operator,
        attr: &str,
        numbers: &AttrValue,
    ) -> AttrValue {
        let mut function = |number: i64| {
            let index =
                usize::try_from(number).ok().filter(|index| (1..self.shared.functions.len()).contains(index));
            let why = match index {
                Some(index) => faults::of_call(&node.op, operator, attr, &self.shared.file.subgraphs[index]),
                None if number == 0 => Some("is the main one".into()),
                None => Some("is not in the file".into()),
            };
            if let Some(why) = why {
                let message = format!("{} calls subgraph {number}, which {why}", node.op);
                self.fault(LiteFaultKind::Wiring, Some(&node.name), message);
            }
            let name = index
                .map_or_else(|| format!("(subgraph {number})"), |index| self.shared.functions[index].clone());
            NameAttrList { name, ..NameAttrList::default() }
        };
        match &numbers.value {
            Some(Value::I(number)) => Value::Func(function(*number)).into(),
            _ => {
                let numbers = numbers.list().into_iter().flat_map(|list| list.i.iter().copied());
                ListValue { func: numbers.map(function).collect(), ..ListValue::default() }.into()
            }
        }
    }

    /// Gives a node its inputs, and the attrs that say which of its op's they are.
    fn connect(&mut self, node: &mut NodeDef, operator: &Operator) {
        let args = self.shared.ops.define(&node.op).inputs.clone();
        let mut rest = &operator.inputs[..];
        let mut connected = Vec::new();
        for (arg, count) in &args {
            let given = rest.split_off(..if *count == Count::Many { rest.len() } else { rest.len().min(1) });
            let mut given: Vec<_> =
                given.into_iter().flatten().copied().filter(|&index| index != ABSENT).collect();
            // RESHAPE has its shape as an option too, and old files leave the tensor for it empty.
            if node.op == "RESHAPE" && *count == Count::Optional {
                given.retain(|&index| self.sources.get(index as usize).is_none_or(Option::is_some));
            }
            if given.is_empty() && *count == Count::One {
                self.fault(
                    LiteFaultKind::Wiring,
                    Some(&node.name),
                    format!("{} lacks its input '{arg}'", node.op),
                );
                given.push(ABSENT);
            }
            let dtypes: Vec<_> = given.iter().map(|&index| self.dtype(index)).collect();
            match count {
                Count::One => node.set_attr(&dtype_attr(arg), dtypes[0]),
                _ => node.set_attr(&dtype_attr(arg), &dtypes[..]),
            }
            connected.extend(given);
        }
        if !rest.is_empty() {
            let most = counted(args.len(), "input");
            let given = operator.inputs.len();
            self.fault(
                LiteFaultKind::Wiring,
                Some(&node.name),
                format!("{} takes {most}, and has {given}", node.op),
            );
            connected.extend(rest);
        }
        for index in connected {
            node.input.push(self.input_text(index));
            if index != ABSENT
                && let Some(position) = self.checked(index, Some(&node.name))
                && !self.has_value[position]
            {
                let tensor = describe(position, &self.subgraph.tensors[position]);
                let why = if self.sources[position].is_some() {
                    "only a later operator gives it"
                } else {
                    "nothing gives it"
                };
                self.fault(LiteFaultKind::Wiring, Some(&node.name), format!("{tensor} lacks data: {why}"));
            }
        }
    }
}

/// Whether an operator reads or changes what outlasts a run, or is there only for its effect.
fn is_stateful(op: &str, operator: &Operator) -> bool {
    operator.outputs.is_empty() || matches!(traits(op).class, Class::Access(_) | Class::TableUse(_))
}
