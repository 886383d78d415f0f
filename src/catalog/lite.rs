//! What each of TFLite's operators is, and what its inputs are called.

mod schema;

use std::sync::LazyLock;

use foldhash::HashMap;
pub(crate) use schema::{
    OptionField, SECOND_UNION, builtins, enum_values, has_custom_op, option_fields, release,
};

use super::{
    Access, Call, Category, Cell, Class, Dialect, OpTraits, Operator, Platform, Storage, Table, TableUse,
};

/// What a TensorFlow op's name starts with when the Flex delegate runs it.
pub(crate) const FLEX_PREFIX: &str = "Flex";
/// The op that a tensor appears as if it keeps its value from one run to the next.
pub(crate) const STATE_OP: &str = "State";
/// The op that runs the subgraph of a signature, if that is not the first subgraph.
pub(crate) const SUBGRAPH_OP: &str = "Subgraph";
/// The ops of the nodes that are not among a file's operators.
pub(crate) const NON_OPERATORS: [&str; 4] =
    [super::PLACEHOLDER_OP, super::CONSTANT_OP, STATE_OP, SUBGRAPH_OP];

/// The option that names the activation which an operator applies to its result, or says `NONE`.
pub(crate) const ACTIVATION_ATTR: &str = "fused_activation_function";

