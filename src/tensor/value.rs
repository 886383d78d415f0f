//! Tensors in memory.

use std::sync::Arc;

use half::{bf16, f16};
use serde_json::Value as Json;

use super::{DType, Data, Element, Shape, TensorError};

/// A dense tensor in memory. Clones and reshapes share their elements.
///
/// ```
/// use tfscope::tensor::{DType, Tensor};
/// let tensor = Tensor::new(vec![vec![1.0f32, 2.0], vec![3.0, 4.0]])?;
/// assert_eq!((tensor.dtype(), tensor.dims()), (DType::FLOAT, &[2, 2][..]));
/// assert_eq!(tensor.value::<Vec<Vec<f32>>>()?, [[1.0, 2.0], [3.0, 4.0]]);
/// # Ok::<(), tfscope::tensor::TensorError>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    dtype: DType,
    dims: Vec<usize>,
    data: Arc<Data>,
}

impl Tensor {
    /// From a scalar, or from vectors or arrays of them nested to any depth.
    pub fn new<N: Nested>(value: N) -> Result<Self, TensorError> {
        let mut dims = Vec::new();
        let mut values = Vec::new();
        N::measure(Some(&value), &mut dims);
        value.flatten(&dims, &mut values)?;
        Self::from_vec(dims, values)
    }

    /// From elements in row-major order.
    pub fn from_vec<T: Element>(dims: impl Into<Vec<usize>>, values: Vec<T>) -> Result<Self, TensorError> {
        Self::from_data(T::DTYPE, dims, T::wrap(values))
    }

    /// From elements held in the variant that `dtype` uses.
    pub fn from_data(
        dtype: DType,
        dims: impl Into<Vec<usize>>,
        data: impl Into<Arc<Data>>,
    ) -> Result<Self, TensorError> {
        let dims = dims.into();
        let data = data.into();
        if std::mem::discriminant(&Data::empty(dtype)?) != std::mem::discriminant(&*data) {
            return Err(TensorError::Invalid(format!("the values are not of type {dtype}")));
        }
        let shape = Shape::known(&dims);
        if shape.elements() != Some(data.len() as u64) {
            return Err(TensorError::Invalid(format!("{} values do not fill the shape {shape}", data.len())));
        }
        Ok(Self { dtype, dims, data })
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each dimension.
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    /// The dims as a [`Shape`].
    pub fn shape(&self) -> Shape {
        Shape::known(&self.dims)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.data.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    /// The elements.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The elements, copied only if another tensor shares them.
    pub fn into_data(self) -> Data {
        Arc::unwrap_or_clone(self.data)
    }

    /// The elements, if they are held as `T`.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        T::view(&self.data).map(Vec::as_slice)
    }

    /// The same elements under other dims, without a copy.
    pub fn reshaped(&self, dims: impl Into<Vec<usize>>) -> Result<Self, TensorError> {
        Self::from_data(self.dtype, dims, self.data.clone())
    }

    /// Whether another tensor uses its memory too.
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.data) > 1
    }

    /// Whether both tensors use the same memory.
    pub fn shares_data_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.data, &other.data)
    }

    /// A pointer to its memory that does not keep the elements alive.
    pub(crate) fn downgrade(&self) -> std::sync::Weak<Data> {
        Arc::downgrade(&self.data)
    }

    /// As nested JSON lists, given the JSON of the element at each position.
    pub(crate) fn nested(&self, element: &dyn Fn(usize) -> Json) -> Json {
        fn nest(dims: &[usize], at: usize, element: &dyn Fn(usize) -> Json) -> Json {
            match dims {
                [len, inner @ ..] => (0..*len).map(|index| nest(inner, at * len + index, element)).collect(),
                [] => element(at),
            }
        }
        if self.is_empty() { Json::Array(Vec::new()) } else { nest(&self.dims, 0, element) }
    }

    /// Back to nested Rust values, whose depth must be the rank.
    pub fn value<N: Nested>(&self) -> Result<N, TensorError> {
        self.as_slice().and_then(|values| N::build(&self.dims, values)).ok_or_else(|| {
            let wanted = std::any::type_name::<N>();
            TensorError::Invalid(format!("a {} {} tensor is not a {wanted}", self.dtype, self.shape()))
        })
    }
}

