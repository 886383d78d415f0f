//! Complex numbers, which are computed in double precision.

use rustfft::num_complex::Complex64;

use super::prelude::*;

pub static ROWS: &[Row] = &[
    like("ComplexAbs Real Imag Angle Conj", "A -> A").run(part).scratch(Scratch::PerElement {
        first_input: 24,
        other_inputs: 0,
        outputs: 8,
    }),
    op("Complex", super::elementwise::broadcast)
        .run(|call| combine(call, |re, im| Complex64::new(re.re, im.re))),
];

/// The elements of a complex or a real tensor.
pub(super) fn complex(tensor: &Tensor) -> Res<Vec<Complex64>> {
    Ok(match (tensor.as_slice::<[f32; 2]>(), tensor.as_slice::<[f64; 2]>()) {
        (Some(all), _) => all.iter().map(|&[re, im]| Complex64::new(re.into(), im.into())).collect(),
        (_, Some(all)) => all.iter().map(|&[re, im]| Complex64::new(re, im)).collect(),
        _ => view::<f64>(tensor)?.iter().map(Complex64::from).collect(),
    })
}

/// The first output, from complex elements. A real output takes their real parts.
pub(super) fn finish(call: &Call, all: impl Iterator<Item = Complex64>) -> Res<Tensor> {
    Ok(match call.dtype() {
        DType::COMPLEX64 => {
            Tensor::from_vec(call.dims()?, all.map(|z| [z.re as f32, z.im as f32]).collect())?
        }
        DType::COMPLEX128 => Tensor::from_vec(call.dims()?, all.map(|z| [z.re, z.im]).collect())?,
        _ => call.finish(all.map(|z| z.re).collect())?,
    })
}

/// One aspect of each complex number.
fn part(call: &mut Call) -> Res<Tensor> {
    let one = |z: Complex64| match call.op {
        "ComplexAbs" => z.norm().into(),
        "Imag" => z.im.into(),
        "Angle" => z.arg().into(),
        "Conj" => z.conj(),
        _ => z,
    };
    finish(call, complex(call.tensor(0)?)?.into_iter().map(one))
}

/// Combines the first input and the last, which broadcast.
fn combine(call: &Call, one: fn(Complex64, Complex64) -> Complex64) -> Res<Tensor> {
    call.machine.afford_tensor(DType::COMPLEX128, &[call.count()?, 4])?;
    let side = |index| complex(&moves::broadcast_to(call.tensor(index)?, &call.dims()?)?);
    finish(call, side(0)?.into_iter().zip(side(call.inputs.len() - 1)?).map(|(a, b)| one(a, b)))
}

/// The result of an elementwise op on complex numbers, in place of its kernel for real ones.
pub(in crate::ops) fn arithmetic(call: &Call) -> Option<Res<Tensor>> {
    if !call.dtype().is_complex_number() && !call.inputs.first()?.size().0.is_complex_number() {
        return None;
    }
    let one: fn(Complex64, Complex64) -> Complex64 = match call.op {
        "Add" | "AddV2" => |a, b| a + b,
        "Sub" => |a, b| a - b,
        "Mul" => |a, b| a * b,
        "Div" | "RealDiv" => |a, b| a / b,
        "Neg" => |z, _| -z,
        "Exp" => |z, _| z.exp(),
        "Square" => |z, _| z * z,
        "Cast" => |z, _| z,
        _ => return None,
    };
    Some(combine(call, one))
}
