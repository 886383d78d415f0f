//! The rows of the op table, and finding one by name.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::backlog::Split;
use super::call::Call;
use super::fold::{self, Fold};
use super::ranks::Ranks;
use super::{Fault, Res, Site, Value, View, demands, ensure_runs, families, pattern};
use crate::catalog::Dialect;
use crate::graph::{Kind, Origin};
use crate::schema::{Release, Signature};
use crate::tensor::{Dim, Shape, Tensor};

#[derive(Clone, Copy)]
enum Rule {
    Pattern(&'static str),
    /// Gives the shape of every output.
    Alike(fn(&Site) -> Res<Shape>),
    Each(fn(&mut Site) -> Res<()>),
}

#[derive(Clone, Copy)]
pub(super) enum Kernel {
    /// Makes one tensor. It is not called if the rule finds that tensor to be empty.
    One(fn(&mut Call) -> Res<Tensor>),
    Many(fn(&mut Call) -> Res<Vec<Value>>),
}

/// The most memory that a kernel takes while it runs, besides its inputs and outputs. A test holds every
/// kernel to this. One that needs more for some inputs asks the machine before it takes it.
#[derive(Clone, Copy)]
pub(super) enum Scratch {
    /// Even its outputs take none, since they share the memory of what it is given.
    SharesInputs,
    /// It moves elements straight to their places in its outputs.
    None,
    /// A copy of each tensor whose dtype is narrower than the type that it is computed in.
    Widened,
    /// So many bytes for each element.
    PerElement { first_input: u8, other_inputs: u8, outputs: u8 },
}

/// Ops that share a shape rule and a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    /// Separated by white space.
    names: &'static str,
    rule: Rule,
    pub(super) kernel: Option<Kernel>,
    pub(super) fold: Fold,
    pub(super) scratch: Scratch,
    pub(super) split: Split,
    /// Whether its kernel applies [`Call::tail`] along the last axis.
    pub(super) takes_tail: bool,
    cost: Option<fn(&Site) -> Option<i64>>,
}

const fn row(names: &'static str, rule: Rule) -> Row {
    let scratch = Scratch::PerElement { first_input: 8, other_inputs: 8, outputs: 8 };
    Row {
        names,
        rule,
        kernel: None,
        fold: Fold::Whole,
        scratch,
        split: Split::Never,
        takes_tail: false,
        cost: None,
    }
}

/// Ops whose shapes follow a [`pattern`].
pub(super) const fn like(names: &'static str, pattern: &'static str) -> Row {
    row(names, Rule::Pattern(pattern))
}

/// Ops whose outputs all have the shape that `rule` gives.
pub(super) const fn op(names: &'static str, rule: fn(&Site) -> Res<Shape>) -> Row {
    row(names, Rule::Alike(rule))
}

/// Ops whose `rule` sets each output.
pub(super) const fn each(names: &'static str, rule: fn(&mut Site) -> Res<()>) -> Row {
    row(names, Rule::Each(rule))
}

impl Row {
    pub(super) const fn run(self, kernel: fn(&mut Call) -> Res<Tensor>) -> Self {
        Self { kernel: Some(Kernel::One(kernel)), ..self }
    }

    pub(super) const fn run_many(self, kernel: fn(&mut Call) -> Res<Vec<Value>>) -> Self {
        Self { kernel: Some(Kernel::Many(kernel)), ..self }
    }

    pub(super) const fn folds(self, fold: Fold) -> Self {
        Self { fold, ..self }
    }

    pub(super) const fn scratch(self, scratch: Scratch) -> Self {
        Self { scratch, ..self }
    }

    pub(super) const fn splits(self, split: Split) -> Self {
        Self { split, ..self }
    }

    pub(super) const fn with_tail(self) -> Self {
        Self { takes_tail: true, ..self }
    }

    /// `cost` counts multiply-accumulates, once the outputs are set.
    pub(super) const fn costs(self, cost: fn(&Site) -> Option<i64>) -> Self {
        Self { cost: Some(cost), ..self }
    }

    pub fn has_kernel(&self) -> bool {
        self.kernel.is_some()
    }

    pub fn has_cost(&self) -> bool {
        self.cost.is_some()
    }

    /// The multiply-accumulates of a node whose outputs are set.
    pub fn macs(&self, site: &Site) -> Option<u64> {
        self.cost?(site)?.try_into().ok()
    }

