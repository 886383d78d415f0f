//! Turns the `node:output:index` inputs of function bodies into flat output slots.

use std::ops::Range;

use foldhash::HashMap;

use super::{Graph, Node, Port};
use crate::names::BodyInput;
use crate::proto::op_def::ArgDef;

/// The spelling of each further input that one `node:output` stands for.
pub(super) const CONTINUED: u32 = u32::MAX;
/// The most inputs that `node:output` forms may add to a graph, since a count attr can claim billions.
const MOST_ADDED: usize = 1 << 20;

/// The output slots of `source` that a data input with this suffix names, if they are known.
pub(super) fn named_slots(source: Node, suffix: &str) -> Option<Range<usize>> {
    let (output, index) = match (BodyInput::with_suffix("", suffix)?, source.is_argument()) {
        (BodyInput::Arg { index, .. }, true) => {
            let slot = index.unwrap_or(0) as usize;
            return (slot == 0 || source.output_count().is_none()).then_some(slot..slot + 1);
        }
        (BodyInput::Output { output, index, .. }, false) => (output, index),
        _ => return None,
    };
    // Only counts matter here, so that a body whose dtypes come from its caller still links.
    let kind = source.kind();
    let len = |arg: &ArgDef| match (arg.number_attr.as_str(), arg.type_list_attr.as_str()) {
        ("", "") => Some(1),
        ("", list) => kind.attrs().list(list).ok().map(|list| list.r#type.len()),
        (count, _) => kind
            .attrs()
            .int(count)
            .ok()
            .and_then(|count| u32::try_from(count).ok())
            .map(|count| count as usize),
    };
    let args = &kind.op_def()?.output_arg;
    let position = args.iter().position(|arg| arg.name == output)?;
    let start: usize = args[..position].iter().map(len).sum::<Option<_>>()?;
    match (index.map(|index| index as usize), len(&args[position])) {
        (Some(index), len) if len.is_none_or(|len| index < len) => Some(start + index..start + index + 1),
        (None, Some(len)) => Some(start..start + len),
        _ => None,
    }
}

impl Graph {
    pub(super) fn number_body_slots(&mut self) {
        let first_node = self.top().ids().end;
        let first_input = self.linked.input_bounds[first_node] as usize;
        let (mut bounds, mut inputs, mut spellings) = (Vec::new(), Vec::new(), Vec::new());
        let (mut known, mut added) = (HashMap::default(), 0);
        for node in self.nodes_in(first_node as u32..self.len() as u32) {
            for index in node.input_range() {
                let (port, spelling) = (self.linked.inputs[index], self.linked.spellings[index]);
                let slots =
                    port.source().filter(|_| !port.is_control()).map(|id| self.node(id)).and_then(|source| {
                        let key = (source.kind().id(), source.is_argument(), spelling);
                        known
                            .entry(key)
                            .or_insert_with(|| named_slots(source, self.linked.spelling(spelling)))
                            .clone()
                    });
                added += slots.as_ref().map_or(0, |slots| slots.len().saturating_sub(1));
                let Some(slots) = slots.filter(|slots| slots.len() <= 1 || added <= MOST_ADDED) else {
                    inputs.push(port);
                    spellings.push(spelling);
                    continue;
                };
                for slot in slots.clone() {
                    inputs.push(Port::raw(port.source(), i32::try_from(slot).unwrap_or(Port::UNKNOWN)));
                    spellings.push(if slot == slots.start { spelling } else { CONTINUED });
                }
            }
            bounds.push((first_input + inputs.len()) as u32);
        }
        self.linked.input_bounds.splice(first_node + 1.., bounds);
        self.linked.inputs.splice(first_input.., inputs);
        self.linked.spellings.splice(first_input.., spellings);
    }
}
