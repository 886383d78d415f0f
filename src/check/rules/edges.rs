//! Each node's inputs: that they exist, and that there are as many, of the types, as its op takes.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Context, Rule, did_you_mean};
use crate::catalog::{self, Access, Category, Class, Flow};
use crate::diagnostic::{Finding, Fix, INPUT, NODE};
use crate::graph::{KindId, Node, Port, Use, nearest};
use crate::names::{BodyInput, Input};
use crate::schema::{NodeFault, node_for_error};
use crate::tensor::DType;

pub(super) const RULES: &[&Rule] =
    &[&DANGLING, &CONTROL_ORDER, &BAD_OUTPUT, &INPUT_COUNT, &INPUT_DTYPE, &FROZEN_UPDATE];

const DANGLING: Rule = Rule::error(
    "dangling-input",
    "An input names a node that does not exist",
    "The node was removed or renamed without its consumers being updated, the name is mistyped, or the file is only \
     part of a graph. `extract` and `rename` make such edits without leaving loose ends.",
);

const CONTROL_ORDER: Rule = Rule::error(
    "control-order",
    "A control input comes before a data input",
    "Inputs that start with `^` must be listed last. Scripts that append a data input to a node break this. \
     `check --fix` reorders them.",
);

const BAD_OUTPUT: Rule = Rule::error(
    "bad-output",
    "An input names an output that its source lacks",
    "The source has fewer outputs, usually because its op or a count attr was changed. In a function body, outputs \
     are written `node:output_arg:index`. `node NAME` lists a node's outputs.",
);

const INPUT_COUNT: Rule = Rule::error(
    "input-count",
    "A node has too few or too many inputs",
    "The number of data inputs is not what the op and its count attrs call for. An edit added or removed an input \
     without changing an attr such as `N`, or swapped the op for one with another signature.",
);

const INPUT_DTYPE: Rule = Rule::error(
    "input-dtype",
    "An input has the wrong dtype",
    "TensorFlow never converts between dtypes by itself. Insert a Cast, or change the node's type attr. This often \
     follows from replacing a placeholder, or from converting only part of a graph to half precision.",
);

const FROZEN_UPDATE: Rule = Rule::error(
    "frozen-update",
    "A training update was frozen into the graph",
    "Freezing turns variables into constants, but an op that writes to a variable still needs a reference. Typically \
     batch normalisation was in training mode, so the updates of its moving averages were kept. Build the graph with \
     training=False and freeze it again.",
);

/// Which of TensorFlow's messages a dangling input gets.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Wording {
    TopLevel,
    BodyData,
    /// With the input's position.
    BodyControl(usize),
}

/// Findings that many nodes share, so that a million faults do not cost a million messages.
#[derive(Default)]
struct Shared {
    /// By the missing name, unless too many are missing, and by the form of the message.
    dangling: HashMap<(Option<String>, Wording), Arc<Finding>>,
    counts: HashMap<(KindId, usize, bool), Arc<Finding>>,
}

pub(super) fn check(cx: &mut Context) {
    let mut shared = Shared::default();
    let misordered = CONTROL_ORDER
        .finding(format!("Node '{NODE}': Control dependencies must come after regular dependencies"));
    let misordered = Arc::new(misordered.help(cx.edit_command("check", "--fix")).fix(Fix::ControlsLast));
    for body in cx.graph.bodies() {
        let in_function = body.name().is_some();
        for node in body.nodes() {
            if is_plainly_sound(cx, node) {
                continue;
            }
            let count = node.data_inputs().count();
            if node.inputs()[..count].iter().any(|port| port.is_control()) {
                cx.report(node.id(), misordered.clone());
            }
            let is_count_right = cx.signature(node).is_none_or(|signature| signature.inputs.len() == count);
            let mut position = 0;
            for (index, &port) in node.inputs().iter().enumerate() {
                let wanted = cx
                    .signature(node)
                    .filter(|_| is_count_right)
                    .and_then(|signature| signature.inputs.dtype(position));
                let edge = Edge { node, index, position, port, in_function };
                position += usize::from(!port.is_control());
                match port.source().map(|id| cx.graph.node(id)) {
                    None => report_dangling(cx, &edge, &mut shared),
                    Some(_) if port.is_control() => {}
                    Some(source) => judge_edge(cx, &edge, source, wanted)
                        .into_iter()
                        .for_each(|finding| cx.report(node.id(), finding)),
                }
            }
            // In a body, an input that does not resolve may have stood for several.
            let is_unsure = || in_function && node.data_inputs().any(|port| port.slot().is_none());
            if !is_count_right && !is_unsure() {
                report_count(cx, node, count, in_function, &mut shared);
            }
        }
    }
}

