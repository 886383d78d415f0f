//! A tensor's elements as one typed vector.

use half::{bf16, f16};

use super::{DType, TensorError, minifloat};

/// A Rust type that a tensor's elements can have.
pub trait Element: Clone + Default + PartialEq + Send + Sync + 'static {
    /// The dtype that it stands for, unless told otherwise.
    const DTYPE: DType;
    /// Wraps a vector.
    fn wrap(values: Vec<Self>) -> Data;
    /// The vector, if it is of this type.
    fn view(data: &Data) -> Option<&Vec<Self>>;
    /// The vector, if it is of this type.
    fn view_mut(data: &mut Data) -> Option<&mut Vec<Self>>;
}

macro_rules! data {
    ($($variant:ident($type:ty): $dtype:ident $(| $alias:ident)*,)*) => {
        /// Elements in row-major order. Quantized and sub-byte integers are held as the plain integer
        /// of their width, minifloats as their bits, and complex numbers as pairs.
        #[derive(Debug, Clone, PartialEq)]
        pub enum Data {
            $(#[doc = concat!("Elements of `", stringify!($type), "`.")] $variant(Vec<$type>),)*
        }

        $(impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            fn wrap(values: Vec<Self>) -> Data {
                Data::$variant(values)
            }
            fn view(data: &Data) -> Option<&Vec<Self>> {
                if let Data::$variant(values) = data { Some(values) } else { None }
            }
            fn view_mut(data: &mut Data) -> Option<&mut Vec<Self>> {
                if let Data::$variant(values) = data { Some(values) } else { None }
            }
        })*

        impl Data {
            /// No elements, in the variant that holds `dtype`.
            pub(crate) fn empty(dtype: DType) -> Result<Self, TensorError> {
                match dtype {
                    $(DType::$dtype $(| DType::$alias)* => Ok(Self::$variant(Vec::new())),)*
                    _ => Err(TensorError::Opaque(dtype)),
                }
            }
        }
    };
}

data! {
    Bool(bool): BOOL,
    U8(u8): UINT8 | QUINT8 | UINT4 | UINT2 | FLOAT8_E5M2 | FLOAT8_E4M3FN | FLOAT8_E4M3FNUZ
        | FLOAT8_E4M3B11FNUZ | FLOAT8_E5M2FNUZ | FLOAT4_E2M1FN,
    I8(i8): INT8 | QINT8 | INT4 | INT2,
    U16(u16): UINT16 | QUINT16,
    I16(i16): INT16 | QINT16,
    U32(u32): UINT32,
    I32(i32): INT32 | QINT32,
    U64(u64): UINT64,
    I64(i64): INT64,
    F16(f16): HALF,
    BF16(bf16): BFLOAT16,
    F32(f32): FLOAT,
    F64(f64): DOUBLE,
    C64([f32; 2]): COMPLEX64,
    C128([f64; 2]): COMPLEX128,
    Str(Vec<u8>): STRING,
}

/// Evaluates `$body` with `$values` bound to the vector inside a [`Data`], whatever its type.
/// With further arms, `$body` covers the plain numbers and those arms cover `Bool` and `Str`.
macro_rules! with_data {
    ($data:expr, $values:ident => $body:expr) => {
        $crate::tensor::with_data!($data, $values => $body,
            $crate::tensor::Data::Bool($values) => $body, $crate::tensor::Data::Str($values) => $body)
    };
    ($data:expr, $values:ident => $body:expr, $($pattern:pat => $arm:expr),+ $(,)?) => {{
        use $crate::tensor::Data::*;
        match $data {
            U8($values) => $body, I8($values) => $body, U16($values) => $body, I16($values) => $body,
            U32($values) => $body, I32($values) => $body, U64($values) => $body, I64($values) => $body,
            F16($values) => $body, BF16($values) => $body, F32($values) => $body, F64($values) => $body,
            C64($values) => $body, C128($values) => $body,
            $($pattern => $arm),+
        }
    }};
}
pub(crate) use with_data;

/// Grows or shrinks to `len`, and fails rather than aborts if there is no memory for it.
fn try_resize<T: Clone>(values: &mut Vec<T>, len: usize, fill: T) -> Result<(), TensorError> {
    values
        .try_reserve_exact(len.saturating_sub(values.len()))
        .map_err(|_| TensorError::TooLarge(len as u64))?;
    values.resize(len, fill);
    Ok(())
}

