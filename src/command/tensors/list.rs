//! `tensors`: every stored tensor, or those that hold NaN or infinity.

use std::cmp::Reverse;

use rayon::prelude::*;
use regex::Regex;
use serde::{Serialize, Serializer};

use crate::command::{Command, CommandError, Workspace};
use crate::format::{Store, StoredTensor};
use crate::graph::Graph;
use crate::names::TensorName;
use crate::report::{Cell, Report, Table, Text, Tone, byte_size, counted, thousands};
use crate::sort::SharedSort;
use crate::task::Task;
use crate::tensor::{DType, NonFinite, Shape, TensorError, TensorHandle};

/// List the stored tensors: Consts, variables, and a dump's tensors in time order
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Tensors {
    /// Part of a name, or a whole one with * and ?
    #[arg(value_name = "PATTERN", value_parser = crate::command::pattern::name)]
    pub pattern: Option<Regex>,
    /// Only tensors that hold NaN or infinity; this reads them all
    #[arg(long)]
    pub non_finite: bool,
    /// tfdbg's spelling of --non-finite
    #[arg(short, long, value_name = "FILTER", value_parser = ["has_inf_or_nan"])]
    pub filter: Option<String>,
    /// Only names that this regular expression is found in
    #[arg(short, long, value_name = "REGEX")]
    pub name: Option<Regex>,
    /// Leave out the nodes whose names this regular expression is found in; tfdbg's -fenn
    #[arg(long, alias = "filter_exclude_node_names", value_name = "REGEX")]
    pub exclude: Option<Regex>,
    /// Only tensors of this op's nodes; * and ? are allowed
    #[arg(short = 't', long, value_name = "OP", value_parser = crate::command::pattern::whole)]
    pub op: Option<Regex>,
    /// The order [default: time for a dump, else size, largest first]
    #[arg(short, long, value_name = "ORDER")]
    pub sort: Option<TensorSortKey>,
    /// Reverse the order
    #[arg(short, long)]
    pub reverse: bool,
}

/// What tensors are sorted by. tfdbg's names work too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[allow(missing_docs)]
pub enum TensorSortKey {
    #[value(alias = "dump_size")]
    Size,
    #[value(alias = "tensor_name")]
    Name,
    #[value(alias = "timestamp")]
    Time,
    #[value(alias = "op_type")]
    Op,
}

/// One stored tensor.
#[derive(Debug, Clone, Serialize)]
pub struct TensorRow {
    /// The name that `tensor` takes.
    pub name: String,
    /// The name that its layer gives it, where its own only tells how it was frozen. `tensor` takes that too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<String>,
    /// Where it is kept.
    pub store: Store,
    /// The op of its node.
    pub op: Option<String>,
    /// Its dtype, unless that is unreadable.
    pub dtype: Option<DType>,
    /// Its shape.
    pub shape: Shape,
    /// Its size in memory; of strings, that of their text.
    pub bytes: Option<u64>,
    /// When it was dumped, in microseconds since the first tensor was.
    pub time: Option<u64>,
    /// Its NaN and infinite values, if they were counted.
    #[serde(flatten)]
    pub non_finite: Option<NonFinite>,
    /// Why it could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl TensorRow {
    fn new(stored: StoredTensor, graph: &Graph) -> Self {
        let tensor = stored.tensor.as_ref();
        Self {
            store: stored.store,
            op: stored.node.map(|node| graph.node(node).op().into()),
            dtype: tensor.ok().map(TensorHandle::dtype),
            shape: tensor.map_or(Shape::UNKNOWN, TensorHandle::shape),
            bytes: tensor.ok().and_then(TensorHandle::measured_bytes),
            time: stored.time,
            non_finite: None,
            error: tensor.err().map(ToString::to_string),
            name: stored.name,
            weight: None,
        }
    }

