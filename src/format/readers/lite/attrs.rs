//! What a node's attrs say of the tensors that it gives.

use super::file::{File, Scaling, Subgraph, Tensor};
use super::values;
use crate::graph::quantized::attr;
use crate::proto::attr_value::{ListValue, Value};
use crate::proto::tensor_shape_proto::Dim;
use crate::proto::{AttrValue, NodeDef, TensorProto, TensorShapeProto};
use crate::tensor::{DType, RawStorage, Shape, TensorError, TensorHandle};

/// A tensor attr, with values that stay on disk.
pub(super) type Stored = (String, Result<TensorHandle, TensorError>);

/// The shape that a tensor is stated to have. The file's own has 1 for each open dim.
pub(super) fn shape(tensor: &Tensor) -> TensorShapeProto {
    const MOST_DIMS: usize = 254;
    let dims = if tensor.shape_signature.is_empty() { &tensor.shape } else { &tensor.shape_signature };
    if dims.len() > MOST_DIMS {
        return TensorShapeProto { unknown_rank: true, ..TensorShapeProto::default() };
    }
    let dim = |&size: &i32| Dim { size: size.max(-1).into(), ..Dim::default() };
    TensorShapeProto { dim: dims.iter().map(dim).collect(), unknown_rank: false }
}

/// As [`shape`], for a tensor that is computed. With no dims it is a scalar only if it says that it has a rank.
pub(super) fn computed_shape(tensor: Option<&Tensor>) -> TensorShapeProto {
    match tensor {
        Some(tensor) if tensor.has_rank || !tensor.shape.is_empty() => shape(tensor),
        _ => (&Shape::UNKNOWN).into(),
    }
}

pub(super) fn output_shapes(shapes: Vec<TensorShapeProto>) -> AttrValue {
    ListValue { shape: shapes, ..ListValue::default() }.into()
}

/// Gives a node a tensor attr that states only a dtype and a shape.
pub(super) fn stored(
    node: &mut NodeDef,
    name: &str,
    dtype: DType,
    shape: TensorShapeProto,
    values: Result<TensorHandle, TensorError>,
) -> Stored {
    let bare = TensorProto { dtype: dtype.0, tensor_shape: Some(shape), ..TensorProto::default() };
    node.set_attr(name, Value::Tensor(bare.into()));
    (name.into(), values)
}

/// Gives a node an attr of these bytes, as a vector that stays on disk.
pub(super) fn stored_bytes(node: &mut NodeDef, name: &str, bytes: crate::source::Span) -> Stored {
    let shape = Shape::known(&[bytes.len() as usize]);
    let values = TensorHandle::stored(DType::UINT8, &shape, RawStorage { dtype: DType::UINT8, bytes });
    stored(node, name, DType::UINT8, (&shape).into(), values)
}

/// A constant's values. What is wrong with them is reported once, with the file's other faults.
pub(super) fn constant(file: &File, node: &mut NodeDef, name: &str, tensor: &Tensor) -> Stored {
    let dtype = values::dtype(tensor);
    let shape = shape(tensor);
    let absent = |error: TensorError| TensorError::Absent(error.to_string());
    let values = values::constant(file, tensor)
        .or_else(|error| TensorHandle::stored(dtype, &(&shape).into(), absent(error)).map_err(absent));
    stored(node, name, dtype, shape, values)
}

/// States how one of a node's outputs is quantized.
pub(super) fn quantization(
    file: &File,
    subgraph: &Subgraph,
    node: &mut NodeDef,
    slot: usize,
    tensor: &Tensor,
) -> Option<Stored> {
    let name = |name| attr::for_slot(name, slot);
    // A custom op's options may have any names.
    for taken in attr::OF_FIRST_OUTPUT {
        node.attr.remove(&name(taken));
    }
    match &tensor.scaling {
        _ if !values::is_quantized(tensor) => {}
        Scaling::None => {}
        Scaling::Affine { scale, zero_point, axis } => {
            node.set_attr(&name(attr::SCALE), ListValue { f: scale.clone(), ..ListValue::default() });
            node.set_attr(&name(attr::ZERO_POINT), &zero_point[..]);
            // Some converters gave a bias the axis of its filter.
            let axis = if tensor.shape.len() == 1 { 0 } else { *axis };
            if scale.len() > 1 {
                node.set_attr(&name(attr::AXIS), i64::from(axis));
            }
        }
        &Scaling::Blocks { scales, size } => {
            match subgraph.tensor(scales).filter(|scales| file.is_constant(scales)) {
                Some(scales) => {
                    node.set_attr(&name(attr::BLOCK_SIZE), i64::from(size));
                    return Some(constant(file, node, &name(attr::SCALE), scales));
                }
                None => node.set_attr(&name(attr::SCHEME), "blocks whose scales are not stored"),
            }
        }
        Scaling::Other(scheme) => node.set_attr(&name(attr::SCHEME), *scheme),
    }
    None
}
