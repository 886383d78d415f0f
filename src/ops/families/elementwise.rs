//! Ops that treat each element by itself, with broadcasting where they take several inputs.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::prelude::*;
use super::random::fraction_bits;
use crate::ops::cast;
use crate::ops::moves::{Walk, broadcast_strides};
use crate::ops::numeric::{math, vectorized};
use crate::tensor::Data;

type Kernel = fn(&mut Call) -> Res<Tensor>;

const fn unary(names: &'static str, kernel: Kernel) -> Row {
    op(names, first).run(kernel).scratch(Scratch::Widened).folds(Fold::Elementwise).splits(Split::BROADCAST)
}

const fn binary(names: &'static str, kernel: Kernel) -> Row {
    op(names, broadcast)
        .run(kernel)
        .scratch(Scratch::Widened)
        .folds(Fold::Elementwise)
        .splits(Split::BROADCAST)
}

/// A gradient op, whose two inputs have one shape.
const fn paired(names: &'static str, kernel: Kernel) -> Row {
    op(names, first).run(kernel)
}

/// A kernel from a closure over any [`Number`] `T`, compiled into the loop that applies it.
macro_rules! fast {
    ($apply:ident, $T:ident, $closure:expr) => {
        |call| with_number!(call.dtype(), $T => $apply::<$T>(call, $closure))
    };
}

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_ALPHA: f64 = 1.673_263_242_354_377_3;

