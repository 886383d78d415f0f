//! What the rules share: the target's view of each kind, and the problems found so far.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::runs::Runs;
use super::{CheckOptions, Consumer, Reach};
use crate::catalog::Class;
use crate::diagnostic::{Blocked, Diagnostic, Finding, Severity};
use crate::format::{Model, ObjectGraph};
use crate::graph::{BodyId, Graph, Kind, Node, NodeId, Op, Origin, Use};
use crate::names::is_debug_node;
use crate::proto::OpDef;
use crate::schema::{NodeFault, Release, Signature, attr_faults};

pub(super) struct Context<'m> {
    pub model: &'m Model,
    pub graph: &'m Graph,
    pub options: &'m CheckOptions,
    pub release: Release,
    pub reach: Reach,
    /// Whether the runtime made the graph, which then records a run and is not meant to be loaded.
    pub is_runtime_made: bool,
    /// Whether the rules at work are those that importing a graph applies.
    pub is_judging_import: bool,
    runs: OnceLock<Runs<'m>>,
    objects: OnceLock<Option<ObjectGraph>>,
    /// By op id: the definition that the release would load it with.
    ops: Vec<Option<&'m OpDef>>,
    /// By kind id: its inputs and outputs, unless its attrs are at fault.
    signatures: Vec<Option<Cow<'m, Signature>>>,
    /// By kind id: whether it is used at the top level, and whether in a function.
    used: Vec<[bool; 2]>,
    /// By kind index, for those that have any.
    pub attr_faults: HashMap<usize, Vec<NodeFault>>,
    /// By node index.
    has_error: Vec<bool>,
    problems: Vec<Diagnostic>,
}

/// The definition that `release` would load an op with.
pub(super) fn definition<'g>(graph: &'g Graph, op: &'g Op, release: Release) -> Option<&'g OpDef> {
    let own = || op.def.as_ref().filter(|_| matches!(op.origin, Origin::Function(_) | Origin::Supplied));
    // The user may supply an op that only later releases have built in.
    let supplied = || graph.definitions().supplied.iter().find(|def| *def.name == *op.name);
    release.op(&op.name).or_else(own).or_else(supplied).map(|def| &**def)
}

