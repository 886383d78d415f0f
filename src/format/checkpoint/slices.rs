//! The parts of partitioned variables.

use std::ops::Range;

use crate::proto::TensorSliceProto;
use crate::proto::tensor_slice_proto::extent::HasLengthHack;
use crate::tensor::Shape;

/// A box within a tensor. An axis of `None` is whole.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Part(pub Vec<Option<Range<usize>>>);

impl Part {
    /// Reads a restore op's `"4 6 0,2:-"`: the whole tensor's shape, and the part of it.
    pub fn parse(spec: &str) -> Option<(Shape, Self)> {
        let (dims, extents) = spec.trim().rsplit_once(' ')?;
        let dims: Vec<usize> = dims.split(' ').map(|size| size.parse().ok()).collect::<Option<_>>()?;
        let extent = |text: &str| match text.split_once(',') {
            Some((start, len)) => range(start.parse().ok()?, len.parse().ok()?).map(Some),
            None => (text == "-").then_some(None),
        };
        let part = Self(extents.split(':').map(extent).collect::<Option<_>>()?);
        (part.0.len() == dims.len()).then(|| (Shape::known(&dims), part))
    }

    pub(super) fn from_proto(proto: &TensorSliceProto) -> Option<Self> {
        let extents = proto.extent.iter().map(|extent| match extent.has_length_hack {
            Some(HasLengthHack::Length(len)) if len != -1 => range(extent.start, len).map(Some),
            _ => Some(None),
        });
        extents.collect::<Option<_>>().map(Self)
    }

    pub(in crate::format) fn from_offsets(starts: &[i64], lens: &[i64]) -> Option<Self> {
        starts
            .iter()
            .zip(lens)
            .map(|(&start, &len)| range(start, len).map(Some))
            .collect::<Option<_>>()
            .map(Self)
    }

    /// Its range along each axis of a tensor with these dims, unless it does not lie inside one.
    pub fn within(&self, dims: &[usize]) -> Option<Vec<Range<usize>>> {
        let axis = |(axis, &size): (usize, &usize)| {
            Some(self.0.get(axis).cloned().flatten().unwrap_or(0..size)).filter(|range| range.end <= size)
        };
        (self.0.len() <= dims.len()).then(|| dims.iter().enumerate().map(axis).collect())?
    }

    /// The key under which this part of the tensor `name` is stored.
    pub(super) fn key(&self, name: &[u8]) -> Vec<u8> {
        let mut key = vec![0];
        for &byte in name {
            key.push(byte);
            key.extend(matches!(byte, 0 | 0xff).then_some(!byte));
        }
        let rank = self.0.len().to_be_bytes();
        let rank = &rank[rank.iter().take_while(|&&byte| byte == 0).count()..];
        key.extend([0, 1, rank.len() as u8].iter().chain(rank));
        for extent in &self.0 {
            let (start, len) =
                extent.as_ref().map_or((0, -1), |range| (range.start as i64, range.len() as i64));
            put_ordered(&mut key, start);
            put_ordered(&mut key, len);
        }
        key
    }
}

fn range(start: i64, len: i64) -> Option<Range<usize>> {
    let start = usize::try_from(start).ok()?;
    Some(start..start.checked_add(usize::try_from(len).ok()?)?)
}

/// Appends a number in a form whose bytes sort as the numbers do.
fn put_ordered(key: &mut Vec<u8>, value: i64) {
    let bits = 65 - (if value < 0 { !value } else { value }).leading_zeros();
    let len = bits.div_ceil(7);
    let marker = ((1i128 << len) - 1) << (7 * len);
    key.extend(&(i128::from(value) ^ marker).to_be_bytes()[16 - len as usize..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_tensorflows() {
        let (shape, part) = Part::parse("4 6 0,2:-").unwrap();
        assert_eq!(
            (shape, part.within(&[4, 6]), part.within(&[1, 6])),
            (Shape::known(&[4, 6]), Some(vec![0..2, 0..6]), None)
        );
        assert_eq!(part.key(b"p"), b"\x00p\x00\x01\x01\x02\x80\x82\x80\x7f");
        assert_eq!(Part(vec![Some(100..10_100)]).key(b""), b"\x00\x00\x01\x01\x01\xc0\x64\xe0\x27\x10");
    }
}
