//! Training that was left in a signature.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{Context, Rule};
use crate::catalog::{Access, Call, Category, Class, Flow, Input, Operator};
use crate::check::runs::{resource_name, top_node};
use crate::diagnostic::Finding;
use crate::format::signature_tensors;
use crate::graph::{CallTree, Instance, Node, NodeId};

pub(super) const RULES: &[&Rule] = &[&DROPOUT, &NORM, &SWITCH];

const DROPOUT: Rule = Rule::warning(
    "live-dropout",
    "A signature drops values at random",
    "The model was traced with `training=True`, so every request gets another answer. That is meant in Monte Carlo dropout \
     and little else. Export it with `training=False`. Signatures with `train` in their key are not judged.",
);

const NORM: Rule = Rule::warning(
    "training-norm",
    "A signature runs batch norm in training mode",
    "Each request is normalised by its own batch, so an answer depends on what is sent with it, and serving may change \
     the moving averages. Export the model with `training=False`.",
);

const SWITCH: Rule = Rule::warning(
    "training-switch",
    "A signature holds a switch between training and inference",
    "Dropout or batch norm hangs on a flag that is not one of the signature's inputs, such as `keras_learning_phase`. The \
     training branch is still loaded, and converters fail on it. Build the model for inference before exporting it.",
);

/// A mask is at most this many ops from its random numbers.
const LONGEST_MASK: usize = 4;
/// A conditional's `Switch` is looked for among this many of a node's ancestors.
const MOST_ANCESTORS: usize = 200;

/// Whether a node runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Guard {
    Always,
    /// This flag, which callers cannot set, decides.
    Flag(NodeId),
    /// It never does, or does as the request decides.
    Not,
}

pub(super) fn check(cx: &mut Context) {
    let graph = cx.graph;
    let is_suspect = |op: &crate::graph::Op| {
        matches!(op.traits.class, Class::Random | Class::Access(Access::Update))
            || op.traits.category == Category::Normalization
    };
    let is_for_training = cx.model.meta.iter().flat_map(|meta| &meta.info.tags).any(|tag| tag == "train");
    if !cx.is_loadable() || is_for_training || !graph.ops().iter().any(is_suspect) {
        return;
    }
    let enters = graph.bodies_leading_to(is_suspect);
    let (mut fed, mut fetched) = (HashSet::default(), Vec::new());
    for (_, def) in cx.model.signatures().filter(|(key, _)| !key.contains("train")) {
        let nodes = |side| signature_tensors(side).into_iter().filter_map(|end| top_node(graph, &end.tensor));
        fed.extend(nodes(&def.inputs));
        fetched.extend(nodes(&def.outputs));
    }
    let tree = CallTree::of_run(graph, &fetched, fed, &enters);
    let mut findings = BTreeMap::new();
    for (at, node) in tree.instances() {
        let Some(finding) = training_step(&tree, at, node) else { continue };
        let guards = tree.with_callers(at).map(|at| guard(&tree, at));
        match guards.max().unwrap_or(Guard::Always) {
            Guard::Always => {
                _ = findings.insert(node.id(), finding.help("export the model with training=False"))
            }
            Guard::Flag(flag) => {
                let name = graph.node(flag).name();
                let finding =
                    SWITCH.finding(format!("'{name}' switches the model between training and inference"));
                findings.insert(
                    flag,
                    finding.about(name).help("build the model with training=False, and export that"),
                );
            }
            Guard::Not => {}
        }
    }
    findings.into_iter().for_each(|(node, finding)| cx.report(node, finding));
}

fn training_step(tree: &CallTree, at: Instance, node: Node) -> Option<Finding> {
    match (node.class(), node.category()) {
        (Class::Random, _) => is_dropout(tree, at)
            .then(|| DROPOUT.finding("A dropout is live: every request gets a different random mask")),
        (Class::Access(Access::Update), _) => {
            let variable = tree.source_node(at, 0).filter(|variable| variable.is_variable())?;
            resource_name(variable)
                .contains("moving_")
                .then(|| NORM.finding("Every request updates batch norm's moving averages, as in training"))
        }
        (_, Category::Normalization) => {
            // Layer norm borrows the fused op's training mode, and leaves its statistics unused.
            let uses_statistics =
                node.consumers().iter().any(|&edge| node.graph().port_of(edge).slot() == Some(1));
            (uses_statistics && node.attrs().bool("is_training") == Ok(true)).then(|| {
                NORM.finding("Batch norm is in training mode: it normalises by each request's own batch")
            })
        }
        _ => None,
    }
}

/// The value of a scalar that is constant, or that has a default and is not fed.
fn scalar(tree: &CallTree, at: Instance, input: usize) -> Option<f64> {
    let (mut source, _) = tree.source(at, input)?;
    for _ in 0..LONGEST_MASK {
        match tree.node(source).class() {
            _ if tree.is_fed(source) => return None,
            Class::Input(Input::Optional) | Class::Convert => source = tree.source(source, 0)?.0,
            _ => break,
        }
    }
    let constant = tree.node(source).constant()?.ok().filter(|constant| constant.elements() == 1)?;
    constant.stats(&Default::default()).ok()?.mean
}

