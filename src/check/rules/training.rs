//! Training that was left in a signature.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{Context, Rule};
use crate::catalog::{Access, Call, Category, Class, Flow, Input, Operator};
use crate::check::runs::{resource_name, top_node};
use crate::diagnostic::Finding;
use crate::format::signature_tensors;
use crate::graph::{CallTree, Graph, Instance, Node, NodeId, Port};

pub(super) const RULES: &[&Rule] = &[&DROPOUT, &NORM, &SWITCH];

const DROPOUT: Rule = Rule::warning(
    "live-dropout",
    "A signature's answer depends on random numbers",
    "Two identical requests get different answers. Mostly the model was traced with `training=True`, which leaves dropout \
     and noise on: export it with `training=False`. It is meant in Monte Carlo dropout and in models that sample. Signatures with `train` in their key are not judged.",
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
/// A rate or a moving average is worked out in at most this many ops.
const LONGEST_FORMULA: usize = 12;
/// A conditional's `Switch`, or the source of a seed, is looked for among this many of a node's ancestors.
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
        matches!(op.traits.class, Class::Random | Class::Access(Access::Update | Access::Assign))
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
    let is_used = LazyCell::new(|| values_used(graph, &fetched));
    for (at, node) in tree.instances() {
        let Some(finding) = training_step(&tree, at, node) else { continue };
        if node.class() == Class::Random && !tree.with_callers(at).all(|at| is_used[at.node.index()]) {
            continue;
        }
        let guards = tree.with_callers(at).map(|at| guard(&tree, at));
        match guards.max().unwrap_or(Guard::Always) {
            Guard::Always => _ = findings.insert(node.id(), finding),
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

/// By node index: whether one of `fetched`, or its function's results, depend on more of it than its shape.
fn values_used(graph: &Graph, fetched: &[NodeId]) -> Vec<bool> {
    let mut pending = fetched.to_vec();
    for body in graph.functions() {
        pending.extend(body.returns().iter().filter_map(|value| value.port.source()));
    }
    let mut is_used = vec![false; graph.len()];
    while let Some(id) = pending.pop() {
        let node = graph.node(id);
        if !std::mem::replace(&mut is_used[id.index()], true) && node.class() != Class::ShapeOf {
            pending.extend(node.data_inputs().filter_map(Port::source));
        }
    }
    is_used
}

fn training_step(tree: &CallTree, at: Instance, node: Node) -> Option<Finding> {
    const HELP: &str = "export the model with training=False";
    match (node.class(), node.category()) {
        (Class::Random, _) => match mask_rate(tree, at) {
            Some(Rate::Fixed(rate)) => (rate > 0.0 && rate < 1.0).then(|| {
                DROPOUT.finding("A dropout is live: every request gets a different random mask").help(HELP)
            }),
            Some(Rate::Setting) => None,
            None => varies(tree, at).then(|| {
                DROPOUT
                    .finding("An output depends on random numbers: identical requests get different answers")
                    .help(format!("unless it is meant to sample, {HELP}"))
            }),
        },
        (Class::Access(access @ (Access::Update | Access::Assign)), _) => {
            let variable = tree.source_node(at, 0).filter(|variable| variable.is_variable())?;
            // Keras 3 assigns a blend of the old value. Restoring assigns one that owes nothing to that.
            let is_blend =
                || ancestors(tree, at, 1).take(LONGEST_FORMULA).any(|source| source.node == variable.id());
            (resource_name(variable).contains("moving_") && (access == Access::Update || is_blend())).then(
                || {
                    NORM.finding("Every request updates batch norm's moving averages, as in training")
                        .help(HELP)
                },
            )
        }
        (_, Category::Normalization) => {
            // Layer norm borrows the fused op's training mode, and leaves its statistics unused.
            let uses_statistics =
                node.consumers().iter().any(|&edge| node.graph().port_of(edge).slot() == Some(1));
            (uses_statistics && node.attrs().bool("is_training") == Ok(true)).then(|| {
                NORM.finding("Batch norm is in training mode: it normalises by each request's own batch")
                    .help(HELP)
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

/// What an input's value is made from, nearest first.
fn ancestors(tree: &CallTree, at: Instance, input: usize) -> impl Iterator<Item = Instance> {
    let mut found = Vec::from_iter(tree.source(at, input).map(|source| source.0));
    (0..MOST_ANCESTORS).map_while(move |next| {
        let own = *found.get(next)?;
        let inputs =
            if tree.is_fed(own) { 0 } else { tree.node(own).data_inputs().take(MOST_ANCESTORS).count() };
        for (source, _) in (0..inputs).filter_map(|input| tree.source(own, input)) {
            if found.len() < MOST_ANCESTORS && !found.contains(&source) {
                found.push(source);
            }
        }
        Some(own)
    })
}

/// Whether a random op draws other numbers each time. A stateless one does only if its seed changes.
fn varies(tree: &CallTree, random: Instance) -> bool {
    let has_state = |at: Instance| tree.node(at).kind().op_def().is_some_and(|def| def.is_stateful);
    let Some(def) = tree.node(random).kind().op_def() else { return false };
    let is_seed = |input: &usize| matches!(&*def.input_arg[*input].name, "seed" | "key" | "counter");
    let mut seeds = (0..def.input_arg.len()).filter(is_seed);
    def.is_stateful || seeds.any(|input| ancestors(tree, random, input).any(has_state))
}

/// What decides how much a mask keeps.
enum Rate {
    Fixed(f64),
    /// An input or a variable, which may well turn the mask off.
    Setting,
}

/// The rate, if random numbers become a dropout's mask, which keeps some values and not others.
fn mask_rate(tree: &CallTree, random: Instance) -> Option<Rate> {
    let mut node = tree.node(random);
    for _ in 0..LONGEST_MASK {
        let edge = *node.consumers().first()?;
        node = node.graph().node(edge.node);
        let rate = || {
            let (at, input) = (random.beside(edge.node), usize::from(edge.input == 0));
            // Comparing with what the model has worked out is sampling.
            let is_setting = || {
                let sources: Vec<_> = ancestors(tree, at, input).take(LONGEST_FORMULA).collect();
                sources.len() < LONGEST_FORMULA
                    && !sources.iter().any(|&at| tree.node(at).category().is_heavy())
            };
            scalar(tree, at, input).map(Rate::Fixed).or_else(|| is_setting().then_some(Rate::Setting))
        };
        let is_floored = node
            .consumers()
            .iter()
            .any(|next| node.graph().node(next.node).class() == Class::Operator(Operator::Floor));
        match node.class() {
            Class::Operator(Operator::Above { .. } | Operator::Below { .. }) => return rate(),
            // Before TensorFlow 1.14, the mask was the floor of the numbers plus the share to keep.
            Class::Operator(Operator::Add) if is_floored => return rate(),
            Class::Operator(Operator::Add | Operator::Multiply) | Class::Convert | Class::PassThrough => {}
            _ => return None,
        }
    }
    None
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

    #[test]
    fn noise_is_live_if_it_changes_and_reaches_an_output() {
        let judge = |noise: &str, output: &str| {
            let graph = format!(
                "x = Placeholder() dtype=float\n shape = Shape(x) T=float\n size = Shape(noise) T=float
                 two = Const() dtype=int32 value={{tensor {{ dtype: DT_INT32 tensor_shape {{ dim {{ size: 1 }} }} int_val: 2 }}}}
                 fixed = Const() dtype=int32 value={{tensor {{ dtype: DT_INT32 tensor_shape {{ dim {{ size: 2 }} }} }}}}
                 drawn = RandomUniform(two) T=int32 dtype=float\n fresh = Cast(drawn) SrcT=float DstT=int32
                 noise = {noise} T=int32 dtype=float\n y = {output} T=float"
            );
            let verdict = verdict(served_model(&graph, ""), None);
            verdict.iter().any(|finding| finding == "warning live-dropout")
        };
        assert!(judge("RandomStandardNormal(shape)", "AddV2(x, noise)"));
        assert!(!judge("RandomStandardNormal(shape)", "Reshape(x, size)"));
        assert!(judge("StatelessRandomNormal(shape, fresh) Tseed=int32", "Mul(x, noise)"));
        assert!(!judge("StatelessRandomNormal(shape, fixed) Tseed=int32", "Mul(x, noise)"));
    }

    #[test]
    fn a_moving_average_may_be_assigned_its_own_blend() {
        let trains = |value: &str| {
            let graph = format!(
                "x = Placeholder() dtype=float\n moving_mean = VarHandleOp() dtype=float shape=[]
                 old = ReadVariableOp(moving_mean) dtype=float\n blend = AddV2(old, x) T=float
                 update = AssignVariableOp(moving_mean, {value}) dtype=float\n y = Neg(x, ^update) T=float"
            );
            verdict(served_model(&graph, ""), None).iter().any(|finding| finding == "warning training-norm")
        };
        assert_eq!(["blend", "x"].map(trains), [true, false]);
    }
}
