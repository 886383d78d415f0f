//! What a converter would refuse, and the ways out.

use std::sync::Arc;

use super::{Context, Rule};
use crate::catalog::{Converter, OpenDims};
use crate::check::converters::{Conversion, Cut, Ends, Reason, RefusedNode, why_not_converted};
use crate::diagnostic::Finding;
use crate::graph::{Node, Origin, Port};
use crate::infer::Inference;

pub(super) const RULES: &[&Rule] = &[&FILE, &OP, &DTYPE, &USE, &SHAPE, &UNTRIED];

const FILE: Rule = Rule::error(
    "not-convertible",
    "The file is not one that converters take",
    "Converters take a SavedModel with a signature, or a frozen graph. Export a Keras model with `model.export`, and \
     `freeze` a graph that has variables.",
);

const OP: Rule = Rule::error(
    "unconvertible-op",
    "A converter lacks an op",
    "With `--for tflite`, `onnx`, `tfjs` or `xla`: the signature needs an op that the converter has no counterpart for. \
     `adapt` rewrites some ops with others, an option of the converter lets more in, and `extract` cuts off those that \
     only prepare the inputs. All but TensorFlow.js work out constants first, so an op on constants does not stop them.",
);

const DTYPE: Rule = Rule::error(
    "unconvertible-dtype",
    "A converter lacks an op for this dtype",
    "The converter has the op, but not for these dtypes. TFLite takes little in double, half or bfloat16, and XLA takes \
     no strings. `adapt` has such an op compute in float, with casts around it. It is better to export the model in \
     float32, and let the converter quantize it.",
);

const USE: Rule = Rule::error(
    "unconvertible-use",
    "A converter refuses this use of an op",
    "The converter has the op, but not with this value of an attr, at this rank, or with an input that is known only \
     when the model runs. Write that part of the model another way.",
);

const SHAPE: Rule = Rule::error(
    "needs-static-shape",
    "A converter needs a dim that is open",
    "The converter takes the op only if it knows these dims. Export the model with a fixed input shape; a batch of one is \
     often enough. `--input-shape` shows whether a shape would do. Recurrent layers keep their steps in tensor lists, \
     and TFLite must know the whole shape of a list's items.",
);

pub(in crate::check) const UNTRIED: Rule = Rule::warning(
    "untried-op",
    "The converter's verdict on an op is not known",
    "What each converter takes was recorded by running it on each op and dtype. This one could not be tried by itself, \
     so only converting the model will tell.",
);

pub(in crate::check) fn check(cx: &mut Context, shapes: &Inference) {
    let Some(converter) = cx.options.converter() else { return };
    if let Some(why) = why_not_converted(cx.model) {
        return cx.report_model(
            FILE.finding(why).about("format").help("export it as a SavedModel, with a signature"),
        );
    }
    let conversion = Conversion::new(shapes, converter);
    let blockers = conversion.blockers();
    let hard: Vec<_> =
        blockers.iter().filter(|blocker| blocker.is_certain() && blocker.recipe.is_none()).cloned().collect();
    let cut = if hard.is_empty() { Cut::default() } else { conversion.cut(&hard) };
    let extract = extract_command(cx, converter, &cut);
    // Blockers that are alike share their words.
    let mut findings = foldhash::HashMap::<_, Arc<Finding>>::default();
    for blocker in &blockers {
        let node = cx.graph.node(blocker.node);
        let extract = extract.as_deref().filter(|_| cut.removed.contains(&blocker.node));
        let key = (node.kind().id(), &blocker.reason, extract.is_some());
        let finding = findings.entry(key).or_insert_with(|| {
            let finding = describe(converter, node, blocker);
            match way_out(cx, converter, blocker, extract) {
                Some(help) => finding.help(help).into(),
                None => finding.into(),
            }
        });
        cx.report(blocker.node, finding.clone());
    }
}

