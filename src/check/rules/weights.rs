//! The values of constants, variables and dumped tensors.

use super::{Context, Rule};
use crate::catalog::Class;
use crate::diagnostic::{Finding, NODE};
use crate::format::Variable;
use crate::graph::Kind;
use crate::proto::wire::WireError;
use crate::report::{counted, thousands};
use crate::task::Cancelled;
use crate::tensor::{NonFinite, TensorError, TensorHandle};

pub(super) const RULES: &[&Rule] = &[&UNREADABLE, &BAD_CONST, &CHECKSUM, &NON_FINITE, &DUMP];

pub(super) const UNREADABLE: Rule = Rule::error(
    "unreadable",
    "Weights could not be read, and so were not checked",
    "The file changed after it was opened, or the system refused to read it. This says nothing about the model itself: \
     open it again.",
);

pub(super) const BAD_CONST: Rule = Rule::error(
    "bad-const",
    "A Const's value does not fit its dtype and shape",
    "Import does not decode values, so the graph loads and then fails when the node first runs. A script changed the \
     bytes, the shape or the dtype of the tensor but not all three, as happens in converting weights to half precision.",
);

const CHECKSUM: Rule = Rule::error(
    "checksum",
    "A saved tensor is corrupt",
    "The bytes in the checkpoint's data file are not those that its index describes. The file was damaged, or the index \
     and the data come from different saves. Get both files again.",
);

const NON_FINITE: Rule = Rule::warning(
    "non-finite-weights",
    "Weights hold NaN or infinity",
    "Training diverged before the model was saved, or a conversion overflowed a narrower dtype. Results that depend on \
     these values will be NaN. Constants that graphs use on purpose, such as a lone NaN or a mask of -inf, are not \
     reported. `--no-data` skips this rule.",
);

const DUMP: Rule = Rule::warning(
    "non-finite-dump",
    "A dumped tensor went NaN or infinite",
    "This is the earliest tensor of the run to hold such a value, so the cause is at its node: look at its inputs for a \
     zero under a log or a division, or an overflow. `tensors --non-finite` lists the rest in time order.",
);

fn amounts(found: &NonFinite) -> String {
    let parts = [(found.nan, "NaN"), (found.inf, "infinite")].into_iter().filter(|part| part.0 > 0);
    let parts: Vec<_> = parts.map(|(count, what)| format!("{} {what}", thousands(count))).collect();
    parts.join(" and ")
}

fn describe(found: &NonFinite, tensor: &TensorHandle) -> String {
    format!("{} among its {}", amounts(found), counted(tensor.elements(), "value"))
}

fn is_const(kind: Kind) -> bool {
    kind.class() == Class::Constant
}

pub(super) fn check(cx: &mut Context) -> Result<(), Cancelled> {
    let (model, task, reads) = (cx.model, &cx.options.task, !cx.options.no_data);
    if reads {
        let on_disk =
            cx.graph.kinds().filter(|kind| is_const(*kind) && kind.stored_tensors().next().is_some());
        let constants = on_disk.filter_map(|kind| kind.tensor("value")?.ok()?.bytes());
        let variables = model
            .checkpoint()
            .iter()
            .flat_map(|checkpoint| checkpoint.entries())
            .filter_map(|entry| entry.tensor.bytes())
            .collect::<Vec<_>>();
        task.begin("reading weights", constants.chain(variables).fold(0, u64::saturating_add));
    }
    cx.report_kinds(|cx, kind, _| is_const(kind).then(|| judge_const(cx, kind)).flatten());
    if !reads {
        return Ok(());
    }
    for (index, entry) in model.checkpoint().iter().flat_map(|checkpoint| checkpoint.entries()).enumerate() {
        task.advance(0)?;
        let outcome = if entry.tensor.dtype().is_float() {
            entry.tensor.non_finite(task).map(Some)
        } else {
            entry.tensor.verify(task).map(|()| None)
        };
        // Readable names take the object graph, which is only worth reading if there is something to say.
        if let Some(finding) = judge_variable(cx, || &model.variables()[index], outcome) {
            cx.report_at(model.nodes_of(&entry.key).into_iter().next(), finding);
        }
    }
    let first = model.dumped_tensors().find_map(|dumped| {
        Some((dumped.non_finite(task).ok().filter(|found| found.nan + found.inf > 0)?, dumped))
    });
    if let Some((found, dumped)) = first {
        let message =
            format!("{} is the first tensor to go wrong, with {} values", dumped.name, amounts(&found));
        let finding = DUMP.finding(message).help(cx.command("tensors", "--non-finite"));
        cx.report_at(dumped.node, finding);
    }
    task.advance(0)
}

