//! What each class of Keras layer is.

mod builtins;

pub(crate) use builtins::{Version, activation_name};

use super::{Category, Class, Dialect, Input, OpTraits, Platform, Storage};

/// The op of a model's inputs.
pub(crate) const INPUT_OP: &str = "InputLayer";
/// The op of the nodes that stand for weights.
pub(crate) const WEIGHT_OP: &str = "Weight";
/// What the op of a Keras 3 operation starts with. Several have the name of a layer that does something else.
pub(crate) const OPERATION_PREFIX: &str = "ops.";

/// Whether a Python module is a part of Keras.
pub(crate) fn is_keras_module(module: &str) -> bool {
    matches!(module.split('.').next(), Some("keras" | "tf_keras"))
        || module.starts_with("tensorflow.python.keras.")
}

/// Layers that share their weights' layout and the way that their shapes follow. A number is a count of
/// spatial axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Input,
    Weight,
    Dense,
    EinsumDense,
    Embedding,
    Convolution(Convolution, usize),
    Pooling(usize),
    AdaptivePooling(usize),
    GlobalPooling(usize),
    Padding(usize),
    Cropping(usize),
    UpSampling(usize),
    /// Gives images a stated height and width.
    Resizing,
    Flatten,
    Reshape,
    Permute,
    RepeatVector,
    Activation,
    PRelu,
    /// Has no weights and keeps its input's shape, as dropout and most augmentation do.
    SameShape,
    Norm(Norm),
    /// Combines its inputs element by element.
    Merge,
    Concatenate,
    Dot,
    Attention,
    AdditiveAttention,
    MultiHeadAttention,
    GroupedQueryAttention,
    Recurrent(Cell),
    /// Runs the cell that its configuration names.
    Rnn,
    Bidirectional,
    TimeDistributed,
    /// Turns each value into an index, or an index back into its value.
    Lookup,
    TextVectorization,
    CategoryEncoding,
    /// A function of Keras or TensorFlow that was called between layers.
    Operation,
    Lambda,
    /// Nothing is known of it.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Convolution {
    Plain,
    Transposed,
    Depthwise,
    Separable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Norm {
    Batch,
    Layer,
    Group,
    Rms,
    /// By a mean and a variance that were measured beforehand.
    Adapted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cell {
    Simple,
    Gru,
    Lstm,
    ConvLstm(usize),
}

impl Cell {
    /// The cell of a class such as `LSTMCell`.
    pub fn of(class: &str) -> Option<Self> {
        if let Family::Recurrent(cell) = Family::of(class.strip_suffix("Cell")?) { Some(cell) } else { None }
    }

    /// How many states it carries from step to step.
    pub fn states(self) -> usize {
        if matches!(self, Self::Lstm | Self::ConvLstm(_)) { 2 } else { 1 }
    }
}

const SAME_SHAPE: &str = "\
    ActivityRegularization AlphaDropout AugMix AutoContrast ContrastLimitedAdaptiveHistogramEqualization \
    CutMix Dropout Equalization GaussianDropout GaussianNoise Identity Masking MixUp Mosaic RandAugment \
    RandomBrightness RandomColorDegeneration RandomColorJitter RandomContrast RandomElasticTransform \
    RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomHue RandomInvert RandomPerspective \
    RandomPosterization RandomRotation RandomSaturation RandomSharpness RandomShear RandomTranslation \
    RandomZoom Rescaling Solarization UnitNormalization";

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

impl Family {
    /// The family of the layers with this op.
    pub fn of(op: &str) -> Self {
        match op {
            INPUT_OP => Self::Input,
            WEIGHT_OP => Self::Weight,
            "Dense" => Self::Dense,
            "EinsumDense" => Self::EinsumDense,
            "Embedding" => Self::Embedding,
            "Resizing" | "CenterCrop" | "RandomCrop" => Self::Resizing,
            "Flatten" => Self::Flatten,
            "Reshape" => Self::Reshape,
            "Permute" => Self::Permute,
            "RepeatVector" => Self::RepeatVector,
            "Activation" | "ELU" | "LeakyReLU" | "ReLU" | "Softmax" | "ThresholdedReLU" => Self::Activation,
            "PReLU" => Self::PRelu,
            "BatchNormalization" | "BatchNormalizationV1" | "BatchNormalizationV2" => Self::Norm(Norm::Batch),
            "SyncBatchNormalization" => Self::Norm(Norm::Batch),
            "LayerNormalization" => Self::Norm(Norm::Layer),
            "GroupNormalization" => Self::Norm(Norm::Group),
            "RMSNormalization" => Self::Norm(Norm::Rms),
            "Normalization" => Self::Norm(Norm::Adapted),
            "Add" | "Average" | "Maximum" | "Minimum" | "Multiply" | "Subtract" => Self::Merge,
            "Concatenate" => Self::Concatenate,
            "Dot" => Self::Dot,
            "Attention" => Self::Attention,
            "AdditiveAttention" => Self::AdditiveAttention,
            "MultiHeadAttention" => Self::MultiHeadAttention,
            "GroupedQueryAttention" | "GroupQueryAttention" => Self::GroupedQueryAttention,
            "SimpleRNN" => Self::Recurrent(Cell::Simple),
            "GRU" | "CuDNNGRU" => Self::Recurrent(Cell::Gru),
            "LSTM" | "CuDNNLSTM" => Self::Recurrent(Cell::Lstm),
            "RNN" => Self::Rnn,
            "Bidirectional" => Self::Bidirectional,
            "TimeDistributed" => Self::TimeDistributed,
            "Discretization" | "Hashing" | "IntegerLookup" | "StringLookup" => Self::Lookup,
            "TextVectorization" => Self::TextVectorization,
            "CategoryEncoding" => Self::CategoryEncoding,
            "TFOpLambda" | "SlicingOpLambda" | "TensorFlowOpLayer" => Self::Operation,
            "Lambda" => Self::Lambda,
            _ if op.starts_with(OPERATION_PREFIX) => Self::Operation,
            _ if lists(SAME_SHAPE, op) => Self::SameShape,
            _ => Self::spatial(op).unwrap_or(Self::Unknown),
        }
    }

    /// The family of a class whose name has `1D`, `2D` or `3D` in it.
    fn spatial(op: &str) -> Option<Self> {
        let split = |(mark, rank)| Some((op.split_once(mark)?, rank));
        let (parts, rank) = [("1D", 1), ("2D", 2), ("3D", 3)].into_iter().find_map(split)?;
        Some(match parts {
            ("Conv" | "Convolution", "") => Self::Convolution(Convolution::Plain, rank),
            ("Conv" | "Convolution", "Transpose") => Self::Convolution(Convolution::Transposed, rank),
            ("DepthwiseConv", "") => Self::Convolution(Convolution::Depthwise, rank),
            ("SeparableConv" | "SeparableConvolution", "") => Self::Convolution(Convolution::Separable, rank),
            ("ConvLSTM", "") => Self::Recurrent(Cell::ConvLstm(rank)),
            ("MaxPooling" | "AveragePooling", "") => Self::Pooling(rank),
            ("AdaptiveMaxPooling" | "AdaptiveAveragePooling", "") => Self::AdaptivePooling(rank),
            ("GlobalMaxPooling" | "GlobalAveragePooling", "") => Self::GlobalPooling(rank),
            ("ZeroPadding", "") => Self::Padding(rank),
            ("Cropping", "") => Self::Cropping(rank),
            ("UpSampling", "") => Self::UpSampling(rank),
            ("SpatialDropout", "") => Self::SameShape,
            _ => return None,
        })
    }

    pub fn category(self) -> Category {
        match self {
            Self::Input => Category::Boundary,
            Self::Convolution(..) => Category::Convolution,
            Self::Dense | Self::EinsumDense | Self::Dot | Self::TimeDistributed => Category::Product,
            Self::Attention | Self::AdditiveAttention => Category::Product,
            Self::MultiHeadAttention | Self::GroupedQueryAttention => Category::Product,
            Self::Recurrent(_) | Self::Rnn | Self::Bidirectional => Category::Recurrent,
            Self::Norm(_) => Category::Normalization,
            Self::Activation | Self::PRelu => Category::Activation,
            Self::Pooling(_) | Self::AdaptivePooling(_) | Self::GlobalPooling(_) => Category::Pooling,
            Self::UpSampling(_) | Self::Resizing => Category::Resize,
            Self::Embedding => Category::Gather,
            Self::Concatenate => Category::Concat,
            Self::Padding(_) | Self::Cropping(_) | Self::RepeatVector => Category::Layout,
            Self::Flatten | Self::Reshape | Self::Permute => Category::Layout,
            _ => Category::Other,
        }
    }

    /// Whether what it does depends on more than its class.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Operation | Self::Lambda | Self::Unknown)
    }

    /// Whether its shape may not follow from its configuration.
    pub fn may_lack_shape(self) -> bool {
        self.is_open()
            || matches!(self, Self::Lookup | Self::TextVectorization | Self::Rnn | Self::TimeDistributed)
    }

    /// Whether it gives integers if it is given them. Other layers compute in floats.
    pub fn keeps_integers(self) -> bool {
        matches!(self.category(), Category::Layout | Category::Concat) || self == Self::Merge
    }

    /// Whether it may do multiply-accumulates.
    pub fn may_multiply(self) -> bool {
        self.category().is_heavy() || self.is_open()
    }

    pub(super) fn traits(self) -> OpTraits {
        let class = match self {
            Self::Input => Class::Input(Input::Placeholder),
            Self::Weight => Class::Variable(Storage::Reference),
            _ => Class::Compute,
        };
        OpTraits {
            dialect: Dialect::Keras,
            class,
            category: self.category(),
            platform: Platform::Any,
            effect: None,
        }
    }
}

