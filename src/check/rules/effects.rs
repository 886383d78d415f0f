//! Ops that reach outside the process.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{Context, Rule};
use crate::catalog::{Access, Class, Effect, EffectKind, TableUse, Trigger};
use crate::check::paths::{Path, Paths};
use crate::diagnostic::Finding;
use crate::graph::{Body, CallTree, Instance, Node, NodeId, Op};
use crate::sort::SharedSort;
use crate::tensor::DType;

pub(super) const RULES: &[&Rule] = &[&OUTSIDE];

pub(in crate::check) const OUTSIDE: Rule = Rule::warning(
    "touches-outside",
    "An op reads or writes files, or uses the network",
    "Running the model can read or overwrite any path that the process can, or contact another machine. That is worth \
     knowing before you serve a model that someone else made. An op is excused only if its path provably comes from what \
     loaders feed: the checkpoint's and the assets'. So is a saver that nothing depends on, and that is fed its path.",
);

/// Who makes a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Runner {
    Loader,
    /// Whoever saves a checkpoint.
    Saver,
    /// A request, or Python code that calls a saved function.
    Caller,
    /// Nobody, unless they ask for these very nodes.
    Nobody,
}

/// What is held against one node.
#[derive(Default)]
struct Charge {
    paths: Vec<String>,
    is_at_load: bool,
}

struct Gate<'a, 'm> {
    cx: &'a Context<'m>,
    /// By body index: whether following it can tell anything.
    enters: Vec<bool>,
    variables: HashMap<&'m str, Path>,
    is_seen: Vec<bool>,
    charges: BTreeMap<NodeId, Charge>,
}

fn effect(op: &Op) -> Option<Effect> {
    op.traits.effect.filter(|effect| effect.kind != EffectKind::Python)
}

fn effect_of(node: Node) -> Option<Effect> {
    effect(&node.graph().ops()[node.kind().op_id().index()])
}

pub(super) fn check(cx: &mut Context) {
    if !cx.graph.ops().iter().any(|op| effect(op).is_some()) {
        return;
    }
    let has_assets = !cx.runs().assets.is_empty();
    let enters = cx
        .graph
        .bodies_leading_to(|op| effect(op).is_some() || (has_assets && op.traits.class.writes_variable()));
    let is_seen = vec![false; cx.graph.len()];
    let mut gate = Gate { cx, enters, variables: HashMap::default(), is_seen, charges: BTreeMap::new() };
    gate.judge_top_level();
    gate.judge_functions();
    for (node, charge) in gate.charges {
        cx.report(node, finding(cx.graph.node(node), charge));
    }
}