fn judge_variable<'m>(
    cx: &Context,
    variable: impl Fn() -> &'m Variable,
    outcome: Result<Option<NonFinite>, TensorError>,
) -> Option<Finding> {
    match outcome {
        // A scalar such as the best loss so far may well start out infinite.
        Ok(Some(found)) if found.nan > 0 || (found.inf > 0 && !variable().tensor.dims().is_empty()) => {
            let Variable { name, tensor, .. } = variable();
            let help = cx.command("tensor", &shlex::try_quote(name).unwrap_or_default());
            Some(NON_FINITE.finding(format!("Variable {name} has {}", describe(&found, tensor))).help(help))
        }
        Ok(_) | Err(TensorError::Absent(_) | TensorError::Opaque(_) | TensorError::Cancelled(_)) => None,
        Err(TensorError::Read(error)) => Some(UNREADABLE.finding(error.to_string())),
        Err(error) => {
            let finding = CHECKSUM
                .finding(format!("{error}, in {}", variable().name))
                .help("get the checkpoint's files again");
            Some(finding.warning_if(cx.model.format.has_optional_checkpoint))
        }
    }
}

fn judge_const(cx: &Context, kind: Kind) -> Option<Finding> {
    let (task, dtype) = (&cx.options.task, kind.attrs().dtype("dtype").ok()?);
    let unreadable = |error: TensorError| match error {
        // A bad shape stops the import, and is reported as a conflict.
        TensorError::Absent(_) | TensorError::BadShape(_) | TensorError::Cancelled(_) => None,
        TensorError::Read(error) | TensorError::Wire(WireError::Read(error)) => {
            Some(UNREADABLE.finding(error.to_string()))
        }
        TensorError::Opaque(dtype) if dtype.is_valid() && !dtype.is_ref() => None,
        _ if cx.model.lite.is_some() => {
            Some(BAD_CONST.finding(format!("The values of {NODE} cannot be read")).cause(error.to_string()))
        }
        _ => Some(
            BAD_CONST
                .finding(format!("Cannot parse tensor from proto in node {NODE}"))
                .cause(error.to_string()),
        ),
    };
    let tensor = match kind.tensor("value")? {
        Ok(tensor) => tensor,
        Err(error) => return unreadable(error),
    };
    if tensor.dtype() != dtype {
        return Some(
            BAD_CONST
                .finding(format!("Type mismatch between value ({}) and dtype ({dtype})", tensor.dtype()))
                .about("dtype"),
        );
    }
    if tensor.elements() == 0 || (cx.options.no_data && kind.stored_tensors().next().is_some()) {
        return None;
    }
    let scan = || {
        let is_varied = tensor.stored_elements()? > 1;
        if !is_varied || !dtype.is_float() || cx.options.no_data {
            return Ok(None);
        }
        let found = tensor.non_finite(task)?;
        // Masks and lists of bounds hold infinities on purpose.
        let is_weights = || {
            Ok::<_, TensorError>(
                tensor.dims().len() > 1
                    && tensor.elements() >= 16
                    && tensor.stats(task).map(|stats| stats.min != stats.max)?,
            )
        };
        Ok((found.nan > 0 || (found.inf > 0 && is_weights()?))
            .then(|| NON_FINITE.finding(format!("Const {NODE} has {}", describe(&found, &tensor)))))
    };
    scan().unwrap_or_else(unreadable)
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    fn judge(dtype: &str, values: &str) -> Vec<String> {
        codes(
            &format!(
                "c = Const() dtype={dtype} value={{tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: 3 }} }} {values} }}}}"
            ),
            None,
        )
    }

    #[test]
    fn a_changed_file_is_not_blamed_on_the_model() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::copy("assets/samples/sample.pb", &file).unwrap();
        let mut workspace = crate::command::Workspace::default();
        workspace.open(file.path()).unwrap();
        std::fs::write(&file, "").unwrap();
        let said = crate::testing::run(&mut workspace, "check");
        assert!(said.contains("has changed") && !said.contains("error["), "{said}");
    }

    #[test]
    fn a_payload_must_fit() {
        assert_eq!(
            judge("float", "tensor_content: 'abcd'"),
            ["error bad-const: Cannot parse tensor from proto in node c"]
        );
        assert_eq!(
            judge("half", ""),
            ["error bad-const: Type mismatch between value (float) and dtype (half)"]
        );
    }

    #[test]
    fn only_weights_are_expected_to_be_finite() {
        assert_eq!(
            judge("float", "float_val: [inf, nan]"),
            ["warning non-finite-weights: Const c has 2 NaN and 1 infinite among its 3 values"]
        );
        assert!(
            judge("float", "float_val: nan").is_empty()
                && judge("float", "float_val: [-inf, 0, inf]").is_empty()
        );
    }
}
