//! The values of the floating-point types of eight bits or fewer.

use super::DType;

/// The value of `bits` in the minifloat type `dtype`.
pub(super) fn to_f64(dtype: DType, bits: u8) -> f64 {
    let (exponent_bits, mantissa_bits, bias) = match dtype {
        DType::FLOAT8_E5M2 => return half::f16::from_bits(u16::from(bits) << 8).to_f64(),
        DType::FLOAT8_E4M3FN if bits & 0x7f == 0x7f => return f64::NAN,
        DType::FLOAT8_E4M3FN => (4, 3, 7),
        DType::FLOAT4_E2M1FN => (2, 1, 1),
        // The "uz" types have no negative zero; its pattern is their one NaN.
        _ if bits == 0x80 => return f64::NAN,
        DType::FLOAT8_E4M3FNUZ => (4, 3, 8),
        DType::FLOAT8_E4M3B11FNUZ => (4, 3, 11),
        _ => (5, 2, 16),
    };
    let fraction = f64::from(bits & ((1 << mantissa_bits) - 1)) / f64::from(1 << mantissa_bits);
    let magnitude = match i32::from(bits >> mantissa_bits) & ((1 << exponent_bits) - 1) {
        0 => fraction * 2f64.powi(1 - bias),
        exponent => (1.0 + fraction) * 2f64.powi(exponent - bias),
    };
    if (bits >> (exponent_bits + mantissa_bits)) & 1 == 1 { -magnitude } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_value_of_each_type() {
        for (dtype, bits, want) in [
            (DType::FLOAT8_E5M2, 0x7b, 57344.0),
            (DType::FLOAT8_E4M3FN, 0xfe, -448.0),
            (DType::FLOAT8_E4M3FNUZ, 0x7f, 240.0),
            (DType::FLOAT8_E4M3B11FNUZ, 0x7f, 30.0),
            (DType::FLOAT8_E5M2FNUZ, 0x7f, 57344.0),
            (DType::FLOAT4_E2M1FN, 0x0f, -6.0),
        ] {
            assert_eq!(to_f64(dtype, bits), want, "{dtype}");
        }
        assert!(to_f64(DType::FLOAT8_E5M2FNUZ, 0x80).is_nan());
    }
}
