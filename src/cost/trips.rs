//! How often a loop's body runs.
//!
//! A loop variable to which each trip adds a constant is a straight line in the number of trips. The
//! condition compares such lines, so the first trip on which it fails can be solved for.

use std::cell::Cell;

use crate::catalog::{Class, Flow, Operator};
use crate::graph::{Node, Port};
use crate::infer::Frame;
use crate::ops::Callees;
use crate::tensor::DType;

/// Conditions and counters are short. This bounds the work, and the recursion, on any that is not.
const MOST_STEPS: u32 = 400;

/// How often a loop's body runs each time that the loop does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trips {
    /// It follows from constants and shapes.
    Exactly(u64),
    /// There is a limit, but the data may end the loop sooner.
    AtMost(u64),
    /// It depends on the data or on an unknown dim, or the loop never ends.
    Unknown,
}

impl Trips {
    /// How often the condition runs.
    pub(super) fn plus_one(self) -> Self {
        match self {
            Self::Exactly(count) => Self::Exactly(count.saturating_add(1)),
            Self::AtMost(count) => Self::AtMost(count.saturating_add(1)),
            Self::Unknown => Self::Unknown,
        }
    }
}

/// The trips of a loop in `frame`. `node` is a `While`, or the `LoopCond` of a `Switch` and `Merge` loop.
pub fn trips(frame: &Frame, node: Node) -> Trips {
    let steps_left = &Cell::new(MOST_STEPS);
    let count = match Callees::of(node.graph(), node.kind()) {
        Some(Callees::Loop { condition, body }) => {
            let condition = frame.enter(node, condition);
            let body = frame.enter(node, body);
            let variables = Variables::Arguments { caller: frame, call: node, body: &body };
            let result = condition.body().returns().first().map(|result| result.port);
            result.and_then(|port| Reader { frame: &condition, variables, steps_left }.holds_for(port))
        }
        _ if node.class() == Class::Flow(Flow::LoopCondition) => {
            Reader { frame, variables: Variables::Merges, steps_left }.holds_for(Port::new(node.id(), 0))
        }
        _ => None,
    };
    count.filter(|&count| count != FOR_EVER).unwrap_or(Trips::Unknown)
}

/// Stands for a condition that never fails.
const FOR_EVER: Trips = Trips::Exactly(u64::MAX);

/// The integer `start + step * n`, where `n` is the number of trips made, or one loop variable.
#[derive(Clone, Copy)]
struct Line {
    start: i64,
    step: i64,
}

impl Line {
    fn constant(start: i64) -> Self {
        Self { start, step: 0 }
    }

    fn as_constant(self) -> Option<i64> {
        (self.step == 0).then_some(self.start)
    }

    fn plus(self, other: Self) -> Option<Self> {
        Some(Self { start: self.start.checked_add(other.start)?, step: self.step.checked_add(other.step)? })
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.plus(other.times(-1)?)
    }

    fn times(self, factor: i64) -> Option<Self> {
        Some(Self { start: self.start.checked_mul(factor)?, step: self.step.checked_mul(factor)? })
    }

    /// For how many trips it stays above zero.
    fn stays_positive(self) -> Trips {
        match self {
            Self { start: ..=0, .. } => Trips::Exactly(0),
            Self { step: 0.., .. } => FOR_EVER,
            Self { start, step } => Trips::Exactly(start.unsigned_abs().div_ceil(step.unsigned_abs())),
        }
    }

    /// For how many trips it is not zero.
    fn stays_nonzero(self) -> Option<Trips> {
        if self.start == 0 {
            return Some(Trips::Exactly(0));
        }
        let is_met = self.start.checked_rem(self.step)? == 0 && self.start.signum() != self.step.signum();
        is_met.then(|| Trips::Exactly(self.start.unsigned_abs() / self.step.unsigned_abs()))
    }
}

/// Where the loop variables are, and what a [`Line`] is in terms of.
#[derive(Clone, Copy)]
enum Variables<'a> {
    /// They are the arguments of a `While`'s condition; lines are in trips.
    Arguments { caller: &'a Frame<'a>, call: Node<'a>, body: &'a Frame<'a> },
    /// They are `Merge` nodes; lines are in trips.
    Merges,
    /// Lines are in this one variable, as it is at the top of a trip.
    Only(Port),
}

/// Reads tensors of one body as lines.
#[derive(Clone, Copy)]
struct Reader<'a> {
    frame: &'a Frame<'a>,
    variables: Variables<'a>,
    steps_left: &'a Cell<u32>,
}