pub static ROWS: &[Row] = &[
    unary("Neg", fast!(map, T, |x| x.times(T::from_int(-1)))).folds(Fold::Arithmetic(|x, _| Known(0) - x)),
    unary("Abs", fast!(map, T, |x| if x <= T::ZERO { T::ZERO.minus(x) } else { x })),
    unary("Square", fast!(map, T, |x| x.times(x))).folds(Fold::Arithmetic(|x, _| x * x)),
    unary("Sign", fast!(map, T, |x| x.partial_cmp(&T::ZERO).map_or(x, |sign| T::from_int(sign as i64)))),
    unary("Relu", fast!(map, T, |x| x.larger(T::ZERO))),
    unary("Relu6", fast!(map, T, |x| x.larger(T::ZERO).smaller(T::from_int(6)))),
    unary("LeakyRelu", |call| {
        let alpha = call.attrs.float("alpha")?;
        with_real!(call.dtype(), T => map::<T>(call, |x| if x > 0.0 { x } else { x * T::from(alpha) }))
    }),
    unary("Sqrt", |call| with_real!(call.dtype(), T => map::<T>(call, T::sqrt))),
    unary("Rsqrt", |call| with_real!(call.dtype(), T => map::<T>(call, |x| x.sqrt().recip()))),
    unary("Exp", |call| smooth(call, math::EXP)),
    unary("Sigmoid", |call| smooth(call, math::SIGMOID)),
    unary("Tanh", |call| smooth(call, math::TANH)),
    unary("Reciprocal Inv", |call| real(call, f64::recip)).scratch(Scratch::PerElement {
        first_input: 8,
        other_inputs: 0,
        outputs: 8,
    }),
    unary("Ceil", |call| real(call, f64::ceil)),
    unary("Floor", |call| real(call, f64::floor)),
    unary("Round Rint", |call| {
        if call.dtype().is_float() { real(call, f64::round_ties_even) } else { call.tensor(0).cloned() }
    }),
    unary("Expm1", |call| real(call, f64::exp_m1)),
    unary("Log", |call| real(call, f64::ln)),
    unary("Log1p", |call| real(call, f64::ln_1p)),
    unary("Sin", |call| real(call, f64::sin)),
    unary("Cos", |call| real(call, f64::cos)),
    unary("Tan", |call| real(call, f64::tan)),
    unary("Asin", |call| real(call, f64::asin)),
    unary("Acos", |call| real(call, f64::acos)),
    unary("Atan", |call| real(call, f64::atan)),
    unary("Sinh", |call| real(call, f64::sinh)),
    unary("Cosh", |call| real(call, f64::cosh)),
    unary("Asinh", |call| real(call, libm::asinh)),
    unary("Acosh", |call| real(call, f64::acosh)),
    unary("Atanh", |call| real(call, libm::atanh)),
    unary("Erf", |call| smooth(call, math::ERF)),
    unary("Erfc", |call| smooth(call, math::ERFC)),
    unary("Lgamma", |call| real(call, libm::lgamma)),
    unary("Elu", |call| real(call, |x| if x < 0.0 { x.exp_m1() } else { x })),
    unary("Selu", |call| real(call, |x| SELU_SCALE * if x < 0.0 { SELU_ALPHA * x.exp_m1() } else { x })),
    unary("Softplus", |call| real(call, |x| x.max(0.0) + (-x.abs()).exp().ln_1p())),
    unary("Softsign", |call| real(call, |x| x / (1.0 + x.abs()))),
    unary("IsNan", |call| real(call, |x| x.is_nan().into())),
    unary("IsInf", |call| real(call, |x| x.is_infinite().into())),
    unary("IsFinite", |call| real(call, |x| x.is_finite().into())),
    unary("LogicalNot", |call| map::<i64>(call, |x| x ^ 1)),
    unary("Invert", |call| map::<i64>(call, |x| !x)),
    unary("Cast", |call| match call.flag("Truncate") {
        true => cast(&truncated(call.tensor(0)?, call.dtype())?, call.dtype()),
        false => cast(call.tensor(0)?, call.dtype()),
    })
    .scratch(Scratch::PerElement { first_input: 8, other_inputs: 0, outputs: 0 })
    .folds(Fold::Arithmetic(|x, _| x)),
    op("OnesLike", first).run(|call| call.finish(vec![1i64; call.count()?])),
    op(
        "Digamma Erfinv Ndtri Dawsn Expint FresnelCos FresnelSin Spence
         BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e
         BesselY0 BesselY1 PopulationCount",
        first,
    ),
    op("Bucketize", first).run(|call| {
        let bounds = &call.attrs.list("boundaries")?.f;
        let bucket = |&x: &f64| bounds.partition_point(|&bound| f64::from(bound) <= x || x.is_nan()) as i64;
        call.finish(call.numbers(0)?.iter().map(bucket).collect())
    }),
    binary("Add AddV2", |call| match call.dtype() {
        DType::STRING => super::text::concatenate(call, b""),
        dtype => with_number!(dtype, T => either_way::<T>(call, T::plus)),
    })
    .folds(Fold::Arithmetic(|x, y| x + y)),
    binary("Sub", fast!(zip, T, T::minus)).folds(Fold::Arithmetic(|x, y| x - y)),
    binary("Mul", fast!(either_way, T, T::times)).folds(Fold::Arithmetic(|x, y| x * y)),
    binary("Maximum", fast!(either_way, T, T::larger)).folds(Fold::Arithmetic(Dim::max)),
    binary("Minimum", fast!(either_way, T, T::smaller)).folds(Fold::Arithmetic(Dim::min)),
    binary("Prelu", fast!(zip, T, |x, slope| if x < T::ZERO { x.times(slope) } else { x })),
    binary("SquaredDifference", fast!(zip, T, |x, y| x.minus(y).times(x.minus(y)))),
    binary("Div RealDiv", |call| match call.dtype().is_float() {
        true => with_real!(call.dtype(), T => zip::<T>(call, |x, y| x / y)),
        false => divide(call, |x, y| x / y, i64::wrapping_div),
    })
    .folds(Fold::Arithmetic(truncated_quotient)),
    binary("TruncateDiv", |call| rounded_quotient(call, f64::trunc, i64::wrapping_div))
        .folds(Fold::Arithmetic(truncated_quotient)),
    binary("FloorDiv", |call| {
        rounded_quotient(call, f64::floor, |x, y| {
            x.wrapping_div(y) - i64::from(x.wrapping_rem(y) != 0 && (x < 0) != (y < 0))
        })
    })
    .folds(Fold::Arithmetic(Dim::floor_div)),
    binary("Mod TruncateMod", |call| divide(call, |x, y| x % y, i64::wrapping_rem))
        .folds(Fold::Arithmetic(|x, y| x - truncated_quotient(x, y) * y)),
    binary("FloorMod", |call| divide(call, |x, y| floored(x % y, y), |x, y| floored(x.wrapping_rem(y), y)))
        .folds(Fold::Arithmetic(|x, y| x - x.floor_div(y) * y)),
    binary("DivNoNan", |call| reals(call, |x, y| if y == 0.0 { 0.0 } else { x / y })),
    binary("MulNoNan", |call| reals(call, |x, y| if y == 0.0 { 0.0 } else { x * y })),
    binary("Xdivy", |call| reals(call, |x, y| if x == 0.0 { 0.0 } else { x / y })),
    binary("Xlogy", |call| reals(call, |x, y| if x == 0.0 { 0.0 } else { x * y.ln() })),
    binary("Xlog1py", |call| reals(call, |x, y| if x == 0.0 { 0.0 } else { x * y.ln_1p() })),
    binary("Atan2", |call| reals(call, f64::atan2)),
    binary("Pow", power),
    binary("LogicalAnd BitwiseAnd", |call| ints(call, |x, y| x & y)),
    binary("LogicalOr BitwiseOr", |call| ints(call, |x, y| x | y)),
    binary("BitwiseXor", |call| ints(call, |x, y| x ^ y)),
    binary("LeftShift", |call| shift(call, |x, by| x << by)),
    binary("RightShift", |call| shift(call, |x, by| x >> by)),
    binary("Less", |call| compare(call, |order| order == Some(Less))),
    binary("LessEqual", |call| compare(call, |order| matches!(order, Some(Less | Equal)))),
    binary("Greater", |call| compare(call, |order| order == Some(Greater))),
    binary("GreaterEqual", |call| compare(call, |order| matches!(order, Some(Greater | Equal)))),
    op("Equal", equality).run(|call| compare(call, |order| order == Some(Equal))).folds(Fold::Elementwise),
    op("NotEqual", equality).run(|call| compare(call, |order| order != Some(Equal))).folds(Fold::Elementwise),
    op("Igamma Igammac IgammaGradA Zeta Polygamma NextAfter RandomGammaGrad", broadcast),
    op("ApproximateEqual", |site| dims::merge(site.shape(0), site.shape(1)).and(first(site))),
    like("ReluGrad", "A A -> A").run(|call| reals(call, |slope, x| if x > 0.0 { slope } else { 0.0 })),
    like("Relu6Grad", "A A -> A")
        .run(|call| reals(call, |slope, x| if x > 0.0 && x < 6.0 { slope } else { 0.0 })),
    like("LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad", "A A -> A"),
    paired("SigmoidGrad", |call| reals(call, |y, slope| slope * y * (1.0 - y))),
    paired("TanhGrad", |call| reals(call, |y, slope| slope * (1.0 - y * y))),
    paired("SqrtGrad", |call| reals(call, |y, slope| slope * 0.5 / y)),
    paired("RsqrtGrad", |call| reals(call, |y, slope| slope * -0.5 * y * y * y)),
    paired("ReciprocalGrad InvGrad", |call| reals(call, |y, slope| -slope * y * y)),
    op("AccumulateNV2", |site| {
        let inputs = if site.is_precise() { super::arrange::all_alike(site)? } else { Shape::UNKNOWN };
        dims::merge(&inputs, &site.attrs.shape("shape")?)
    })
    .run(|call| sum(&call.tensors(0..call.inputs.len())?)),
    op("AddN", super::arrange::all_alike)
        .run(|call| sum(&call.tensors(0..call.inputs.len())?))
        .splits(Split::BROADCAST),
    op("ClipByValue", first).run(|call| {
        let bound = |index| moves::broadcast_to(call.tensor(index)?, &call.dims()?);
        let low = bound(1)?;
        let high = bound(2)?;
        with_number!(call.dtype(), T => {
            let all = call.numbers::<T>(0)?;
            let low = view::<T>(&low)?;
            let high = view::<T>(&high)?;
            call.finish((0..all.len()).map(|at| all[at].smaller(high[at]).larger(low[at])).collect())
        })
    }),
    op("Select", select_shape).run(select).scratch(Scratch::PerElement {
        first_input: 0,
        other_inputs: 0,
        outputs: 1,
    }),
    op("SelectV2", |site| dims::broadcast(site.shape(0), &dims::broadcast(site.shape(1), site.shape(2))?))
        .run(select)
        .splits(Split::BROADCAST)
        .scratch(Scratch::PerElement { first_input: 0, other_inputs: 0, outputs: 1 }),
    op("BiasAdd BiasAddV1", bias_shape)
        .run(|call| {
            if call.attrs.str("data_format") == Ok("NCHW") {
                let bias = call.tensor(1)?;
                let rank = call.dims()?.len();
                call.inputs[1] = bias.reshaped([vec![bias.len()], vec![1; rank - 2]].concat())?.into();
            }
            with_number!(call.dtype(), T => zip::<T>(call, T::plus))
        })
        .splits(Split::Images(0))
        .scratch(Scratch::Widened),
];