/// What people call a class, where its name is too long for that.
pub(super) fn words(class: &str) -> Option<&'static str> {
    Some(match (Family::of(class), class.contains("Max")) {
        (Family::Pooling(_) | Family::AdaptivePooling(_), true) => "max pool",
        (Family::Pooling(_) | Family::AdaptivePooling(_), false) => "average pool",
        (Family::GlobalPooling(_), true) => "global max pool",
        (Family::GlobalPooling(_), false) => "global average pool",
        (Family::Padding(_), _) => "pad",
        (Family::Cropping(_), _) => "crop",
        (Family::UpSampling(_), _) => "upsample",
        _ => return None,
    })
}

/// What a function that is called between layers does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    /// Computes element by element, in its inputs' dtype.
    Arithmetic,
    /// Gives a bool for each element.
    Test,
    Cast,
    Reduce,
    Index,
    Concat,
    Reshape,
    ExpandDims,
    Squeeze,
    Transpose,
    MatMul,
}

/// Functions of TensorFlow that Keras 3 has as operations: the function, and the operation's module and class.
pub(crate) const OPERATIONS: [(&str, &str, &str); 14] = [
    ("__operators__.add", "numpy", "Add"),
    ("math.abs", "numpy", "Absolute"),
    ("math.add", "numpy", "Add"),
    ("math.divide", "numpy", "TrueDivide"),
    ("math.exp", "numpy", "Exp"),
    ("math.multiply", "numpy", "Multiply"),
    ("math.sigmoid", "nn", "Sigmoid"),
    ("math.sqrt", "numpy", "Sqrt"),
    ("math.square", "numpy", "Square"),
    ("math.subtract", "numpy", "Subtract"),
    ("math.tanh", "numpy", "Tanh"),
    ("math.truediv", "numpy", "TrueDivide"),
    ("nn.relu", "nn", "Relu"),
    ("nn.relu6", "nn", "Relu6"),
];

