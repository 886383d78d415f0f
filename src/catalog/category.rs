//! What a reader would call an op.

use super::{Class, Operator};

/// The kind of work that an op does. Colours and labels follow from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Category {
    /// A value enters or leaves the graph.
    Boundary,
    /// A convolution of any kind.
    Convolution,
    /// A matrix product.
    Product,
    /// A fused recurrent cell or layer.
    Recurrent,
    /// Adds a bias.
    Bias,
    /// A batch or local norm.
    Normalization,
    /// A nonlinearity.
    Activation,
    /// A call, a conditional, a loop or a part of one.
    ControlFlow,
    /// Takes the largest or the mean of each window.
    Pooling,
    /// Sums over axes, or picks along them.
    Reduction,
    /// Resamples an image.
    Resize,
    /// Picks rows by index.
    Gather,
    /// Joins tensors along an axis.
    Concat,
    /// Passes on, measures, converts or rearranges values, and computes none.
    Layout,
    /// Anything else.
    Other,
}

/// Each category with what its ops' names contain, so that fused and custom ops find theirs. The first
/// match counts.
const BY_NAME: &[(Category, &[&str])] = &[
    (Category::Convolution, &["Conv2D", "Conv3D", "DepthwiseConv"]),
    (Category::Product, &["MatMul", "Einsum"]),
    (Category::Recurrent, &["LSTM", "GRU", "RNN"]),
    (Category::Bias, &["BiasAdd"]),
    (Category::Normalization, &["BatchNorm", "LRN"]),
    (Category::Activation, &["Relu", "Prelu", "Elu", "Selu", "Sigmoid", "Tanh"]),
    (Category::Activation, &["Softmax", "Softplus", "Softsign"]),
    (Category::ControlFlow, &["While", "Call"]),
    (Category::Pooling, &["Pool"]),
    (Category::Reduction, &["Mean", "Sum", "ArgM", "TopK"]),
    (Category::Resize, &["Resize", "DepthToSpace"]),
    (Category::Gather, &["Gather"]),
    (Category::Concat, &["Concat"]),
    (Category::Layout, &["NoOp", "Shape", "Reshape", "Squeeze", "ExpandDims", "Transpose"]),
    (Category::Layout, &["Cast", "Pack", "Unpack", "Slice", "Pad", "SpaceToBatch", "BatchToSpace"]),
];

impl Category {
    pub(super) fn of(op: &str, class: Class) -> Self {
        match class {
            Class::Input(_) | Class::Send => Self::Boundary,
            Class::Call(_) | Class::Flow(_) => Self::ControlFlow,
            Class::PassThrough | Class::ShapeOf => Self::Layout,
            Class::Operator(Operator::ErrorFunction) => Self::Activation,
            Class::Checkpoint(_) | Class::Summary | Class::Debug => Self::Other,
            _ if op == "Conv" => Self::Convolution,
            _ => {
                let named = BY_NAME.iter().find(|(_, parts)| parts.iter().any(|part| op.contains(part)));
                named.map_or(Self::Other, |&(category, _)| category)
            }
        }
    }

    /// Whether it is the kind of op that a layer is built around, and spends its time in.
    pub fn is_heavy(self) -> bool {
        matches!(self, Self::Convolution | Self::Product | Self::Recurrent)
    }

    /// Whether a CPU takes its input only with the channels last. oneDNN lifts that for some ops, but
    /// it is off on many processors.
    pub(crate) fn needs_channels_last(self) -> bool {
        matches!(self, Self::Convolution | Self::Pooling)
    }
}

/// Whether an op does products or convolutions that no rule counts.
pub(crate) fn has_uncounted_products(op: &str) -> bool {
    const STARTS: &[&str] = &[
        "BlockLSTM",
        "CudnnRNNV",
        "DepthwiseConv2dNativeBackprop",
        "GRUBlockCell",
        "LSTMBlockCell",
        "SparseTensorDenseMatMul",
        "XlaCallModule",
        "XlaConv",
        "XlaDot",
        "XlaEinsum",
    ];
    op == "CudnnRNN" || STARTS.iter().any(|start| op.starts_with(start))
}
