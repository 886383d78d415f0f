//! `signatures`: what a SavedModel can be called with.

use serde::{Serialize, Serializer};

use crate::command::{Command, CommandError, Workspace};
use crate::format::{Model, SignatureTensor, signature_tensors};
use crate::report::{Cell, Report, Table, Text, Tone};

/// List the signatures, with the tensors that each takes and gives
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Signatures {}

/// One way to call a model.
#[derive(Debug, Clone, Serialize)]
pub struct Signature {
    /// Its key, such as `serving_default`.
    #[serde(skip)]
    pub key: String,
    /// The serving method that it is for.
    pub method: String,
    /// What it takes.
    #[serde(serialize_with = "by_alias")]
    pub inputs: Vec<SignatureTensor>,
    /// What it gives.
    #[serde(serialize_with = "by_alias")]
    pub outputs: Vec<SignatureTensor>,
}

fn by_alias<S: Serializer>(tensors: &[SignatureTensor], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(tensors.iter().map(|tensor| (&tensor.alias, tensor)))
}

/// A model's signatures, the default one first.
#[derive(Debug, Clone)]
pub struct SignatureList(pub Vec<Signature>);

impl Serialize for SignatureList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|signature| (&signature.key, signature)))
    }
}

impl SignatureList {
    /// The signatures of a model.
    pub fn of(model: &Model) -> Self {
        let all = model.signatures().map(|(key, def)| Signature {
            key: key.into(),
            method: def.method_name.clone(),
            inputs: signature_tensors(&def.inputs),
            outputs: signature_tensors(&def.outputs),
        });
        Self(all.collect())
    }
}

impl Signature {
    /// Writes its key and up to `most` tensors of each side, each with a note on its shape.
    pub(super) fn write(&self, out: &mut Text, most: usize, note: &dyn Fn(&SignatureTensor) -> String) {
        out.put(Tone::Strong, "Signature ").put(Tone::Scope, &self.key);
        if !self.method.is_empty() {
            out.put(Tone::Dim, format_args!("  {}", self.method.trim_start_matches("tensorflow/serving/")));
        }
        out.end();
        let mut table = Table::default();
        for (side, tensors) in [("in", &self.inputs), ("out", &self.outputs)] {
            for tensor in tensors.iter().take(most) {
                let described = format!("{} {}", tensor.dtype, tensor.shape);
                table.row([
                    Cell::new(Tone::Dim, side),
                    Cell::new(Tone::Plain, &tensor.alias),
                    Cell::new(Tone::Type, described),
                    Cell::new(Tone::Dim, note(tensor)),
                    Cell::new(Tone::Dim, &tensor.tensor),
                ]);
            }
            if tensors.len() > most {
                table.row([
                    Cell::new(Tone::Dim, side),
                    Cell::new(Tone::Dim, format_args!("and {} more", tensors.len() - most)),
                ]);
            }
        }
        table.write(out, 2);
    }
}

impl Command for Signatures {
    type Report = SignatureList;

    fn run(self, workspace: &mut Workspace) -> Result<SignatureList, CommandError> {
        Ok(SignatureList::of(workspace.model()?))
    }
}

impl Report for SignatureList {
    fn text(&self, out: &mut Text) {
        if self.0.is_empty() {
            out.line(Tone::Plain, "This model has no signatures; `summary` lists its inputs and outputs.");
        }
        for (index, signature) in self.0.iter().enumerate() {
            if index > 0 {
                out.end();
            }
            signature.write(out, usize::MAX, &|_| String::new());
        }
    }
}
