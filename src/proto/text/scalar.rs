//! How the numbers of each kind of field are put on the wire, for the text and JSON forms alike.

use std::ops::RangeInclusive;

use crate::proto::descriptor::FieldKind;
use crate::proto::wire::WireType;

impl FieldKind {
    #[inline]
    pub(in crate::proto) fn wire_type(self) -> WireType {
        match self {
            Self::Double | Self::Fixed64 => WireType::SixtyFourBit,
            Self::Float | Self::Fixed32 => WireType::ThirtyTwoBit,
            Self::String | Self::Bytes | Self::Message(_) => WireType::LengthDelimited,
            _ => WireType::Varint,
        }
    }

    /// The bytes that each value takes, if that is fixed.
    pub(in crate::proto) fn fixed_width(self) -> Option<u64> {
        match self.wire_type() {
            WireType::ThirtyTwoBit => Some(4),
            WireType::SixtyFourBit => Some(8),
            _ => None,
        }
    }

    /// The integers that it holds, if it holds integers.
    pub(in crate::proto) fn range(self) -> Option<RangeInclusive<i128>> {
        Some(match self {
            Self::Int32 | Self::Enum(_) => i32::MIN.into()..=i32::MAX.into(),
            Self::Int64 | Self::Sint64 => i64::MIN.into()..=i64::MAX.into(),
            Self::Uint32 | Self::Fixed32 => 0..=u32::MAX.into(),
            Self::Uint64 | Self::Fixed64 => 0..=u64::MAX.into(),
            Self::Bool => 0..=1,
            _ => return None,
        })
    }

    /// The bits that stand for an integer in its range.
    pub(in crate::proto) fn integer_bits(self, value: i128) -> u64 {
        (if matches!(self, Self::Sint64) { value << 1 ^ value >> 127 } else { value }) as u64
    }

    /// The bits that stand for a number in a float or double field.
    pub(in crate::proto) fn float_bits(self, value: f64) -> u64 {
        if matches!(self, Self::Float) { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    /// Appends a number's bits, without a key.
    #[inline]
    pub(in crate::proto) fn put(self, bits: u64, out: &mut Vec<u8>) {
        match self.wire_type() {
            WireType::ThirtyTwoBit => out.extend_from_slice(&(bits as u32).to_le_bytes()),
            WireType::SixtyFourBit => out.extend_from_slice(&bits.to_le_bytes()),
            _ => prost::encoding::encode_varint(bits, out),
        }
    }
}
