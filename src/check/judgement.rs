//! Whose verdict a check gives, and what it does and does not cover.

use super::{CheckOptions, Ends, why_not_converted};
use crate::catalog::keras::{Family, Version};
use crate::catalog::{Converter, kernels_release, lite};
use crate::diagnostic::{Blocked, Diagnostic};
use crate::format::{Lite, Model};
use crate::graph::Op;
use crate::schema::Release;

/// A program that loads models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Consumer {
    /// TensorFlow Serving, and the C++ loader that it calls
    Serving,
    /// tf.saved_model.load, or Python's importers
    Python,
    /// load_model in Keras 3
    #[value(name = "keras3")]
    Keras3,
    /// load_model in Keras 2, which is the tf-keras package
    #[value(name = "keras2")]
    Keras2,
    /// The TFLite converter, with builtin ops only
    Tflite,
    /// tf2onnx, at its default opset
    Onnx,
    /// The TensorFlow.js converter
    Tfjs,
    /// jit_compile=True, on a CPU
    Xla,
}

impl Consumer {
    pub(super) fn blocked(self) -> Option<Blocked> {
        match self {
            Self::Serving => Some(Blocked::Serving),
            // Converters load the model in Python.
            Self::Python | Self::Tflite | Self::Onnx | Self::Tfjs | Self::Xla => Some(Blocked::Python),
            Self::Keras3 | Self::Keras2 => None,
        }
    }

    pub(super) fn keras(self) -> Option<Version> {
        match self {
            Self::Keras3 => Some(Version::Three),
            Self::Keras2 => Some(Version::Two),
            _ => None,
        }
    }

    /// The converter that it is, if it is one.
    pub fn converter(self) -> Option<Converter> {
        match self {
            Self::Tflite => Some(Converter::Tflite),
            Self::Onnx => Some(Converter::Onnx),
            Self::Tfjs => Some(Converter::Tfjs),
            Self::Xla => Some(Converter::Xla),
            _ => None,
        }
    }

    /// Whether someone would try to load this model with it.
    pub fn applies_to(self, model: &Model) -> bool {
        match self {
            Self::Serving | Self::Python => model.keras.is_none(),
            Self::Keras3 | Self::Keras2 => model.keras.is_some() || !model.keras_texts().is_empty(),
            Self::Tflite | Self::Onnx | Self::Tfjs | Self::Xla => why_not_converted(model).is_none(),
        }
    }
}

impl std::fmt::Display for Consumer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::Serving => "Serving",
            Self::Python => "Python",
            Self::Keras3 => "Keras 3",
            Self::Keras2 => "Keras 2",
            Self::Tflite | Self::Onnx | Self::Tfjs | Self::Xla => {
                self.converter().map_or("", Converter::target)
            }
        })
    }
}

/// What a check's verdict covers, in words.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Judgement {
    /// What was looked into, such as "loading and serving on TensorFlow 2.22, on a CPU".
    pub judged: String,
    /// What holds if there is no error, such as "loads and serves on TensorFlow 2.22, on a CPU".
    pub outcome: String,
    /// What was not looked into.
    pub not_judged: Vec<String>,
}

impl Judgement {
    /// The reach of a check with these options, which found these problems.
    pub fn new(model: &Model, options: &CheckOptions, problems: &[Diagnostic]) -> Self {
        if let Some(converter) = options.converter() {
            return Self::of_conversion(model, converter, options, problems);
        }
        if model.keras.is_some() || options.consumer.and_then(Consumer::keras).is_some() {
            return Self::of_keras(model, options, problems);
        }
        if let Some(lite) = &model.lite {
            return Self::of_lite(lite, options);
        }
        let release = options.target.unwrap_or_else(Release::newest);
        let stops = |blocked| problems.iter().any(|problem| problem.blocks == Some(blocked));
        let is_saved_model = model.format.is_servable;
        let (judged, outcome, left) = match model.format {
            format if format.is_servable => {
                let device = if stops(Blocked::Cpu) { "but may not run on a CPU" } else { "on a CPU" };
                let judged = match options.consumer {
                    Some(Consumer::Python) => "loading in Python",
                    _ => "loading and serving",
                };
                let on = format!("on TensorFlow {release}");
                let outcome = match (options.consumer, stops(Blocked::Serving), stops(Blocked::Python)) {
                    (Some(Consumer::Python), false, _) => format!("loads in Python {on}, {device}"),
                    (Some(Consumer::Python), true, _) | (None, true, false) => {
                        format!("loads in Python {on}, {device}, but does not serve")
                    }
                    (_, _, true) => format!("serves {on}, {device}, but does not load in Python"),
                    (_, _, false) => format!("loads and serves {on}, {device}"),
                };
                (format!("{judged} {on}, on a CPU"), outcome, "its results")
            }
            format if !format.has_graph => {
                ("reading the checkpoint".into(), "the checkpoint reads".into(), "any graph")
            }
            format if !format.is_for_tensorflow && options.target.is_none() => (
                "the graph and its weights".into(),
                "the graph is whole and its weights fit".into(),
                "its runtime's kernels",
            ),
            _ if model.from_runtime => {
                ("the record of the run".into(), "the record of the run is whole".into(), "loading")
            }
            _ => {
                let cpu = if stops(Blocked::Cpu) { ", but may not run on a CPU" } else { "" };
                let into = format!("into TensorFlow {release}");
                (
                    format!("importing {into}"),
                    format!("imports {into}{cpu}"),
                    "serving, which needs a SavedModel",
                )
            }
        };
        let mut not_judged = vec![left.to_owned()];
        if options.no_data {
            not_judged.push(if is_saved_model { "weights and vocabularies" } else { "weights" }.into());
        }
        if release.full_version() != kernels_release() && model.format.has_graph {
            not_judged.push(format!("the kernels of {release}"));
        }
        if !model.graph.definitions().supplied.is_empty() {
            not_judged.push("the kernels of custom ops".into());
        }
        if is_saved_model && problems.iter().any(|problem| problem.finding.code == super::rules::OUTSIDE.code)
        {
            not_judged.push("what it reaches outside its folder".into());
        }
        if model.tag_sets.len() > 1 {
            not_judged.push("its other meta graphs".into());
        }
        Self { judged, outcome, not_judged }
    }