impl<'m> Gate<'_, 'm> {
    fn judge_top_level(&mut self) {
        let (graph, runs) = (self.cx.graph, self.cx.runs());
        let made = [
            (runs.of_saver(runs.restore, &self.enters), runs.saver_paths(), Runner::Loader),
            (runs.of_init(&self.enters), runs.asset_paths(), Runner::Loader),
            (runs.of_saver(runs.save, &self.enters), runs.saver_paths(), Runner::Saver),
            (runs.of_requests(&self.enters), HashMap::default(), Runner::Caller),
        ];
        if !runs.assets.is_empty() {
            self.variables = string_variables(&made);
        }
        for (tree, given, runner) in made {
            self.judge(&tree, given, runner);
        }
        let callers: HashSet<_> = graph.top().calls().iter().map(|call| call.0).collect();
        let matters = |node: &Node| effect_of(*node).is_some() || callers.contains(&node.id());
        let idle = graph.top().nodes().filter(|node| !self.is_seen[node.id().index()]).filter(matters);
        let given = runs.saver_paths();
        let tree = CallTree::of_nodes(graph.top(), idle.map(Node::id).collect(), &self.enters);
        self.judge(&tree.with_fed(given.keys().copied().collect()), given, Runner::Nobody);
    }

    /// Python can call any function that the objects list. The rest are judged too, since Grappler can
    /// swap one function for another.
    fn judge_functions(&mut self) {
        let cx = self.cx;
        let with_effects = cx.graph.bodies_leading_to(|op| effect(op).is_some());
        for body in cx.graph.functions().filter(|body| with_effects[body.id().index()]) {
            let (given, runner) = match self.captures(body) {
                Some(given) => (given, Runner::Caller),
                None if body.nodes().all(|node| self.is_seen[node.id().index()]) => continue,
                None => {
                    (body.arguments().map(|argument| (argument.id(), Path::Chosen)).collect(), Runner::Nobody)
                }
            };
            self.judge(
                &CallTree::of_nodes(body, body.nodes().map(Node::id).collect(), &with_effects),
                given,
                runner,
            );
        }
    }

    /// The paths that Python gives to a saved function's last arguments; `None` if it cannot call it.
    fn captures(&self, body: Body) -> Option<HashMap<NodeId, Path>> {
        let objects = self.cx.objects()?;
        let bound = &objects.concrete_functions.get(body.name()?)?.bound_inputs;
        let path = |id| {
            let object = objects.object(id)?;
            match (&object.asset, &object.constant) {
                (Some(_), None) => Some(Path::BelowAsset),
                (None, Some(constant)) => {
                    Some(Path::of_constant(self.cx.graph.top().find(&constant.operation)?))
                }
                _ => None,
            }
        };
        let pairs = body.arguments().rev().zip(bound.iter().rev());
        Some(pairs.filter_map(|(argument, &id)| Some((argument.id(), path(id)?))).collect())
    }

    fn judge(&mut self, tree: &CallTree<'m>, given: HashMap<NodeId, Path>, runner: Runner) {
        let paths = Paths { tree, given, variables: &self.variables, is_idle: runner == Runner::Nobody };
        for (at, node) in tree.instances() {
            self.is_seen[node.id().index()] = true;
            let Some(effect) = effect_of(node) else { continue };
            // A dump's own watches wrote it.
            if node.class() == Class::Debug && self.cx.model.from_runtime {
                continue;
            }
            let mut addresses = addresses(&paths, at, effect);
            addresses.retain(|path| !is_excused(tree, at, effect, path, runner));
            if addresses.is_empty() {
                continue;
            }
            let charge = self.charges.entry(node.id()).or_default();
            charge.is_at_load |= runner == Runner::Loader && self.cx.is_loadable();
            for path in addresses {
                if let Path::Known(texts) = path {
                    charge.paths.extend(texts.into_iter().filter(|text| effect.trigger.fires(text)));
                }
            }
        }
        // What was not followed cannot be excused.
        if !tree.is_complete() {
            for node in
                self.cx.graph.functions().flat_map(Body::nodes).filter(|node| effect_of(*node).is_some())
            {
                self.charges.entry(node.id()).or_default();
            }
        }
    }
}

/// TensorFlow 2 keeps an asset's path in a variable, which counts as long as nothing else is put there.
fn string_variables<'m>(runs: &[(CallTree<'m>, HashMap<NodeId, Path>, Runner)]) -> HashMap<&'m str, Path> {
    let mut held = HashMap::<_, Path>::default();
    for (tree, given, _) in runs {
        let paths = Paths { tree, given: given.clone(), variables: &HashMap::default(), is_idle: false };
        for (name, path) in paths.assigned_variables() {
            let path = held.remove(name).into_iter().fold(path, Path::or);
            held.insert(name, path);
        }
    }
    if held.contains_key("") { HashMap::default() } else { held }
}

/// What an op is given in each input or attr that can hold a path; unknown if it has none.
fn addresses(paths: &Paths, at: Instance, effect: Effect) -> Vec<Path> {
    let (node, mut found) = (paths.tree.node(at), Vec::new());
    if let Some((def, signature)) = node.kind().op_def().zip(node.kind().signature()) {
        let inputs =
            signature.inputs.named(&def.input_arg).filter(|(name, _)| effect.addresses.contains(name));
        found.extend(inputs.flat_map(|(_, range)| range).map(|input| paths.at(at, input)));
    }
    for attr in effect.addresses.iter().filter(|attr| node.attrs().get(attr).is_some()) {
        let listed = node
            .attrs()
            .list(attr)
            .map(|list| list.s.iter().map(|text| String::from_utf8_lossy(text).into()));
        found.push(match (node.attrs().str(attr), listed) {
            (Ok(text), _) => Path::Known(vec![text.into()]),
            (_, Ok(texts)) => Path::Known(texts.collect()),
            _ => Path::Unknown,
        });
    }
    // Only some versions of `Print` have a stream.
    let has_none =
        found.is_empty() && (effect.trigger == Trigger::Always || node.kind().signature().is_none());
    found.extend(has_none.then_some(Path::Unknown));
    found
}

