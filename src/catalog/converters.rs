//! What each converter takes, from the tables that `scripts/ask_converters.py` writes.

use std::sync::LazyLock;

use super::has_xla_kernel;
use crate::tensor::DType;

/// A program that turns a TensorFlow model into something else.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Converter {
    /// `tf.lite.TFLiteConverter`, with builtin ops only.
    Tflite,
    /// tf2onnx, at its default opset.
    Onnx,
    /// `tensorflowjs_converter`.
    Tfjs,
    /// `jit_compile=True`, for a CPU.
    Xla,
}

/// A converter's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Taken,
    /// Taken only with [`Converter::option`].
    WithOption,
    Refused,
}

/// Which dims of a tensor are not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum OpenDims {
    First,
    Middle,
    Last,
    Rank,
}

/// Something that may hold of a node. Inputs go by the names that the op's definition gives them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Test {
    /// An attr has this value, which for a dtype is its number. `*` is any value but the default.
    Attr(&'static str, &'static str),
    /// The first input has this rank.
    Rank(usize),
    /// An input is not a constant.
    Fed(&'static str),
    /// Some dims of an input are not known.
    Open(OpenDims, &'static str),
    /// An input has another shape than the first.
    Broadcast(&'static str),
    /// The first input comes from this op.
    From(&'static str),
    /// Only this op reads the result.
    To(&'static str),
}

/// What a converter said of an op when all of some tests held.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Trial {
    pub tests: Vec<Test>,
    pub answer: Answer,
    /// The op that the converter made of this one, and then refused.
    pub lowered_to: Option<&'static str>,
}

/// A converter's table: its heading, and each op with the rest of its line, sorted by op.
struct Answers {
    heading: &'static str,
    ops: Vec<(&'static str, &'static str)>,
}

impl Answers {
    fn new(text: &'static str) -> Self {
        let mut lines = text.lines();
        let heading = lines.next().unwrap_or_default();
        Self { heading, ops: lines.filter_map(|line| line.split_once(' ')).collect() }
    }
}

impl Converter {
    /// Every converter.
    pub const ALL: [Self; 4] = [Self::Tflite, Self::Onnx, Self::Tfjs, Self::Xla];

    fn answers(self) -> &'static Answers {
        static TABLES: [LazyLock<Answers>; 4] = [
            LazyLock::new(|| Answers::new(include_str!("../../assets/converters/tflite.txt"))),
            LazyLock::new(|| Answers::new(include_str!("../../assets/converters/onnx.txt"))),
            LazyLock::new(|| Answers::new(include_str!("../../assets/converters/tfjs.txt"))),
            LazyLock::new(|| Answers::new(include_str!("../../assets/converters/xla.txt"))),
        ];
        &TABLES[self as usize]
    }

    /// The word that follows `--for`.
    pub fn key(self) -> &'static str {
        ["tflite", "onnx", "tfjs", "xla"][self as usize]
    }

    /// The name of what it converts to.
    pub fn target(self) -> &'static str {
        ["TFLite", "ONNX", "TensorFlow.js", "XLA"][self as usize]
    }

    /// The program that was asked, with its version.
    pub fn program(self) -> String {
        let name = ["TFLiteConverter", "tf2onnx", "tensorflowjs", "XLA in TensorFlow"][self as usize];
        format!("{name} {}", self.answers().heading.split(' ').next().unwrap_or_default())
    }

    /// The setting with which it takes more.
    pub fn option(self) -> Option<&'static str> {
        Some(self.answers().heading.split_once(' ')?.1)
    }

    /// Whether it works out constant expressions before it looks at their ops.
    pub(crate) fn folds_constants(self) -> bool {
        self != Self::Tfjs
    }

    /// What it said of an op's ordinary use, and then of other uses. Empty if it was never asked.
    pub(crate) fn trials(self, op: &str) -> Vec<Trial> {
        let ops = &self.answers().ops;
        let Ok(index) = ops.binary_search_by_key(&op, |entry| entry.0) else { return Vec::new() };
        ops[index].1.split(' ').filter_map(parse_trial).collect()
    }

    /// Whether it is known to take an op's ordinary use, with `attr` set to this dtype.
    pub(crate) fn takes(self, op: &str, attr: &str, dtype: DType) -> bool {
        let number = dtype.0.to_string();
        let trials = self.trials(op);
        if trials.first().is_none_or(|usual| usual.answer != Answer::Taken) {
            return false;
        }
        if self == Self::Xla {
            return has_xla_kernel(op, attr, dtype);
        }
        let tried = trials.iter().filter_map(|trial| match trial.tests[..] {
            [Test::Attr(name, value)] if name == attr => Some((value, trial.answer)),
            _ => None,
        });
        tried.clone().next().is_none() || tried.into_iter().any(|found| found == (&*number, Answer::Taken))
    }
}

