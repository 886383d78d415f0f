//! What LiteRT refuses in a TFLite model, and what makes one hard to deploy.

use super::{Context, Rule};
use crate::catalog::lite::{self, FLEX_PREFIX};
use crate::catalog::{Category, Class, Dialect};
use crate::diagnostic::{Finding, NODE};
use crate::format::{Lite, LiteFault, LiteFaultKind, computes_in_float};
use crate::graph::{Kind, Node, NodeId};
use crate::infer::{Conflict, ConflictKind};
use crate::tensor::DType;

pub(super) const RULES: &[&Rule] =
    &[&STRUCTURE, &OP, &WIRING, &TENSOR, &QUANTIZATION, &OPERANDS, &LOADER, &CUSTOM, &FLEX, &FLOAT];

const STRUCTURE: Rule = Rule::error(
    "lite-structure",
    "A TFLite file refers to a part that it lacks",
    "Operators and signatures name tensors, op codes and subgraphs by number. One of those numbers leads nowhere, or \
     the file is of another schema. It was damaged, or a script changed one list and not the others. Convert it again.",
);

const OP: Rule = Rule::error(
    "lite-op",
    "LiteRT has no kernel for a builtin op",
    "The file needs an op, or a version of one, that this release of LiteRT lacks. A newer converter wrote it, or it is \
     meant for a delegate. Use a newer runtime, or convert it with the release that matches yours.",
);

const WIRING: Rule = Rule::error(
    "lite-wiring",
    "A TFLite operator's inputs or outputs are wrong",
    "Operators run in the file's order, so each input must be fed, stored or computed before. This one has too few or \
     too many inputs, reads a tensor that has no value, or calls a subgraph that does not fit it. Convert it again.",
);

const TENSOR: Rule = Rule::error(
    "lite-tensor",
    "A TFLite tensor's type or bytes are wrong",
    "A constant has fewer bytes than its shape needs, or its bytes lie outside the file, or its type is unknown. Most \
     often the file was cut short. Get it again.",
);

const QUANTIZATION: Rule = Rule::error(
    "lite-quantization",
    "A tensor's scales do not fit it",
    "A quantized tensor has one scale and zero point, or one of each for every channel of one of its axes. Early \
     converters gave a bias the axis of its filter; TFLite Micro takes that, and LiteRT does not. Convert it again.",
);

const OPERANDS: Rule = Rule::error(
    "lite-operands",
    "A TFLite operator cannot take its tensors",
    "LiteRT checks shapes, types and options when it allocates tensors, and this operator fails that. If \
     `--input-shape` was given, the model cannot be resized so. Otherwise the file was changed after conversion.",
);

const LOADER: Rule = Rule::error(
    "lite-loader",
    "TensorFlow's loaders do not read TFLite files",
    "`--target` and `--for` asked for the verdict of TensorFlow or Serving, which load only graphs and SavedModels. \
     Leave them out for LiteRT's verdict, or check the model that this one was converted from.",
);

const CUSTOM: Rule = Rule::warning(
    "lite-custom-op",
    "A TFLite model uses a custom op",
    "LiteRT opens the file, and then fails with \"Encountered unresolved custom op\" unless the application has \
     registered a kernel of that name, or a delegate takes the op over.",
);

const FLEX: Rule = Rule::warning(
    "lite-flex-op",
    "A TFLite model uses one of TensorFlow's ops",
    "The converter had no builtin for it and was allowed SELECT_TF_OPS. The application must link the Flex delegate, \
     which adds megabytes, and which microcontrollers and most accelerators lack. Rewrite that part of the model with \
     ops that have builtins.",
);

const FLOAT: Rule = Rule::warning(
    "lite-float-op",
    "An integer model computes an op in floats",
    "The converter had no integer kernel for it, and put DEQUANTIZE and QUANTIZE around it. Integer-only accelerators \
     leave it, and often all that follows, to the CPU. Converting with TFLITE_BUILTINS_INT8 alone makes this an error.",
);