    fn cells(&self) -> [Cell; 6] {
        let found = self.non_finite.map(|found| [(found.nan, "NaN"), (found.inf, "inf")]).unwrap_or_default();
        let found = found
            .iter()
            .filter(|kind| kind.0 > 0)
            .map(|(count, kind)| format!("{} {kind}", thousands(*count)));
        let time = self.time.map(|micros| format!("{:.3} ms", micros as f64 / 1000.0));
        [
            Cell::right(Tone::Dim, time.unwrap_or_default()),
            Cell::new(Tone::Plain, self.weight.as_ref().unwrap_or(&self.name)),
            match &self.op {
                Some(op) if self.store == Store::Dump => Cell::new(Tone::Op, op),
                _ => Cell::new(Tone::Dim, self.store),
            },
            Cell::new(
                Tone::Type,
                self.dtype.map(|dtype| format!("{dtype} {}", self.shape)).unwrap_or_default(),
            ),
            Cell::right(Tone::Plain, self.bytes.map(byte_size).unwrap_or_default()),
            match &self.error {
                Some(error) => Cell::new(Tone::Warning, format_args!("unreadable: {error}")),
                None => Cell::new(Tone::Error, found.collect::<Vec<_>>().join(", ")),
            },
        ]
    }
}

/// The tensors that matched.
#[derive(Debug, Clone)]
pub struct TensorList {
    /// In the order asked for.
    pub rows: Vec<TensorRow>,
    /// How many were searched for NaN and infinity, if that was asked for.
    pub searched: Option<usize>,
    assets: Vec<(String, u64)>,
}

impl Serialize for TensorList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.rows.serialize(serializer)
    }
}

/// The tensors that hold NaN or infinity, and those that may but cannot be read.
fn non_finite(all: Vec<StoredTensor>, graph: &Graph, task: &Task) -> Result<Vec<TensorRow>, CommandError> {
    let bytes = all.iter().filter_map(|stored| stored.tensor.as_ref().ok()?.bytes());
    task.begin("reading tensors", bytes.fold(0, u64::saturating_add));
    let judge = |stored: StoredTensor| match stored.non_finite(task) {
        Err(TensorError::Cancelled(cancelled)) => Some(Err(cancelled.into())),
        Err(TensorError::Opaque(_)) => None,
        Ok(found) => {
            found.any().then(|| Ok(TensorRow { non_finite: Some(found), ..TensorRow::new(stored, graph) }))
        }
        Err(error) => Some(Ok(TensorRow { error: Some(error.to_string()), ..TensorRow::new(stored, graph) })),
    };
    all.into_par_iter().filter_map(judge).collect()
}

fn may_be_non_finite(stored: &StoredTensor) -> bool {
    let is_inexact = |dtype: DType| dtype.is_float() || dtype.is_complex_number();
    !stored.debug_op.is_empty() || stored.tensor.as_ref().map_or(true, |tensor| is_inexact(tensor.dtype()))
}

impl Command for Tensors {
    type Report = TensorList;

