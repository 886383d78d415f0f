//! Holds each kind of node to what a converter said of its op.

use super::lite;
use crate::catalog::{
    ARGUMENT_OP, Answer, Call, Class, Converter, DTYPE_ATTR, Device, Input, OpenDims, Test, Trial,
    has_xla_kernel, kernels,
};
use crate::check::rules::{chosen_by, kernel_takes};
use crate::format::Model;
use crate::graph::{Kind, Node, Origin};
use crate::proto::attr_value::Value;
use crate::tensor::{DType, Shape};

/// What was said of this rank is taken to hold for all above it.
pub(super) const HIGHEST_RANK: usize = 7;

/// What a converter minds about a node.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Reason {
    /// Its op, however it is used.
    Op,
    /// Its dtypes, as in `T=DT_DOUBLE`.
    DType(String),
    /// The values of some attrs, as in `padding="EXPLICIT"`.
    Attrs(String),
    /// The rank of its first input.
    Rank(usize),
    /// That this input is not a constant.
    Fed(&'static str),
    /// That some dims of this input are not known.
    Open(OpenDims, &'static str),
    /// That this input has another shape than the first.
    Broadcast(&'static str),
    /// That it makes a list, whose items have dims that are not known.
    ListShape,
    /// That it makes a list longer, as a TensorArray of dynamic size does.
    GrowingList,
    /// That it is a loop in which a variable changes shape.
    LoopShape,
    /// That it is a conditional whose branches give different ranks.
    BranchRanks,
    /// That the model takes a tensor of this dtype.
    Input(DType),
    /// That the model gives one.
    Output(DType),
    /// That it is a variable, in a file from which the converter reads no checkpoint.
    NotFrozen,
    /// Nothing that is known: it was never asked about the op, or about these dtypes of it.
    Untried(Option<String>),
}

impl Reason {
    /// What is refused of a node with this op, in a few words.
    pub(in crate::check) fn subject(&self, op: &str) -> String {
        match self {
            Self::Op | Self::Untried(None) => op.into(),
            Self::DType(with) | Self::Attrs(with) | Self::Untried(Some(with)) => format!("{op} with {with}"),
            Self::Rank(_) => format!("{op} of this rank"),
            Self::Broadcast(_) => format!("{op} that broadcasts"),
            Self::Fed(input) => format!("{op} with a varying '{input}'"),
            Self::Open(..) | Self::ListShape => format!("{op} with open dims"),
            Self::GrowingList => format!("{op} that grows its list"),
            Self::LoopShape => format!("{op} in which a variable changes shape"),
            Self::BranchRanks => format!("{op} whose branches give different ranks"),
            Self::Input(dtype) => format!("{dtype} inputs"),
            Self::Output(dtype) => format!("{dtype} outputs"),
            Self::NotFrozen => "unfrozen variables".into(),
        }
    }
}

/// An answer other than yes. It is of every node of its kind, unless its reason is a shape or an input.
#[derive(Debug, Clone)]
pub(super) struct Refusal {
    pub reason: Reason,
    pub answer: Answer,
    pub lowered_to: Option<&'static str>,
    /// The neighbours between which the converter takes the op after all.
    pub unless: Vec<Vec<Test>>,
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self { reason, answer: Answer::Refused, lowered_to: None, unless: Vec::new() }
    }
}

/// The refusals that each kind may meet, worked out when it first comes up.
pub(super) struct Suspicions {
    converter: Converter,
    reads_variables: bool,
    by_op: Vec<Option<Vec<Trial>>>,
    /// By kind index: for a node that runs, and for one that is fed.
    by_kind: Vec<[Option<Vec<Refusal>>; 2]>,
}

impl Suspicions {
    pub fn new(model: &Model, converter: Converter) -> Self {
        let graph = &model.graph;
        let reads_variables = match converter {
            Converter::Xla => true,
            Converter::Onnx => model.meta.is_some(),
            Converter::Tflite | Converter::Tfjs => model.format.is_servable,
        };
        Self {
            converter,
            reads_variables,
            by_op: vec![None; graph.ops().len()],
            by_kind: vec![[None, None]; graph.kinds().len()],
        }
    }

    /// The gravest comes first.
    pub fn of(&mut self, kind: Kind, is_fed: bool) -> &[Refusal] {
        let converter = self.converter;
        self.by_kind[kind.id().index()][usize::from(is_fed)].get_or_insert_with(|| {
            let is_structure = kind.direct_callee().is_some()
                || matches!(kind.class(), Class::Input(Input::Placeholder | Input::Argument));
            if is_fed {
                let dtype = kind.signature().and_then(|signature| signature.outputs.dtype(0));
                Vec::from_iter(
                    dtype.filter(|&dtype| !passes(converter, dtype)).map(|dtype| Reason::Input(dtype).into()),
                )
            } else if kind.class().is_variable() && !self.reads_variables {
                vec![Reason::NotFrozen.into()]
            } else if is_structure {
                Vec::new()
            } else {
                let trials =
                    self.by_op[kind.op_id().index()].get_or_insert_with(|| converter.trials(kind.op()));
                refusals(converter, kind, trials)
            }
        })
    }
}

/// Whether a converter lets a model take and give tensors of a dtype.
pub(super) fn passes(converter: Converter, dtype: DType) -> bool {
    converter != Converter::Xla || has_xla_kernel(ARGUMENT_OP, DTYPE_ATTR, dtype.base())
}

fn refusals(converter: Converter, kind: Kind, trials: &[Trial]) -> Vec<Refusal> {
    if kind.origin() != Origin::BuiltIn && trials.is_empty() {
        // The few custom ops that a converter has code for are in its table.
        return vec![Reason::Op.into()];
    }
    let refusal = |trial: &Trial, reason| Refusal {
        reason,
        answer: trial.answer,
        lowered_to: trial.lowered_to,
        unless: Vec::new(),
    };
    let kernel_refusal = (converter == Converter::Xla).then(|| without_xla_kernel(kind)).flatten();
    let others = match (trials, kernel_refusal) {
        ([usual, patterns @ ..], _) if usual.answer != Answer::Taken => {
            let unless = patterns.iter().map(|pattern| pattern.tests.clone()).collect();
            return vec![Refusal { unless, ..refusal(usual, Reason::Op) }];
        }
        (_, Some(reason)) => return vec![reason.into()],
        ([], None) if converter == Converter::Xla => &[],
        ([], None) => return vec![Reason::Untried(None).into()],
        ([_, others @ ..], None) => others,
    };
    let refused = others.iter().filter(|trial| trial.answer != Answer::Taken);
    let mut found: Vec<_> =
        refused.filter_map(|trial| Some(refusal(trial, reason(kind, &trial.tests)?))).collect();
    found.extend(beyond_trials(converter, kind));
    found.extend(untried_dtype(kind, others).map(|dtype| Reason::Untried(Some(dtype)).into()));
    found
}

/// What a converter minds, though no trial of a single op shows it.
fn beyond_trials(converter: Converter, kind: Kind) -> Option<Refusal> {
    if converter == Converter::Xla {
        return match kind.class().call()? {
            Call::While => Some(Reason::LoopShape.into()),
            Call::If | Call::Case => Some(Reason::BranchRanks.into()),
            Call::Direct => None,
        };
    }
    let reason = match () {
        () if converter != Converter::Tflite => return None,
        () if lite::makes_empty_list(kind) => Reason::ListShape,
        () if lite::grows_list(kind) => Reason::GrowingList,
        () if lite::has_odd_equation(kind) => Reason::Attrs(describe(kind, "equation")),
        () => Reason::Attrs(describe(kind, lite::odd_window(kind)?)),
    };
    Some(Refusal { answer: Answer::WithOption, ..reason.into() })
}

fn without_xla_kernel(kind: Kind) -> Option<Reason> {
    // These are gone, or have become conditionals and loops, before any kernel is looked for.
    if matches!(kind.class(), Class::Flow(_) | Class::Variable(_) | Class::Input(_)) {
        return None;
    }
    let mut all = kernels(kind.op());
    all.retain(|kernel| kernel.device == Device::Xla);
    let is_taken = all.iter().any(|kernel| kernel_takes(kernel, kind.attrs()));
    (!is_taken).then(|| if all.is_empty() { Reason::Op } else { Reason::DType(chosen_by(&all, kind)) })
}

/// What a trial says of a kind, unless its attrs are not those that were tried.
fn reason(kind: Kind, tests: &[Test]) -> Option<Reason> {
    let mut shown = Vec::new();
    let mut is_dtype = true;
    for test in tests {
        match *test {
            Test::Rank(rank) => return Some(Reason::Rank(rank)),
            Test::Fed(input) => return Some(Reason::Fed(input)),
            Test::Open(dims, input) => return Some(Reason::Open(dims, input)),
            Test::Broadcast(input) => return Some(Reason::Broadcast(input)),
            Test::Attr(name, value) if has_value(kind, name, value) => {
                is_dtype &= kind.attrs().dtype(name).is_ok();
                shown.push(describe(kind, name));
            }
            Test::Attr(..) | Test::From(_) | Test::To(_) => return None,
        }
    }
    Some(if is_dtype { Reason::DType(shown.join(", ")) } else { Reason::Attrs(shown.join(", ")) })
}

fn describe(kind: Kind, attr: &str) -> String {
    format!("{attr}={}", kind.attr_summary(attr).unwrap_or_default())
}

fn has_value(kind: Kind, attr: &str, value: &str) -> bool {
    let attrs = kind.attrs();
    match attrs.get(attr).and_then(|attr| attr.value.as_ref()) {
        _ if value == "*" => attrs.own(attr).is_some() && !attrs.restates_default(attr),
        Some(Value::Type(dtype)) => value.parse() == Ok(DType(*dtype).base().0),
        Some(Value::I(number)) => value.parse() == Ok(*number),
        Some(Value::B(holds)) => value.parse() == Ok(*holds),
        Some(Value::S(text)) => value.as_bytes() == text,
        _ => false,
    }
}

/// A dtype of the kind's that is not among those that were tried for its attr.
fn untried_dtype(kind: Kind, trials: &[Trial]) -> Option<String> {
    let tried = trials.iter().filter_map(|trial| match trial.tests[..] {
        [Test::Attr(name, value)] => Some((name, value)),
        _ => None,
    });
    // A handle is only passed along.
    let is_data = |dtype| dtype != DType::RESOURCE && dtype != DType::VARIANT;
    let mut names =
        tried.clone().map(|test| test.0).filter(|name| kind.attrs().dtype(name).is_ok_and(is_data));
    let mut last = "";
    let is_untried = |name: &&'static str| {
        std::mem::replace(&mut last, name) != *name
            && !tried.clone().any(|test| test.0 == *name && has_value(kind, name, test.1))
    };
    names.find(is_untried).map(|name| describe(kind, name))
}

/// Whether a node has the neighbour that a test asks for.
pub(super) fn has_neighbour(node: Node, test: Test) -> bool {
    match test {
        Test::From(op) => node.input_node(0).is_some_and(|source| source.behind_pass_throughs().op() == op),
        Test::To(op) => node.consumers().iter().all(|edge| node.graph().node(edge.node).op() == op),
        _ => false,
    }
}

pub(super) fn is_open(shape: &Shape, which: OpenDims) -> bool {
    let Some(dims) = shape.dims() else { return true };
    let part = match which {
        OpenDims::First => dims.get(..1),
        OpenDims::Middle => dims.get(1..dims.len().saturating_sub(1)),
        OpenDims::Last => dims.get(dims.len().saturating_sub(1).max(1)..),
        OpenDims::Rank => None,
    };
    part.unwrap_or_default().iter().any(|dim| dim.known().is_none())
}