/// Rounding towards zero is rounding down where nothing is negative.
fn truncated_quotient(x: Dim, y: Dim) -> Dim {
    if x.is_at_least(0) && y.is_at_least(1) { x.floor_div(y) } else { Unknown }
}

/// The shape that the first two inputs broadcast to.
pub fn broadcast(site: &Site) -> Res<Shape> {
    dims::broadcast(site.shape(0), site.shape(1))
}

fn first(site: &Site) -> Res<Shape> {
    Ok(site.shape(0).clone())
}

/// Floats without the bits of their fractions that `dtype` has no room for, so that a cast does not round up.
fn truncated(tensor: &Tensor, dtype: DType) -> Res<Tensor> {
    let dropped = fraction_bits(tensor.dtype()).saturating_sub(fraction_bits(dtype));
    let dims = tensor.dims();
    // A NaN could lose all of its fraction, and become an infinity.
    Ok(match tensor.data() {
        Data::F32(all) if dropped > 0 => {
            let cut = |&x: &f32| if x.is_nan() { x } else { f32::from_bits(x.to_bits() & !0 << dropped) };
            Tensor::from_vec(dims, all.iter().map(cut).collect())?
        }
        Data::F64(all) if dropped > 0 => {
            let cut = |&x: &f64| if x.is_nan() { x } else { f64::from_bits(x.to_bits() & !0 << dropped) };
            Tensor::from_vec(dims, all.iter().map(cut).collect())?
        }
        _ => tensor.clone(),
    })
}