/// Whether a node's inputs are just what it takes, then control inputs that exist. Nearly all are.
#[inline]
fn is_plainly_sound(cx: &Context, node: Node) -> bool {
    let Some(wanted) = cx.signature(node).map(|signature| &signature.inputs) else { return false };
    let Some((data, controls)) = node.inputs().split_at_checked(wanted.len()) else { return false };
    let given = |port: &Port| cx.signature(cx.graph.node(port.source()?))?.outputs.dtype(port.slot()?);
    data.iter().enumerate().all(|(position, port)| given(port) == wanted.dtype(position))
        && controls.iter().all(|port| port.is_control() && port.source().is_some())
}

#[derive(Clone, Copy)]
struct Edge<'g> {
    node: Node<'g>,
    /// Among all inputs.
    index: usize,
    /// Among the data inputs.
    position: usize,
    port: Port,
    in_function: bool,
}

fn report_dangling(cx: &mut Context, edge: &Edge, shared: &mut Shared) {
    // The nodes that a cut took away are not a second fault.
    if cx.model.cut.is_some() {
        return;
    }
    // Past this many missing names, the rest are reported alike.
    const MOST_NAMED: usize = 10_000;
    let (named, Edge { node, index, .. }) = (shared.dangling.len(), *edge);
    let wording = match (edge.in_function, edge.port.is_control()) {
        (false, _) => Wording::TopLevel,
        (true, false) => Wording::BodyData,
        (true, true) => Wording::BodyControl(index),
    };
    let missing = (named < MOST_NAMED).then(|| {
        let text = node.input_text(index);
        if edge.in_function { BodyInput::parse(&text).name() } else { Input::parse(&text).node() }.to_owned()
    });
    let finding = shared.dangling.entry((missing, wording)).or_insert_with_key(|(missing, _)| {
        let finding = DANGLING.finding(match wording {
            Wording::TopLevel => format!("Node '{NODE}': Unknown input node '{INPUT}'"),
            Wording::BodyData => format!("input {INPUT} is not found: {}", node_for_error(NODE)),
            Wording::BodyControl(index) => format!("input[{index}] == '{INPUT}', is not found."),
        });
        // Each suggestion searches every name, so only the first few missing ones get any.
        let may_search = named < (2_000_000 / node.body().ids().len().max(1)).clamp(3, 500);
        let near = missing.as_ref().filter(|_| may_search).map(|missing| suggestions(edge, missing));
        let near = near.unwrap_or_default();
        let finding = Finding { meant: near.first().map(|&name| name.into()), ..finding };
        let help =
            did_you_mean(&near).unwrap_or_else(|| "restore that node, or point the input at another".into());
        finding.about(missing.as_deref().unwrap_or("other nodes")).help(help).into()
    });
    cx.report_input(Use { node: node.id(), input: index as u32 }, finding.clone());
}

fn suggestions<'g>(edge: &Edge<'g>, missing: &str) -> Vec<&'g str> {
    let body = edge.node.body();
    let others = body.nodes().chain(body.arguments()).filter(|other| other.id() != edge.node.id());
    let mut near = nearest(missing, others.clone().map(|other| (other.name(), other.name())));
    if near.is_empty() && !edge.port.is_control() {
        // An input that nothing uses was probably renamed.
        let mut unused = others.filter(|other| {
            other.class() == Class::Input(catalog::Input::Placeholder) && other.consumers().is_empty()
        });
        near.extend(unused.next().map(Node::name));
    }
    near
}

