//! Transcendental functions over slices of floats, each within a few units in the last place.

use rten_simd::ops::{BitOps, FloatOps, NumOps};
use rten_simd::{Isa, SimdUnaryOp};
use rten_vecmath::{Exp, Sigmoid};

use super::{Number, floats_mut};

/// A function of one real number, as it is computed on doubles and on vectors of floats.
#[derive(Clone, Copy)]
pub struct Function {
    double: fn(f64) -> f64,
    floats: fn(&mut [f32]),
}

pub const EXP: Function = Function { double: f64::exp, floats: |all| Exp {}.map_mut(all) };
pub const SIGMOID: Function =
    Function { double: |x| (1.0 + (-x).exp()).recip(), floats: |all| Sigmoid {}.map_mut(all) };
pub const TANH: Function = Function { double: f64::tanh, floats: |all| Tanh.map_mut(all) };
pub const ERF: Function = Function { double: libm::erf, floats: |all| Erf.map_mut(all) };
pub const ERFC: Function = Function { double: libm::erfc, floats: |all| Erfc.map_mut(all) };

impl Function {
    pub fn apply<T: Number>(self, all: &mut [T]) {
        match floats_mut(all) {
            Some(all) => (self.floats)(all),
            None => all.iter_mut().for_each(|x| *x = T::from_real((self.double)(x.real()))),
        }
    }
}

/// `terms[0] + terms[1] * x + ...`
#[inline(always)]
fn polynomial<I: Isa, const N: usize>(isa: I, x: I::F32, terms: [f32; N]) -> I::F32 {
    let ops = isa.f32();
    let mut sum = ops.splat(terms[N - 1]);
    for &term in terms[..N - 1].iter().rev() {
        sum = ops.mul_add(sum, x, ops.splat(term));
    }
    sum
}

/// Keeps the sign of a zero, which the library's does not.
struct Tanh;

impl SimdUnaryOp<f32> for Tanh {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        let ops = isa.f32();
        ops.select(x, rten_vecmath::Tanh::apply(isa, x), ops.eq(x, ops.zero()))
    }
}

/// `1 - erf(x)` would lose every digit of the tail, which is where a GELU reads it.
struct Erfc;

impl SimdUnaryOp<f32> for Erfc {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        // A least-squares fit of erfc(z) exp(z²) / t in t = 2 / (2 + z), for z up to 10.
        const TERMS: [f32; 9] = [
            0.282_082_23,
            0.282_456_04,
            0.242_462_75,
            0.205_428_67,
            -0.033_565_67,
            0.288_764_03,
            -0.497_052_5,
            0.289_556,
            -0.060_131_63,
        ];
        let ops = isa.f32();
        let two = ops.splat(2.0);
        let t = ops.div(two, ops.add(two, ops.abs(x)));
        let bell = Exp::apply(isa, ops.neg(ops.mul(x, x)));
        let tail = ops.mul(ops.mul(t, polynomial(isa, t, TERMS)), bell);
        ops.select(ops.sub(two, tail), tail, ops.lt(x, ops.zero()))
    }
}

struct Erf;

impl SimdUnaryOp<f32> for Erf {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        // A least-squares fit of erf(x) / x in x², for x up to 1.
        const TERMS: [f32; 7] = [
            std::f32::consts::FRAC_2_SQRT_PI,
            -0.376_126_3,
            0.112_836_26,
            -0.026_855_396,
            0.005_191_211,
            -0.000_803_478_2,
            0.000_079_332_7,
        ];
        let ops = isa.f32();
        let near = ops.mul(x, polynomial(isa, ops.mul(x, x), TERMS));
        let far = ops.sub(ops.one(), Erfc.eval(isa, x));
        ops.select(near, far, ops.lt(ops.abs(x), ops.one()))
    }
}
