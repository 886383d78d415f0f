//! Which tensors a converter can work out, once variables are frozen. Only what is asked is looked at.

use foldhash::HashMap;

use super::Conversion;
use crate::catalog::{Access, Class, Converter, Flow, Input};
use crate::graph::{Node, NodeId, Port};
use crate::tensor::DType;

/// A node, and one of its outputs.
type Output = (NodeId, usize);

/// The answers so far. A tensor counts as varying while it is being looked into, as it does in a cycle.
#[derive(Default)]
pub(super) struct Constants(HashMap<Output, bool>);

impl Constants {
    /// Whether a tensor is the same on every run, and in a function, in every call.
    pub fn holds(&mut self, conversion: &Conversion, output: Output) -> bool {
        // Each tensor on the way to the one that is being looked at, with its sources that are still to come.
        let mut path = vec![(None, vec![output])];
        while let Some((waiting, sources)) = path.last_mut() {
            let Some(source) = sources.pop() else {
                self.0.extend(waiting.map(|output| (output, true)));
                path.pop();
                continue;
            };
            match self.0.get(&source) {
                Some(true) => {}
                Some(false) => return false,
                None => {
                    self.0.insert(source, false);
                    let Some(sources) = sources_of(conversion, source) else { return false };
                    path.push((Some(source), sources));
                }
            }
        }
        true
    }
}

/// The tensors that decide an output; `None` if it varies whatever they are.
fn sources_of(conversion: &Conversion, (id, slot): Output) -> Option<Vec<Output>> {
    let graph = &conversion.shapes.model().graph;
    let node = graph.node(id);
    let output = |port: Port| port.source().zip(port.slot());
    if conversion.needed.is_fed(id) {
        return None;
    }
    if node.is_argument() {
        let passed = |&caller: &NodeId| {
            let caller = graph.node(caller);
            // tf2onnx converts each branch and loop body by itself.
            let is_seen = conversion.converter != Converter::Onnx || caller.kind().direct_callee().is_some();
            output(node.constant_argument(caller).filter(|_| is_seen)?)
        };
        return conversion.needed.callers(node.body().id()).iter().map(passed).collect();
    }
    if let Some(callee) = node.kind().direct_callee() {
        return Some(vec![output(graph.body(callee).returns().get(slot)?.port)?]);
    }
    match node.class() {
        Class::Constant | Class::Variable(_) => Some(Vec::new()),
        _ if conversion.shapes.is_constant(Port::new(id, slot)) => Some(Vec::new()),
        _ if can_be_folded(node, conversion.converter) => node.data_inputs().map(output).collect(),
        _ => None,
    }
}

fn can_be_folded(node: Node, converter: Converter) -> bool {
    // tf2onnx works out no text.
    let is_kept = |dtype| dtype == DType::VARIANT || (dtype == DType::STRING && converter == Converter::Onnx);
    match node.class() {
        Class::PassThrough | Class::Access(Access::Read | Access::Gather) => true,
        Class::Input(Input::Optional) | Class::Flow(Flow::Enter) => true,
        Class::Random if converter == Converter::Tflite => false,
        Class::Input(_) | Class::Call(_) | Class::Flow(_) | Class::Group => false,
        _ => {
            node.kind().op_def().is_some_and(|def| !def.is_stateful)
                && node.output_dtype(0).is_some_and(|dtype| !is_kept(dtype))
        }
    }
}
