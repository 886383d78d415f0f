//! `check`: every problem at once.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::explain::find_rule;
use crate::anatomy::LayerFinder;
use crate::check::{self, CheckOptions, Consumer, Judgement, Reach};
use crate::command::edits::{Edited, Output};
use crate::command::{Command, CommandError, Workspace};
use crate::diagnostic::{Blocked, Diagnostic, Severity};
use crate::format::Model;
use crate::graph::Node;
use crate::infer::Inference;
use crate::report::{Report, Text, Tone, counted, thousands};
use crate::schema::Release;
use crate::sort::SharedSort;

/// More entries of one code than this are summed up in a line.
const ENTRIES_PER_CODE: usize = 5;

/// Find every reason why the model would not load or serve
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Check {
    /// Give this TensorFlow release's verdict, such as 1.15 or 2.12
    #[arg(long, value_name = "RELEASE")]
    pub target: Option<Release>,
    /// Give one loader's or converter's verdict: what only that one refuses is then an error
    #[arg(long = "for", value_name = "CONSUMER")]
    pub consumer: Option<Consumer>,
    /// Do not read the weights or the vocabularies
    #[arg(long)]
    pub no_data: bool,
    /// Fail on all warnings, or on those with this code
    #[arg(long, value_name = "warnings|CODE", value_delimiter = ',')]
    pub deny: Vec<String>,
    /// Leave out the problems with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// List every problem, without folding those that are alike
    #[arg(long)]
    pub all: bool,
    /// Apply the mends that cannot change results, and check again
    #[arg(long)]
    pub fix: bool,
    /// Where the mended model goes
    #[command(flatten)]
    pub output: Output,
}

/// The problems of a model.
#[derive(Debug)]
pub struct Verdict {
    /// Whether the model passes.
    pub ok: bool,
    /// The release that was asked about.
    pub target: Option<Release>,
    /// The loader that was asked about.
    pub consumer: Option<Consumer>,
    /// What was and was not judged.
    pub judgement: Judgement,
    /// Errors, then warnings.
    pub problems: Vec<Diagnostic>,
    /// What `--fix` did; the problems are then those that remain.
    pub mended: Option<Edited>,
    model: Arc<Model>,
    reach: OnceLock<Reach>,
    layers: LayerFinder,
    unfolded: bool,
    /// Whether `--allow` has left out an error, so that the model cannot be said to load.
    hides_errors: bool,
}

impl Command for Check {
    type Report = Verdict;

    fn run(self, workspace: &mut Workspace) -> Result<Verdict, CommandError> {
        self.allow
            .iter()
            .chain(self.deny.iter().filter(|code| *code != "warnings"))
            .try_for_each(|code| find_rule(code).map(drop))?;
        if self.output.output.is_some() && !self.fix {
            return Err(CommandError::Usage("-o says where the mended model goes, and needs --fix".into()));
        }
        let mut model = workspace.model()?.clone();
        let options = CheckOptions {
            target: self.target,
            consumer: self.consumer,
            no_data: self.no_data,
            task: workspace.task().clone(),
        };
        let is_allowed = |problem: &Diagnostic| self.allow.iter().any(|code| code == problem.finding.code);
        let hides_errors = std::cell::Cell::new(false);
        let judge = |model: &Model, shapes: &Inference| {
            let mut problems = check::run(model, shapes, &options)?;
            let mut judgement = Judgement::new(model, &options, &problems);
            hides_errors.set(
                problems.iter().any(|problem| problem.severity == Severity::Error && is_allowed(problem)),
            );
            let allowed: BTreeSet<_> = problems
                .extract_if(.., |problem| is_allowed(problem))
                .map(|problem| problem.finding.code)
                .collect();
            judgement
                .not_judged
                .extend(allowed.into_iter().map(|code| format!("{code}, which was found and allowed")));
            Ok::<_, CommandError>((problems, judgement))
        };
        let (mut problems, mut judgement) = judge(&model, workspace.shapes()?)?;
        let mut mended = None;
        if self.fix {
            let fixes: Vec<_> = problems
                .iter()
                .filter_map(|problem| Some((problem.node?, problem.finding.fix.clone()?)))
                .collect();
            let mend = |before: &Arc<Model>, task: &_| {
                crate::edit::mend(before, &fixes, task).inspect(|edit| model = edit.model.clone())
            };
            mended = Some(match fixes.is_empty() && self.output.output.is_none() {
                true => Edited { summary: "Nothing can be mended safely".into(), ..Edited::default() },
                false => self.output.apply(workspace, "check --fix", mend)?,
            });
            (problems, judgement) = judge(&model, &Inference::new(model.clone(), Vec::new()))?;
        }
        let fails = |problem: &Diagnostic| {
            problem.severity == Severity::Error
                || self.deny.iter().any(|code| code == "warnings" || code == problem.finding.code)
        };
        Ok(Verdict {
            ok: !problems.iter().any(fails),
            target: self.target,
            consumer: self.consumer,
            judgement,
            problems,
            mended,
            layers: LayerFinder::new(model.clone()),
            model,
            reach: OnceLock::new(),
            unfolded: self.all,
            hides_errors: hides_errors.get(),
        })
    }
}