impl<'m> Context<'m> {
    pub fn new(model: &'m Model, options: &'m CheckOptions) -> Self {
        let (graph, release) = (&model.graph, options.target.unwrap_or_else(Release::newest));
        let define = |op: &'m Op| match op.origin {
            Origin::Native if options.target.is_none() => op.def.as_deref(),
            _ => definition(graph, op, release),
        };
        let ops: Vec<_> = graph.ops().iter().map(define).collect();
        let used: Vec<_> = graph.kind_counts().iter().map(|counts| counts.map(|count| count > 0)).collect();
        let at_top = |test: fn(Class) -> bool| {
            graph.kinds().any(|kind| used[kind.id().index()][0] && test(kind.class()))
        };
        let is_watched = || {
            at_top(|class| class == Class::Debug)
                && graph.top().nodes().any(|node| is_debug_node(node.name()))
        };
        // A SavedModel is there to be loaded, whatever it holds.
        let is_runtime_made = model.from_runtime
            || (!model.format.is_servable && (at_top(Class::is_runtime_made) || is_watched()));
        let mut faults_by_kind = HashMap::default();
        let signature = |kind: Kind<'m>| {
            let op = ops[kind.op_id().index()]?;
            let attrs = kind.attrs().with_op(op);
            let mut faults =
                if used[kind.id().index()] == [false; 2] { Vec::new() } else { attr_faults(attrs, op) };
            let is_sound = faults.iter().all(|fault| matches!(fault, NodeFault::UnknownAttr(_)));
            let signature =
                match kind.signature().filter(|_| kind.op_def().is_some_and(|own| std::ptr::eq(own, op))) {
                    Some(signature) => Ok(Cow::Borrowed(signature)),
                    None => Signature::resolve(op, attrs).map(Cow::Owned),
                };
            if let Err(error) = &signature
                && is_sound
                && used[kind.id().index()][0]
            {
                faults.push(NodeFault::Signature(error.clone()));
            }
            if !faults.is_empty() {
                faults_by_kind.insert(kind.id().index(), faults);
            }
            signature.ok().filter(|_| is_sound)
        };
        let signatures = graph.kinds().map(signature).collect();
        Self {
            model,
            graph,
            options,
            release,
            reach: Reach::new(model),
            is_runtime_made,
            is_judging_import: true,
            runs: OnceLock::new(),
            objects: OnceLock::new(),
            ops,
            signatures,
            used,
            attr_faults: faults_by_kind,
            has_error: vec![false; graph.len()],
            problems: Vec::new(),
        }
    }

    pub fn op(&self, kind: Kind) -> Option<&'m OpDef> {
        self.ops[kind.op_id().index()]
    }

    #[inline]
    pub fn signature(&self, node: Node) -> Option<&Signature> {
        self.signatures[node.kind().id().index()].as_deref()
    }

    /// What loaders and servers run.
    pub fn runs(&self) -> &Runs<'m> {
        self.runs.get_or_init(|| Runs::new(self.model))
    }

    /// The objects of a TensorFlow 2 export.
    pub fn objects(&self) -> Option<&ObjectGraph> {
        self.objects.get_or_init(|| self.model.object_graph()).as_ref()
    }

    /// Whether the model is a whole SavedModel, so that loaders have a verdict on it.
    pub fn is_loadable(&self) -> bool {
        self.model.format.is_servable && self.model.cut.is_none() && self.model.meta.is_some()
    }

    /// A fault in the saver or the init op. Python loads a TensorFlow 2 export without either.
    pub fn of_session_loader(&self, finding: Finding) -> Finding {
        finding.blocking_only(self.model.is_object_export().then_some(Blocked::Serving))
    }

    /// A fault that fails requests. Python calls a TensorFlow 2 export's functions, and not its top level.
    pub fn of_request(&self, finding: Finding) -> Finding {
        if self.options.is_for_python() { self.of_session_loader(finding) } else { finding }
    }

    /// A fault in a body. Of functions that nothing calls, only Python's loader imports any.
    pub fn of_body(&self, finding: Finding, body: BodyId) -> Finding {
        let (severity, blocks) = self.weigh(&finding, Some(body));
        Finding { severity, blocks, ..finding }
    }

    /// How much a finding matters where it is, before the consumer is taken into account.
    fn weigh(&self, finding: &Finding, body: Option<BodyId>) -> (Severity, Option<Blocked>) {
        let is_export = self.model.is_object_export();
        match body {
            _ if finding.severity == Severity::Warning || finding.blocks.is_some() => {
                (finding.severity, finding.blocks)
            }
            Some(body) if !self.reach.is_reached(body) && is_export => {
                (Severity::Error, Some(Blocked::Python))
            }
            Some(body) if !self.reach.is_reached(body) => (Severity::Warning, None),
            Some(BodyId::TOP) if is_export && self.is_judging_import && self.options.is_for_python() => {
                (Severity::Error, Some(Blocked::Serving))
            }
            _ => (Severity::Error, None),
        }
    }

    fn push(&mut self, node: Option<NodeId>, input: u32, finding: Arc<Finding>) {
        let (severity, blocks) = self.weigh(&finding, node.map(|id| self.graph.node(id).body().id()));
        let (severity, blocks) = match (severity, blocks) {
            (_, Some(Blocked::Cpu)) => (Severity::Warning, blocks),
            (Severity::Warning, _) => (severity, None),
            (_, Some(blocks)) if self.options.consumer.and_then(Consumer::blocked) != Some(blocks) => {
                (Severity::Warning, Some(blocks))
            }
            other => other,
        };
        self.problems.push(Diagnostic { severity, blocks, node, input, finding });
    }

    /// Whether a rule has found an error.
    pub fn has_reported(&self, code: &str) -> bool {
        self.problems
            .iter()
            .any(|problem| problem.finding.code == code && problem.severity == Severity::Error)
    }

    pub fn has_error(&self, node: NodeId) -> bool {
        self.has_error[node.index()]
    }

    /// A shell command on this model, for a finding's help.
    pub fn command(&self, name: &str, arguments: &str) -> String {
        let path = self.model.path.to_string_lossy();
        let path =
            if path.is_empty() { "MODEL".into() } else { shlex::try_quote(&path).unwrap_or("MODEL".into()) };
        format!("`{}`", format!("tfscope {name} {path} {arguments}").trim_end())
    }

    /// A shell command that writes a mended copy of this model.
    pub fn edit_command(&self, name: &str, arguments: &str) -> String {
        let output = if self.model.format.is_servable { "fixed" } else { "fixed.pb" };
        self.command(name, &format!("{arguments} -o {output}"))
    }

    /// Reports a problem of the whole model.
    pub fn report_model(&mut self, finding: Finding) {
        self.push(None, 0, finding.into());
    }

    /// Reports a problem at a node. In a function that loading never looks at, it is only a warning.
    pub fn report(&mut self, node: NodeId, finding: impl Into<Arc<Finding>>) {
        self.report_input(Use { node, input: 0 }, finding.into());
    }

    /// Reports what fails only when a node runs: an error if loading or a request runs it.
    pub fn report_run(&mut self, node: NodeId, finding: Finding) {
        // Converting runs nothing.
        let finding = finding.warning_if(self.options.converter().is_some() || !self.runs().is_run(node));
        let was_judging_import = std::mem::replace(&mut self.is_judging_import, false);
        self.push(Some(node), 0, finding.into());
        self.is_judging_import = was_judging_import;
    }

    /// Reports a problem at a node if it has one, and otherwise of the whole model.
    pub fn report_at(&mut self, node: Option<NodeId>, finding: Finding) {
        match node {
            Some(node) => self.report(node, finding),
            None => self.report_model(finding),
        }
    }

    /// As [`Self::report`], for a finding that may quote one of the node's inputs.
    pub fn report_input(&mut self, Use { node, input }: Use, finding: Arc<Finding>) {
        self.has_error[node.index()] |= finding.severity == Severity::Error;
        self.push(Some(node), input, finding);
    }

    /// Judges each kind once, and reports the findings at each of its nodes. `judge` is also told
    /// whether the nodes in question are in a function.
    pub fn report_kinds<F: IntoIterator<Item = Finding>>(
        &mut self,
        mut judge: impl FnMut(&Self, Kind<'m>, bool) -> F,
    ) {
        let mut found = HashMap::<_, Vec<Arc<Finding>>>::default();
        for (kind, used) in self.graph.kinds().zip(&self.used) {
            for in_function in [false, true].into_iter().filter(|&in_function| used[usize::from(in_function)])
            {
                for finding in judge(self, kind, in_function) {
                    found.entry((kind.id(), in_function)).or_default().push(finding.into());
                }
            }
        }
        if found.is_empty() {
            return;
        }
        for body in self.graph.bodies() {
            for node in body.nodes() {
                for finding in found.get(&(node.kind().id(), body.name().is_some())).into_iter().flatten() {
                    self.report(node.id(), finding.clone());
                }
            }
        }
    }

    /// Drops a rule's findings in the functions that nothing calls.
    pub fn forget_unreached(&mut self, code: &str) {
        let is_reached = |node| self.reach.is_reached(self.graph.node(node).body().id());
        self.problems.retain(|problem| problem.finding.code != code || problem.node.is_none_or(is_reached));
    }

    pub fn into_problems(self) -> Vec<Diagnostic> {
        self.problems
    }
}
