//! What LiteRT refuses in a file's tables, apart from how operators are wired.

use super::file::{Code, File, Operator, Scaling, Subgraph, Tensor};
use super::{ops, values};
use crate::catalog::{Call, lite};
use crate::format::lite::{LiteFault, LiteFaultKind};
use crate::report::counted;

const SCHEMA_VERSION: u32 = 3;

/// Why LiteRT has no kernel for a code. It looks all of them up, used or not.
pub(super) fn of_code(code: &Code) -> Option<String> {
    let Code { builtin, version, .. } = *code;
    let release = lite::release();
    let Some(known) = usize::try_from(builtin).ok().and_then(|builtin| lite::builtins().get(builtin)) else {
        return Some(format!("Op builtin_code out of range: {builtin}; LiteRT {release} has no such op"));
    };
    let has = match &known.versions {
        _ if ops::is_custom(code) => {
            return code.custom.is_empty().then(|| "An operator is CUSTOM, and has no custom_code".into());
        }
        Some(versions) if versions.contains(&version) => return None,
        Some(versions) => format!("versions {} to {}", versions.start(), versions.end()),
        None => "no kernel for it".into(),
    };
    Some(format!(
        "Didn't find op for builtin opcode '{}' version '{version}'; LiteRT {release} has {has}",
        known.name
    ))
}

/// The faults of the file as a whole, and of its signatures.
pub(super) fn of_file(file: &File) -> Vec<LiteFault> {
    let mut messages = Vec::new();
    if file.version != SCHEMA_VERSION {
        messages.push(format!(
            "The file has schema version {}, and LiteRT reads only {SCHEMA_VERSION}",
            file.version
        ));
    }
    messages.extend(file.subgraphs.is_empty().then(|| "No subgraph in the model".into()));
    for signature in &file.signatures {
        let Some(key) = &signature.key else {
            messages.push("A signature has no key".into());
            continue;
        };
        let Some(subgraph) = file.subgraphs.get(signature.subgraph as usize) else {
            let there_are = counted(file.subgraphs.len(), "subgraph");
            messages.push(format!(
                "Signature '{key:.100}' names subgraph {}; there are {there_are}",
                signature.subgraph
            ));
            continue;
        };
        let mut sides = signature.inputs.iter().chain(&signature.outputs);
        if let Some((alias, &index)) = sides.find(|side| *side.1 as usize >= subgraph.tensors.len()) {
            messages.push(format!(
                "{}, as '{alias:.100}' of signature '{key:.100}'",
                no_such_tensor(subgraph, index.into())
            ));
        }
    }
    messages
        .into_iter()
        .map(|message| LiteFault { kind: LiteFaultKind::Structure, node: None, message })
        .collect()
}

/// How a subgraph does not fit the operator that calls it through an attr, in words that follow "which".
pub(super) fn of_call(op: &str, operator: &Operator, attr: &str, callee: &Subgraph) -> Option<String> {
    let call = lite::traits(op).class.call()?;
    let passed = operator.inputs.len().saturating_sub(call.first_argument());
    let wanted = if call == Call::While && attr == "cond" { 1 } else { operator.outputs.len() };
    (callee.inputs.len() != passed || callee.outputs.len() != wanted).then(|| {
        let takes = counted(callee.inputs.len(), "input");
        let gives = counted(callee.outputs.len(), "output");
        format!("has {takes} and {gives}, not {passed} and {wanted}")
    })
}

pub(super) fn no_such_tensor(subgraph: &Subgraph, index: i64) -> String {
    format!("Invalid tensor index {index} in a subgraph of {}", counted(subgraph.tensors.len(), "tensor"))
}

/// What is wrong with a tensor, in words that follow its name.
pub(super) fn of_tensor(file: &File, tensor: &Tensor) -> Option<(LiteFaultKind, String)> {
    let is_constant = file.is_constant(tensor);
    let why = if !values::dtype(tensor).is_valid() {
        format!("has the unknown data type {}", tensor.type_code)
    } else if is_constant && tensor.is_variable {
        "is a variable, and yet has values in the file".into()
    } else if let Some(Err(error)) = is_constant.then(|| values::constant(file, tensor)) {
        format!("cannot be read: {error}")
    } else if byte_count_overflows(tensor) {
        format!("has the shape {:?}, whose size overflows", &tensor.shape[..tensor.shape.len().min(8)])
    } else {
        return of_scaling(tensor)
            .map(|why| (LiteFaultKind::Quantization, format!("has invalid quantization: {why}")));
    };
    Some((LiteFaultKind::Tensor, why))
}

/// LiteRT takes a negative dim for a huge one. An open dim belongs in `shape_signature`.
fn byte_count_overflows(tensor: &Tensor) -> bool {
    let bytes = |width| {
        tensor.shape.iter().map(|&size| size as u64).chain([width as u64]).try_fold(1, u64::checked_mul)
    };
    values::dtype(tensor).width().is_some_and(|width| bytes(width).is_none())
}

fn of_scaling(tensor: &Tensor) -> Option<String> {
    let Scaling::Affine { scale, zero_point, axis } = &tensor.scaling else { return None };
    let scales = counted(scale.len(), "scale");
    let channels = usize::try_from(*axis).ok().and_then(|axis| tensor.shape.get(axis));
    match channels {
        _ if zero_point.len() != scale.len() => {
            Some(format!("{scales} and {}", counted(zero_point.len(), "zero point")))
        }
        None if *axis < 0 || !tensor.shape.is_empty() => {
            Some(format!("quantized_dimension must be in range [0, {}), and is {axis}", tensor.shape.len()))
        }
        Some(&channels) if scale.len() != 1 && scale.len() as i64 != i64::from(channels) => {
            Some(format!("{scales} for the {channels} channels of axis {axis}"))
        }
        _ => None,
    }
}
