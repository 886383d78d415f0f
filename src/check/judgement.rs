//! Whose verdict a check gives, and what it does and does not cover.

use super::CheckOptions;
use crate::catalog::{kernels_release, lite};
use crate::diagnostic::{Blocked, Diagnostic};
use crate::format::{Lite, Model};
use crate::schema::Release;

/// A program that loads models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Consumer {
    /// TensorFlow Serving, and the C++ loader that it calls
    Serving,
    /// tf.saved_model.load, or Python's importers
    Python,
}

impl Consumer {
    pub(super) fn blocked(self) -> Blocked {
        match self {
            Self::Serving => Blocked::Serving,
            Self::Python => Blocked::Python,
        }
    }
}

impl std::fmt::Display for Consumer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::Serving => "Serving",
            Self::Python => "Python",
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
                    (None, true, true) => format!("both Serving and Python refuse it {on}; see --for"),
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
            vec!["the types and options that each kernel takes".to_owned(), "its results".into()];
        not_judged.extend(options.no_data.then(|| "weights".into()));
        Self { judged: format!("loading {on}"), outcome: format!("loads {on}{given}"), not_judged }
    }
}
