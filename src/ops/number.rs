//! The three types that kernels compute in. Narrower dtypes are widened on the way in, and narrowed
//! on the way out, so each kernel is written once and compiled three times.

use std::borrow::Cow;
use std::ops::{Add, Mul, Sub};

use half::{bf16, f16};

use super::{Res, ensure_runs, invalid};
use crate::tensor::{DType, Data, Element, Tensor, with_data};

pub trait Number: Element + bytemuck::Pod + PartialOrd {
    /// Only this type has loops in vector instructions.
    const IS_F32: bool = size_of::<Self>() == 4;
    const ZERO: Self;
    const ONE: Self;
    const LOWEST: Self;
    const HIGHEST: Self;
    fn from_real(value: f64) -> Self;
    fn from_int(value: i64) -> Self;
    fn real(self) -> f64;
    fn int(self) -> i64;
    /// Integers wrap around, as TensorFlow's do.
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    /// The larger, or NaN if either is.
    #[inline]
    fn larger(self, other: Self) -> Self {
        if (self < other) | other.is_nan() { other } else { self }
    }

    #[inline]
    fn smaller(self, other: Self) -> Self {
        if (other < self) | other.is_nan() { other } else { self }
    }

    #[inline]
    #[expect(clippy::eq_op, reason = "this form becomes one vector instruction")]
    fn is_nan(self) -> bool {
        self != self
    }
}

macro_rules! number {
    ($type:ty, $lowest:expr, $highest:expr, $plus:path, $minus:path, $times:path) => {
        impl Number for $type {
            const ZERO: Self = 0 as Self;
            const ONE: Self = 1 as Self;
            const LOWEST: Self = $lowest;
            const HIGHEST: Self = $highest;
            #[inline]
            fn from_real(value: f64) -> Self {
                value as Self
            }
            #[inline]
            fn from_int(value: i64) -> Self {
                value as Self
            }
            #[inline]
            fn real(self) -> f64 {
                self as f64
            }
            #[inline]
            fn int(self) -> i64 {
                self as i64
            }
            #[inline]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
            #[inline]
            fn minus(self, other: Self) -> Self {
                $minus(self, other)
            }
            #[inline]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    };
}

number!(f32, f32::NEG_INFINITY, f32::INFINITY, Add::add, Sub::sub, Mul::mul);
number!(f64, f64::NEG_INFINITY, f64::INFINITY, Add::add, Sub::sub, Mul::mul);
number!(i64, i64::MIN, i64::MAX, i64::wrapping_add, i64::wrapping_sub, i64::wrapping_mul);

/// Evaluates `$body` with `$T` as the type in which `$dtype` is computed.
macro_rules! with_number {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            dtype if dtype.is_float() => $crate::ops::number::with_real!(dtype, $T => $body),
            _ => {
                type $T = i64;
                $body
            }
        }
    };
}

/// As [`with_number`], for ops that compute in floating point.
macro_rules! with_real {
    ($dtype:expr, $T:ident => $body:expr) => {
        if $dtype == $crate::tensor::DType::DOUBLE {
            type $T = f64;
            $body
        } else {
            type $T = f32;
            $body
        }
    };
}
pub(super) use {with_number, with_real};

/// The bytes of an element once it has been widened; 0 if it is computed as it is.
pub fn widened_width(dtype: DType) -> u64 {
    match dtype {
        DType::FLOAT | DType::DOUBLE | DType::INT64 => 0,
        _ if dtype.is_float() => 4,
        _ => 8,
    }
}

fn unsupported(dtype: DType) -> super::Fault {
    invalid(format!("there is no kernel that computes with {dtype}"))
}

