//! Reads the FlexBuffers that custom ops keep their options in, as far as they hold plain values.

use crate::proto::AttrValue;
use crate::proto::attr_value::{ListValue, Value};

const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const STRING: u8 = 5;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
const VECTOR_OF_INTS: u8 = 11;
const VECTOR_OF_FLOATS: u8 = 13;
const BLOB: u8 = 25;
const BOOL: u8 = 26;

/// A value in a FlexBuffer.
#[derive(Clone, Copy)]
pub(super) struct Flex<'a> {
    buffer: &'a [u8],
    /// Where it is, or where the offset to it is.
    at: usize,
    /// The width of what is at `at`.
    width: usize,
    /// Its type, and in the low two bits the width of its elements.
    packed_type: u8,
}

impl<'a> Flex<'a> {
    pub fn root(buffer: &'a [u8]) -> Option<Self> {
        let (rest, &[packed_type, width]) = buffer.split_last_chunk()?;
        let width = usize::from(width);
        Some(Self { buffer, at: rest.len().checked_sub(width)?, width, packed_type })
    }

    fn kind(self) -> u8 {
        self.packed_type >> 2
    }

    fn element_width(self) -> usize {
        1 << (self.packed_type & 3)
    }

    fn unsigned(self, at: usize, width: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes.get_mut(..width).filter(|_| width > 0)?.copy_from_slice(self.buffer.get(at..)?.get(..width)?);
        Some(u64::from_le_bytes(bytes))
    }

    /// Offsets point backwards.
    fn follow(self, at: usize, width: usize) -> Option<usize> {
        at.checked_sub(self.unsigned(at, width)?.try_into().ok()?)
    }

    /// Where its elements start, and how many there are.
    fn extent(self) -> Option<(usize, usize)> {
        let start = self.follow(self.at, self.width)?;
        let count = self.unsigned(start.checked_sub(self.element_width())?, self.element_width())?;
        Some((start, usize::try_from(count).ok().filter(|&count| count <= self.buffer.len())?))
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        let (start, count) = self.extent().filter(|_| matches!(self.kind(), STRING | BLOB))?;
        self.buffer.get(start..start + count)
    }

    /// An element of a vector, or a value of a map.
    pub fn element(self, index: usize) -> Option<Self> {
        let (start, count) = self.extent().filter(|extent| index < extent.1)?;
        let width = self.element_width();
        let packed_type = match self.kind() {
            MAP | VECTOR => *self.buffer.get(start + count * width + index)?,
            typed @ VECTOR_OF_INTS..=VECTOR_OF_FLOATS => (typed - VECTOR_OF_INTS + INT) << 2,
            _ => return None,
        };
        Some(Self { at: start + index * width, width, packed_type, ..self })
    }

    fn scalar(self) -> Option<Value> {
        let bits = self.unsigned(self.at, self.width)?;
        let spare = 64 - 8 * self.width;
        Some(match (self.kind(), self.width) {
            (INT, _) => Value::I(((bits << spare) as i64) >> spare),
            (UINT, _) => Value::I(bits.try_into().ok()?),
            (FLOAT, 4) => Value::F(f32::from_bits(bits as u32)),
            (FLOAT, 8) => Value::F(f64::from_bits(bits) as f32),
            (BOOL, _) => Value::B(bits != 0),
            _ => return None,
        })
    }

    fn attr(self) -> Option<AttrValue> {
        if let Some(value) = self.scalar().or_else(|| Some(Value::S(self.bytes()?.into()))) {
            return Some(value.into());
        }
        let mut list = ListValue::default();
        for index in 0..self.extent().filter(|_| self.kind() != MAP)?.1 {
            match self.element(index)?.scalar()? {
                Value::I(number) => list.i.push(number),
                Value::F(number) => list.f.push(number),
                _ => return None,
            }
        }
        Some(list.into())
    }

    /// The entries of a map; `None` if any is not a plain value or a list of numbers.
    pub fn attrs(self) -> Option<Vec<(String, AttrValue)>> {
        let (start, count) = self.extent().filter(|_| self.kind() == MAP)?;
        let width = self.element_width();
        let keys = self.follow(start.checked_sub(3 * width)?, width)?;
        let key_width = self.unsigned(start - 2 * width, width).filter(|&width| width <= 8)? as usize;
        // Entries may share their bytes, but cannot stand for many more than there are.
        let mut room = 8 * self.buffer.len();
        let entry = |index| {
            let key = self.buffer.get(self.follow(keys + index * key_width, key_width)?..)?;
            let key = str::from_utf8(&key[..memchr::memchr(0, key)?]).ok()?;
            let value = self.element(index)?.attr()?;
            room = room.checked_sub(key.len() + prost::Message::encoded_len(&value))?;
            Some((key.to_owned(), value))
        };
        (0..count).map(entry).collect()
    }
}
