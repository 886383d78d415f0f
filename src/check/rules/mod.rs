//! The rules. Each file holds a few related ones, with their explanations and tests.

mod attrs;
mod colocation;
mod converters;
mod cycles;
mod devices;
mod edges;
mod effects;
mod file;
mod functions;
mod keras;
mod keras_loaders;
mod kernels;
mod lite;
mod loader;
mod names;
mod objects;
mod ops;
mod python;
mod serving;
mod shapes;
mod signatures;
mod startup;
mod training;
mod variables;
mod weights;
mod xla;

pub(super) use converters::{UNTRIED, check as check_conversion};
pub(super) use effects::OUTSIDE;
pub(super) use keras_loaders::{DIFFERS, check_saved_model, refuse_format};
pub(super) use kernels::{chosen_by, takes as kernel_takes};

use super::Context;
use crate::diagnostic::{Finding, NODE, Severity};
use crate::format::{Keras, Lite};
use crate::infer::{Conflict, Inference};
use crate::proto::OpDef;
use crate::proto::fault::ParseFault;
use crate::schema::NodeFault;
use crate::task::Cancelled;

/// One thing that `check` looks for.
#[derive(Debug, serde::Serialize)]
pub struct Rule {
    /// Its stable code.
    pub code: &'static str,
    /// How much it usually matters.
    pub severity: Severity,
    /// What it finds, in a few words.
    pub title: &'static str,
    /// Why it matters, how it comes about and how to mend it.
    pub explanation: &'static str,
}

impl Rule {
    const fn error(code: &'static str, title: &'static str, explanation: &'static str) -> Self {
        Self { code, severity: Severity::Error, title, explanation }
    }

    const fn warning(code: &'static str, title: &'static str, explanation: &'static str) -> Self {
        Self { code, severity: Severity::Warning, title, explanation }
    }

    fn finding(&self, message: impl Into<String>) -> Finding {
        Finding {
            code: self.code,
            severity: self.severity,
            message: message.into(),
            blocks: None,
            brief: None,
            subject: String::new(),
            cause: None,
            help: None,
            fix: None,
            meant: None,
            is_adaptable: false,
        }
    }

    fn of_fault(&self, fault: &NodeFault, op: &OpDef) -> Finding {
        self.finding(fault.message(NODE, op)).brief(fault.reason(&format!("Op<name={}>", op.name)))
    }
}

/// Every rule.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let by_file = [
        file::RULES,
        names::RULES,
        ops::RULES,
        attrs::RULES,
        edges::RULES,
        colocation::RULES,
        cycles::RULES,
        functions::RULES,
        signatures::RULES,
        loader::RULES,
        objects::RULES,
        startup::RULES,
        serving::RULES,
        kernels::RULES,
        xla::RULES,
        converters::RULES,
        training::RULES,
        devices::RULES,
        python::RULES,
        effects::RULES,
        shapes::RULES,
        variables::RULES,
        weights::RULES,
        lite::RULES,
        keras::RULES,
        keras_loaders::RULES,
    ];
    by_file.into_iter().flatten().copied()
}

pub(super) fn check_structure(context: &mut Context) -> Result<(), Cancelled> {
    let steps = [
        file::check,
        names::check,
        ops::check,
        attrs::check,
        edges::check,
        colocation::check,
        cycles::check,
        functions::check,
        devices::check,
        kernels::check,
        xla::check,
        python::check,
        effects::check,
        objects::check,
        training::check,
    ];
    steps.into_iter().try_for_each(|step| {
        step(context);
        context.options.task.advance(0)
    })
}

pub(super) fn check_shapes_and_data(
    context: &mut Context,
    conflicts: Vec<Conflict>,
    parse_fault: Option<ParseFault>,
) -> Result<(), Cancelled> {
    file::check_parsing(context, parse_fault);
    shapes::check(context, conflicts);
    context.is_judging_import = false;
    signatures::check(context);
    loader::check(context);
    startup::check(context);
    serving::check(context);
    variables::check(context);
    weights::check(context)
}

/// A TFLite model's graph only stands for its file, so the rules of importing a graph do not apply.
pub(super) fn check_lite(
    context: &mut Context,
    lite: &Lite,
    conflicts: Vec<Conflict>,
) -> Result<(), Cancelled> {
    lite::check(context, lite, conflicts);
    effects::check(context);
    weights::check(context)
}

/// Nor do they to a Keras model's.
pub(super) fn check_keras(context: &mut Context, keras: &Keras, shapes: &Inference) -> Result<(), Cancelled> {
    keras::check(context, keras, shapes);
    keras_loaders::check(context, keras);
    weights::check(context)
}

/// `did you mean 'a' or 'b'?`
fn did_you_mean(near: &[&str]) -> Option<String> {
    (!near.is_empty()).then(|| format!("did you mean '{}'?", near.join("' or '")))
}