/// A tensor's elements as `T`.
pub fn view<T: Number>(tensor: &Tensor) -> Res<Cow<'_, [T]>> {
    fn ints<S: Copy + Into<i64>, T: Number>(all: &[S]) -> Vec<T> {
        all.iter().map(|&value| T::from_int(value.into())).collect()
    }
    fn reals<S: Copy + Into<f64>, T: Number>(all: &[S]) -> Vec<T> {
        all.iter().map(|&value| T::from_real(value.into())).collect()
    }
    if let Some(same) = tensor.as_slice() {
        return Ok(same.into());
    }
    Ok(Cow::Owned(match tensor.data() {
        Data::Bool(all) => ints(all),
        Data::U8(all) if !tensor.dtype().is_minifloat() => ints(all),
        Data::I8(all) => ints(all),
        Data::U16(all) => ints(all),
        Data::I16(all) => ints(all),
        Data::U32(all) => ints(all),
        Data::I32(all) => ints(all),
        Data::I64(all) => ints(all),
        Data::U64(all) if T::DTYPE.is_float() => {
            all.iter().map(|&value| T::from_real(value as f64)).collect()
        }
        Data::U64(all) => {
            ensure_runs!(
                all.iter().all(|&value| value >> 63 == 0),
                "uint64 values from 2^63 up are not supported"
            );
            all.iter().map(|&value| T::from_int(value as i64)).collect()
        }
        Data::F16(all) => reals(all),
        Data::BF16(all) => reals(all),
        Data::F32(all) => reals(all),
        Data::F64(all) => reals(all),
        _ => return Err(unsupported(tensor.dtype())),
    }))
}

/// The tensor of `dtype` that holds these elements.
pub fn narrow<T: Number>(elements: Vec<T>, dtype: DType, dims: Vec<usize>) -> Res<Tensor> {
    if dtype == T::DTYPE { Ok(Tensor::from_vec(dims, elements)?) } else { convert(&elements, dtype, dims) }
}

fn convert<T: Number>(elements: &[T], dtype: DType, dims: Vec<usize>) -> Res<Tensor> {
    macro_rules! each {
        ($convert:expr) => {
            Element::wrap(elements.iter().copied().map($convert).collect::<Vec<_>>())
        };
    }
    let data = match Data::empty(dtype)? {
        Data::Bool(_) => each!(|value| value != T::ZERO),
        Data::U8(_) if !dtype.is_minifloat() => each!(|value| value.int() as u8),
        Data::I8(_) => each!(|value| value.int() as i8),
        Data::U16(_) => each!(|value| value.int() as u16),
        Data::I16(_) => each!(|value| value.int() as i16),
        Data::U32(_) => each!(|value| value.int() as u32),
        Data::I32(_) => each!(|value| value.int() as i32),
        Data::U64(_) => each!(|value| value.int() as u64),
        Data::I64(_) => each!(T::int),
        Data::F16(_) => each!(|value| f16::from_f64(value.real())),
        Data::BF16(_) => each!(|value| bf16::from_f64(value.real())),
        Data::F32(_) => each!(|value| value.real() as f32),
        Data::F64(_) => each!(T::real),
        _ => return Err(unsupported(dtype)),
    };
    Ok(Tensor::from_data(dtype, dims, data)?)
}

/// Converts as the `Cast` op does.
pub(crate) fn cast(tensor: &Tensor, dtype: DType) -> Result<Tensor, super::Fault> {
    if tensor.dtype() == dtype {
        return Ok(tensor.clone());
    }
    let through = if tensor.dtype().is_float() { tensor.dtype() } else { dtype };
    with_number!(through, T => convert(&view::<T>(tensor)?, dtype, tensor.dims().to_vec()))
}

/// A tensor of zeros, or of empty strings.
pub fn zeros(dtype: DType, dims: Vec<usize>) -> Res<Tensor> {
    let count = dims.iter().product();
    // Fresh memory is zero already, and is not touched until it is used.
    let data = with_data!(Data::empty(dtype)?, none => Element::wrap(filled(none, count)));
    Ok(Tensor::from_data(dtype, dims, data)?)
}

fn filled<T: Element>(_: Vec<T>, count: usize) -> Vec<T> {
    vec![T::default(); count]
}