fn parse_trial(text: &'static str) -> Option<Trial> {
    let mark = text.rfind(['+', '~', '-'])?;
    let answer = match text.as_bytes()[mark] {
        b'+' => Answer::Taken,
        b'~' => Answer::WithOption,
        _ => Answer::Refused,
    };
    let tests = text[..mark].split_terminator('&').map(parse_test).collect::<Option<_>>()?;
    Some(Trial { tests, answer, lowered_to: Some(&text[mark + 1..]).filter(|op| !op.is_empty()) })
}

fn parse_test(text: &'static str) -> Option<Test> {
    Some(match text.split_once('=')? {
        ("rank", rank) => Test::Rank(rank.parse().ok()?),
        ("fed", input) => Test::Fed(input),
        ("broadcast", input) => Test::Broadcast(input),
        ("from", op) => Test::From(op),
        ("to", op) => Test::To(op),
        ("open.first", input) => Test::Open(OpenDims::First, input),
        ("open.middle", input) => Test::Open(OpenDims::Middle, input),
        ("open.last", input) => Test::Open(OpenDims::Last, input),
        ("open.rank", input) => Test::Open(OpenDims::Rank, input),
        (attr, value) => Test::Attr(attr, value),
    })
}

/// Whether an op changes its input's sign, and does nothing else.
pub(crate) fn is_negation(op: &str) -> bool {
    op == "Neg"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::Release;

    #[test]
    fn the_tables_are_sorted_and_speak_of_real_attrs_and_inputs() {
        for converter in Converter::ALL {
            assert!(converter.answers().ops.is_sorted());
            for &(op, line) in &converter.answers().ops {
                let trials = converter.trials(op);
                assert_eq!(trials.len(), line.split(' ').count(), "{op} {line}");
                let def = Release::newest().op(op);
                let has_test = |test: &Test| match *test {
                    Test::Attr(name, _) => def.unwrap().attr.iter().any(|attr| attr.name == name),
                    Test::Fed(name) | Test::Open(_, name) | Test::Broadcast(name) => {
                        def.unwrap().input_arg.iter().any(|arg| arg.name == name)
                    }
                    Test::From(op) | Test::To(op) => Release::newest().op(op).is_some(),
                    Test::Rank(_) => true,
                };
                assert!(trials[0].tests.is_empty(), "{op}");
                assert!(trials.iter().flat_map(|trial| &trial.tests).all(has_test), "{op} {line}");
            }
        }
    }

    #[test]
    fn an_op_is_taken_by_dtype() {
        let takes = |op, dtype| Converter::ALL.map(|converter| converter.takes(op, "T", dtype));
        assert_eq!(takes("Tanh", DType::DOUBLE), [false, true, true, true]);
        assert_eq!(takes("Erfc", DType::FLOAT), [false, false, false, true]);
        assert_eq!(takes("NoSuchOp", DType::FLOAT), [false; 4]);
    }
}