/// Sorts problems into groups with one code and subject, in the order of first appearance.
fn fold(problems: &[Diagnostic]) -> Vec<Vec<&Diagnostic>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), foldhash::HashMap::default());
    for problem in problems {
        let key = (problem.severity, problem.blocks, problem.finding.code, &problem.finding.subject);
        let place = *places.entry(key).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(problem),
            None => groups.push(vec![problem]),
        }
    }
    groups
}

impl Verdict {
    fn node(&self, problem: &Diagnostic) -> Option<Node<'_>> {
        problem.node.map(|id| self.model.graph.node(id))
    }

    fn is_called(&self, node: Node) -> bool {
        node.body().name().is_none()
            || self.reach.get_or_init(|| Reach::new(&self.model)).is_reached(node.body().id())
    }

    /// The signature and the functions through which a node is reached.
    fn call_path(&self, node: Node) -> Vec<String> {
        if self.model.meta.is_none() && node.body().name().is_none() {
            return Vec::new();
        }
        let (root, calls) = self.reach.get_or_init(|| Reach::new(&self.model)).path(node);
        let bodies = calls
            .iter()
            .map(|&call| self.model.graph.node(call))
            .chain([node])
            .filter_map(|node| node.body().name());
        root.map(|root| root.label.as_str()).into_iter().chain(bodies).map(Into::into).collect()
    }

    fn write_last_line(&self, out: &mut Text) {
        let errors = self.problems.iter().filter(|problem| problem.severity == Severity::Error).count();
        let counts =
            format!("{}, {}", counted(errors, "error"), counted(self.problems.len() - errors, "warning"));
        match (self.ok, self.problems.is_empty()) {
            (_, true) => out.put(Tone::Good, format_args!("{} No problems", out.glyph("✓", "ok:"))),
            (true, _) => out.put(Tone::Warning, format_args!("{} {counts}", out.glyph("⚠", "look:"))),
            (false, _) => out.put(Tone::Error, format_args!("{} {counts}", out.glyph("✗", "failed:"))),
        };
        let fixable = self.problems.iter().filter(|problem| problem.finding.fix.is_some()).count();
        if fixable > 0 && !self.ok {
            out.plain(format_args!("; --fix mends {}", thousands(fixable)));
        }
        let Judgement { judged, outcome, not_judged } = &self.judgement;
        match errors > 0 || self.hides_errors {
            true => out.plain(format_args!(". Judged: {judged}.")),
            false => out.plain(format_args!(": {outcome}.")),
        };
        out.line(Tone::Dim, format_args!(" Not judged: {}.", not_judged.join("; ")));
    }

    fn write_entry(&self, out: &mut Text, group: &[&Diagnostic]) {
        let graph = &self.model.graph;
        // What is said of the first node's callers must not belittle the rest.
        let mut group = group.to_vec();
        if let Some(called) =
            group.iter().position(|problem| self.node(problem).is_none_or(|node| self.is_called(node)))
        {
            group[..=called].rotate_right(1);
        }
        let first = group[0];
        out.put(tone(first.severity), format_args!("{}[{}]", first.severity, first.finding.code))
            .put(Tone::Strong, ": ");
        out.line(Tone::Strong, first.headline(graph));
        let label = |out: &mut Text, label: &str| {
            out.put(Tone::Dim, format_args!("{label:>8}: "));
        };
        if let Some(node) = self.node(first) {
            label(out, "node");
            out.plain(node.full_name()).put(Tone::Op, format_args!("  {}", node.op()));
            if let Some(line) = node.line() {
                out.plain(format_args!("  {}:{line}", self.model.file.display()));
            }
            out.end();
            if let Some((layer, does)) = self.layers.named_layer(node) {
                label(out, "layer");
                out.plain(layer).line(Tone::Dim, format_args!("  {does}"));
            }
            if let Some(frame) = self.model.user_frame(node) {
                label(out, "from");
                out.line(Tone::Plain, format_args!("{}:{} in {}", frame.file, frame.line, frame.function));
            }
            let path = self.call_path(node);
            if !self.is_called(node) {
                label(out, "via");
                out.line(
                    Tone::Plain,
                    if self.model.is_object_export() {
                        "no signature calls this function, but tf.saved_model.load imports it"
                    } else {
                        "nothing calls this function"
                    },
                );
            } else if !path.is_empty() {
                label(out, "via");
                out.wrapped(Tone::Plain, &path.join(out.glyph(" › ", " > "))).end();
            }
        }
        if let Some(cause) = &first.finding.cause {
            label(out, "cause");
            out.wrapped(Tone::Plain, cause).end();
        }
        if let Some(note) = first.loader_note() {
            label(out, "stops");
            out.wrapped(Tone::Plain, note).end();
        }
        if let Some(help) = &first.finding.help {
            label(out, "help");
            // A command stays on one line, so that it can be copied.
            if help.starts_with('`') { out.put(Tone::Good, help) } else { out.wrapped(Tone::Good, help) }
                .end();
        }
        if group.len() > 1 {
            label(out, "also");
            let names = group[1..].iter().filter_map(|problem| Some(self.node(problem)?.full_name()));
            out.plain(format_args!("{} more like this", thousands(group.len() - 1)));
            // One package may provide many ops, and then those say more than the nodes do.
            let mut seen = foldhash::HashSet::from_iter(self.node(first).map(Node::op));
            let mut ops = group
                .iter()
                .filter_map(|problem| Some(self.node(problem)?.op()))
                .filter(|op| seen.insert(op))
                .peekable();
            match first.finding.code == "unknown-op" && ops.peek().is_some() {
                true => write_examples(out, ops.map(String::from)),
                false => write_examples(out, names),
            }
        }
        out.end();
    }
}