fn is_excused(tree: &CallTree, at: Instance, effect: Effect, path: &Path, runner: Runner) -> bool {
    let class = tree.node(at).class();
    let is_saver_op = matches!(class, Class::Checkpoint(_));
    match path {
        Path::Known(texts) => {
            effect.trigger != Trigger::Always && !texts.iter().any(|text| effect.trigger.fires(text))
        }
        Path::Asset(_) | Path::BelowAsset | Path::Checkpoint if effect.kind == EffectKind::Reads => true,
        Path::Checkpoint if runner == Runner::Saver => is_saver_op,
        Path::Checkpoint | Path::Chosen if runner == Runner::Nobody => {
            let outermost = tree.with_callers(at).last().map(|outermost| tree.node(outermost));
            (is_saver_op || class == Class::TableUse(TableUse::FillFromFile))
                && outermost.is_some_and(|node| node.body().name().is_some() || leads_only_to_saving(node))
        }
        _ => false,
    }
}

/// Whether all that depends on a node passes on a path, sets a variable or gives nothing.
fn leads_only_to_saving(start: Node) -> bool {
    let is_saver_part = |node: Node| {
        let gives_only =
            |dtype| node.kind().signature().is_some_and(|all| !all.outputs.has(|own| own != dtype));
        gives_only(DType::STRING) || node.class() == Class::Access(Access::Assign)
    };
    let (mut seen, mut pending) = (HashSet::default(), vec![start]);
    while let Some(node) = pending.pop() {
        for edge in node.consumers() {
            let consumer = node.graph().node(edge.node);
            // A restored value passes through an identity on its way to its variable.
            let carries_value = consumer.class() == Class::PassThrough
                && !node.graph().port_of(*edge).is_control()
                && !consumer.consumers().is_empty();
            if !(carries_value || is_saver_part(consumer)) {
                return false;
            }
            pending.extend(seen.insert(edge.node).then_some(consumer));
        }
    }
    true
}

fn finding(node: Node, Charge { mut paths, is_at_load }: Charge) -> Finding {
    const MOST_SHOWN: usize = 3;
    paths.shared_sort();
    paths.dedup();
    let does = match effect_of(node).map(|effect| effect.kind) {
        _ if paths.iter().any(|path| path.starts_with("grpc://")) => "uses the network",
        Some(EffectKind::Reads) => "reads files",
        Some(EffectKind::Network) => "uses the network",
        Some(EffectKind::RunsHiddenGraph) => "runs a graph that it is given as a string",
        Some(EffectKind::EndsProcess) => "ends the process",
        _ => "writes files",
    };
    let mut message = format!("{} {does}", node.op());
    if !paths.is_empty() {
        let more = if paths.len() > MOST_SHOWN { ", ..." } else { "" };
        message += &format!(": {}{more}", paths[..paths.len().min(MOST_SHOWN)].join(", "));
    }
    let finding = OUTSIDE.finding(&message).about(message);
    match (is_at_load, node.class()) {
        (true, Class::TableUse(_)) => finding
            .cause("this file is not one of the model's assets, so loading fails on a machine without it")
            .help("export it as an asset, with tf.saved_model.Asset or assets_collection"),
        (true, _) => finding.cause("this runs as soon as the model is loaded"),
        _ => finding,
    }
}

#[cfg(test)]
mod tests {
    use crate::check::{codes, served_model};
    use crate::testing::{run, workspace};

    fn string(text: &str) -> String {
        format!("Const() dtype=string value={{tensor {{ dtype: DT_STRING string_val: '{text}' }}}}")
    }