pub(super) fn check(cx: &mut Context, lite: &Lite, conflicts: Vec<Conflict>) {
    if cx.options.target.is_some() || cx.options.consumer.is_some() {
        let finding = LOADER.finding("This is a TFLite model, which only LiteRT loads");
        return cx.report_model(finding.help("leave out --target and --for"));
    }
    for fault in &lite.faults {
        let node = fault.node.as_ref().and_then(|name| cx.graph.find(name));
        report(cx, node.map(|node| node.id()), of_fault(fault));
    }
    // A fault of the file is the likely cause of any conflict.
    for conflict in
        conflicts.iter().filter(|conflict| conflict.kind == ConflictKind::Inputs && lite.faults.is_empty())
    {
        let op = cx.graph.node(conflict.node).op();
        let shapes: Vec<_> = conflict.inputs.iter().map(ToString::to_string).collect();
        let finding = OPERANDS.finding(format!("{op} '{NODE}' fails to prepare: {}", conflict.reason));
        cx.report(conflict.node, finding.cause(format!("its inputs have the shapes {}", shapes.join(", "))));
    }
    unscaled_filters(cx);
    cx.report_kinds(|_, kind, _| needs(kind, lite));
    if lite.quantization.float_ops > 0 {
        cx.report_kinds(|_, kind, _| {
            let message = || format!("{} '{NODE}' computes in floats, in an integer model", kind.op());
            computes_in_float(kind).then(|| FLOAT.finding(message()).about(kind.op()))
        });
    }
}

/// LiteRT reads every subgraph, so a fault counts even in one that nothing calls.
fn report(cx: &mut Context, node: Option<NodeId>, finding: Finding) {
    cx.report_at(node.filter(|&node| cx.reach.is_reached(cx.graph.node(node).body().id())), finding);
}

fn of_fault(fault: &LiteFault) -> Finding {
    let rule = match fault.kind {
        LiteFaultKind::Structure => STRUCTURE,
        LiteFaultKind::Op => return OP.finding(&fault.message).about(&fault.message),
        LiteFaultKind::Wiring => WIRING,
        LiteFaultKind::Tensor => TENSOR,
        LiteFaultKind::Quantization => QUANTIZATION,
    };
    rule.finding(&fault.message)
}

/// An integer convolution cannot do without its filter's scales.
fn unscaled_filters(cx: &mut Context) {
    let is_narrow =
        |node: Node| matches!(node.output_dtype(0), Some(DType::INT8 | DType::UINT8 | DType::INT16));
    let graph = cx.graph;
    for node in
        graph.nodes().filter(|&node| node.category() == Category::Convolution && lite::is_known(node.op()))
    {
        let filter = node.input_node(1).filter(|filter| filter.class() == Class::Constant);
        if is_narrow(node)
            && filter.is_some_and(|filter| is_narrow(filter) && filter.kind().quantization(0).is_none())
        {
            let message = format!("{} '{NODE}' computes in integers, and its filter has no scale", node.op());
            cx.report(node.id(), QUANTIZATION.finding(message));
        }
    }
}

/// What an operator needs that LiteRT does not come with.
fn needs(kind: Kind, model: &Lite) -> Option<Finding> {
    let op = kind.op();
    let is_custom =
        [op, op.trim_start_matches("CUSTOM_")].iter().any(|&name| model.runtime.custom_ops.contains(name));
    let is_foreign = kind.traits().dialect == Dialect::Lite && !lite::is_known(op);
    if !is_foreign || !(is_custom || op.starts_with(FLEX_PREFIX)) || lite::has_custom_op(op) {
        return None;
    }
    let finding = match op.strip_prefix(FLEX_PREFIX) {
        Some(own) => {
            FLEX.finding(format!("{op} '{NODE}' needs the Flex delegate, to run TensorFlow's {own}"))
        }
        None => {
            CUSTOM.finding(format!("'{NODE}' is the custom op {op}, which the application must register"))
        }
    };
    Some(finding.about(op))
}
