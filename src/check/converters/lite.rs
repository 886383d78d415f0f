//! What TFLite's converter does that no table of single ops can say.

use crate::catalog::{Call, Category, Class, OpenDims, Operator};
use crate::graph::{Kind, Node, Port};
use crate::infer::Inference;

/// A search through neighbouring nodes gives up after this many.
const MOST_VISITS: usize = 64;

/// Whether an op has an einsum equation that is no product of matrices: one that takes a diagonal, or
/// sums over an axis that only one of two operands has.
pub(super) fn has_odd_equation(kind: Kind) -> bool {
    let Some((operands, result)) = kind.attrs().str("equation").ok().and_then(|text| text.split_once("->"))
    else {
        return false;
    };
    let count = |text: &str, label: char| text.matches(label).count();
    ('A'..='z').filter(char::is_ascii_alphabetic).any(|label| {
        operands.split(',').any(|operand| count(operand, label) > 1)
            || (operands.contains(',') && count(operands, label) == 1 && count(result, label) == 0)
    })
}

/// The attr by which a pooling spans or skips examples or channels. TFLite pools only over space.
pub(super) fn odd_window(kind: Kind) -> Option<&'static str> {
    let attrs = kind.attrs();
    let is_channels_first = attrs.str("data_format").is_ok_and(|format| format.starts_with("NC"));
    let is_odd = |name: &&str| match attrs.ints(name) {
        Ok(&[batch, second, .., last]) => batch != 1 || (if is_channels_first { second } else { last }) != 1,
        _ => false,
    };
    ["ksize", "strides"].into_iter().find(is_odd).filter(|_| kind.traits().category == Category::Pooling)
}

/// How many axes a slice adds. The converter gives them to its input first, so they count toward its rank.
pub(super) fn new_axes(node: Node) -> usize {
    node.attrs().int("new_axis_mask").map_or(0, |mask| mask.count_ones() as usize)
}

/// Whether an op makes a list longer to store an item. The converter has no tensor for such a list.
pub(super) fn grows_list(kind: Kind) -> bool {
    kind.attrs().bool("resize_if_index_out_of_bounds").is_ok_and(|resizes| resizes)
}

/// Whether an op makes a list that has no items yet. The converter turns that into a tensor of zeros.
pub(super) fn makes_empty_list(kind: Kind) -> bool {
    let starts_with_shape = |arg: &crate::proto::op_def::ArgDef| arg.name == "element_shape";
    kind.op_def().and_then(|def| def.input_arg.first()).is_some_and(starts_with_shape)
}

/// Whether the shape of a new list's items is stated, or shows where one is stored.
pub(super) fn knows_items(shapes: &Inference, list: Node) -> bool {
    let is_stated = shapes.held(Port::new(list.id(), 0)).is_some_and(|held| held.1.sizes().is_some());
    is_stated || item_stored(list).is_some_and(|item| shapes.shape(item).sizes().is_some())
}

/// An item that is stored in a list, here or in a loop.
fn item_stored(list: Node) -> Option<Port> {
    let graph = list.graph();
    let mut pending = list.consumers().to_vec();
    for _ in 0..MOST_VISITS {
        let edge = pending.pop()?;
        let user = graph.node(edge.node);
        if let [item] = user.inputs_named("item") {
            return Some(*item);
        }
        let argument = || {
            let body = graph.function(&user.attrs().func(Call::While.function_attrs()[0]).ok()?.name)?;
            body.arguments().nth(edge.input as usize)
        };
        let next = if user.class() == Class::PassThrough { Some(user) } else { argument() };
        pending.extend(next.iter().flat_map(|node| node.consumers()));
    }
    None
}

/// Whether the converter does not know a tensor's last dim, though TensorFlow does. Of a shape that is
/// joined from pieces it knows only those that have no open dim, and `tf.repeat` makes such shapes.
pub(super) fn loses_dims(shapes: &Inference, port: Port, dims: OpenDims) -> bool {
    let graph = &shapes.model().graph;
    let mut pending = vec![port];
    for _ in (0..MOST_VISITS).filter(|_| dims == OpenDims::Last) {
        let Some(node) = pending.pop().and_then(|port| port.source()).map(|id| graph.node(id)) else { break };
        let mut tensors = node.data_inputs().filter(|&port| shapes.shape(port).rank() != Some(0));
        match (node.inputs_named("shape"), node.category()) {
            ([_], _) if node.class() == Class::Operator(Operator::Reshape) => {
                let joined = node.input_node(1).filter(|maker| maker.category() == Category::Concat);
                let Some(&last) = joined.and_then(|joined| joined.inputs_named("values").last()) else {
                    continue;
                };
                if !shapes.is_constant(last) {
                    return true;
                }
                // A piece of another tensor's shape is known only as well as that tensor is.
                let is_literal = last.source().is_some_and(|id| graph.node(id).class() == Class::Constant);
                pending.extend(tensors.next().filter(|_| !is_literal));
            }
            // Weights give the last dim back.
            (_, category) if category.is_heavy() => {}
            (_, Category::Bias | Category::Normalization | Category::ControlFlow) => {}
            (_, Category::Concat) => pending.extend(tensors),
            _ if node.class() == Class::Operator(Operator::Reverse) => pending.extend(tensors.next()),
            (_, Category::Other) if node.class() != Class::Compute && tensors.clone().count() > 1 => {}
            _ => pending.extend(tensors.next()),
        }
    }
    false
}
