//! What a TFLite file says beside its graph.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use serde::Serialize;

use crate::catalog::{Class, lite};
use crate::graph::{Kind, Port};
use crate::report::{byte_size, counted};
use crate::schema::Ports;
use crate::source::Span;
use crate::tensor::{DType, Quantization, Shape, Tensor, TensorError, TensorHandle};

/// What a TFLite file says beside its graph.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Lite {
    /// What its writer says of it, such as "MLIR Converted.".
    pub description: String,
    /// How it is quantized.
    pub quantization: Scheme,
    /// What it needs to run.
    pub runtime: Runtime,
    /// What its metadata states, such as its `name` and `license`.
    pub metadata: BTreeMap<&'static str, String>,
    /// How the metadata says that inputs are to be normalised.
    pub normalization: Vec<Normalization>,
    /// The files that are packed with it, such as labels.
    pub files: Vec<PackedFile>,
    /// How many tensors are stored sparse.
    pub sparse_tensors: usize,
    /// The inputs of its first subgraph, in the file's order.
    #[serde(skip)]
    pub inputs: Vec<End>,
    /// The outputs, likewise.
    #[serde(skip)]
    pub outputs: Vec<End>,
    /// Each entry of metadata, by its name.
    #[serde(skip)]
    pub(crate) entries: Vec<(String, Span)>,
    /// What LiteRT would refuse.
    #[serde(skip)]
    pub(crate) faults: Vec<LiteFault>,
}

/// An input or an output of a subgraph.
#[derive(Debug, Clone)]
pub struct End {
    /// The name of its tensor.
    pub name: String,
    /// Where that is in the graph.
    pub port: Port,
    /// The shape that the file states. Inference may know more.
    pub shape: Shape,
    /// How its integers stand for real numbers.
    pub quantization: Option<Quantization>,
}

/// How a model is quantized.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Scheme {
    /// The narrow dtypes that weights are stored in. Biases are left out.
    pub weights: BTreeSet<DType>,
    /// Whether any weights have a scale for each channel or block.
    pub per_channel: bool,
    /// The dtypes of the quantized tensors that it takes and computes.
    pub activations: BTreeSet<DType>,
    /// How many operators compute in floats although others are quantized.
    pub float_ops: usize,
}

/// What a model needs to run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Runtime {
    /// The oldest release of TensorFlow Lite that runs it, if it says.
    pub oldest: Option<String>,
    /// The TensorFlow ops that it leaves to the Flex delegate.
    pub flex_ops: BTreeSet<String>,
    /// The custom ops that it uses.
    pub custom_ops: BTreeSet<String>,
}

/// An input is to be given `(value - mean) / std`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Normalization {
    /// The name of its tensor.
    pub input: String,
    /// One, or one for each channel.
    pub mean: Vec<f32>,
    /// Likewise.
    pub std: Vec<f32>,
}

/// A file in the zip archive that follows a model.
#[derive(Debug, Clone, Serialize)]
pub struct PackedFile {
    /// Its name.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// The CRC-32 of its content.
    pub crc32: u32,
    #[serde(skip)]
    pub(super) archive: Span,
}

/// The rule of `check` that a [`LiteFault`] falls under.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LiteFaultKind {
    /// An index leads nowhere, or the file is not laid out as LiteRT demands.
    Structure,
    /// LiteRT has no kernel for a builtin in that version.
    Op,
    /// An operator's inputs or outputs are wrong.
    Wiring,
    /// A tensor's type or bytes are wrong.
    Tensor,
    Quantization,
}

impl LiteFaultKind {
    /// Whether the graph may lack something that the file was meant to hold.
    pub fn hides_something(self) -> bool {
        matches!(self, Self::Structure | Self::Tensor)
    }
}

/// Something in a file that LiteRT refuses.
#[derive(Debug, Clone)]
pub(crate) struct LiteFault {
    pub kind: LiteFaultKind,
    /// The full name of the node, if it concerns one.
    pub node: Option<String>,
    pub message: String,
}

impl PackedFile {
    /// Its lines, as a vector of strings.
    pub fn lines(&self) -> Result<TensorHandle, TensorError> {
        const LONGEST: u64 = 16 << 20;
        let invalid = |why: &dyn std::fmt::Display| TensorError::Invalid(why.to_string());
        let mut archive = zip::ZipArchive::new(self.archive.reader()).map_err(|error| invalid(&error))?;
        let file = archive.by_name(&self.name).map_err(|error| invalid(&error))?;
        let mut text = Vec::new();
        file.take(LONGEST + 1).read_to_end(&mut text).map_err(|error| invalid(&error))?;
        if text.len() as u64 > LONGEST {
            return Err(invalid(&format_args!(
                "it is longer than {}; unzip the model to get it",
                byte_size(LONGEST)
            )));
        }
        let lines: Vec<_> =
            String::from_utf8_lossy(&text).lines().map(|line| line.as_bytes().to_vec()).collect();
        Ok(TensorHandle::new(Tensor::from_vec(vec![lines.len()], lines)?))
    }
}