/// Runs a loop with this processor's vectors, if it is over floats.
#[inline(always)]
pub(super) fn at_speed<T: Number>(work: impl FnOnce()) {
    if T::IS_F32 { vectorized(work) } else { work() }
}

fn map<T: Number>(call: &mut Call, apply: impl Fn(T) -> T) -> Res<Tensor> {
    let mut all = call.take_numbers::<T>(0)?;
    at_speed::<T>(
        #[inline(always)]
        || all.iter_mut().for_each(|x| *x = apply(*x)),
    );
    call.finish(all)
}

fn smooth(call: &mut Call, function: math::Function) -> Res<Tensor> {
    with_real!(call.dtype(), T => {
        let mut all = call.take_numbers::<T>(0)?;
        call.in_blocks(&mut all, 1, 16, &|_, all| {
            function.apply(all);
            Ok(())
        })?;
        call.finish(all)
    })
}

/// For functions whose own cost hides that of a call and of double precision.
fn real(call: &mut Call, apply: fn(f64) -> f64) -> Res<Tensor> {
    with_real!(call.tensor(0)?.dtype(), T => map::<T>(call, |x| T::from_real(apply(x.real()))))
}

fn broadcast_walk(call: &Call) -> Res<Walk> {
    let [a, b] = [call.tensor(0)?, call.tensor(1)?];
    if a.dims() == b.dims() {
        return Ok(Walk::new(&[a.len()], [&[1]; 2]));
    }
    let dims = call.dims()?;
    let both = dims::broadcast(&a.shape(), &b.shape())?;
    ensure_runs!(
        both.sizes().as_ref() == Some(&dims),
        "Incompatible shapes: {} vs. {}",
        a.shape(),
        b.shape()
    );
    Ok(Walk::new(&dims, [&broadcast_strides(a.dims(), dims.len()), &broadcast_strides(b.dims(), dims.len())]))
}

/// The first input, broadcast, in memory that the result can overwrite.
fn take_broadcast<T: Number>(call: &mut Call) -> Res<(Vec<T>, Walk)> {
    let walk = broadcast_walk(call)?;
    if call.tensor(0)?.len() == call.count()? {
        return Ok((call.take_numbers(0)?, walk));
    }
    call.inputs[0] = moves::broadcast_to(call.tensor(0)?, &call.dims()?)?.into();
    take_broadcast(call)
}

