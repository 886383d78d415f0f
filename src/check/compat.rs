//! The oldest release that loads a model, and what stands in the way of older ones.

use std::collections::BTreeMap;

use super::context::definition;
use super::{Reach, Usage};
use crate::format::Model;
use crate::graph::{Graph, Kind, NodeId, Op, Origin};
use crate::proto::OpDef;
use crate::proto::attr_value::Value;
use crate::schema::{AttrFault, NodeFault, Release, attr_faults};
use crate::sort::SharedSort;
use crate::tensor::DType;

/// What sort of thing some releases lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NeedKind {
    /// An op.
    Op,
    /// An attr of an op, or its default.
    Attr,
    /// A dtype, at all or for one op.
    DType,
    /// A value of an attr.
    Value,
    /// A GraphDef version.
    Version,
}

/// Something in a model that not every release accepts.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Need {
    /// What sort of thing it is.
    pub kind: NeedKind,
    /// Such as `MatMul.grad_a` or `Relu T=bfloat16`.
    pub name: String,
    /// The oldest release that loads it; `None` if none does.
    pub since: Option<Release>,
    /// The newest that does, if the newest of all does not.
    pub until: Option<Release>,
    /// For an attr, the release that added it. From 2.5 until then it is skipped without effect.
    pub added: Option<Release>,
    /// The most important use of the nodes that have it.
    pub usage: Usage,
    /// Whether it only restates defaults, so that `strip --defaults` removes it.
    pub strippable: bool,
    /// How many nodes have it.
    pub nodes: usize,
    /// The one with the most important use.
    #[serde(skip)]
    pub example: Option<NodeId>,
    #[serde(skip)]
    refused_by: Vec<Release>,
}

/// Which releases load a model.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Compatibility {
    /// The oldest that does, leaving aside ops that no release has; `None` if none does.
    pub oldest: Option<Release>,
    /// Every release that does. There may be gaps: 2.0 was branched before 1.15.
    pub releases: Vec<Release>,
    /// The oldest that would after `strip --defaults`.
    pub oldest_stripped: Option<Release>,
    /// The oldest that would load the serving path alone, with its variables frozen.
    pub oldest_serving: Option<Release>,
    /// What sets those, the most demanding first.
    pub needs: Vec<Need>,
    /// Ops that no release has, which must come from elsewhere.
    pub custom_ops: Vec<String>,
}

/// The dtypes in a kind's attrs that `release` has never heard of, each with its attr.
pub(super) fn unknown_dtypes(kind: Kind<'_>, release: Release) -> impl Iterator<Item = (&str, DType)> {
    let attrs = kind.attrs().iter().filter(|(name, _)| !name.starts_with('_'));
    let dtypes = attrs.flat_map(|(name, value)| {
        let numbers = match &value.value {
            Some(Value::Type(number)) => std::slice::from_ref(number),
            Some(Value::List(list)) => &list.r#type[..],
            _ => &[],
        };
        numbers.iter().map(move |&number| (name, DType(number)))
    });
    dtypes.filter(move |(_, dtype)| dtype.is_valid() && !release.has_dtype(*dtype))
}

/// What a definition objects to in a kind: the sort, the name, and any attr that it lacks.
fn objections(kind: Kind, def: Option<&OpDef>) -> Vec<(NeedKind, String, Option<String>)> {
    let op = kind.op();
    let Some(def) = def else { return vec![(NeedKind::Op, op.into(), None)] };
    let objection = |fault| match fault {
        NodeFault::UnknownAttr(attr) => Some((NeedKind::Attr, format!("{op}.{attr}"), Some(attr))),
        NodeFault::MissingAttrs(attrs) => {
            Some((NeedKind::Attr, format!("{op} without {}", attrs.join(", ")), None))
        }
        NodeFault::BadAttr(AttrFault::NotAllowed { attr, value, .. }) => Some((
            if value.starts_with('"') { NeedKind::Value } else { NeedKind::DType },
            format!("{op} {attr}={value}"),
            None,
        )),
        NodeFault::BadAttr(fault) => Some((
            NeedKind::Value,
            format!("{op} {}={}", fault.attr(), kind.attr_summary(fault.attr())?),
            None,
        )),
        _ => None,
    };
    attr_faults(kind.attrs().with_op(def), def).into_iter().filter_map(objection).collect()
}