    #[test]
    fn a_saver_is_known_by_its_path_and_not_by_its_name() {
        let judge = |path: &str, more: &str| {
            let names = "names = Placeholder() dtype=string";
            codes(
                &format!(
                    "{names}\n save/Const = {path}\n save/SaveV2 = SaveV2(save/Const, names, names, names) dtypes=(string)\n {more}"
                ),
                None,
            )
        };
        assert!(judge("Placeholder() dtype=string", "").is_empty() && judge(&string("model"), "").is_empty());
        assert_eq!(
            judge(&string("/data/out"), ""),
            ["warning touches-outside: SaveV2 writes files: /data/out"]
        );
        let used = "x = Placeholder() dtype=float\n y = Identity(x, ^save/SaveV2) T=float";
        assert_eq!(
            judge("Placeholder() dtype=string", used),
            ["warning touches-outside: SaveV2 writes files"]
        );
    }

    #[test]
    fn only_the_fed_path_excuses_a_listed_saver() {
        let judge = |suffix: &str, restore: &str| {
            let graph = format!(
                "x = Placeholder() dtype=float\n y = Neg(x) T=float\n file = Placeholder() dtype=string\n end = {}
                 names = Placeholder() dtype=string\n idle = NoOp()
                 path = StringJoin(file, end) N=2\n save = SaveV2(path, names, names, x) dtypes=(float)",
                string(suffix)
            );
            let saver = format!(
                "saver_def {{ filename_tensor_name: 'file:0' save_tensor_name: 'save' restore_op_name: '{restore}' }}"
            );
            run(&mut served_model(&graph, &saver).into(), "check").contains("SaveV2 writes files")
        };
        assert_eq!(
            [judge("_temp/part", "idle"), judge("/../../x", "idle"), judge("", "save")],
            [false, true, true]
        );
    }

    /// Every op with a string input or attr that is named like a path or an address is either listed, or
    /// is known to take something else.
    #[test]
    fn no_op_with_a_path_is_left_out() {
        let words = ["file", "path", "dir", "address", "uri", "url", "prefix", "pattern", "ckpt", "stream"];
        let is_suspect =
            |name: &str| name.split('_').any(|part| words.iter().any(|word| part.starts_with(word)));
        let harmless = ["Regex", "Sharded", "StatsAggregator"];
        let mut left_out = std::collections::BTreeSet::new();
        for release in crate::schema::Release::all() {
            for def in crate::schema::op_names().filter_map(|name| release.op(name)) {
                let inputs = def.input_arg.iter().filter(|arg| arg.r#type == crate::tensor::DType::STRING.0);
                let attrs = def
                    .attr
                    .iter()
                    .filter(|attr| attr.r#type.contains("string") && attr.allowed_values.is_none());
                let mut names = inputs.map(|arg| &arg.name).chain(attrs.map(|attr| &attr.name));
                let is_listed = crate::catalog::OpTraits::of(&def.name).effect.is_some();
                if names.any(|name| is_suspect(name))
                    && !is_listed
                    && !harmless.iter().any(|part| def.name.contains(part))
                {
                    left_out.insert(&def.name);
                }
            }
        }
        assert!(left_out.is_empty(), "{left_out:?}");
    }

    #[test]
    fn a_runtime_node_does_not_close_the_gate() {
        let graph =
            format!("s = {}\n w = WriteFile(s, s)\n r = _Retval(s) T=string index=0", string("/data/note"));
        assert_eq!(codes(&graph, None), ["warning touches-outside: WriteFile writes files: /data/note"]);
    }

    #[test]
    fn an_empty_path_means_memory() {
        let cache = |path| {
            let cached = "CacheDataset(d, s) output_types=(int64) output_shapes=([])";
            codes(&format!("d = Placeholder() dtype=variant\n s = {}\n c = {cached}", string(path)), None)
        };
        assert!(cache("").is_empty());
        assert_eq!(cache("/data/cache"), ["warning touches-outside: CacheDataset writes files: /data/cache"]);
    }

    #[test]
    fn check_and_eval_agree_on_what_reaches_outside() {
        let graph = "s = Placeholder() dtype=string\n y = ExperimentalMatchingFilesDataset(s)";
        assert_eq!(
            codes(graph, None),
            ["warning touches-outside: ExperimentalMatchingFilesDataset reads files"]
        );
        let eval = |graph: &str| run(&mut workspace(graph), "eval y --random");
        assert!(eval(graph).contains("touches files"));
        let harmless = "s = Placeholder() dtype=int64\n y = RangeDataset(s, s, s) output_types=(int64) output_shapes=([])";
        assert!(codes(harmless, None).is_empty() && eval(harmless).contains("has no kernel"));
    }
}