/// Whether an operator takes or gives floats, other than to convert them.
pub(crate) fn computes_in_float(kind: Kind) -> bool {
    let is_plain = matches!(kind.class(), Class::Compute | Class::Operator(_)) && lite::is_known(kind.op());
    let has_floats = |ports: &Ports| ports.has(DType::is_float);
    is_plain
        && kind.signature().is_some_and(|ports| {
            !ports.inputs.is_empty() && (has_floats(&ports.inputs) || has_floats(&ports.outputs))
        })
}

/// The first few, with commas between them.
fn listed(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    const MOST: usize = 12;
    let more = items.len().saturating_sub(MOST);
    let shown: Vec<_> = items.take(MOST).map(|item| item.to_string()).collect();
    shown.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

impl std::fmt::Display for Scheme {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let dtypes =
            |set: &BTreeSet<DType>| set.iter().map(DType::to_string).collect::<Vec<_>>().join(" and ");
        let mut parts = Vec::new();
        if !self.weights.is_empty() {
            let scales = if self.per_channel { " scaled per channel" } else { "" };
            parts.push(format!("{} weights{scales}", dtypes(&self.weights)));
        }
        if self.activations.is_empty() && parts.is_empty() {
            return f.write_str("no");
        } else if self.activations.is_empty() {
            parts.push("float activations".into());
        } else {
            parts.push(format!("{} activations", dtypes(&self.activations)));
            parts.extend(
                (self.float_ops > 0).then(|| format!("{} left in float", counted(self.float_ops, "op"))),
            );
        }
        f.write_str(&parts.join(", "))
    }
}

impl std::fmt::Display for Runtime {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.oldest {
            Some(version) => write!(f, "TensorFlow Lite {version} or later")?,
            None => f.write_str("the file does not state its oldest version")?,
        }
        if !self.flex_ops.is_empty() {
            write!(f, "; the Flex delegate for {}", listed(self.flex_ops.iter()))?;
        }
        if !self.custom_ops.is_empty() {
            write!(f, "; custom ops {}", listed(self.custom_ops.iter()))?;
        }
        Ok(())
    }
}

/// ` + 3`, ` - 3`, or nothing for zero.
fn plus(number: i128) -> String {
    match number {
        0 => String::new(),
        1.. => format!(" + {number}"),
        _ => format!(" - {}", -number),
    }
}

impl End {
    fn how_to_scale(&self, is_input: bool) -> Option<String> {
        let quantization = self.quantization.as_ref()?;
        let formula = match quantization.uniform() {
            Some((scale, zero)) if is_input => format!("feed round(real / {scale}){}", plus(zero.into())),
            Some((scale, 0)) => format!("real = stored * {scale}"),
            Some((scale, zero)) => format!("real = (stored{}) * {scale}", plus(-i128::from(zero))),
            None => quantization.to_string(),
        };
        Some(format!("{}: {formula}", self.name))
    }
}

impl Lite {
    /// The entry of metadata that gives [`Runtime::oldest`].
    pub(crate) const OLDEST_RUNTIME: &str = "min_runtime_version";

    /// What a summary says of it, as labels and lines. A line with no label goes on from the one before.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        const MOST_LINES: usize = 8;
        let mut facts = Vec::new();
        let mut add = |label, mut lines: Vec<String>| {
            if lines.len() > MOST_LINES {
                let more = lines.drain(MOST_LINES - 1..).count();
                lines.push(format!("and {more} more"));
            }
            facts.extend(std::iter::chain([label], std::iter::repeat("")).zip(lines));
        };
        add("Quantized", vec![self.quantization.to_string()]);
        let inputs = self.inputs.iter().filter_map(|end| end.how_to_scale(true));
        add("Scaling", inputs.chain(self.outputs.iter().filter_map(|end| end.how_to_scale(false))).collect());
        let normalised = self.normalization.iter().map(|Normalization { input, mean, std }| {
            format!("{input}: real = (value - {}) / {}", numbers(mean), numbers(std))
        });
        add("Normalise", normalised.collect());
        add(
            "Sparse",
            Vec::from_iter((self.sparse_tensors > 0).then(|| counted(self.sparse_tensors, "tensor"))),
        );
        add("Runtime", vec![self.runtime.to_string()]);
        add("Metadata", self.metadata.iter().map(|(key, value)| format!("{key}: {value:.200}")).collect());
        add(
            "Packed",
            self.files.iter().map(|file| format!("{} ({})", file.name, byte_size(file.bytes))).collect(),
        );
        facts
    }
}

fn numbers(values: &[f32]) -> String {
    if let [only] = values { only.to_string() } else { format!("[{}]", listed(values.iter())) }
}