/// How an operator relates to TensorFlow's ops.
#[derive(Clone, Copy)]
enum Kin {
    /// TensorFlow's op of the same name, in its spelling, has the same inputs, attrs and results.
    Namesake,
    /// As `Namesake`, under another name.
    Twin(&'static str),
    /// There is no such op.
    Own(Class, Category),
}
use Kin::{Namesake, Own, Twin};

const fn computes(category: Category) -> Kin {
    Own(Class::Compute, category)
}

const fn calls(call: Call) -> Kin {
    Own(Class::Call(call), Category::ControlFlow)
}

const LSTM_INPUTS: &str = "input input_to_input_weights? input_to_forget_weights input_to_cell_weights \
    input_to_output_weights recurrent_to_input_weights? recurrent_to_forget_weights? recurrent_to_cell_weights? \
    recurrent_to_output_weights? cell_to_input_weights? cell_to_forget_weights? cell_to_output_weights? \
    input_gate_bias? forget_gate_bias? cell_bias? output_gate_bias? projection_weights? projection_bias? \
    output_state? cell_state? input_norm? forget_norm? cell_norm? output_norm?";

const BIDIRECTIONAL_LSTM_INPUTS: &str = "input \
    fw_input_to_input_weights? fw_input_to_forget_weights fw_input_to_cell_weights fw_input_to_output_weights \
    fw_recurrent_to_input_weights? fw_recurrent_to_forget_weights fw_recurrent_to_cell_weights \
    fw_recurrent_to_output_weights fw_cell_to_input_weights? fw_cell_to_forget_weights? \
    fw_cell_to_output_weights? fw_input_gate_bias? fw_forget_gate_bias fw_cell_bias fw_output_gate_bias \
    fw_projection_weights? fw_projection_bias? \
    bw_input_to_input_weights? bw_input_to_forget_weights bw_input_to_cell_weights bw_input_to_output_weights \
    bw_recurrent_to_input_weights? bw_recurrent_to_forget_weights bw_recurrent_to_cell_weights \
    bw_recurrent_to_output_weights bw_cell_to_input_weights? bw_cell_to_forget_weights? \
    bw_cell_to_output_weights? bw_input_gate_bias? bw_forget_gate_bias bw_cell_bias bw_output_gate_bias \
    bw_projection_weights? bw_projection_bias? \
    fw_output_state fw_cell_state bw_output_state bw_cell_state aux_input? \
    fw_aux_to_input_weights? fw_aux_to_forget_weights? fw_aux_to_cell_weights? fw_aux_to_output_weights? \
    bw_aux_to_input_weights? bw_aux_to_forget_weights? bw_aux_to_cell_weights? bw_aux_to_output_weights?";

const BIDIRECTIONAL_RNN_INPUTS: &str = "input fw_weights fw_recurrent_weights fw_bias fw_state \
    bw_weights bw_recurrent_weights bw_bias bw_state aux_input? fw_aux_weights? bw_aux_weights?";

/// The inputs of an op of which nothing more is known.
const ANY_INPUTS: &str = "inputs*";

/// Operators, their inputs and what they are. An input with `?` may be absent, and one with `*` is all the rest.
static ROWS: &[(&str, &str, Kin)] = &[
    ("CONV_2D DEPTHWISE_CONV_2D CONV_3D", "input filter bias?", computes(Category::Convolution)),
    ("TRANSPOSE_CONV CONV_3D_TRANSPOSE", "output_shape filter input bias?", computes(Category::Convolution)),
    ("STABLEHLO_CONVOLUTION", "input filter", computes(Category::Convolution)),
    ("FULLY_CONNECTED", "input filter bias?", computes(Category::Product)),
    ("BATCH_MATMUL", "x y", Twin("BatchMatMulV2")),
    ("STABLEHLO_DOT_GENERAL", "x y", computes(Category::Product)),
    ("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", LSTM_INPUTS, computes(Category::Recurrent)),
    ("BIDIRECTIONAL_SEQUENCE_LSTM", BIDIRECTIONAL_LSTM_INPUTS, computes(Category::Recurrent)),
    (
        "RNN UNIDIRECTIONAL_SEQUENCE_RNN",
        "input weights recurrent_weights bias state",
        computes(Category::Recurrent),
    ),
    ("BIDIRECTIONAL_SEQUENCE_RNN", BIDIRECTIONAL_RNN_INPUTS, computes(Category::Recurrent)),
    ("SVDF", "input feature_weights time_weights bias? state", computes(Category::Recurrent)),
    ("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", "input", computes(Category::Pooling)),
    ("REDUCE_WINDOW", "input init_value window_shape strides dilations", computes(Category::Pooling)),
    ("STABLEHLO_REDUCE_WINDOW", ANY_INPUTS, computes(Category::Pooling)),
    ("L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION", "input", computes(Category::Normalization)),
    // Activations.
    ("RELU RELU6 ELU TANH LEAKY_RELU", "x", Namesake),
    ("LOGISTIC STABLEHLO_LOGISTIC", "x", Twin("Sigmoid")),
    ("STABLEHLO_TANH", "x", Twin("Tanh")),
    ("SOFTMAX", "x", Own(Class::Operator(Operator::Softmax), Category::Activation)),
    ("RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH GELU LOG_SOFTMAX", "x", computes(Category::Activation)),
    ("PRELU", "x alpha", computes(Category::Activation)),
    // Element by element.
    ("ABS CEIL COS EXP FLOOR LOG NEG ROUND RSQRT SIGN SIN SQRT SQUARE", "x", Namesake),
    ("LOGICAL_NOT ZEROS_LIKE REAL IMAG COMPLEX_ABS BUCKETIZE", "x", Namesake),
    ("ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD POW ATAN2 MAXIMUM MINIMUM SQUARED_DIFFERENCE", "x y", Namesake),
    ("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL LOGICAL_AND LOGICAL_OR", "x y", Namesake),
    ("BITWISE_XOR RIGHT_SHIFT", "x y", Namesake),
    ("ADD_N", ANY_INPUTS, Namesake),
    ("SELECT SELECT_V2", "condition x y", Namesake),
    ("FAKE_QUANT", "x", computes(Category::Other)),
    ("CAST", "x", Namesake),
    ("BITCAST", "x", computes(Category::Layout)),
    ("QUANTIZE DEQUANTIZE DENSIFY STABLEHLO_CONVERT", "x", Own(Class::Convert, Category::Layout)),
    // Reductions.
    ("MEAN SUM CUMSUM ARG_MAX ARG_MIN", "input axis", Namesake),
    ("REDUCE_MAX", "input axis", Twin("Max")),
    ("REDUCE_MIN", "input axis", Twin("Min")),
    ("REDUCE_PROD", "input axis", Twin("Prod")),
    ("REDUCE_ANY", "input axis", Twin("Any")),
    ("REDUCE_ALL", "input axis", Twin("All")),
    ("TOPK_V2", "input k", Twin("TopKV2")),
    ("SEGMENT_SUM", "data segment_ids", Namesake),
    ("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD", "data segment_ids num_segments", Namesake),
    ("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", "data segment_ids num_segments", Namesake),
    ("STABLEHLO_REDUCE", ANY_INPUTS, computes(Category::Reduction)),
    // Shapes and layout.
    ("SHAPE RANK SQUEEZE WHERE UNIQUE MATRIX_DIAG SPACE_TO_DEPTH DEPTH_TO_SPACE UNPACK", "input", Namesake),
    ("RESHAPE", "input shape?", Namesake),
    ("STABLEHLO_RESHAPE", "input", Own(Class::Operator(Operator::Reshape), Category::Layout)),
    ("STABLEHLO_TRANSPOSE STABLEHLO_SLICE STABLEHLO_BROADCAST_IN_DIM", "input", computes(Category::Layout)),
    ("BROADCAST_TO", "input shape", Namesake),
    ("BROADCAST_ARGS", "x y", Namesake),
    ("EXPAND_DIMS REVERSE_V2", "input axis", Namesake),
    ("TRANSPOSE", "input perm", Namesake),
    ("PACK", "values*", Namesake),
    ("CONCATENATION STABLEHLO_CONCATENATE CONCAT_EMBEDDINGS", "values*", computes(Category::Concat)),
    ("SPLIT", "axis input", Namesake),
    ("SPLIT_V", "input size_splits axis", Namesake),
    ("SLICE", "input begin size", Namesake),
    ("STRIDED_SLICE", "input begin end strides", Namesake),
    ("DYNAMIC_UPDATE_SLICE", "input update start_indices", computes(Category::Layout)),
    ("PAD", "input paddings constant_values?", Namesake),
    ("PADV2", "input paddings constant_values?", Twin("PadV2")),
    ("MIRROR_PAD", "input paddings", Namesake),
    ("DILATE", "input dilations padding_value", computes(Category::Other)),
    ("TILE", "input multiples", Namesake),
    ("FILL", "dims value", Namesake),
    ("RANGE", "start limit delta", Namesake),
    ("ONE_HOT", "indices depth on_value off_value", Namesake),
    ("REVERSE_SEQUENCE", "input seq_lengths", Namesake),
    ("MATRIX_SET_DIAG", "input diagonal", Namesake),
    ("SPACE_TO_BATCH_ND", "input block_shape paddings", Twin("SpaceToBatchND")),
    ("BATCH_TO_SPACE_ND", "input block_shape crops", Twin("BatchToSpaceND")),
    ("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "input size", Namesake),
    // By index.
    ("GATHER STABLEHLO_GATHER", "params indices", computes(Category::Gather)),
    ("GATHER_ND", "params indices", Namesake),
    ("EMBEDDING_LOOKUP", "ids params", computes(Category::Gather)),
    ("EMBEDDING_LOOKUP_SPARSE", "ids indices dense_shape weights params", computes(Category::Gather)),
    ("HASHTABLE_LOOKUP", "lookup keys values", computes(Category::Gather)),
    ("SCATTER_ND", "indices updates shape", Namesake),
    ("SPARSE_TO_DENSE", "indices output_shape values default_value", Namesake),
    // Calls and state.
    ("IF", "cond inputs*", calls(Call::If)),
    ("STABLEHLO_CASE", "index inputs*", calls(Call::Case)),
    ("WHILE STABLEHLO_WHILE", ANY_INPUTS, calls(Call::While)),
    ("CALL CALL_ONCE STABLEHLO_COMPOSITE", ANY_INPUTS, calls(Call::Direct)),
    (SUBGRAPH_OP, ANY_INPUTS, calls(Call::Direct)),
    (STATE_OP, "", computes(Category::Other)),
    ("VAR_HANDLE", "", Own(Class::Variable(Storage::Resource), Category::Other)),
    ("READ_VARIABLE", "resource", Own(Class::Access(Access::Read), Category::Other)),
    ("ASSIGN_VARIABLE", "resource value", Own(Class::Access(Access::Assign), Category::Other)),
    ("HASHTABLE", "", Own(Class::Table(Table::Fixed), Category::Other)),
    ("HASHTABLE_FIND", "table keys default_value", Own(Class::TableUse(TableUse::Read), Category::Other)),
    ("HASHTABLE_SIZE", "table", Own(Class::TableUse(TableUse::Read), Category::Other)),
    ("HASHTABLE_IMPORT", "table keys values", Own(Class::TableUse(TableUse::Fill), Category::Other)),
    // The rest.
    ("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", "shape", Namesake),
    ("MULTINOMIAL", "logits num_samples", Namesake),
    ("STABLEHLO_RNG_BIT_GENERATOR", "initial_state", Own(Class::Random, Category::Other)),
    ("RFFT2D", "input fft_length", Twin("RFFT2D")),
    (
        "NON_MAX_SUPPRESSION_V4",
        "boxes scores max_output_size iou_threshold score_threshold",
        computes(Category::Other),
    ),
    (
        "NON_MAX_SUPPRESSION_V5",
        "boxes scores max_output_size iou_threshold score_threshold soft_nms_sigma",
        computes(Category::Other),
    ),
    ("LSH_PROJECTION", "hash input weight?", computes(Category::Other)),
    ("SKIP_GRAM", "input", computes(Category::Other)),
    ("STABLEHLO_ABS STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR", "x", computes(Category::Other)),
    ("STABLEHLO_LOG STABLEHLO_NEGATE STABLEHLO_RSQRT STABLEHLO_CBRT", "x", computes(Category::Other)),
    ("STABLEHLO_ADD", "x y", Twin("AddV2")),
    ("STABLEHLO_SUBTRACT", "x y", Twin("Sub")),
    ("STABLEHLO_MULTIPLY", "x y", Twin("Mul")),
    (
        "STABLEHLO_DIVIDE STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_POWER",
        "x y",
        computes(Category::Other),
    ),
    ("STABLEHLO_REMAINDER STABLEHLO_AND STABLEHLO_OR", "x y", computes(Category::Other)),
    ("STABLEHLO_COMPARE STABLEHLO_SHIFT_LEFT", "x y", computes(Category::Other)),
    ("STABLEHLO_SELECT", "condition x y", Twin("SelectV2")),
    ("STABLEHLO_CLAMP", "min x max", computes(Category::Other)),
    ("STABLEHLO_PAD", "input padding_value", computes(Category::Other)),
    ("STABLEHLO_SCATTER", "input indices updates", computes(Category::Other)),
    ("STABLEHLO_DYNAMIC_SLICE", "input start_indices*", computes(Category::Layout)),
    ("STABLEHLO_DYNAMIC_UPDATE_SLICE", "input update start_indices*", computes(Category::Layout)),
    ("STABLEHLO_IOTA", "", computes(Category::Other)),
    ("STABLEHLO_SORT STABLEHLO_CUSTOM_CALL", ANY_INPUTS, computes(Category::Other)),
];

struct Row {
    inputs: &'static str,
    twin: Option<String>,
    class: Class,
    category: Category,
}

fn row(op: &str) -> Option<&'static Row> {
    static BY_NAME: LazyLock<HashMap<&str, Row>> = LazyLock::new(|| {
        let rows = ROWS.iter().flat_map(|&(names, inputs, kin)| {
            names.split(' ').map(move |name| (name, Row::new(name, inputs, kin)))
        });
        rows.collect()
    });
    BY_NAME.get(op)
}

impl Row {
    fn new(name: &str, inputs: &'static str, kin: Kin) -> Self {
        let twin: String = match kin {
            Own(class, category) => return Self { inputs, twin: None, class, category },
            Twin(twin) => twin.into(),
            Namesake => {
                name.split('_').map(|word| word[..1].to_owned() + &word[1..].to_lowercase()).collect()
            }
        };
        let OpTraits { class, category, .. } = OpTraits::of(&twin);
        let category = if name.starts_with("REDUCE_") { Category::Reduction } else { category };
        Self { inputs, twin: Some(twin), class, category }
    }
}

/// Whether the catalogue knows what an operator does. If not, it is a custom or Flex op, or a newer one.
pub(crate) fn is_known(op: &str) -> bool {
    row(op).is_some()
}

/// The TensorFlow op that has an operator's inputs, attrs and results.
pub(crate) fn twin(op: &str) -> Option<&str> {
    row(op).map_or_else(|| op.strip_prefix(FLEX_PREFIX), |row| row.twin.as_deref())
}

/// How many tensors an input of an operator stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Count {
    One,
    Optional,
    /// All the rest.
    Many,
}