    fn of_conversion(
        model: &Model,
        converter: Converter,
        options: &CheckOptions,
        problems: &[Diagnostic],
    ) -> Self {
        let is_unsure = problems.iter().any(|problem| super::is_doubt(problem.finding.code));
        let (doing, does, may, runtime) = match converter {
            Converter::Xla => ("compiling", "compiles", "may compile", "other devices than a CPU"),
            _ => ("converting", "converts", "may convert", "running what it writes"),
        };
        let with = format!("with {}", converter.program());
        let has_others = model.signatures().count() > Ends::signatures_taken(converter);
        let left = [
            Some(runtime),
            has_others.then_some("its other signatures"),
            options.no_data.then_some("weights"),
        ];
        Self {
            judged: format!("{doing} {with}"),
            outcome: format!("{} {with}", if is_unsure { may } else { does }),
            not_judged: left.into_iter().flatten().map(Into::into).collect(),
        }
    }

    fn of_keras(model: &Model, options: &CheckOptions, problems: &[Diagnostic]) -> Self {
        let has_weights = model.checkpoint().is_some();
        let (judged, outcome, left) = match options.consumer {
            Some(consumer) if let Some(version) = consumer.keras() => {
                let by = format!("in Keras {}, with load_model's defaults", version.release());
                let differs =
                    problems.iter().any(|problem| problem.finding.code == super::rules::DIFFERS.code);
                let but = if differs { ", but behaves otherwise" } else { "" };
                (format!("loading {by}"), format!("loads {by}{but}"), "its results")
            }
            Some(consumer) => (format!("whether {consumer} reads it"), String::new(), "its export"),
            None if !model.format.has_graph => {
                ("reading the weights".into(), "the weights read".into(), "any model")
            }
            None => (
                if has_weights {
                    "the layers, their weights and any code"
                } else {
                    "the layers and any code"
                }
                .into(),
                if has_weights {
                    "the layers are connected and their weights fit"
                } else {
                    "the layers are connected"
                }
                .into(),
                "loading, for which there are --for keras3 and --for keras2",
            ),
        };
        let mut not_judged = vec![left.to_owned()];
        let is_opaque = |op: &Op| matches!(Family::of(&op.name), Family::Lambda | Family::Unknown);
        if model.keras.is_some() && model.graph.ops().iter().any(is_opaque) {
            not_judged.push("what its Lambda or custom layers do and need".into());
        }
        if model.keras.as_ref().is_some_and(|keras| keras.unread_weights.is_some()) {
            not_judged.push("its weights, which were not read".into());
        }
        not_judged.extend(options.target.map(|release| format!("TensorFlow {release}")));
        not_judged.extend(options.no_data.then(|| "the values of weights".into()));
        Self { judged, outcome, not_judged }
    }

    fn of_lite(model: &Lite, options: &CheckOptions) -> Self {
        let on = format!("on LiteRT {}", lite::release());
        let has_custom_ops = model.runtime.custom_ops.iter().any(|op| !lite::has_custom_op(op));
        let given = match (model.runtime.flex_ops.is_empty(), has_custom_ops) {
            (true, false) => "",
            (true, true) => ", given its custom ops",
            (false, false) => ", given the Flex delegate",
            (false, true) => ", given the Flex delegate and its custom ops",
        };
        let mut not_judged =
            vec!["the types, shapes and options that each kernel takes".to_owned(), "its results".into()];
        not_judged.extend(options.no_data.then(|| "weights".into()));
        Self { judged: format!("loading {on}"), outcome: format!("loads {on}{given}"), not_judged }
    }
}