impl<'a> Reader<'a> {
    fn visit(self, port: Port) -> Option<Node<'a>> {
        self.steps_left.set(self.steps_left.get().checked_sub(1)?);
        Some(self.frame.body().graph().node(port.source()?))
    }

    /// For how many trips a condition holds; `None` if nothing is known.
    fn holds_for(self, condition: Port) -> Option<Trips> {
        let node = self.visit(condition)?;
        if let Some(value) = self.frame.integer(condition) {
            return Some(if value == 0 { Trips::Exactly(0) } else { FOR_EVER });
        }
        let input = |index| node.data_inputs().nth(index);
        let difference = |left, right| self.line(input(left)?)?.minus(self.line(input(right)?)?);
        let margin = |or_equal: bool| Line::constant(or_equal.into());
        Some(match node.class() {
            Class::PassThrough => self.holds_for(input(condition.slot()?)?)?,
            Class::Flow(Flow::LoopCondition) | Class::Operator(Operator::Reshape) => {
                self.holds_for(input(0)?)?
            }
            Class::Operator(Operator::Below { or_equal }) => {
                difference(1, 0)?.plus(margin(or_equal))?.stays_positive()
            }
            Class::Operator(Operator::Above { or_equal }) => {
                difference(0, 1)?.plus(margin(or_equal))?.stays_positive()
            }
            Class::Operator(Operator::Unequal) => difference(0, 1)?.stays_nonzero()?,
            Class::Operator(Operator::And) => both(self.holds_for(input(0)?), self.holds_for(input(1)?))?,
            _ => return None,
        })
    }

    fn line(self, port: Port) -> Option<Line> {
        let node = self.visit(port)?;
        if matches!(self.variables, Variables::Only(variable) if variable == port) {
            return Some(Line { start: 0, step: 1 });
        }
        if let Some(value) = self.frame.integer(port) {
            return Some(Line::constant(value));
        }
        let input = |index| self.line(node.data_inputs().nth(index)?);
        match node.class() {
            _ if node.is_argument() => self.argument(node),
            _ if node.is_loop_merge() => self.merge(node),
            Class::Flow(Flow::Switch | Flow::NextIteration) => input(0),
            Class::PassThrough => input(port.slot()?),
            // What changes with an outer loop's trips is no line in this one's.
            Class::Flow(Flow::Enter) => input(0).filter(|line| line.step == 0),
            Class::Convert if matches!(node.output_dtype(0), Some(DType::INT32 | DType::INT64)) => input(0),
            Class::Operator(Operator::Add) => input(0)?.plus(input(1)?),
            Class::Operator(Operator::Subtract) => input(0)?.minus(input(1)?),
            Class::Operator(Operator::Multiply) => match (input(0)?, input(1)?) {
                (line, Line { start, step: 0 }) | (Line { start, step: 0 }, line) => line.times(start),
                _ => None,
            },
            _ => None,
        }
    }

    fn argument(self, argument: Node) -> Option<Line> {
        let Variables::Arguments { caller, call, body } = self.variables else { return None };
        let position = argument.body().argument_position(argument.id())?;
        let start = caller.integer(call.data_inputs().nth(position)?)?;
        let before = Port::new(body.body().arguments().nth(position)?.id(), 0);
        let after = body.body().returns().get(position)?.port;
        Some(Line { start, step: Reader { frame: body, ..self }.increment(before, after)? })
    }

    fn merge(self, merge: Node) -> Option<Line> {
        let is_back_edge =
            |port: &Port| port.source().is_some_and(|id| merge.graph().node(id).is_next_iteration());
        let entering = merge.data_inputs().find(|port| !is_back_edge(port))?;
        let start = self.line(entering)?.as_constant()?;
        let step = self.increment(Port::new(merge.id(), 0), merge.data_inputs().find(is_back_edge)?)?;
        (step == 0 || matches!(self.variables, Variables::Merges)).then_some(Line { start, step })
    }

    /// What a trip adds to a loop variable.
    fn increment(self, before: Port, after: Port) -> Option<i64> {
        let after = Reader { variables: Variables::Only(before), ..self }.line(after)?;
        (after.step == 1).then_some(after.start)
    }
}

/// For how many trips two conditions both hold.
fn both(first: Option<Trips>, second: Option<Trips>) -> Option<Trips> {
    let limit = |trips| match trips {
        Some(Trips::Exactly(count) | Trips::AtMost(count)) => count,
        Some(Trips::Unknown) | None => u64::MAX,
    };
    let count = limit(first).min(limit(second));
    match (first, second) {
        (Some(Trips::Exactly(_)), Some(Trips::Exactly(_))) => Some(Trips::Exactly(count)),
        _ => (count < u64::MAX).then_some(Trips::AtMost(count)),
    }
}