const ARITHMETIC: &str = "abs absolute add addv2 ceil clip clipbyvalue cos div divide dividenonan elu erf exp \
    floor floordiv floordivide gelu hardsigmoid hardsilu identity leakyrelu log log1p logsoftmax maximum minimum \
    mod mul multiply neg negative pow power realdiv relu relu6 round rsqrt selu sigmoid sign silu sin softmax \
    softplus softsign sqrt square squareddifference stopgradient sub subtract tanh truediv truedivide";
const TESTS: &str =
    "eq equal greater greaterequal less lessequal logicaland logicalnot logicalor ne notequal isnan";
const REDUCTIONS: &str =
    "max mean min prod sum reducemax reducemean reducemin reduceprod reducestd reducesum";

impl Operation {
    /// By a name in any spelling, such as `math.truediv`, `ops.TrueDivide` or `RealDiv`.
    pub fn of(function: &str) -> Option<Self> {
        let name = function.rsplit('.').next()?.replace('_', "").to_ascii_lowercase();
        Some(match &*name {
            // Their arguments have other names.
            _ if function.starts_with("raw_ops.") || function.contains("sparse") => return None,
            "cast" => Self::Cast,
            "getitem" => Self::Index,
            "concat" | "concatenate" => Self::Concat,
            "reshape" => Self::Reshape,
            "expanddims" => Self::ExpandDims,
            "squeeze" => Self::Squeeze,
            "transpose" => Self::Transpose,
            "matmul" => Self::MatMul,
            name if lists(ARITHMETIC, name) => Self::Arithmetic,
            name if lists(TESTS, name) => Self::Test,
            name if lists(REDUCTIONS, name) => Self::Reduce,
            _ => return None,
        })
    }
}