/// One definition of an op, with the releases that have it.
type Revision<'g> = (Option<&'g OpDef>, Vec<Release>);

fn revisions<'g>(graph: &'g Graph, op: &'g Op) -> Vec<Revision<'g>> {
    let all: Vec<_> = Release::all().map(|release| (definition(graph, op, release), release)).collect();
    let alike = all.chunk_by(|a, b| a.0.map(std::ptr::from_ref) == b.0.map(std::ptr::from_ref));
    alike.map(|run| (run[0].0, run.iter().map(|held| held.1).collect())).collect()
}

/// Each thing in a kind that some release refuses, with those releases.
fn needs_of(kind: Kind, revisions: &[Revision]) -> Vec<Need> {
    let mut needs: Vec<Need> = Vec::new();
    let mut add = |need: Need| match needs.iter_mut().find(|known| known.name == need.name) {
        Some(known) => known.refused_by.extend(need.refused_by),
        None => needs.push(need),
    };
    for (def, releases) in revisions {
        for (sort, name, attr) in objections(kind, *def) {
            let refusing =
                releases.iter().copied().filter(|release| attr.is_none() || !release.ignores_unknown_attrs());
            let need = Need::new(sort, name, refusing.collect());
            add(Need {
                added: attr.as_ref().and_then(|attr| Release::adding_attr(kind.op(), attr)),
                strippable: attr.is_some_and(|attr| kind.attrs().restates_default(&attr)),
                ..need
            });
        }
    }
    for (_, dtype) in unknown_dtypes(kind, Release::oldest()) {
        add(Need::new(
            NeedKind::DType,
            dtype.to_string(),
            Release::all().filter(|release| !release.has_dtype(dtype)).collect(),
        ));
    }
    needs
}

impl Need {
    fn new(kind: NeedKind, name: String, refused_by: Vec<Release>) -> Self {
        Self {
            kind,
            name,
            since: None,
            until: None,
            added: None,
            usage: Usage::Unreached,
            strippable: false,
            nodes: 0,
            example: None,
            refused_by,
        }
    }
}

