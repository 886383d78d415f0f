//! Lets a rewrite be written as arithmetic, and turns that into a list of steps.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// One value in a recipe.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Step {
    /// An input of the node that is rewritten, by position.
    Input(usize),
    /// A scalar of the recipe's dtype.
    Number(f64),
    /// A list of one int32: a shape or an axis.
    Index(i32),
    /// An op on the steps at these places. It takes from the node any attrs of the same name.
    Op(&'static str, Vec<usize>),
    /// The node's own op, on all of its inputs.
    Itself,
}

impl Step {
    /// The step once those before it have moved to these places.
    pub(super) fn renumbered(self, places: &[usize]) -> Self {
        match self {
            Self::Op(op, inputs) => Self::Op(op, inputs.iter().map(|&input| places[input]).collect()),
            step => step,
        }
    }

    /// Its place among `steps`, to which it is added unless it is there.
    pub(super) fn add_to(self, steps: &mut Vec<Self>) -> usize {
        steps.iter().position(|step| *step == self).unwrap_or_else(|| {
            steps.push(self);
            steps.len() - 1
        })
    }
}

/// The steps so far.
#[derive(Default)]
pub(super) struct Formula(RefCell<Vec<Step>>);

impl Formula {
    /// The steps that `write` takes from the node's first input.
    pub fn steps(write: for<'a> fn(Term<'a>) -> Term<'a>) -> Vec<Step> {
        let formula = Self::default();
        write(formula.term(Step::Input(0)));
        formula.0.into_inner()
    }

    fn term(&self, step: Step) -> Term<'_> {
        Term { formula: self, place: step.add_to(&mut self.0.borrow_mut()) }
    }
}

/// A value in a formula.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    formula: &'a Formula,
    place: usize,
}

/// A term, or a number.
pub(super) trait Operand<'a> {
    fn beside(self, term: Term<'a>) -> Term<'a>;
}

impl<'a> Operand<'a> for Term<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, term: Term<'a>) -> Term<'a> {
        term.formula.term(Step::Number(self))
    }
}

impl<'a> Term<'a> {
    /// The node's second input.
    pub fn second_input(self) -> Self {
        self.formula.term(Step::Input(1))
    }

    pub fn index(self, value: i32) -> Self {
        self.formula.term(Step::Index(value))
    }

    /// A unary op of it.
    pub fn then(self, op: &'static str) -> Self {
        self.formula.term(Step::Op(op, vec![self.place]))
    }

    /// A binary op of it and another.
    pub fn with(self, op: &'static str, other: impl Operand<'a>) -> Self {
        self.formula.term(Step::Op(op, vec![self.place, other.beside(self).place]))
    }

    /// One value where it is true, and the other elsewhere.
    pub fn choose(self, if_true: impl Operand<'a>, if_false: impl Operand<'a>) -> Self {
        let inputs = vec![self.place, if_true.beside(self).place, if_false.beside(self).place];
        self.formula.term(Step::Op("SelectV2", inputs))
    }

    /// Held within `-bound..=bound`.
    pub fn within(self, bound: f64) -> Self {
        self.with("Minimum", bound).with("Maximum", -bound)
    }

    /// The polynomial with these coefficients, that of the highest power first.
    pub fn polynomial<const N: usize>(self, coefficients: [f64; N]) -> Self {
        coefficients[1..].iter().fold(coefficients[0].beside(self), |sum, &next| sum * self + next)
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident $op:literal),*) => {$(
        impl<'a, T: Operand<'a>> $name<T> for Term<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with($op, other)
            }
        }

        impl<'a> $name<Term<'a>> for f64 {
            type Output = Term<'a>;

            fn $method(self, other: Term<'a>) -> Term<'a> {
                self.beside(other).with($op, other)
            }
        }
    )*};
}

arithmetic!(Add add "AddV2", Sub sub "Sub", Mul mul "Mul", Div div "RealDiv");

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.then("Neg")
    }
}