fn zip<T: Number>(call: &mut Call, apply: impl Fn(T, T) -> T) -> Res<Tensor> {
    zip_runs(call, &|out: &mut [T], other: &[T]| {
        at_speed::<T>(
            #[inline(always)]
            || match *other {
                [y] => out.iter_mut().for_each(|x| *x = apply(*x, y)),
                _ => out.iter_mut().zip(other).for_each(|(x, &y)| *x = apply(*x, y)),
            },
        );
    })
}

/// As [`zip`], where the order does not matter: it overwrites whichever input saves a copy.
fn either_way<T: Number>(call: &mut Call, apply: impl Fn(T, T) -> T) -> Res<Tensor> {
    let count = call.count()?;
    let is_spare =
        |value: &Value| matches!(value, Value::Tensor(own) if own.len() == count && !own.is_shared());
    if !is_spare(call.value(0)?) && call.tensor(1)?.len() == count {
        call.inputs.swap(0, 1);
    }
    zip(call, apply)
}

/// Calls `apply` on runs of the first input, each with one element of the second or with as many.
fn zip_runs<T: Number>(call: &mut Call, apply: &dyn Fn(&mut [T], &[T])) -> Res<Tensor> {
    const LONG_RUN: usize = 512;
    let (mut out, walk) = take_broadcast::<T>(call)?;
    let other = call.tensor(1)?;
    let dims = call.dims()?;
    let varying = other.dims().iter().skip_while(|&&size| size == 1).count();
    let trailing = &dims[dims.len() - varying..];
    let period: usize = trailing.iter().product();
    if walk.run < LONG_RUN && period < LONG_RUN && out.len() >= 8 * LONG_RUN {
        // A short pattern, such as a bias, is first repeated.
        let pattern = other.reshaped(&other.dims()[other.dims().len() - varying..])?;
        let pattern =
            moves::broadcast_to(&pattern, &[&[LONG_RUN.div_ceil(8 * period) * 8], trailing].concat())?;
        let pattern = view::<T>(&pattern)?;
        out.chunks_mut(pattern.len()).for_each(|out| apply(out, &pattern));
        return call.finish(out);
    }
    let other = view::<T>(other)?;
    let taken = if walk.steps[1] == 0 { 1 } else { walk.run };
    walk.each([0, 0], &mut |at, from| apply(&mut out[at..at + walk.run], &other[from..from + taken]));
    call.finish(out)
}

fn reals(call: &mut Call, apply: fn(f64, f64) -> f64) -> Res<Tensor> {
    with_real!(call.dtype(), T => zip::<T>(call, |x, y| T::from_real(apply(x.real(), y.real()))))
}

/// One copy of the loop serves every function that is passed as a pointer.
fn ints(call: &mut Call, apply: fn(i64, i64) -> i64) -> Res<Tensor> {
    zip(call, apply)
}

fn shift(call: &mut Call, apply: fn(i64, i64) -> i64) -> Res<Tensor> {
    let most = call.dtype().width().unwrap_or(1).min(8) as i64 * 8 - 1;
    zip::<i64>(call, |x, by| apply(x, by.clamp(0, most)))
}

fn divide(call: &mut Call, real: fn(f64, f64) -> f64, int: fn(i64, i64) -> i64) -> Res<Tensor> {
    if call.dtype().is_float() {
        return reals(call, real);
    }
    ensure_runs!(!call.ints(1)?.contains(&0), "Integer division by zero");
    ints(call, int)
}

/// The quotient is rounded to the dtype first: in single precision, 1 / 0.1 floors to 10, not to 9.
fn rounded_quotient(call: &mut Call, round: fn(f64) -> f64, int: fn(i64, i64) -> i64) -> Res<Tensor> {
    let quotient = divide(call, |x, y| x / y, int)?;
    if !call.dtype().is_float() {
        return Ok(quotient);
    }
    call.inputs[0] = quotient.into();
    real(call, round)
}

/// A remainder with the sign of its divisor.
fn floored<T: Number>(rest: T, divisor: T) -> T {
    if rest != T::ZERO && (rest < T::ZERO) != (divisor < T::ZERO) { rest.plus(divisor) } else { rest }
}