#[inline]
fn judge_edge(cx: &Context, edge: &Edge, source: Node, wanted: Option<DType>) -> Option<Finding> {
    let outputs = &cx.signature(source)?.outputs;
    let Some(given) = edge.port.slot().and_then(|slot| outputs.dtype(slot)) else {
        return Some(bad_output(edge, source, outputs.len()));
    };
    let wanted = wanted?;
    let fits = if edge.in_function { wanted.base() == given.base() } else { wanted.accepts(given) };
    (!fits).then(|| wrong_dtype(cx, edge, source, given, wanted))
}

#[cold]
fn bad_output(edge: &Edge, source: Node, count: usize) -> Finding {
    let (name, slot) = (source.name(), edge.port.slot().unwrap_or(0));
    let finding = BAD_OUTPUT.finding(match edge.in_function {
        true => format!("input {} is not found: {}", edge.node.input_text(edge.index), node_for_error(NODE)),
        false if source.is_next_iteration() && edge.node.is_merge() => format!("Output {slot} of node {name} does not exist. Node only has {count} outputs."),
        false => format!("Node '{NODE}': Connecting to invalid output {slot} of source node {name} which has {count} outputs."),
    });
    let args: Vec<_> =
        source.kind().op_def().iter().flat_map(|op| &op.output_arg).map(|arg| arg.name.as_str()).collect();
    finding.about(name).help(match count {
        0 => format!("{} has no outputs; to wait for it, write ^{name}", source.op()),
        _ if edge.in_function && source.is_argument() => format!("write the argument as plain {name}"),
        _ if edge.in_function => {
            format!("write it as {name}:OUTPUT:INDEX, where OUTPUT is {}", args.join(" or "))
        }
        1 => format!("its one output is {name}:0"),
        _ => format!("its outputs are {name}:0 to {name}:{}", count - 1),
    })
}

/// Whether a node that takes a variable is part of training. Reading, initializing and restoring are not.
fn is_training_update(node: Node) -> bool {
    match node.class() {
        Class::Access(Access::Assign) => {
            node.input_node(1).is_some_and(|value| value.category() == Category::Normalization)
        }
        Class::Access(Access::Update | Access::Optimize) => true,
        // In TensorFlow 1, an update under a learning-phase switch gets its variable by reference.
        Class::Flow(Flow::Switch) => node.output_dtype(0).is_some_and(DType::is_ref),
        _ => false,
    }
}

#[cold]
fn wrong_dtype(cx: &Context, edge: &Edge, source: Node, given: DType, wanted: DType) -> Finding {
    let (position, name, slot) = (edge.position, source.name(), edge.port.slot().unwrap_or(0));
    let message = if edge.in_function {
        let args = cx.signature(edge.node).zip(cx.op(edge.node.kind()));
        let arg = args.and_then(|(signature, op)| {
            signature.inputs.named(&op.input_arg).find(|arg| arg.1.contains(&position))
        });
        let (arg, range) = arg.unwrap_or_default();
        format!(
            "input {arg}[{}] expected type {wanted} != {given}, the type of {}[0]",
            position - range.start,
            edge.node.input_text(edge.index)
        )
    } else {
        format!(
            "Input {position} of node {NODE} was passed {given} from {name}:{slot} incompatible with expected {wanted}."
        )
    };
    if source.class() == Class::Constant && (wanted == given.to_ref() || wanted == DType::RESOURCE) {
        let cause = format!(
            "the variable '{name}' was frozen into a Const, but this {} still uses it as a variable",
            edge.node.op()
        );
        let (rule, help) = match is_training_update(edge.node) {
            true => (FROZEN_UPDATE, "build the graph for inference (training=False) and freeze that"),
            false => (INPUT_DTYPE, "freeze the original model again, with `tfscope freeze`"),
        };
        return rule.finding(message).cause(cause).help(help);
    }
    let help = match wanted.base() == given.base() {
        true => format!("{} changes this input in place, so it must come from a variable", edge.node.op()),
        false => format!(
            "cast {name}:{slot} to {}, or change the type attr of one of the two nodes",
            wanted.base()
        ),
    };
    INPUT_DTYPE.finding(message).about(format!("{name}:{slot}")).help(help)
}