/// The names of an operator's inputs, in their order.
pub(crate) fn inputs(op: &str) -> impl Iterator<Item = (&'static str, Count)> + use<> {
    row(op).map_or(ANY_INPUTS, |row| row.inputs).split_ascii_whitespace().map(|word| {
        match word.split_at(word.len() - 1) {
            (name, "?") => (name, Count::Optional),
            (name, "*") => (name, Count::Many),
            _ => (word, Count::One),
        }
    })
}

/// The attr that holds the dtype of an operator's input or output, or the dtypes if it is optional or a list.
pub(crate) fn dtype_attr(arg: &str) -> String {
    format!("T{arg}")
}

/// The name in TensorFlow's manner that people would know an operator by. Its own is all in capitals, so
/// no other op is taken for one.
pub(super) fn spoken_as(op: &str) -> Option<&str> {
    match op {
        "AVERAGE_POOL_2D" => Some("AvgPool"),
        "MAX_POOL_2D" => Some("MaxPool"),
        "CONCATENATION" => Some("Concat"),
        _ if op.contains(|c: char| c.is_lowercase()) => None,
        _ => twin(op),
    }
}

/// The cell of an operator that is a whole recurrent layer.
pub(crate) fn cell(op: &str) -> Option<Cell> {
    match op.rsplit('_').next().filter(|_| is_known(op))? {
        "LSTM" => Some(Cell::Lstm),
        "RNN" => Some(Cell::Simple),
        _ => None,
    }
}