/// A scalar, or vectors or arrays of them nested to any depth.
pub trait Nested: Sized {
    /// The type in which the scalars are held.
    type Element: Element;
    /// Appends the dims, going by the first item at each depth.
    fn measure(value: Option<&Self>, dims: &mut Vec<usize>);
    /// Appends the scalars, and fails if rows differ in length.
    fn flatten(self, dims: &[usize], out: &mut Vec<Self::Element>) -> Result<(), TensorError>;
    /// The inverse of `flatten`.
    fn build(dims: &[usize], values: &[Self::Element]) -> Option<Self>;
}

macro_rules! scalars {
    ($($type:ty => $element:ty),*) => {$(
        impl Nested for $type {
            type Element = $element;
            fn measure(_: Option<&Self>, _: &mut Vec<usize>) {}
            fn flatten(self, _: &[usize], out: &mut Vec<$element>) -> Result<(), TensorError> {
                out.push(self.into());
                Ok(())
            }
            fn build(dims: &[usize], values: &[$element]) -> Option<Self> {
                values.first().filter(|_| dims.is_empty()).cloned()?.try_into().ok()
            }
        }
    )*};
}

scalars!(bool => bool, u8 => u8, i8 => i8, u16 => u16, i16 => i16, u32 => u32, i32 => i32, u64 => u64, i64 => i64);
scalars!(f16 => f16, bf16 => bf16, f32 => f32, f64 => f64, String => Vec<u8>);

impl<N: Nested> Nested for Vec<N> {
    type Element = N::Element;

    fn measure(value: Option<&Self>, dims: &mut Vec<usize>) {
        dims.push(value.map_or(0, Vec::len));
        N::measure(value.and_then(|rows| rows.first()), dims);
    }

    fn flatten(self, dims: &[usize], out: &mut Vec<N::Element>) -> Result<(), TensorError> {
        match dims {
            [len, inner @ ..] if *len == self.len() => {
                self.into_iter().try_for_each(|row| row.flatten(inner, out))
            }
            _ => Err(TensorError::Invalid("the rows differ in length".into())),
        }
    }

    fn build(dims: &[usize], values: &[N::Element]) -> Option<Self> {
        let (&len, inner) = dims.split_first()?;
        let step = values.len().checked_div(len).unwrap_or(0);
        (0..len).map(|row| N::build(inner, &values[row * step..][..step])).collect()
    }
}

impl<N: Nested, const LEN: usize> Nested for [N; LEN] {
    type Element = N::Element;

    fn measure(value: Option<&Self>, dims: &mut Vec<usize>) {
        dims.push(LEN);
        N::measure(value.and_then(|rows| rows.first()), dims);
    }

    fn flatten(self, dims: &[usize], out: &mut Vec<N::Element>) -> Result<(), TensorError> {
        Vec::from(self).flatten(dims, out)
    }

    fn build(dims: &[usize], values: &[N::Element]) -> Option<Self> {
        Vec::build(dims, values)?.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_values_come_back_equal() {
        let words = Tensor::new([["a".to_owned()], ["né".to_owned()]]).unwrap();
        assert_eq!((words.dtype(), words.dims()), (DType::STRING, &[2, 1][..]));
        assert_eq!(words.value::<Vec<Vec<String>>>().unwrap(), [["a"], ["né"]]);
        assert_eq!(Tensor::new(7i64).unwrap().value::<i64>().unwrap(), 7);
        assert_eq!(Tensor::new(Vec::<[u8; 3]>::new()).unwrap().dims(), [0, 3]);
    }

    #[test]
    fn ragged_rows_and_wrong_types_are_refused() {
        assert!(Tensor::new(vec![vec![1, 2], vec![3], vec![4, 5, 6]]).is_err());
        assert!(Tensor::new([1, 2]).unwrap().value::<Vec<f32>>().is_err());
        assert!(Tensor::new([1, 2]).unwrap().value::<i32>().is_err());
    }
}