fn power(call: &mut Call) -> Res<Tensor> {
    if call.dtype().is_float() {
        return reals(call, f64::powf);
    }
    ensure_runs!(
        call.ints(1)?.iter().all(|&y| y >= 0),
        "Integers to negative integer powers are not allowed"
    );
    ints(call, |x, y| num_traits::pow(std::num::Wrapping(x), y as usize).0)
}

fn equality(site: &Site) -> Res<Shape> {
    let both = broadcast(site);
    if site.flag("incompatible_shape_error") {
        return both;
    }
    // Inputs that turn out not to match give one scalar answer.
    let mut pairs = site.dims(0)?.iter().rev().zip(site.dims(1)?.iter().rev());
    let is_settled = pairs.all(|(a, b)| {
        a.known().and(b.known()).is_some() || a == b && *a != Unknown || [a, b].contains(&&Known(1))
    });
    Ok(if is_settled { both.unwrap_or_else(|_| Shape::scalar()) } else { Shape::UNKNOWN })
}

fn compare(call: &mut Call, holds: fn(Option<Ordering>) -> bool) -> Res<Tensor> {
    fn each<T: PartialOrd>(a: &[T], b: &[T], walk: &Walk, holds: fn(Option<Ordering>) -> bool) -> Vec<bool> {
        let mut out = Vec::new();
        let [a_step, b_step] = walk.steps.map(|step| step as usize);
        walk.each([0, 0], &mut |a_at, b_at| {
            out.extend(
                (0..walk.run).map(|at| holds(a[a_at + at * a_step].partial_cmp(&b[b_at + at * b_step]))),
            );
        });
        out
    }
    let Ok(walk) = broadcast_walk(call) else { return Ok(Tensor::new(holds(None))?) };
    let a = call.tensor(0)?;
    let b = call.tensor(1)?;
    let answers = match a.as_slice::<Vec<u8>>().zip(b.as_slice()) {
        Some((a, b)) => each(a, b, &walk, holds),
        None => with_number!(a.dtype(), T => each::<T>(&view(a)?, &view(b)?, &walk, holds)),
    };
    Ok(Tensor::from_vec(call.dims()?, answers)?)
}

/// The sum of tensors of one shape.
pub fn sum(parts: &[&Tensor]) -> Res<Tensor> {
    let (first, rest) = parts.split_first().ok_or(Fault::Unknown)?;
    with_number!(first.dtype(), T => {
        let mut total = view::<T>(first)?.into_owned();
        for part in rest {
            dims::merge(&first.shape(), &part.shape())?;
            total.iter_mut().zip(view::<T>(part)?.iter()).for_each(|(total, &x)| *total = total.plus(x));
        }
        narrow(total, first.dtype(), first.dims().to_vec())
    })
}

fn select_shape(site: &Site) -> Res<Shape> {
    let data = dims::merge(site.shape(1), site.shape(2))?;
    match (site.shape(0).dims(), data.dims()) {
        (Some([rows]), Some([first, ..])) => dims::merge(&shape([*rows]), &shape([*first])).map(|_| data),
        (Some([_, _, ..]), Some(_)) | (Some([_]), Some([])) => dims::merge(&data, site.shape(0)),
        _ => Ok(data),
    }
}

fn select(call: &mut Call) -> Res<Tensor> {
    let dims = call.dims()?;
    let mut condition = call.tensor(0)?.clone();
    if call.op == "Select" && condition.dims().len() == 1 {
        condition =
            condition.reshaped([vec![condition.len()], vec![1; dims.len().saturating_sub(1)]].concat())?;
    }
    call.afford_copies(call.dtype(), &dims, &[call.tensor(1)?])?;
    let condition = moves::broadcast_to(&condition, &dims)?;
    let chosen = moves::broadcast_to(call.tensor(1)?, &dims)?;
    moves::blend(
        moves::broadcast_to(call.tensor(2)?, &dims)?,
        condition.as_slice().unwrap_or_default(),
        &chosen,
    )
}

fn bias_shape(site: &Site) -> Res<Shape> {
    let is_first = site.attrs.str("data_format") == Ok("NCHW");
    dims::at_least(site.shape(0), if is_first { 3 } else { 2 })?;
    let [bias] = site.ranked(1)?;
    let mut out = Dims::from(site.dims(0)?);
    let axis = if is_first { 1 } else { out.len() - 1 };
    out[axis] = dims::same(out[axis], bias)?;
    Ok(shape(out))
}