/// TFLite puts a filter's output channels first.
pub(super) fn filter_axes(op: &str) -> Option<&'static [usize]> {
    match op {
        "CONV_2D" | "DEPTHWISE_CONV_2D" => Some(&[1, 2, 3, 0]),
        "TRANSPOSE_CONV" => Some(&[1, 2, 0, 3]),
        "FULLY_CONNECTED" => Some(&[1, 0]),
        _ => None,
    }
}

/// Whether a TensorFlow node's own name, without its scope, suggests that an operator was made from it.
pub(crate) fn may_be_made_from(op: &str, node: &str) -> bool {
    let node = node.to_ascii_lowercase();
    match traits(op).category {
        Category::Convolution => node.contains("conv") || node.starts_with("depthwise"),
        Category::Product => node.starts_with("matmul") || node.starts_with("einsum"),
        _ => node.starts_with(&op.to_ascii_lowercase()),
    }
}

pub(crate) fn traits(op: &str) -> OpTraits {
    let plain = OpTraits {
        dialect: Dialect::Lite,
        class: Class::Compute,
        category: Category::Other,
        platform: Platform::Any,
        effect: None,
    };
    match (row(op), op.strip_prefix(FLEX_PREFIX).map(OpTraits::of)) {
        (Some(row), _) => OpTraits { class: row.class, category: row.category, ..plain },
        (None, Some(flex)) => OpTraits { category: flex.category, effect: flex.effect, ..plain },
        (None, None) => plain,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_builtin_has_a_row() {
        let unknown: Vec<_> = builtins().iter().map(|op| op.name).filter(|op| !is_known(op)).collect();
        assert_eq!(unknown, ["CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"]);
    }

    #[test]
    fn operators_are_what_their_twins_are() {
        assert_eq!(["FLOOR_DIV", "FlexErf", "Erf"].map(twin), [Some("FloorDiv"), Some("Erf"), None]);
        assert_eq!(traits("LESS").class, Class::Operator(Operator::Below { or_equal: false }));
        assert_eq!(traits("BATCH_MATMUL").category, Category::Product);
        assert_eq!(traits("Const").class, Class::Compute);
    }
}