/// Whether random numbers become a mask that keeps some values and not others.
fn is_dropout(tree: &CallTree, random: Instance) -> bool {
    let is_rate = |rate: Option<f64>| rate.is_some_and(|rate| rate > 0.0 && rate < 1.0);
    let mut node = tree.node(random);
    for _ in 0..LONGEST_MASK {
        let Some(&edge) = node.consumers().first() else { return false };
        node = node.graph().node(edge.node);
        let other = || scalar(tree, random.beside(edge.node), usize::from(edge.input == 0));
        let is_floored = node
            .consumers()
            .iter()
            .any(|next| node.graph().node(next.node).class() == Class::Operator(Operator::Floor));
        match node.class() {
            Class::Operator(Operator::Above { .. } | Operator::Below { .. }) => return is_rate(other()),
            // Before TensorFlow 1.14, the mask was the floor of the numbers plus the share to keep.
            Class::Operator(Operator::Add) if is_floored => return is_rate(other()),
            Class::Operator(Operator::Add | Operator::Multiply) | Class::Convert | Class::PassThrough => {}
            _ => return false,
        }
    }
    false
}

/// What the conditionals around a node in its own body make of it.
fn guard(tree: &CallTree, at: Instance) -> Guard {
    let (graph, body) = (tree.node(at).graph(), tree.node(at).body());
    let mut guard = Guard::Always;
    if let Some(caller) = tree.caller(at) {
        match tree.node(caller).class() {
            Class::Call(Call::If) => {
                let then = tree.node(caller).attrs().func("then_branch");
                guard = decide(tree, caller, 0, then.is_ok_and(|then| Some(&*then.name) == body.name()));
            }
            Class::Call(Call::Case) => return Guard::Not,
            _ => {}
        }
    }
    let (mut seen, mut pending) = (HashSet::default(), vec![at.node]);
    while let Some(id) = pending.pop().filter(|_| seen.len() < MOST_ANCESTORS) {
        for port in graph.node(id).inputs() {
            let Some(source) = port.source() else { continue };
            match graph.node(source).class() {
                Class::Flow(Flow::Switch) => {
                    guard = guard.max(decide(tree, at.beside(source), 1, port.slot() == Some(1)));
                }
                Class::Flow(_) => {}
                _ => pending.extend(seen.insert(source).then_some(source)),
            }
        }
    }
    guard
}

/// Whether a branch runs, given the input that holds its condition.
fn decide(tree: &CallTree, conditional: Instance, input: usize, runs_if: bool) -> Guard {
    let Some((mut flag, _)) = tree.source(conditional, input) else { return Guard::Not };
    // Conditions are squeezed, cast and read on their way.
    for _ in 0..LONGEST_MASK {
        let node = tree.node(flag);
        let is_on_the_way =
            node.category() == Category::Layout || node.class() == Class::Access(Access::Read);
        flag = tree
            .source(flag, 0)
            .filter(|_| is_on_the_way && !tree.is_fed(flag))
            .map_or(flag, |source| source.0);
    }
    let value = scalar(tree, conditional, input).or_else(|| scalar(tree, flag, 0));
    let is_taken = value.map(|value| (value != 0.0) == runs_if);
    match tree.node(flag).class() {
        _ if tree.is_fed(flag) => Guard::Not,
        Class::Flow(Flow::LoopCondition) => Guard::Always,
        Class::Constant | Class::Input(Input::Optional) if is_taken == Some(true) => Guard::Always,
        Class::Input(Input::Optional) | Class::Variable(_) => Guard::Flag(flag.node),
        _ => Guard::Not,
    }
}

#[cfg(test)]
mod tests {
    use crate::check::{served_model, verdict};

    fn constant(dtype: &str, value: &str) -> String {
        let name = dtype.to_uppercase();
        format!("Const() dtype={dtype} value={{tensor {{ dtype: DT_{name} {dtype}_val: {value} }}}}")
    }

    fn dropout(input: &str, rate: &str) -> String {
        format!(
            "x = Placeholder() dtype=float\n shape = Shape({input}) T=float\n noise = RandomUniform(shape) T=int32 dtype=float
             rate = {}\n keep = GreaterEqual(noise, rate) T=float\n dropped = SelectV2(keep, {input}, rate) T=float",
            constant("float", rate)
        )
    }

    #[test]
    fn dropout_is_live_unless_its_rate_is_zero() {
        let judge = |rate| {
            verdict(served_model(&format!("{}\n y = Neg(dropped) T=float", dropout("x", rate)), ""), None)
        };
        assert_eq!(judge("0.5"), ["warning live-dropout"]);
        assert!(judge("0").is_empty());
    }

    #[test]
    fn a_flag_decides_whether_a_branch_is_live() {
        let judge = |default: &str, flag: &str| {
            let graph = format!(
                "{}\n default = {}\n flag = {flag}\n fork = Switch(x, flag) T=float\n y = Merge(fork, dropped) T=float N=2",
                dropout("fork:1", "0.5"),
                constant("bool", default)
            );
            verdict(served_model(&graph, ""), None)
        };
        let optional = "PlaceholderWithDefault(default) dtype=bool shape=[]";
        assert_eq!(judge("false", optional), ["warning training-switch"]);
        assert_eq!(judge("true", optional), ["warning live-dropout"]);
        assert!(judge("false", "Identity(default) T=bool").is_empty());
    }

    #[test]
    fn batch_norm_trains_if_its_statistics_are_used() {
        let judge = |user: &str| {
            let graph = format!(
                "x = Placeholder() dtype=float\n y = FusedBatchNorm(x, p, p, p, p) T=float is_training=true
                 p = Const() dtype=float value={{tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: 2 }} }} }}}}\n {user}"
            );
            verdict(served_model(&graph, ""), None)
        };
        assert_eq!(judge("update = Neg(y:1) T=float"), ["warning training-norm"]);
        assert!(judge("").is_empty());
    }
}
