//! Element types.

use std::fmt;

use crate::proto::attr_value::{ListValue, Value};
use crate::proto::{AttrValue, DataType};

/// A tensor's element type, by its number in TensorFlow's `DataType` enum. Files may hold numbers
/// that no release defines, so this is not a Rust enum.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DType(pub i32);

/// A reference type's number is its base type's plus this.
const REF_OFFSET: i32 = 100;

macro_rules! dtypes {
    ($($constant:ident $number:literal $name:literal $width:literal,)*) => {
        impl DType {
            $(#[doc = concat!("`", $name, "`")] pub const $constant: Self = Self($number);)*
        }
        /// Each base type's name and width in bytes, indexed by number; 0 is no fixed width.
        const BASE_TYPES: &[(&str, usize)] = &[$(($name, $width)),*];
    };
}

dtypes! {
    INVALID 0 "INVALID" 0, FLOAT 1 "float" 4, DOUBLE 2 "double" 8, INT32 3 "int32" 4, UINT8 4 "uint8" 1,
    INT16 5 "int16" 2, INT8 6 "int8" 1, STRING 7 "string" 0, COMPLEX64 8 "complex64" 8, INT64 9 "int64" 8,
    BOOL 10 "bool" 1, QINT8 11 "qint8" 1, QUINT8 12 "quint8" 1, QINT32 13 "qint32" 4,
    BFLOAT16 14 "bfloat16" 2, QINT16 15 "qint16" 2, QUINT16 16 "quint16" 2, UINT16 17 "uint16" 2,
    COMPLEX128 18 "complex128" 16, HALF 19 "half" 2, RESOURCE 20 "resource" 0, VARIANT 21 "variant" 0,
    UINT32 22 "uint32" 4, UINT64 23 "uint64" 8, FLOAT8_E5M2 24 "float8_e5m2" 1,
    FLOAT8_E4M3FN 25 "float8_e4m3fn" 1, FLOAT8_E4M3FNUZ 26 "float8_e4m3fnuz" 1,
    FLOAT8_E4M3B11FNUZ 27 "float8_e4m3b11fnuz" 1, FLOAT8_E5M2FNUZ 28 "float8_e5m2fnuz" 1,
    INT4 29 "int4" 1, UINT4 30 "uint4" 1, INT2 31 "int2" 1, UINT2 32 "uint2" 1,
    FLOAT4_E2M1FN 33 "float4_e2m1fn" 1,
}

impl DType {
    /// Reads a name as TensorFlow's messages and op specs spell it.
    pub fn from_name(name: &str) -> Option<Self> {
        let base = match name.strip_suffix("_ref").unwrap_or(name) {
            "float16" => Self::HALF,
            "float32" => Self::FLOAT,
            "float64" => Self::DOUBLE,
            base => {
                Self(BASE_TYPES.iter().position(|row| row.0 == base).filter(|&number| number > 0)? as i32)
            }
        };
        Some(if name.ends_with("_ref") { base.to_ref() } else { base })
    }

    fn row(self) -> Option<&'static (&'static str, usize)> {
        BASE_TYPES.get(usize::try_from(self.base().0).ok()?)
    }

    /// Whether it is a type that some release defines, other than `INVALID`.
    pub fn is_valid(self) -> bool {
        self != Self::INVALID && self.row().is_some()
    }

    /// Whether it is a reference to a variable, such as `float_ref`.
    pub fn is_ref(self) -> bool {
        self.0 > REF_OFFSET
    }

    /// The type without its ref-ness.
    pub fn base(self) -> Self {
        if self.is_ref() { Self(self.0 - REF_OFFSET) } else { self }
    }

    /// The reference type to this one.
    pub fn to_ref(self) -> Self {
        Self(self.base().0.saturating_add(REF_OFFSET))
    }

    /// Whether an input of this type takes a tensor of type `given`.
    pub fn accepts(self, given: Self) -> bool {
        self == given || self == given.base()
    }

    /// The bytes per element; `None` for strings, resources and variants.
    pub fn width(self) -> Option<usize> {
        self.row().map(|row| row.1).filter(|&width| width > 0)
    }

    pub(crate) fn is_complex_number(self) -> bool {
        matches!(self, Self::COMPLEX64 | Self::COMPLEX128)
    }

    /// The bytes of an element that a change of byte order reverses together.
    pub(crate) fn word_width(self) -> usize {
        self.width().unwrap_or(1) / if self.is_complex_number() { 2 } else { 1 }
    }

    /// Whether it is a real floating-point type of any width.
    pub fn is_float(self) -> bool {
        matches!(self.base(), Self::FLOAT | Self::DOUBLE | Self::HALF | Self::BFLOAT16) || self.is_minifloat()
    }

    /// The least and the greatest value of a plain integer type.
    pub(crate) fn integer_range(self) -> Option<(i128, i128)> {
        let bits = 8 * self.width()? as u32;
        match self {
            Self::INT8 | Self::INT16 | Self::INT32 | Self::INT64 => {
                Some((-1 << (bits - 1), (1 << (bits - 1)) - 1))
            }
            Self::UINT8 | Self::UINT16 | Self::UINT32 | Self::UINT64 => Some((0, (1 << bits) - 1)),
            _ => None,
        }
    }

    /// Whether it is a floating-point type of eight bits or fewer.
    pub fn is_minifloat(self) -> bool {
        (Self::FLOAT8_E5M2..=Self::FLOAT8_E5M2FNUZ).contains(&self.base())
            || self.base() == Self::FLOAT4_E2M1FN
    }

    /// Its name in the enum, such as `DT_FLOAT`; empty for an unknown number.
    pub fn enum_name(self) -> &'static str {
        DataType::try_from(self.0).map_or("", |known| known.as_str_name())
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.row() {
            Some((name, _)) if self.is_ref() => f.pad(&format!("{name}_ref")),
            Some((name, _)) => f.pad(name),
            None => write!(f, "unknown dtype enum ({})", self.0),
        }
    }
}

impl fmt::Debug for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for DType {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl From<DType> for AttrValue {
    fn from(dtype: DType) -> Self {
        Value::Type(dtype.0).into()
    }
}

impl From<&[DType]> for AttrValue {
    fn from(dtypes: &[DType]) -> Self {
        ListValue { r#type: dtypes.iter().map(|dtype| dtype.0).collect(), ..ListValue::default() }.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_agree_with_the_enum() {
        for dtype in (1..=33).flat_map(|number| [DType(number), DType(number).to_ref()]) {
            assert_eq!(format!("DT_{}", dtype.to_string().to_uppercase()), dtype.enum_name());
            assert_eq!(DType::from_name(&dtype.to_string()), Some(dtype));
        }
        assert_eq!(DType(77).to_string(), "unknown dtype enum (77)");
        assert_eq!([DType::from_name("float16"), DType::from_name("int")], [Some(DType::HALF), None]);
    }

    #[test]
    fn a_reference_can_be_read_but_not_faked() {
        assert!(DType::FLOAT.accepts(DType::FLOAT.to_ref()));
        assert!(!DType::FLOAT.to_ref().accepts(DType::FLOAT));
    }
}
