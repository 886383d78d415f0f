//! numpy's basic indexing: `[1, :4, ..., ::-1]`.

use std::str::FromStr;

use super::view::Pick;
use super::{TensorError, TensorHandle};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Subscript {
    Index(i64),
    Range(Option<i64>, Option<i64>, i64),
    Ellipsis,
}

/// A selection of a tensor's elements, written as in numpy.
///
/// ```
/// use tfscope::tensor::{Tensor, TensorHandle};
/// let handle = TensorHandle::new(Tensor::new([[1, 2, 3], [4, 5, 6]])?);
/// assert_eq!(handle.slice(&"[-1, ::2]".parse()?)?.to_tensor()?, Tensor::new([4, 6])?);
/// # Ok::<(), tfscope::tensor::TensorError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slice(Vec<Subscript>);

impl FromStr for Slice {
    type Err = TensorError;

    fn from_str(text: &str) -> Result<Self, TensorError> {
        let inner = text.trim().trim_start_matches('[').trim_end_matches(']').trim();
        let item = |text: &str| {
            parse_item(text.trim()).ok_or_else(|| {
                let forms = "write an index, start:stop, start:stop:step or ...";
                TensorError::Invalid(format!("'{}' is not a slice; {forms}", text.trim()))
            })
        };
        inner.split_terminator(',').map(item).collect::<Result<_, _>>().map(Self)
    }
}

fn parse_item(text: &str) -> Option<Subscript> {
    if text == "..." {
        return Some(Subscript::Ellipsis);
    }
    let bound = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
    match text.split(':').map(str::trim).map(bound).collect::<Option<Vec<_>>>()?[..] {
        [index] => index.map(Subscript::Index),
        [start, stop] => Some(Subscript::Range(start, stop, 1)),
        [start, stop, step] if step != Some(0) => Some(Subscript::Range(start, stop, step.unwrap_or(1))),
        _ => None,
    }
}

fn pick_range(size: usize, start: Option<i64>, stop: Option<i64>, step: i64) -> Pick {
    let size = size as i128;
    let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
    let place = |bound: i64| (i128::from(bound) + if bound < 0 { size } else { 0 }).clamp(low, high);
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let start = start.map_or(first, place);
    let stop = stop.map_or(last, place);
    let distance = ((stop - start) * i128::from(step.signum())).max(0) as u64;
    Pick { start: start.max(0) as usize, step, len: distance.div_ceil(step.unsigned_abs()) as usize }
}

impl TensorHandle {
    /// The selected elements. Reading the result reads only those.
    pub fn slice(&self, slice: &Slice) -> Result<Self, TensorError> {
        let sizes = self.dims();
        let shape = self.shape();
        let given = slice.0.iter().filter(|item| **item != Subscript::Ellipsis).count();
        if slice.0.len() > given + 1 {
            return Err(TensorError::Invalid("a slice can have only one '...'".into()));
        }
        let spare = sizes.len().checked_sub(given).ok_or_else(|| {
            TensorError::Invalid(format!("too many indices: {given} for the shape {shape}"))
        })?;
        let mut items = slice.0.clone();
        let gap =
            items.iter().position(|item| *item == Subscript::Ellipsis).map_or(given..given, |at| at..at + 1);
        items.splice(gap, vec![Subscript::Range(None, None, 1); spare]);

        let mut picks = Vec::new();
        let mut dims = Vec::new();
        for (axis, (item, &size)) in items.into_iter().zip(sizes).enumerate() {
            match item {
                Subscript::Index(index) => {
                    let at = usize::try_from(index + if index < 0 { size as i64 } else { 0 }).ok();
                    let at = at.filter(|&at| at < size).ok_or_else(|| {
                        TensorError::Invalid(format!(
                            "index {index} is outside axis {axis} of the shape {shape}"
                        ))
                    })?;
                    picks.push(Pick::from(at..at + 1));
                }
                Subscript::Range(start, stop, step) => {
                    picks.push(pick_range(size, start, stop, step));
                    dims.push(picks[axis].len);
                }
                Subscript::Ellipsis => {}
            }
        }
        Ok(self.picked(&picks, dims))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::Tensor;

    fn sliced(slice: &str) -> Result<(Vec<usize>, Vec<i32>), TensorError> {
        let handle = TensorHandle::new(Tensor::from_vec([2, 3, 4], (0..24).collect::<Vec<i32>>())?);
        let tensor = handle.slice(&slice.parse()?)?.to_tensor()?;
        Ok((tensor.dims().to_vec(), tensor.as_slice().unwrap().to_vec()))
    }

    #[test]
    fn selections_are_numpys() {
        assert_eq!(sliced("[1, :2, -1]").unwrap(), (vec![2], vec![15, 19]));
        assert_eq!(sliced("[..., 0]").unwrap(), (vec![2, 3], vec![0, 4, 8, 12, 16, 20]));
        assert_eq!(sliced("[::-1, 2, 3:0:-2]").unwrap(), (vec![2, 2], vec![23, 21, 11, 9]));
        assert_eq!(sliced("[0, 1, -99:99]").unwrap(), (vec![4], vec![4, 5, 6, 7]));
        assert_eq!(sliced("[5:]").unwrap(), (vec![0, 3, 4], vec![]));
        assert_eq!(sliced("[0, 0, ::-9223372036854775808]").unwrap(), (vec![1], vec![3]));
    }

    #[test]
    fn each_mistake_is_named() {
        for (slice, want) in [
            ("[2]", "index 2 is outside axis 0"),
            ("[0, 0, 0, 0]", "too many indices"),
            ("[::0]", "'::0' is not a slice"),
            ("[..., ...]", "a slice can have only one"),
        ] {
            assert!(sliced(slice).unwrap_err().to_string().starts_with(want), "{slice}");
        }
    }
}
