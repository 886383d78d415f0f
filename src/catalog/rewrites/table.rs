//! The rewrites. Of an op's rows, the first whose ops the converter has is used.
//!
//! tf2onnx turns a choice into a sum of products, so the value that is not chosen must be finite too.
//! Converters may take `Log1p` and `Expm1` by writing them out, which loses small values, so formulas avoid
//! those. The polynomials are minimax fits over the range in which they are used.

use std::f64::consts::PI;

use super::Holds::{Always, ForFloat, ForReals};
use super::formula::Term;
use super::{Holds, Loss, Rewrite};

const fn row(op: &'static str, holds: Holds, formula: for<'a> fn(Term<'a>) -> Term<'a>) -> Rewrite {
    Rewrite { op, holds, loss: None, formula }
}

impl Rewrite {
    const fn losing(self, loss: Loss) -> Self {
        Self { loss: Some(loss), ..self }
    }
}

pub(crate) static REWRITES: &[Rewrite] = &[
    row("Erf", ForFloat, erf),
    row("Erfc", ForFloat, erfc),
    row("Erfc", ForReals, |x| 1.0 - x.then("Erf")).losing(Loss::Absolute(3e-7)),
    row("Erfinv", ForFloat, erfinv).losing(Loss::Relative(4e-6)),
    row("Lgamma", ForFloat, lgamma).losing(Loss::Absolute(5e-6)),
    row("Expm1", ForReals, |x| (x * 0.5).then("Tanh") * (x.then("Exp") + 1.0)),
    row("Cosh", ForReals, cosh),
    row("Sinh", ForReals, |x| x.then("Tanh") * cosh(x)),
    row("Asinh", ForFloat, |x| x.then("Sign") * asinh_of_positive(x.then("Abs"))),
    row("Acosh", ForFloat, |x| asinh_of_positive((x - 1.0).then("Sqrt") * (x + 1.0).then("Sqrt"))),
    row("Atanh", ForFloat, atanh),
    row("Tan", ForReals, |x| x.then("Sin") / x.then("Cos")),
    // TFLite's Atan2 does not broadcast.
    row("Atan", ForReals, |x| x.with("Atan2", x.then("OnesLike"))),
    row("Asin", ForReals, |x| x.with("Atan2", one_minus_square(x).then("Sqrt"))),
    row("Acos", ForReals, |x| one_minus_square(x).then("Sqrt").with("Atan2", x)),
    row("Softsign", ForReals, |x| x / (x.then("Abs") + 1.0)),
    row("Rint", ForReals, |x| x.then("Round")),
    row("Inv", ForReals, |x| 1.0 / x),
    row("L2Loss", ForReals, |x| (x * x).with("Reshape", x.index(-1)).with("Sum", x.index(0)) * 0.5),
    row("EuclideanNorm", ForReals, |x| (x * x).with("Sum", x.second_input()).then("Sqrt")),
    row("Xdivy", ForReals, |x| x / is_zero(x).choose(1.0, x.second_input())),
    row("Xlogy", ForReals, |x| x * is_zero(x).choose(1.0, x.second_input()).then("Log")),
    row("Xlog1py", ForReals, |x| x * is_zero(x).choose(0.0, x.second_input()).then("Log1p")),
    row("MulNoNan", ForReals, |x| is_zero(x.second_input()).choose(0.0, x) * x.second_input()),
    row("PreventGradient", Always, |x| x.then("Identity")),
    row("Snapshot", Always, |x| x.then("Identity")),
];

/// Below this, a logarithm of something near one would lose digits.
const SMALL: f64 = 0.25;

fn is_zero(x: Term) -> Term {
    x.with("Equal", 0.0)
}

fn is_small(x: Term) -> Term {
    x.then("Abs").with("Less", SMALL)
}

/// In the form that is accurate near one.
fn one_minus_square(x: Term) -> Term {
    (1.0 - x) * (x + 1.0)
}

/// The polynomial is `atanh(erf(x)) / x`. From 4 on, `erf` rounds to one.
fn erf(x: Term) -> Term {
    let x = x.within(4.0);
    let fit =
        [1.4185213e-7, -5.6684734e-6, 8.763731e-5, -6.197846e-4, -1.9183089e-4, 1.0276906e-1, 1.1283793];
    (x * (x * x).polynomial(fit)).then("Tanh")
}

/// The polynomial is what is left of the tail's logarithm without its two leading terms.
fn erfc(x: Term) -> Term {
    let t = 2.0 / (x.then("Abs") + 2.0);
    let rest = (t - 0.5).polynomial([
        0.1436747,
        -0.027652897,
        -0.2619988,
        0.10801146,
        0.27935952,
        -0.15759996,
        -0.37506624,
        0.1893649,
        1.3452855,
        -0.67179406,
    ]);
    let tail = t * (rest - x * x).then("Exp");
    x.with("Less", 0.0).choose(2.0 - tail, tail)
}

fn erfinv(x: Term) -> Term {
    let depth = (4.0 - one_minus_square(x).then("Log")).then("Sqrt") - 3.0;
    x * depth.polynomial([
        0.0011387319,
        -0.0035958013,
        -0.0020048334,
        0.018551933,
        -0.014649658,
        -0.0311251,
        0.076469074,
        -0.059533726,
        -0.04799714,
        1.2822512,
        2.0798169,
    ])
}

/// Stirling's series four steps further on, and the reflection formula below one half.
fn lgamma(x: Term) -> Term {
    // From here down every float is a whole number, and so a pole.
    let left = x.with("Minimum", 0.5).with("Maximum", -16_777_216.0);
    let z = x.with("Maximum", 1.0 - left);
    let far = z + 4.0;
    let inverse = 1.0 / far;
    let series = inverse * (inverse * inverse).polynomial([1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0]);
    // The four steps, as shares of `far`, whose product cannot overflow.
    let steps = [4.0, 3.0, 2.0].iter().fold(1.0 - inverse, |product, &back| product * (1.0 - back * inverse));
    let constant = (2.0 * PI).ln() / 2.0 - 4.5;
    let right = (z - 0.5) * (far.then("Log") - 1.0) + (series + constant - steps.then("Log"));
    let sine = ((left - left.then("Round")) * PI).then("Sin").then("Abs");
    let is_reflected = x.with("Less", 0.5);
    is_reflected.choose(-1.0, 1.0) * right + is_reflected.choose(PI.ln() - sine.then("Log"), 0.0)
}

/// By the root of `exp`, which overflows later than the result.
fn cosh(x: Term) -> Term {
    let root = (x.then("Abs") * 0.5).then("Exp");
    root * 0.5 * root + 0.5 / root / root
}

fn atanh_of_small(x: Term) -> Term {
    x * (x * x).polynomial([1.0 / 11.0, 1.0 / 9.0, 1.0 / 7.0, 1.0 / 5.0, 1.0 / 3.0, 1.0])
}

fn atanh(x: Term) -> Term {
    is_small(x).choose(atanh_of_small(x.within(SMALL)), ((x + 1.0) / (1.0 - x)).then("Log") * 0.5)
}

fn asinh_of_positive(x: Term) -> Term {
    // Beyond this the function is a logarithm to a float's precision, and the square would soon overflow.
    const LARGE: f64 = 4096.0;
    let near = x.with("Minimum", LARGE);
    let cosh = (near * near + 1.0).then("Sqrt");
    let beyond = (x * (1.0 / LARGE)).with("Maximum", 1.0).then("Log");
    x.with("Less", SMALL).choose(atanh_of_small(near / cosh), (near + cosh).then("Log") + beyond)
}