/// Ends the line with as many of the names as fit on it.
fn write_examples(out: &mut Text, names: impl Iterator<Item = String>) {
    for (index, name) in names.filter(|name| !name.is_empty()).enumerate() {
        if index > 0 && out.column() + name.len() + 7 > out.look.width {
            out.put(Tone::Dim, ", ...");
            break;
        }
        out.put(Tone::Dim, if index == 0 { ": " } else { ", " }).put(Tone::Dim, name);
    }
    out.end();
}

fn tone(severity: Severity) -> Tone {
    if severity == Severity::Error { Tone::Error } else { Tone::Warning }
}

impl Report for Verdict {
    fn text(&self, out: &mut Text) {
        if let Some(mended) = &self.mended {
            mended.text(out);
            out.end();
        }
        let key = |group: &Vec<&Diagnostic>| (group[0].severity, group[0].finding.code);
        let mut groups = if self.unfolded {
            self.problems.iter().map(|problem| vec![problem]).collect()
        } else {
            fold(&self.problems)
        };
        let codes: Vec<_> = check::rules().map(|rule| rule.code).collect();
        groups.shared_sort_by_cached_key(|group| {
            (group[0].severity, codes.iter().position(|&code| code == group[0].finding.code))
        });
        for same_code in groups.chunk_by(|a, b| key(a) == key(b)) {
            let shown = if self.unfolded || same_code.len() <= ENTRIES_PER_CODE {
                same_code.len()
            } else {
                ENTRIES_PER_CODE - 2
            };
            for group in &same_code[..shown] {
                if out.is_closed() {
                    return;
                }
                self.write_entry(out, group);
            }
            if let rest @ [first, ..] = &same_code[shown..] {
                let ((severity, code), count) = (key(first), rest.iter().map(Vec::len).sum::<usize>());
                out.put(tone(severity), format_args!("{severity}[{code}]"))
                    .put(Tone::Strong, format_args!(": {} more (--all lists them)", thousands(count)));
                write_examples(out, rest.iter().map(|group| group[0].finding.subject.clone()));
                out.end();
            }
        }

        if let Some(first) = groups.first() {
            out.line(Tone::Dim, format_args!("`tfscope explain {}` says more.", key(first).1));
        }
        self.write_last_line(out);
    }