    fn run(self, workspace: &mut Workspace) -> Result<TensorList, CommandError> {
        let model = workspace.model()?;
        let task = workspace.task();
        let graph = &model.graph;
        let is_dump = !model.dumps.is_empty();
        let is_wanted = |stored: &StoredTensor| {
            [&self.pattern, &self.name].into_iter().flatten().all(|pattern| pattern.is_match(&stored.name))
                && !self
                    .exclude
                    .as_ref()
                    .is_some_and(|pattern| pattern.is_match(TensorName::parse(&stored.name).node))
                && self
                    .op
                    .as_ref()
                    .is_none_or(|op| stored.node.is_some_and(|node| op.is_match(graph.node(node).op())))
        };
        // A dump's Consts are among the dumped tensors if they were watched.
        let stored = model.stored_tensors().take_while(|stored| !is_dump || stored.store == Store::Dump);
        let wanted = stored.take_while(|_| !task.is_cancelled()).filter(is_wanted);
        let (mut rows, searched) = if self.non_finite || self.filter.is_some() {
            let all: Vec<_> = wanted.filter(may_be_non_finite).collect();
            let searched = all.len();
            (non_finite(all, graph, task)?, Some(searched))
        } else {
            (wanted.map(|stored| TensorRow::new(stored, graph)).collect(), None)
        };
        task.advance(0)?;
        let is_frozen = |row: &TensorRow| row.name.ends_with("/resource");
        if rows.iter().any(is_frozen) {
            let names = workspace.anatomy()?.weight_names();
            for row in rows.iter_mut().filter(|row| is_frozen(row)) {
                row.weight =
                    graph.find(&row.name).and_then(|node| names.get(&node.id())).map(|&name| name.into());
            }
        }
        match self.sort.unwrap_or(if is_dump { TensorSortKey::Time } else { TensorSortKey::Size }) {
            TensorSortKey::Size => rows.shared_sort_by_cached_key(|row| Reverse(row.bytes)),
            TensorSortKey::Name => rows.shared_sort_by(|a, b| a.name.cmp(&b.name)),
            TensorSortKey::Op => rows.shared_sort_by(|a, b| a.op.cmp(&b.op)),
            TensorSortKey::Time => {}
        }
        if self.reverse {
            rows.reverse();
        }
        if searched.is_some() {
            rows.shared_sort_by_key(|row| row.error.is_some());
        }
        let mut assets = model.asset_sizes();
        assets.retain(|(name, _)| {
            self.op.is_none()
                && [&self.pattern, &self.name].into_iter().flatten().all(|pattern| pattern.is_match(name))
        });
        Ok(TensorList { rows, searched, assets })
    }
}

impl Report for TensorList {
    fn text(&self, out: &mut Text) {
        Table::stream(out, 0, self.rows.iter().map(TensorRow::cells));
        let Some(searched) = self.searched else {
            let bytes = self.rows.iter().filter_map(|row| row.bytes).fold(0, u64::saturating_add);
            out.line(
                Tone::Strong,
                format_args!("{}, {}", counted(self.rows.len(), "tensor"), byte_size(bytes)),
            );
            return super::write_assets(out, &self.assets);
        };
        let unread = self.rows.iter().filter(|row| row.error.is_some()).count();
        let found = self.rows.len() - unread;
        let read = counted(searched - unread, "floating-point tensor");
        match found {
            0 => out.put(
                if unread == 0 { Tone::Good } else { Tone::Strong },
                format_args!("No NaN or infinity in {read}"),
            ),
            _ => out.put(Tone::Strong, format_args!("NaN or infinity in {} of {read}", thousands(found))),
        };
        if unread > 0 {
            out.put(Tone::Warning, format_args!("; {} could not be read", thousands(unread)));
        }
        out.end();
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    const GRAPH: &str = "
        small = Const() value={tensor { dtype: DT_FLOAT float_val: nan }}
        large = Const() value={tensor { dtype: DT_INT64 tensor_shape { dim { size: 9 } } }}
        short = Const() value={tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } tensor_content: 'abcd' }}";

    #[test]
    fn the_largest_come_first() {
        let want = "large  const  int64 [9]  72 B\nshort  const  float [2]   8 B\nsmall  const  float []    4 B\n3 tensors, 84 B\n";
        assert_eq!(run(&mut workspace(GRAPH), "tensors"), want);
        assert!(run(&mut workspace(GRAPH), "lt s* -s tensor_name -r").starts_with("small"));
    }

    #[test]
    fn an_unreadable_tensor_is_not_passed_as_finite() {
        let text = run(&mut workspace(GRAPH), "tensors --non-finite");
        assert!(text.starts_with("small  const  float []   4 B  1 NaN\nshort"), "{text}");
        assert!(
            text.ends_with("NaN or infinity in 1 of 1 floating-point tensor; 1 could not be read\n"),
            "{text}"
        );
    }

    #[test]
    fn an_op_is_matched_whole_and_names_can_be_left_out() {
        let count = |flags| run(&mut workspace(GRAPH), &format!("lt {flags}")).lines().count() - 1;
        assert_eq!(
            ["-t const", "-t Con", "-t Con*", "-fenn ^s", "-f has_inf_or_nan -fenn short"].map(count),
            [3, 0, 3, 1, 1]
        );
    }
}
