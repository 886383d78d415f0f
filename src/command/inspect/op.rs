//! `op`: an op's definition, its releases and its uses.

use serde::Serialize;

use crate::command::{Command, CommandError, Workspace};
use crate::graph::{Node, Origin};
use crate::proto::op_def::{ArgDef, AttrDef};
use crate::proto::{AttrValue, OpDef};
use crate::report::{Cell, Report, Table, Text, Tone, counted};
use crate::schema::{Release, op_names, summarize_arg, summarize_attr, summarize_op};
use crate::tensor::DType;

const MOST_EXAMPLES: usize = 5;

/// Show an op's definition, the releases that have it, and its uses in the model
#[derive(Debug, Clone, Default, clap::Args)]
pub struct ShowOp {
    /// The op, such as Conv2D
    #[arg(value_name = "OP")]
    pub name: String,
    /// Show this release's definition [default: the newest]
    #[arg(long, value_name = "RELEASE")]
    pub target: Option<Release>,
}

/// An input or an output of an op.
#[derive(Debug, Clone, Serialize)]
pub struct Arg {
    /// Its name.
    pub name: String,
    /// Its type in the op-spec language.
    pub r#type: String,
}

/// An attr of an op.
#[derive(Debug, Clone, Serialize)]
pub struct Attr {
    /// Its name.
    pub name: String,
    /// Its kind, such as `list(int)`.
    pub r#type: String,
    /// Its default.
    pub default: Option<String>,
    /// Its least value or length.
    pub minimum: Option<i64>,
    /// The values that it may have; any if empty.
    pub allowed: Vec<String>,
    /// The release that added it, if later than the op.
    pub since: Option<Release>,
}

/// An op in full.
#[derive(Debug, Clone, Default, Serialize)]
pub struct OpReport {
    /// Its name.
    pub name: String,
    /// The releases that have it.
    pub releases: Vec<Release>,
    /// Where its definition comes from, if no release has it.
    pub origin: Option<&'static str>,
    /// TensorFlow's one-line form of the definition.
    pub summary: Option<String>,
    /// Its inputs.
    pub inputs: Vec<Arg>,
    /// Its outputs.
    pub outputs: Vec<Arg>,
    /// Its attrs.
    pub attrs: Vec<Attr>,
    /// Whether it has state or side effects.
    pub stateful: bool,
    /// Why newer graphs may not use it.
    pub deprecation: Option<String>,
    /// How many nodes of the model have it; `None` with no model.
    pub uses: Option<usize>,
    /// The first few of those.
    pub examples: Vec<String>,
}

fn describe_attr(op: &str, attr: &AttrDef, first: Option<Release>) -> Attr {
    let allowed = attr.allowed_values.as_ref().and_then(AttrValue::list);
    let dtypes = allowed.iter().flat_map(|list| &list.r#type).map(|&number| {
        let allows = |release: &Release| {
            let def = release.op(op).and_then(|def| def.attr.iter().find(|def| def.name == attr.name));
            def.is_some_and(|def| {
                def.allowed_values
                    .as_ref()
                    .and_then(AttrValue::list)
                    .is_none_or(|list| list.r#type.contains(&number))
            })
        };
        match Release::all().find(allows).filter(|&since| Some(since) != Release::adding_attr(op, &attr.name))
        {
            Some(since) => format!("{} ({since}+)", DType(number)),
            None => DType(number).to_string(),
        }
    });
    let strings = allowed
        .iter()
        .flat_map(|list| &list.s)
        .map(|bytes| format!("\"{}\"", String::from_utf8_lossy(bytes)));
    Attr {
        name: attr.name.clone(),
        r#type: attr.r#type.clone(),
        default: attr.default_value.as_ref().map(summarize_attr),
        minimum: attr.has_minimum.then_some(attr.minimum),
        allowed: dtypes.chain(strings).collect(),
        since: Release::adding_attr(op, &attr.name).filter(|&since| Some(since) != first),
    }
}

impl Command for ShowOp {
    type Report = OpReport;

