//! `variables`: the entries of the checkpoint.

use std::cmp::Reverse;

use regex::Regex;
use serde::{Serialize, Serializer};

use crate::command::{Command, CommandError, Workspace};
use crate::format::{Model, Role, Saved, Variable};
use crate::report::{Cell, Report, Table, Text, Tone, byte_size, counted};
use crate::sort::SharedSort;
use crate::tensor::{DType, Shape};

/// List the variables in the checkpoint
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Variables {
    /// Part of a name or key, or a whole one with * and ?
    #[arg(value_name = "PATTERN", value_parser = crate::command::pattern::name)]
    pub pattern: Option<Regex>,
    /// The order; the largest come first by size
    #[arg(short, long, value_name = "ORDER", default_value = "name")]
    pub sort: VariableSortKey,
    /// Reverse the order
    #[arg(short, long)]
    pub reverse: bool,
    /// Show each variable's key in the checkpoint too
    #[arg(short, long)]
    pub keys: bool,
}

/// What variables are sorted by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
#[allow(missing_docs)]
pub enum VariableSortKey {
    #[default]
    Name,
    Key,
    Size,
}

/// One entry of the checkpoint.
#[derive(Debug, Clone, Serialize)]
pub struct VariableRow {
    /// Its key.
    pub key: String,
    /// The name that people know it by.
    pub name: String,
    /// Its dtype.
    pub dtype: DType,
    /// Its shape.
    pub shape: Shape,
    /// Its size in memory; of strings, that of their text.
    pub bytes: Option<u64>,
    /// What it is for.
    pub role: Role,
    /// Whether it repeats another weight, and no signature uses it.
    pub is_unused_copy: bool,
}

impl VariableRow {
    fn is_parameter(&self) -> bool {
        self.role == Role::Weight && !self.is_unused_copy
    }

    fn note(&self) -> &'static str {
        match self.role {
            Role::Optimizer => "optimizer",
            _ if self.is_unused_copy => "unused copy",
            _ => "",
        }
    }
}

/// The entries that matched.
#[derive(Debug, Clone)]
pub struct VariableList {
    /// In the order asked for.
    pub rows: Vec<VariableRow>,
    shows_keys: bool,
    assets: Vec<(String, u64)>,
    /// What to say if there are none.
    empty_message: String,
}

impl Serialize for VariableList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.rows.serialize(serializer)
    }
}

/// Why a model has no saved values.
pub(super) fn no_checkpoint(model: &Model) -> String {
    match &model.saved {
        Saved::Missing(prefix) => format!("there is no checkpoint at {}", prefix.display()),
        Saved::Unreadable(error) => error.to_string(),
        _ => "this model came without a checkpoint".into(),
    }
}

impl Command for Variables {
    type Report = VariableList;

    fn run(self, workspace: &mut Workspace) -> Result<VariableList, CommandError> {
        let model = workspace.model()?;
        let empty_message = match (&model.saved, model.variable_nodes().count()) {
            (Saved::Unreadable(error), _) => return Err(CommandError::failed(error.clone())),
            (Saved::Found(_), _) if self.pattern.is_some() => "No variable matches.".into(),
            (Saved::Found(_), _) => "The checkpoint is empty.".into(),
            (_, 0) => "This model has no variables; `tensors` lists its Consts.".into(),
            (_, count) => {
                format!("The graph has {}, but {}.", counted(count, "variable"), no_checkpoint(model))
            }
        };
        let matches = |text: &str| self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(text));
        let wanted = model
            .variables()
            .iter()
            .enumerate()
            .filter(|(_, variable)| matches(&variable.name) || matches(&variable.key));
        let copies = model.unused_copies();
        let mut rows: Vec<_> = wanted
            .map(|(position, variable)| VariableRow {
                key: variable.key.clone(),
                name: variable.name.clone(),
                dtype: variable.tensor.dtype(),
                shape: variable.tensor.shape(),
                bytes: variable.tensor.measured_bytes(),
                is_unused_copy: copies.contains(&position),
                role: variable.role,
            })
            .collect();
        match self.sort {
            VariableSortKey::Name => rows.shared_sort_by(|a, b| a.name.cmp(&b.name)),
            VariableSortKey::Key => {}
            VariableSortKey::Size => rows.shared_sort_by_cached_key(|row| Reverse(row.bytes)),
        }
        if self.reverse {
            rows.reverse();
        }
        let mut assets = model.asset_sizes();
        assets.retain(|(name, _)| matches(name));
        Ok(VariableList { rows, assets, shows_keys: self.keys, empty_message })
    }
}

impl Report for VariableList {
    fn text(&self, out: &mut Text) {
        if self.rows.is_empty() {
            out.line(Tone::Plain, &self.empty_message);
            return super::write_assets(out, &self.assets);
        }
        let cells = |row: &VariableRow| {
            [
                Cell::new(if row.is_parameter() { Tone::Plain } else { Tone::Dim }, &row.name),
                Cell::new(Tone::Type, format_args!("{} {}", row.dtype, row.shape)),
                Cell::right(Tone::Plain, row.bytes.map(byte_size).unwrap_or_default()),
                Cell::new(Tone::Dim, row.note()),
                Cell::new(Tone::Dim, if self.shows_keys { &row.key } else { "" }),
            ]
        };
        Table::stream(out, 0, self.rows.iter().map(cells));
        let weights = self.rows.iter().filter(|row| row.is_parameter());
        let parameters = weights.filter_map(|row| row.shape.elements()).fold(0, u64::saturating_add);
        let bytes = self.rows.iter().filter_map(|row| row.bytes).fold(0, u64::saturating_add);
        let count =
            counted(self.rows.iter().filter(|row| !Variable::is_object_graph(&row.key)).count(), "variable");
        out.line(
            Tone::Strong,
            format_args!("{count}, {}; {}", byte_size(bytes), counted(parameters, "parameter")),
        );
        super::write_assets(out, &self.assets);
    }
}

#[cfg(test)]
mod tests {
    use crate::format::{Model, Variable};
    use crate::tensor::{Tensor, TensorHandle};
    use crate::testing::{run, workspace};

    #[test]
    fn slots_take_bytes_but_are_not_parameters() {
        let variable =
            |key, len| Variable::new(key, TensorHandle::new(Tensor::new(vec![0f32; len]).unwrap()));
        let model =
            Model::default().with_variables(vec![variable("b", 2), variable("w", 6), variable("w/Adam", 6)]);
        let want = "w       float [6]  24 B\nw/Adam  float [6]  24 B  optimizer\nb       float [2]   8 B\n3 variables, 56 B; 8 parameters\n";
        assert_eq!(run(&mut model.into(), "variables --sort size"), want);
    }

    #[test]
    fn a_graph_alone_says_what_it_lacks() {
        let text = run(&mut workspace("v = VariableV2() dtype=float shape=[2]"), "variables");
        assert_eq!(text, "The graph has 1 variable, but this model came without a checkpoint.\n");
    }
}
