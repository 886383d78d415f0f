//! `signatures`: what a SavedModel can be called with.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::command::{Command, CommandError, Workspace};
use crate::format::{Model, SignatureTensor, signature_tensors};
use crate::graph::Port;
use crate::report::{Cell, Report, Table, Text, Tone};
use crate::serving::{Content, Contents, Feature};
use crate::tensor::DType;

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
    /// What its string inputs hold, by alias, where the graph tells.
    pub holds: BTreeMap<String, Content>,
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
        let contents = Contents::new(model);
        let holds = |input: &SignatureTensor| {
            let (node, slot) =
                model.graph.find_tensor(&input.tensor).filter(|_| input.dtype == DType::STRING)?;
            Some((input.alias.clone(), contents.of(Port::new(node.id(), slot.unwrap_or(0)))?))
        };
        let all = model.signatures().map(|(key, def)| {
            let inputs = signature_tensors(&def.inputs);
            Signature {
                key: key.into(),
                method: def.method_name.clone(),
                holds: inputs.iter().filter_map(holds).collect(),
                inputs,
                outputs: signature_tensors(&def.outputs),
            }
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
        write_contents(out, self.holds.iter().take(most), most);
    }
}

/// Says what each input holds, with up to `most` features of an example.
pub(crate) fn write_contents<'a>(
    out: &mut Text,
    all: impl Iterator<Item = (&'a String, &'a Content)>,
    most: usize,
) {
    for (name, content) in all {
        let features = content.features().unwrap_or_default();
        let colon = if features.is_empty() { "" } else { ":" };
        out.plain("  ")
            .plain(name)
            .put(Tone::Dim, " holds ")
            .wrapped(Tone::Plain, &format!("{content}{colon}"))
            .end();
        let row = |feature: &Feature| {
            let presence = match &feature.default {
                Some(default) => format!("default {:.40}", default.to_string()),
                None if feature.required => "required".into(),
                None => "optional".into(),
            };
            let list = if feature.is_list { " list" } else { "" };
            vec![
                Cell::new(Tone::Plain, &feature.name),
                Cell::new(Tone::Type, format_args!("{} {}", feature.dtype, feature.shape)),
                Cell::new(if feature.required { Tone::Plain } else { Tone::Dim }, presence + list),
                Cell::new(Tone::Dim, feature.holds.as_ref().map(Content::to_string).unwrap_or_default()),
            ]
        };
        features.iter().take(most).map(row).collect::<Table>().write(out, 4);
        if features.len() > most {
            out.line(Tone::Dim, format_args!("    and {} more", features.len() - most));
        }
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