    fn run(self, workspace: &mut Workspace) -> Result<OpReport, CommandError> {
        let name = self.name.as_str();
        let graph = workspace.graph().ok();
        let releases: Vec<_> = Release::all().filter(|release| release.op(name).is_some()).collect();
        let used = graph.and_then(|graph| graph.ops().iter().find(|op| &*op.name == name));
        let supplied = workspace.options.ops.iter().find(|op| op.name == name);
        if let Some((target, first)) =
            self.target.filter(|target| !releases.contains(target)).zip(releases.first())
        {
            return Err(CommandError::Usage(format!(
                "TensorFlow {target} has no op {name}; {first} is the first that does"
            )));
        }
        let built_in = self.target.or(releases.last().copied()).and_then(|release| release.op(name));
        let def: Option<&OpDef> =
            built_in.or(used.and_then(|op| op.def.as_ref())).or(supplied).map(|def| &**def);
        if def.is_none() && used.is_none() {
            if let Some((cause, _)) = crate::catalog::provider(name) {
                return Err(CommandError::Usage(format!("no TensorFlow release has the op {name}; {cause}")));
            }
            let own = graph
                .iter()
                .flat_map(|graph| graph.ops())
                .map(|op| &*op.name)
                .filter(|name| Release::newest().op(name).is_none());
            return Err(CommandError::unknown("op", name, own.chain(op_names())));
        }
        let nodes = || {
            graph
                .into_iter()
                .flat_map(|graph| graph.bodies())
                .flat_map(|body| body.nodes())
                .filter(|node| used.is_some() && node.op() == name)
        };
        let args = |args: &[ArgDef]| {
            args.iter().map(|arg| Arg { name: arg.name.clone(), r#type: summarize_arg(arg) }).collect()
        };
        let defined = def.map(|def| OpReport {
            summary: Some(summarize_op(def)),
            inputs: args(&def.input_arg),
            outputs: args(&def.output_arg),
            attrs: def.attr.iter().map(|attr| describe_attr(name, attr, releases.first().copied())).collect(),
            stateful: def.is_stateful,
            deprecation: def.deprecation.as_ref().map(|retired| {
                format!("Retired at GraphDef version {}: {}", retired.version, retired.explanation)
            }),
            ..OpReport::default()
        });
        Ok(OpReport {
            origin: releases.is_empty().then(|| match used.map_or(Origin::Supplied, |op| op.origin) {
                Origin::Function(_) => "a function of this model",
                Origin::Native => "in no TensorFlow release, but in the runtime that this model is for",
                Origin::Supplied => "defined by --ops",
                Origin::Declared => "in no TensorFlow release; this is the model's own description of it",
                _ => "in no TensorFlow release, so its definition is unknown",
            }),
            uses: graph.map(|_| nodes().count()),
            examples: nodes().take(MOST_EXAMPLES).map(Node::full_name).collect(),
            name: name.into(),
            releases,
            ..defined.unwrap_or_default()
        })
    }
}

impl Report for OpReport {
    fn text(&self, out: &mut Text) {
        out.put(Tone::Op, &self.name).plain("  ");
        match (self.releases.first(), self.releases.last()) {
            (Some(first), Some(last)) if first == last => out.plain(format_args!("TensorFlow {first}")),
            (Some(first), Some(last)) => out.plain(format_args!("TensorFlow {first} to {last}")),
            _ => out.plain(self.origin.unwrap_or_default()),
        };
        out.line(Tone::Dim, if self.stateful { ", stateful" } else { "" });
        self.deprecation.iter().for_each(|reason| out.wrapped(Tone::Warning, reason).end());
        for (title, args) in [("Inputs", &self.inputs), ("Outputs", &self.outputs)]
            .into_iter()
            .filter(|side| !side.1.is_empty())
        {
            out.line(Tone::Strong, title);
            Table::stream(
                out,
                2,
                args.iter()
                    .map(|arg| [Cell::new(Tone::Plain, &arg.name), Cell::new(Tone::Type, &arg.r#type)]),
            );
        }
        if !self.attrs.is_empty() {
            out.line(Tone::Strong, "Attrs");
        }
        let column = self.attrs.iter().map(|attr| attr.name.len()).max().unwrap_or(0) + 4;
        for attr in &self.attrs {
            out.plain(format_args!("  {}", attr.name)).pad_to(column).put(Tone::Type, &attr.r#type);
            attr.minimum.iter().for_each(|minimum| _ = out.plain(format_args!(" >= {minimum}")));
            attr.default.iter().for_each(|default| _ = out.plain(format_args!(" = {default}")));
            attr.since.iter().for_each(|since| _ = out.put(Tone::Warning, format_args!("  since {since}")));
            if !attr.allowed.is_empty() {
                out.plain("  ").wrapped(Tone::Dim, &format!("one of {}", attr.allowed.join(", ")));
            }
            out.end();
        }
        match self.uses {
            None => {}
            Some(0) => out.line(Tone::Dim, "Not used in this model"),
            Some(uses) => out.line(Tone::Strong, format_args!("Used by {}", counted(uses, "node"))),
        }
        self.examples.iter().for_each(|name| out.line(Tone::Plain, format_args!("  {name}")));
        if self.uses > Some(self.examples.len()) {
            out.line(Tone::Dim, format_args!("  `find --op {}` lists them all", self.name));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    #[test]
    fn an_op_shows_when_its_attrs_came() {
        let mut workspace = workspace("a = MatMul()\n b = Mine()");
        let text = run(&mut workspace, "op MatMul");
        assert!(
            text.starts_with("MatMul  TensorFlow 1.15 to 2.22\n")
                && text.contains("bool = false  since 2.16")
                && text.ends_with("Used by 1 node\n  a\n"),
            "{text}"
        );
        assert!(!run(&mut workspace, "op MatMul --target 2.4").contains("grad_a"));
        assert!(run(&mut workspace, "op Mine").contains("definition is unknown"));
        assert!(
            run(&mut workspace, "op conv2d")
                .starts_with("error: no op is named 'conv2d'; did you mean 'Conv2D'")
        );
    }
}