    /// Checks the inputs' shapes and sets those of the outputs.
    pub(super) fn apply(&self, site: &mut Site) -> Res<()> {
        let outcome = match self.rule {
            Rule::Pattern(pattern) => pattern::apply(pattern, site),
            Rule::Alike(rule) => rule(site).map(|shape| site.set_all(shape)),
            Rule::Each(rule) => rule(site),
        };
        for shape in site.outputs.iter().map(|output| &output.shape) {
            let dims = shape.dims().unwrap_or_default();
            ensure_runs!(dims.len() <= super::dims::MOST_DIMS, "its output would have {} dims", dims.len());
            ensure_runs!(
                dims.iter().all(|size| !matches!(size, Dim::Known(..0))),
                "its output would have the shape {shape}"
            );
        }
        match outcome {
            Err(Fault::Unknown) => Ok(()),
            outcome => outcome,
        }
    }
}

/// All that inference knows of one op.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rules {
    row: Option<&'static Row>,
    ranks: Ranks,
    demands: Option<&'static Row>,
}

impl Rules {
    /// The rules for a kind's op; none for a function or a stranger.
    pub fn for_kind(kind: Kind, view: View) -> Self {
        match kind.traits().dialect {
            dialect @ (Dialect::Lite | Dialect::Keras) => {
                Self { row: row_of(kind.op(), dialect), ..Self::default() }
            }
            _ if is_in_table(kind) => Self::of(kind.op(), view),
            _ => Self::default(),
        }
    }

    pub fn of(op: &str, view: View) -> Self {
        static DEMANDS: LazyLock<HashMap<&str, &Row>> = LazyLock::new(|| named(demands::ROWS).collect());
        let demands = if view == View::Importer { DEMANDS.get(op).copied() } else { None };
        Self { row: find(op), ranks: Ranks::of(op), demands }
    }

    /// Sets a node's output shapes, and their values where those are small and follow from the inputs.
    pub fn infer(&self, site: &mut Site, signature: &Signature) -> Result<(), Fault> {
        if !site.is_precise() {
            self.ranks.check_inputs(site, signature)?;
        }
        if let Some(Err(conflict @ Fault::Conflict(_))) = self.demands.map(|row| row.apply(site)) {
            return Err(conflict);
        }
        if let Some(row) = self.row {
            row.apply(site)?;
            fold::fold(row, site);
        }
        self.ranks.fill_outputs(site);
        Ok(())
    }
}

pub(super) fn named(rows: &'static [Row]) -> impl Iterator<Item = (&'static str, &'static Row)> {
    rows.iter().flat_map(|row| row.names.split_ascii_whitespace().map(move |name| (name, row)))
}

/// Every op with its row.
pub(super) fn all() -> impl Iterator<Item = (&'static str, &'static Row)> {
    families::ALL.iter().flat_map(|family| named(family))
}

/// The row of an op.
pub(crate) fn find(op: &str) -> Option<&'static Row> {
    static BY_NAME: LazyLock<HashMap<&str, &Row>> = LazyLock::new(|| {
        let mut rows = HashMap::with_capacity_and_hasher(1024, Default::default());
        rows.extend(all());
        rows
    });
    BY_NAME.get(op).copied()
}

/// The row of an op of any dialect.
pub(crate) fn row_of(op: &str, dialect: Dialect) -> Option<&'static Row> {
    match dialect {
        Dialect::Lite => Some(super::lite::row(op)),
        Dialect::Keras => Some(super::keras::row(op)),
        Dialect::TensorFlow | Dialect::TensorFlowJs => find(op),
    }
}

#[cfg(test)]
pub(crate) fn ops_with_kernels() -> impl Iterator<Item = &'static str> {
    all().filter(|(_, row)| row.has_kernel()).map(|(op, _)| op)
}

/// For an op that TensorFlow.js models hold, with the attrs of whichever release converted them: an op of
/// TensorFlow's that has the same inputs and outputs.
fn converted_like(op: &str) -> Option<&'static str> {
    match op {
        "_FusedConv2D" | "FusedDepthwiseConv2dNative" => Some("_FusedMatMul"),
        "Prelu" => Some("LeakyReluGrad"),
        _ => None,
    }
}

/// Whether a kind's op is the one that the table has under its name, and not a function or a stranger.
pub(crate) fn is_in_table(kind: Kind) -> bool {
    match kind.origin() {
        Origin::BuiltIn | Origin::Removed(_) => true,
        Origin::Function(_) => false,
        _ => converted_like(kind.op()).is_some(),
    }
}

/// A kind's inputs and outputs.
pub(crate) fn signature_of(kind: Kind<'_>) -> Option<Cow<'_, Signature>> {
    kind.signature().map(Cow::Borrowed).or_else(|| {
        let alike = Release::newest().op(converted_like(kind.op())?)?;
        Signature::resolve(alike, kind.attrs().with_op(alike)).ok().map(Cow::Owned)
    })
}