/// Judges a model's ops, attrs, dtypes and versions under every release.
pub fn compatibility(model: &Model) -> Compatibility {
    let (graph, reach) = (&model.graph, Reach::new(model));
    let is_custom = |origin| matches!(origin, Origin::Declared | Origin::Native | Origin::Unknown);
    let mut by_kind: Vec<Option<Vec<Need>>> = vec![None; graph.kinds().len()];
    let by_op: Vec<_> = graph.ops().iter().map(|op| revisions(graph, op)).collect();
    let mut found = BTreeMap::<String, Need>::new();
    for node in graph.bodies().flat_map(|body| body.nodes()).filter(|node| !is_custom(node.kind().origin())) {
        for own in by_kind[node.kind().id().index()]
            .get_or_insert_with(|| needs_of(node.kind(), &by_op[node.kind().op_id().index()]))
            .iter()
        {
            if !found.contains_key(&own.name) {
                found.insert(own.name.clone(), own.clone());
            }
            let Some(need) = found.get_mut(&own.name) else { continue };
            let usage = if need.usage == Usage::Serving { Usage::Serving } else { reach.usage(node) };
            if need.example.is_none() || usage < need.usage {
                (need.usage, need.example) = (usage, Some(node.id()));
            }
            need.nodes += 1;
            need.strippable &= own.strippable;
        }
    }
    let versions = graph.versions();
    let refuses = |release: &Release| {
        release.graph_def_version() < versions.min_consumer
            || versions.bad_consumers.contains(&release.graph_def_version())
    };
    let version = Need::new(
        NeedKind::Version,
        format!("min_consumer {}", versions.min_consumer),
        Release::all().filter(refuses).collect(),
    );
    let mut needs: Vec<_> = found
        .into_values()
        .chain([Need { usage: Usage::Serving, ..version }])
        .filter(|need| !need.refused_by.is_empty())
        .collect();
    for need in &mut needs {
        let accepting: Vec<_> = Release::all().filter(|release| !need.refused_by.contains(release)).collect();
        // An attr is refused only by releases that have its op, so it may be accepted on both sides.
        let last_refusal = need.refused_by.iter().max().copied();
        need.since = accepting
            .iter()
            .copied()
            .find(|&release| Some(release) > last_refusal)
            .or(accepting.first().copied());
        need.until = accepting.last().copied().filter(|&last| last != Release::newest());
    }
    needs.shared_sort_by_key(|need| {
        (need.since.is_some(), need.until.is_none(), std::cmp::Reverse(need.since), need.usage)
    });

    // Python's loader imports every function of a TensorFlow 2 export, called or not.
    let loads_everything = model.is_object_export();
    let accepting = |counts: &dyn Fn(&Need) -> bool| -> Vec<Release> {
        let binding = || {
            needs.iter().filter(|need| counts(need) && (loads_everything || need.usage != Usage::Unreached))
        };
        let accepts = |release: &Release| binding().all(|need| !need.refused_by.contains(release));
        Release::all().filter(|release| model.cut.is_none() && accepts(release)).collect()
    };
    let all = accepting(&|_| true);
    Compatibility {
        oldest: all.first().copied(),
        releases: all,
        oldest_stripped: accepting(&|need| !need.strippable).first().copied(),
        oldest_serving: accepting(&|need| {
            need.usage <= Usage::Initialising && !need.name.starts_with("VarHandleOp.")
        })
        .first()
        .copied(),
        custom_ops: graph
            .ops()
            .iter()
            .filter(|op| is_custom(op.origin))
            .map(|op| op.name.to_string())
            .collect(),
        needs,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::graph;

    fn floors(source: &str) -> String {
        let found = compatibility(&graph(source).into());
        let names: Vec<_> = found.needs.iter().map(|need| need.name.as_str()).collect();
        format!(
            "{:?} {:?} {names:?} {:?}",
            found.oldest.unwrap(),
            found.oldest_stripped.unwrap(),
            found.custom_ops
        )
    }

    #[test]
    fn an_op_that_the_user_supplies_sets_no_floor() {
        let supplied = vec![Release::newest().op("DisableCopyOnRead").unwrap().clone()];
        let bytes = graph("a = DisableCopyOnRead()").bytes().clone();
        let graph =
            Graph::index(bytes, crate::graph::Definitions { supplied, ..Default::default() }).unwrap();
        assert_eq!(compatibility(&graph.into()).oldest, Some(Release::oldest()));
    }

    #[test]
    fn the_floor_comes_from_ops_attrs_and_dtypes() {
        assert_eq!(floors("a = Neg() T=float\n b = Mine()"), r#"1.15 1.15 [] ["Mine"]"#);
        assert_eq!(floors("a = MatMul() T=float grad_a=false"), r#"2.5 1.15 ["MatMul.grad_a"] []"#);
        assert_eq!(floors("a = MatMul() T=float grad_a=true"), r#"2.5 2.5 ["MatMul.grad_a"] []"#);
        assert_eq!(floors("a = DisableCopyOnRead()"), r#"2.10 2.10 ["DisableCopyOnRead"] []"#);
        assert_eq!(floors("a = Identity() T=float8_e5m2"), r#"2.12 2.12 ["float8_e5m2"] []"#);
    }

    #[test]
    fn no_release_loads_a_file_that_is_cut_short() {
        let whole = graph("a = NoOp()\n b = NoOp()").bytes().clone();
        let cut = Graph::index(whole.slice(0..whole.len() - 1), Default::default()).unwrap();
        assert_eq!(compatibility(&cut.into()).releases, []);
    }
}