    fn has_findings(&self) -> bool {
        !self.ok
    }
}

struct Problems<'a>(&'a Verdict);

#[derive(serde::Serialize)]
struct Problem<'a> {
    severity: Severity,
    code: &'a str,
    blocks: Option<Blocked>,
    node: Option<&'a str>,
    function: Option<&'a str>,
    layer: Option<&'a str>,
    message: String,
    cause: Option<&'a str>,
    help: Option<&'a str>,
    line: Option<u32>,
    python: Option<crate::format::Frame>,
    call_path: Vec<String>,
    fixable: bool,
}

impl Serialize for Problems<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.problems.iter().map(|problem| {
            let (node, finding) = (self.0.node(problem), &problem.finding);
            Problem {
                severity: problem.severity,
                code: finding.code,
                blocks: problem.blocks,
                node: node.map(Node::name),
                function: node.and_then(|node| node.body().name()),
                layer: node.and_then(|node| self.0.layers.layer(node.id())),
                message: problem.message(&self.0.model.graph),
                cause: finding.cause.as_deref(),
                help: finding.help.as_deref(),
                line: node.and_then(Node::line),
                python: node.and_then(|node| self.0.model.user_frame(node)),
                call_path: node.map(|node| self.0.call_path(node)).unwrap_or_default(),
                fixable: finding.fix.is_some(),
            }
        }))
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("ok", &self.ok)?;
        map.serialize_entry("target", &self.target)?;
        map.serialize_entry("for", &self.consumer)?;
        map.serialize_entry("judged", &self.judgement.judged)?;
        map.serialize_entry("not_judged", &self.judgement.not_judged)?;
        self.mended.iter().try_for_each(|mended| map.serialize_entry("mended", mended))?;
        map.serialize_entry("problems", &Problems(self))?;
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    #[test]
    fn alike_problems_fold_in_text_but_not_in_json() {
        let mut workspace =
            workspace(&(0..1000).map(|index| format!("n{index} = Mine()\n")).collect::<String>());
        let text = run(&mut workspace, "check");
        assert!(text.lines().count() < 10 && text.contains("999 more like this: n1, n2"), "{text}");
        let json: serde_json::Value = serde_json::from_str(&run(&mut workspace, "check --json")).unwrap();
        assert_eq!(
            (json["problems"].as_array().unwrap().len(), &json["problems"][7]["line"]),
            (1000, &8.into())
        );
    }

    #[test]
    fn fixing_leaves_only_what_needs_a_person() {
        let mut workspace = workspace("a = NoOp(^gone) device='/gpu:0' _class=('loc:@gone')");
        workspace.is_session = true;
        assert!(run(&mut workspace, "check").contains("2 errors, 1 warning; --fix mends 2"));
        assert!(run(&mut workspace, "check --fix").contains("1 error, 0 warnings"));
        assert_eq!(workspace.node("a").unwrap().summary(), "{{node a}} = NoOp[](^gone)");
    }

    #[test]
    fn deny_and_allow_decide_the_verdict() {
        let mut workspace = workspace("a = NoOp() device='/gpu:0'");
        let mut passes =
            |flags| run(&mut workspace, &format!("check --json {flags}")).contains("\"ok\":true");
        assert_eq!(
            ["", "--deny warnings", "--deny pinned-device", "--deny warnings --allow pinned-device"]
                .map(&mut passes),
            [true, false, false, true]
        );
        assert!(run(&mut workspace, "check --allow pined-device").contains("did you mean 'pinned-device'"));
    }

    #[test]
    fn with_nothing_to_mend_no_edit_is_claimed() {
        let text = run(&mut workspace("a = NoOp(^gone)"), "check --fix");
        assert!(text.starts_with("Nothing can be mended safely.\n\nerror"), "{text}");
    }
}