impl Data {
    /// `len` elements of a fixed-width dtype, whose little-endian bytes `fill` writes.
    pub(crate) fn from_bytes(
        dtype: DType,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), TensorError>,
    ) -> Result<Self, TensorError> {
        let mut data = Self::empty(if dtype == DType::BOOL { DType::UINT8 } else { dtype })?;
        // The allocator has quicker ways to zero memory than a loop.
        fn zeroed<T: bytemuck::Pod>(values: &mut Vec<T>, len: usize) -> Result<&mut [u8], TensorError> {
            *values = bytemuck::try_zeroed_vec(len).map_err(|()| TensorError::TooLarge(len as u64))?;
            Ok(bytemuck::cast_slice_mut(values))
        }
        fill(
            with_data!(&mut data, values => zeroed(values, len)?, _ => return Err(TensorError::Opaque(dtype))),
        )?;
        match data {
            Self::U8(bytes) if dtype == DType::BOOL => match bytes.iter().find(|&&byte| byte > 1) {
                Some(byte) => Err(TensorError::Invalid(format!("a bool is stored as {byte}, not as 0 or 1"))),
                None => Ok(Self::Bool(bytes.into_iter().map(|byte| byte == 1).collect())),
            },
            data => Ok(data.narrowed(dtype)),
        }
    }

    /// The elements of a fixed-width dtype that these little-endian bytes hold.
    pub(crate) fn from_slice(dtype: DType, bytes: &[u8]) -> Result<Self, TensorError> {
        let len = bytes.len() / dtype.width().ok_or(TensorError::Opaque(dtype))?;
        Self::from_bytes(dtype, len, |out| {
            out.copy_from_slice(&bytes[..out.len()]);
            Ok(())
        })
    }

    /// `len` zeros or empty strings.
    pub(super) fn zeros(dtype: DType, len: u64) -> Result<Self, TensorError> {
        let mut data = Self::empty(dtype)?;
        data.repeat_last(len as usize).map(|()| data)
    }

    /// Overwrites `len` elements at `to` with those at `from` in `other`, which has the same type.
    pub(super) fn copy_from(&mut self, to: usize, other: &Self, from: usize, len: usize) {
        fn copy<T: Element>(target: &mut [T], other: &Data, from: usize) {
            if let Some(source) = T::view(other).and_then(|values| values.get(from..from + target.len())) {
                target.clone_from_slice(source);
            }
        }
        with_data!(self, values => copy(&mut values[to..to + len], other, from));
    }

    /// Keeps only the bits that a sub-byte integer type has.
    pub(super) fn narrowed(mut self, dtype: DType) -> Self {
        let spare = match dtype {
            DType::INT4 | DType::UINT4 => 4,
            DType::INT2 | DType::UINT2 => 6,
            _ => return self,
        };
        match &mut self {
            Self::I8(values) => values.iter_mut().for_each(|value| *value = (*value << spare) >> spare),
            Self::U8(values) => values.iter_mut().for_each(|value| *value = (*value << spare) >> spare),
            _ => {}
        }
        self
    }

    /// The little-endian bytes, unless the elements are strings.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        Some(with_data!(self, values => bytemuck::cast_slice(values),
            Self::Bool(values) => bytemuck::cast_slice(values), Self::Str(_) => return None))
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        with_data!(self, values => values.len())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A copy of some elements; the range is clamped to those there are.
    pub fn slice(&self, range: std::ops::Range<usize>) -> Self {
        let end = range.end.min(self.len());
        with_data!(self, values => Element::wrap(values[range.start.min(end)..end].to_vec()))
    }

    /// Sets the length, repeating the last element, or zero if there is none.
    pub(crate) fn repeat_last(&mut self, len: usize) -> Result<(), TensorError> {
        fn grow<T: Element>(values: &mut Vec<T>, len: usize) -> Result<(), TensorError> {
            try_resize(values, len, values.last().cloned().unwrap_or_default())
        }
        with_data!(self, values => grow(values, len))
    }

    /// One element as a real number, read as `dtype`; `None` for strings and complex numbers.
    pub fn number(&self, dtype: DType, index: usize) -> Option<f64> {
        Some(match self {
            Self::U8(values) if dtype.is_minifloat() => minifloat::to_f64(dtype, *values.get(index)?),
            Self::F16(values) => values.get(index)?.to_f64(),
            Self::BF16(values) => values.get(index)?.to_f64(),
            Self::F32(values) => (*values.get(index)?).into(),
            Self::F64(values) => *values.get(index)?,
            _ => self.integer(index)? as f64,
        })
    }

    /// One element as an exact integer; `None` unless integers or bools are held.
    pub fn integer(&self, index: usize) -> Option<i128> {
        Some(match self {
            Self::Bool(values) => (*values.get(index)?).into(),
            Self::U8(values) => (*values.get(index)?).into(),
            Self::I8(values) => (*values.get(index)?).into(),
            Self::U16(values) => (*values.get(index)?).into(),
            Self::I16(values) => (*values.get(index)?).into(),
            Self::U32(values) => (*values.get(index)?).into(),
            Self::I32(values) => (*values.get(index)?).into(),
            Self::U64(values) => (*values.get(index)?).into(),
            Self::I64(values) => (*values.get(index)?).into(),
            _ => return None,
        })
    }
}