fn report_count(cx: &mut Context, node: Node, found: usize, in_function: bool, shared: &mut Shared) {
    let Some((signature, op)) = cx.signature(node).zip(cx.op(node.kind())) else { return };
    let finding = shared.counts.entry((node.kind().id(), found, in_function)).or_insert_with(|| {
        let expected = signature.inputs.len();
        let finding =
            match in_function {
                true if found < expected => {
                    INPUT_COUNT.finding(format!("Attempt to access beyond input size: {found} >= {found}"))
                }
                true => INPUT_COUNT
                    .finding(format!("Expected input[{expected}] == '{INPUT}' to be a control input.")),
                false => INPUT_COUNT
                    .of_fault(&NodeFault::InputCount { expected: signature.inputs.clone(), found }, op),
            };
        let args = signature.inputs.named(&op.input_arg).map(|(arg, range)| {
            if range.len() == 1 { arg.into() } else { format!("{arg} ({})", range.len()) }
        });
        let takes = if expected == 0 { "no inputs".into() } else { args.collect::<Vec<String>>().join(", ") };
        finding.about(&op.name).cause(format!("{} takes {takes}", op.name)).into()
    });
    let first_extra = Use { node: node.id(), input: signature.inputs.len() as u32 };
    cx.report_input(first_extra, finding.clone());
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    #[test]
    fn every_top_level_fault_is_found_in_one_pass() {
        let problems = codes(
            "x = Placeholder() dtype=float
             mean = Const() dtype=float value={tensor { dtype: DT_FLOAT }}
             a = Neg(y) T=float
             b = Neg(^a, x) T=float
             c = Neg(x:1) T=float
             d = Neg(x, x) T=int32
             e = Neg(x) T=int32
             f = AssignSub(mean, x) T=float
             g = ReadVariableOp(mean) dtype=float",
            None,
        );
        assert_eq!(
            problems,
            [
                "error dangling-input: Node 'a': Unknown input node 'y'",
                "error control-order: Node 'b': Control dependencies must come after regular dependencies",
                "error bad-output: Node 'c': Connecting to invalid output 1 of source node x which has 1 outputs.",
                "error input-count: NodeDef expected inputs 'int32' do not match 2 inputs specified",
                "error input-dtype: Input 0 of node e was passed float from x:0 incompatible with expected int32.",
                "error frozen-update: Input 0 of node f was passed float from mean:0 incompatible with expected float_ref.",
                "error input-dtype: Input 0 of node g was passed float from mean:0 incompatible with expected resource.",
            ]
        );
    }

    #[test]
    fn a_shared_finding_still_quotes_each_nodes_own_input() {
        let nodes: String = (0..10_002).map(|at| format!("n{at} = NoOp(^gone{at})\n")).collect();
        assert_eq!(
            codes(&nodes, None)[10_001],
            "error dangling-input: Node 'n10001': Unknown input node '^gone10001'"
        );
        let extras = codes(
            "def f(x: float, y: float) -> () {\n a = Neg(x, x) T=float\n b = Neg(x, y) T=float\n }",
            None,
        );
        assert!(extras[0].contains("== 'x'") && extras[1].contains("== 'y'"), "{extras:?}");
    }

    #[test]
    fn bodies_use_the_words_of_instantiation() {
        let problems = codes(
            "def f(x: float) -> () {\n a = Neg(x, ^y) T=int32\n b = Neg(a) T=int32\n c = Neg() T=int32\n }",
            None,
        );
        assert_eq!(
            problems,
            [
                "warning input-dtype: input x[0] expected type int32 != float, the type of x[0]",
                "warning dangling-input: input[1] == '^y', is not found.",
                "warning bad-output: input a is not found: {{node b}}",
                "warning input-count: Attempt to access beyond input size: 0 >= 0",
            ]
        );
    }
}
