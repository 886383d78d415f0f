//! Ways to compute an op with others, for a converter that lacks it.

mod formula;
mod table;

use std::fmt;

use formula::Formula;
pub(crate) use formula::Step;
pub(crate) use table::REWRITES;

use super::Converter;
use crate::tensor::DType;

/// The op that changes a dtype, with its attrs for the old one and the new.
pub(crate) const CAST: (&str, &str, &str) = ("Cast", "SrcT", "DstT");

/// The attr that holds the dtype in which an op computes.
pub(crate) const DTYPE_ATTR: &str = "T";

/// How far a rewrite's results may be from the op's, when that is more than rounding.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Loss {
    /// As a share of the result.
    Relative(f64),
    /// As a share of the result or of one, whichever is larger.
    Absolute(f64),
    /// A double is worked out as a float.
    Narrowed,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Relative(most) => write!(f, "may be off by {most:e} of the result"),
            Self::Absolute(most) => write!(f, "may be off by {most:e}, so results near zero lose digits"),
            Self::Narrowed => f.write_str("has only a float's precision and range"),
        }
    }
}

/// The dtypes for which a formula is right.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holds {
    /// It is an approximation, with the digits of a float.
    ForFloat,
    /// It is an identity of real numbers.
    ForReals,
    Always,
}

/// One row of the table.
pub(crate) struct Rewrite {
    pub op: &'static str,
    pub holds: Holds,
    pub loss: Option<Loss>,
    formula: for<'a> fn(formula::Term<'a>) -> formula::Term<'a>,
}

impl Rewrite {
    /// The formula just as it is written.
    pub fn recipe(&self, dtype: DType) -> Recipe {
        Recipe { dtype, steps: Formula::steps(self.formula), losses: self.loss.into_iter().collect() }
    }

    pub fn holds_for(&self, dtype: DType) -> bool {
        match self.holds {
            Holds::ForFloat => dtype == DType::FLOAT,
            Holds::ForReals => dtype == DType::FLOAT || dtype == DType::DOUBLE,
            Holds::Always => true,
        }
    }
}

/// The nodes that stand in for one.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Recipe {
    /// The dtype that they compute in. If it is not the node's, its inputs and its result are cast.
    pub dtype: DType,
    /// Each uses only earlier ones, and the last gives the result.
    pub steps: Vec<Step>,
    pub losses: Vec<Loss>,
}

/// Finds recipes whose every op a converter takes in one dtype.
struct Planner {
    converter: Converter,
    dtype: DType,
    /// Whether few nodes matter more than the last digits.
    prefers_short: bool,
}

impl Planner {
    /// `outer` are the ops that are being rewritten already, and so cannot be used.
    fn rewrite(&self, op: &str, outer: &[&str]) -> Option<Recipe> {
        let rows = REWRITES.iter().filter(|row| row.op == op && row.holds_for(self.dtype));
        let within = [outer, &[op]].concat();
        let mut recipes = rows.filter_map(|row| self.expand(row.recipe(self.dtype), &within));
        if self.prefers_short { recipes.min_by_key(|recipe| recipe.steps.len()) } else { recipes.next() }
    }

    /// The recipe with each op that the converter lacks rewritten in turn.
    fn expand(&self, recipe: Recipe, outer: &[&str]) -> Option<Recipe> {
        let mut expanded = Recipe { steps: Vec::new(), ..recipe };
        let mut places = Vec::new();
        for step in recipe.steps {
            let place = match step.renumbered(&places) {
                Step::Op(op, inputs) if !self.converter.takes(op, DTYPE_ATTR, self.dtype) => {
                    let inner = (!outer.contains(&op)).then(|| self.rewrite(op, outer))??;
                    expanded.losses.extend(inner.losses);
                    expanded.append(inner.steps, &inputs)?
                }
                step => step.add_to(&mut expanded.steps),
            };
            places.push(place);
        }
        Some(expanded)
    }
}

impl Recipe {
    /// A way for `converter` to compute `op` in `dtype`, which it does not take as it is.
    pub fn find(converter: Converter, op: &str, dtype: DType, prefers_short: bool) -> Option<Self> {
        let planner = |dtype| Planner { converter, dtype, prefers_short };
        if let Some(recipe) = planner(dtype).rewrite(op, &[]) {
            return Some(recipe);
        }
        let (cast, from, to) = CAST;
        let is_other_float = [DType::HALF, DType::BFLOAT16, DType::DOUBLE].contains(&dtype);
        if !is_other_float || !converter.takes(cast, from, dtype) || !converter.takes(cast, to, dtype) {
            return None;
        }
        let mut recipe = match converter.takes(op, DTYPE_ATTR, DType::FLOAT) {
            true => Self { dtype: DType::FLOAT, steps: vec![Step::Itself], losses: Vec::new() },
            false => planner(DType::FLOAT).rewrite(op, &[])?,
        };
        recipe.losses.extend((dtype == DType::DOUBLE).then_some(Loss::Narrowed));
        Some(recipe)
    }

    /// Adds another recipe's steps, whose inputs are at these places. Returns the place of its result.
    fn append(&mut self, steps: Vec<Step>, inputs: &[usize]) -> Option<usize> {
        let mut places = Vec::new();
        for step in steps {
            places.push(match step.renumbered(&places) {
                Step::Input(position) => *inputs.get(position)?,
                step => step.add_to(&mut self.steps),
            });
        }
        places.pop()
    }

    /// The op of each step that has one.
    pub fn ops(&self) -> impl Iterator<Item = &'static str> {
        self.steps.iter().filter_map(|step| if let Step::Op(op, _) = step { Some(*op) } else { None })
    }
}