fn describe(converter: Converter, node: Node, blocker: &RefusedNode) -> Finding {
    let (target, op) = (converter.target(), node.op());
    let subject = blocker.reason.subject(op);
    let (rule, message) = match &blocker.reason {
        Reason::Op => (&OP, format!("{target} has no {subject}")),
        Reason::DType(_) => (&DTYPE, format!("{target} has no {subject}")),
        Reason::Input(_) | Reason::Output(_) => (&DTYPE, format!("{target} has no {subject}")),
        Reason::Attrs(_)
        | Reason::Rank(_)
        | Reason::Broadcast(_)
        | Reason::GrowingList
        | Reason::LoopShape
        | Reason::BranchRanks => (&USE, format!("{target} has no {subject}")),
        Reason::Fed(input) => (&USE, format!("{target} takes {op} only with a constant '{input}'")),
        Reason::Open(dims, input) => {
            let dims = match dims {
                OpenDims::First => "first dim",
                OpenDims::Middle => "middle dims",
                OpenDims::Last => "last dim",
                OpenDims::Rank => "rank",
            };
            (&SHAPE, format!("{target} takes {op} only if it can tell the {dims} of '{input}'"))
        }
        Reason::ListShape => {
            (&SHAPE, format!("{target} takes {op} only if it can tell every dim of the items"))
        }
        Reason::NotFrozen => {
            (&FILE, format!("The graph has variables, and {target} takes only a frozen one"))
        }
        Reason::Untried(_) => (&UNTRIED, format!("{} was not tried on {subject}", converter.program())),
    };
    let lowered = blocker.lowered_to.map_or(String::new(), |op| format!(", since it would need {op}"));
    let finding = rule.finding(message + &lowered).about(subject);
    let cause = match (&blocker.reason, &blocker.recipe) {
        (_, Some(recipe)) => {
            recipe.losses.first().map(|loss| format!("it can be rewritten, but then {loss}"))
        }
        (Reason::Op, _) if node.kind().origin() != Origin::BuiltIn => Some("it is a custom op".into()),
        (Reason::Open(..) | Reason::ListShape, _) => Some("it follows from an open dim of the inputs".into()),
        _ => None,
    };
    Finding { cause, is_adaptable: blocker.recipe.is_some(), ..finding }
}

fn way_out(
    cx: &Context,
    converter: Converter,
    blocker: &RefusedNode,
    extract: Option<&str>,
) -> Option<String> {
    if blocker.recipe.is_some() {
        return Some(cx.edit_command("adapt", &format!("--for {}", converter.key())));
    }
    let option = converter.option().filter(|_| blocker.has_option).map(|option| match converter {
        Converter::Tflite if matches!(blocker.reason, Reason::ListShape | Reason::GrowingList) => {
            format!("add {option} to supported_ops, with _experimental_lower_tensor_list_ops off")
        }
        Converter::Tflite => format!("add {option} to supported_ops, and ship the Flex delegate"),
        _ => format!("convert with {option}"),
    });
    let own = match &blocker.reason {
        Reason::NotFrozen => return Some(cx.command("freeze", "-o frozen.pb")),
        _ if extract.is_some() => extract.map(|command| format!("{command} cuts it off")),
        Reason::Untried(_) => return Some("run the converter to find out".into()),
        Reason::Open(..) => Some("export with a fixed input shape".into()),
        Reason::ListShape => Some("export with a fixed batch size".into()),
        Reason::GrowingList => Some("give the TensorArray a size, and leave dynamic_size off".into()),
        Reason::LoopShape => {
            Some("start the variable at its full size, or collect in a TensorArray of fixed size".into())
        }
        Reason::BranchRanks => Some("reshape the branches' results to one rank".into()),
        Reason::Input(_) | Reason::Output(_) => Some("handle those outside the compiled function".into()),
        _ if option.is_some() => None,
        Reason::Fed(input) => {
            Some(format!("make '{input}' a constant, or fix the shapes that it follows from"))
        }
        Reason::Broadcast(_) => Some("give its inputs one shape first, with tf.broadcast_to".into()),
        Reason::DType(_) => Some("cast to another dtype first".into()),
        _ => Some("compute it with other ops, or outside the model".into()),
    };
    Some(Vec::from_iter(own.into_iter().chain(option)).join("; or "))
}

/// The command that makes a cut, if there is one to make.
fn extract_command(cx: &Context, converter: Converter, cut: &Cut) -> Option<String> {
    let list = |ports: &[Port]| {
        let names = ports.iter().filter_map(|&port| cx.graph.port_name(port));
        let names: Vec<_> = names.map(|name| name.replace(":0", "")).collect();
        shlex::try_quote(&names.join(",")).map(String::from).ok()
    };
    let outputs = match &cut.outputs[..] {
        _ if cut.removed.is_empty() => return None,
        [] => list(&Ends::new(cx.model, converter).outputs)?,
        outputs => list(outputs)?,
    };
    let inputs =
        if cut.inputs.is_empty() { String::new() } else { format!("--inputs {} ", list(&cut.inputs)?) };
    Some(cx.command("extract", &format!("{inputs}--outputs {outputs} -o core.pb")))
}
