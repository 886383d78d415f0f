//! What each op is, said once.
//!
//! An op's definition gives its inputs, outputs and attrs. The catalogue adds what those do not say:
//! that it is an input or a variable, passes a value on, calls a function, or writes to a file. A graph
//! looks each of its ops up once, and everything else asks [`crate::graph::Node::class`] and its like.

mod category;
mod class;
mod converters;
mod effects;
pub(crate) mod keras;
mod kernels;
pub(crate) mod lite;
mod providers;
mod rewrites;
mod words;

pub use category::Category;
pub(crate) use category::has_uncounted_products;
pub use class::{Access, Call, Checkpoint, Class, Flow, Input, Operator, Storage, Table, TableUse};
pub use converters::Converter;
pub(crate) use converters::{Answer, OpenDims, Test, Trial, is_negation};
pub(crate) use effects::{Effect, EffectKind, Trigger};
pub(crate) use kernels::{Device, Kernel, has_xla_kernel, kernels, kernels_release};
pub(crate) use providers::{is_opencv_layer, provider};
pub(crate) use rewrites::{CAST, DTYPE_ATTR, Recipe, Step};
#[cfg(test)]
pub(crate) use rewrites::{Loss, REWRITES};
pub(crate) use words::{Cell, ConvolutionKind, words};

/// The op that a function's arguments appear as.
pub(crate) const ARGUMENT_OP: &str = "_Arg";

/// The attrs that give a window's strides, as one list or as a number for each axis.
pub(crate) const STRIDE_ATTRS: &[&str] = &["strides", "stride_d", "stride_h", "stride_w"];

/// The same for its dilations.
pub(crate) const DILATION_ATTRS: &[&str] =
    &["dilations", "dilation_d_factor", "dilation_h_factor", "dilation_w_factor"];

/// The op that another format's input appears as.
pub(crate) const PLACEHOLDER_OP: &str = "Placeholder";

/// The op that another format's stored tensor appears as.
pub(crate) const CONSTANT_OP: &str = "Const";

/// The op that an image is fitted to an input with.
pub(crate) const RESIZE_OP: &str = "ResizeBilinear";

/// The debug op that dumps the tensor itself.
pub(crate) const DEBUG_IDENTITY_OP: &str = "DebugIdentity";

/// Where a debug op's summary counts the NaNs, and the infinities.
pub(crate) fn non_finite_counts(debug_op: &str) -> Option<(usize, &'static [usize])> {
    match debug_op {
        "DebugNanCount" => Some((0, &[])),
        "DebugNumericSummary" => Some((2, &[3, 7])),
        _ => None,
    }
}

/// The family of runtimes that an op belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Dialect {
    /// TensorFlow itself, and any custom op.
    #[default]
    TensorFlow,
    /// Only TensorFlow.js runs it.
    TensorFlowJs,
    /// An operator of a TFLite model, which LiteRT runs.
    Lite,
    /// A class of Keras layer.
    Keras,
}

impl Dialect {
    /// Whether its weights can have the names that a model's author gave them. TFLite's converter makes them up.
    pub(crate) fn keeps_weight_names(self) -> bool {
        self != Self::Lite
    }
}

/// The hardware that an op is tied to, beyond what its kernels say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Platform {
    Any,
    /// A pass that runs only where there is a TPU rewrites it.
    Tpu,
    /// It holds compiled code for those that its `platforms` attr lists.
    Listed,
}

/// What the catalogue says of an op. An op that it does not know only computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OpTraits {
    /// Which runtimes have it.
    pub dialect: Dialect,
    /// Its part in the graph's structure.
    pub class: Class,
    /// What a reader would call it.
    pub category: Category,
    pub(crate) platform: Platform,
    /// What it may do outside the process.
    pub(crate) effect: Option<Effect>,
}

impl OpTraits {
    /// The traits of a library function that is called by its name, whatever that name is.
    pub const FUNCTION: Self = Self {
        dialect: Dialect::TensorFlow,
        class: Class::Call(Call::Direct),
        category: Category::ControlFlow,
        platform: Platform::Any,
        effect: None,
    };

    /// The traits of the op with this name.
    pub fn of(op: &str) -> Self {
        let class = Class::of(op);
        let dialect = match op {
            "Prelu" | "FusedDepthwiseConv2dNative" => Dialect::TensorFlowJs,
            _ => Dialect::TensorFlow,
        };
        let platform = match op {
            "XlaCallModule" => Platform::Listed,
            _ if op.contains("TPU") || op.starts_with("Infeed") || op.starts_with("Outfeed") => Platform::Tpu,
            _ => Platform::Any,
        };
        Self { dialect, class, category: Category::of(op, class), platform, effect: Effect::of(op) }
    }

    /// The traits of an op of a runtime other than TensorFlow, whose names may clash with TensorFlow's.
    pub fn native(dialect: Dialect, op: &str) -> Self {
        match dialect {
            Dialect::Lite => lite::traits(op),
            Dialect::Keras => keras::Family::of(op).traits(),
            Dialect::TensorFlow | Dialect::TensorFlowJs => Self::of(op),
        }
    }

    /// The axes of its filter, in the order that TensorFlow keeps them; `None` if that is their order.
    pub(crate) fn filter_axes(self, op: &str) -> Option<&'static [usize]> {
        lite::filter_axes(op).filter(|_| self.dialect == Dialect::Lite)
    }

    /// Whether it touches files, the network or Python, whatever it is given.
    pub(crate) fn always_reaches_outside(self) -> bool {
        self.effect.is_some_and(|effect| effect.trigger == Trigger::Always)
    }
}

/// An op's name without its version: `SaveV2` gives `Save`.
fn unversioned(op: &str) -> &str {
    let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    op.rsplit_once('V').filter(|(_, digits)| is_number(digits)).map_or(op, |(stem, _)| stem)
}
