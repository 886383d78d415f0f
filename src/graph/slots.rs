//! Turns the `node:output:index` inputs of function bodies into flat output slots.

use std::ops::Range;

use foldhash::HashMap;

use super::linked::PLAIN;
use super::mention::Mention;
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
    // Past the last arg there is no other to be mistaken for, so its attrs need not be decoded.
    let is_unambiguous = index.is_some() && position + 1 == args.len();
    match (index.map(|index| index as usize), if is_unambiguous { None } else { len(&args[position]) }) {
        (Some(index), len) if len.is_none_or(|len| index < len) => Some(start + index..start + index + 1),
        (None, Some(len)) => Some(start..start + len),
        _ => None,
    }
}

impl Graph {
    pub(super) fn number_body_slots(&mut self) {
        let first_input = self.linked.input_bounds[self.top().ids().end] as usize;
        let mut known = HashMap::default();
        // Each input that stands for other than one slot, with how many it does.
        let (mut lists, mut added) = (Vec::new(), 0);
        for index in first_input..self.linked.inputs.len() {
            let (port, spelling) = (self.linked.inputs[index], self.linked.spelling_of(index));
            let is_settled = port.is_control() && spelling == PLAIN;
            let Some(source) = port.source().filter(|_| !is_settled).map(|id| self.node(id)) else {
                continue;
            };
            let key = (source.kind().id(), source.is_argument(), spelling);
            let suffix = self.linked.spelling(spelling);
            let slots = known.entry(key).or_insert_with(|| named_slots(source, suffix));
            if port.is_control() {
                let is_there =
                    |slots: &Range<usize>| source.output_count().is_none_or(|count| slots.end <= count);
                if source.kind().op_def().is_some() && !slots.as_ref().is_some_and(is_there) {
                    let text = format!("^{}{suffix}", source.name());
                    self.linked.set_input(index, &Mention::input(text.as_bytes(), false), None);
                }
                continue;
            }
            let Some(slots) = slots else { continue };
            if slots.len() != 1 {
                added += slots.len();
                if added > MOST_ADDED {
                    continue;
                }
                lists.push((index, slots.len()));
            }
            self.linked.inputs[index] = Port::new(source.id(), slots.start);
        }
        if !lists.is_empty() {
            self.expand_lists(lists.into_iter().collect());
        }
    }

    /// Gives each element of a `node:output` list an input of its own. Exporters never write these.
    fn expand_lists(&mut self, lengths: HashMap<usize, usize>) {
        let (mut bounds, mut inputs, mut spellings) = (vec![0], Vec::new(), Vec::new());
        for node in self.nodes() {
            for index in node.input_range() {
                let (port, spelling) = (self.linked.inputs[index], self.linked.spelling_of(index));
                for offset in 0..lengths.get(&index).copied().unwrap_or(1) {
                    let later = port.source().zip(port.slot()).filter(|_| offset > 0);
                    inputs.push(later.map_or(port, |(source, first)| Port::new(source, first + offset)));
                    spellings.push(if offset == 0 { spelling } else { CONTINUED });
                }
            }
            bounds.push(inputs.len() as u32);
        }
        (self.linked.input_bounds, self.linked.inputs, self.linked.spellings) = (bounds, inputs, spellings);
    }
}
