//! TensorBoard event files. They are walked record by record, and only the chosen graph is read.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::protobuf;
use super::reader::Reader;
use crate::format::sniff::{self, RECORD_HEADER as HEADER};
use crate::format::unpack::{self, Input};
use crate::format::{Editing, Format, Model, OpenError, OpenOptions, Warning, fields, folder};
use crate::proto::descriptor::{GRAPH_DEF, META_GRAPH_DEF};
use crate::proto::field::run_metadata::{self, function_graphs};
use crate::proto::field::summary_metadata::{self, plugin_data};
use crate::proto::field::{event, summary, tagged_run_metadata, tensor_proto};
use crate::proto::wire::{self, WireError};
use crate::report::counted;
use crate::sort::SharedSort;
use crate::source::{ReadError, Span, Window};
use crate::task::Task;
use crate::tensor::checksum;

const FORMAT: Format = Format {
    id: "events",
    label: "event file",
    is_log: true,
    editing: Editing::GraphAlone,
    ..Format::GRAPH_DEF
};

pub(super) const READER: Reader = Reader::new(|input| sniff::is_records(&input.head), read);

/// The checksum that follows a record's content.
const FOOTER: u64 = 4;

/// Where in an event a graph is, in rising order of how well it stands for the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Partition,
    OptimizedFunction,
    Function,
    MetaGraph,
    GraphDef,
}

impl Source {
    fn label(self) -> &'static str {
        match self {
            Self::Partition => "partition graph",
            Self::OptimizedFunction => "optimized tf.function",
            Self::Function => "tf.function trace",
            Self::MetaGraph => "meta graph",
            Self::GraphDef => "graph",
        }
    }
}

#[derive(Debug)]
struct Found {
    file: PathBuf,
    source: Source,
    tag: String,
    /// Ranges, not spans, since a folder may have more files than a process may keep open.
    bytes: Range<u64>,
    /// The content of its record, with the checksum after it.
    record: Range<u64>,
}

#[derive(Default)]
struct Scan {
    graphs: Vec<Found>,
    warnings: Vec<Warning>,
    events: u64,
}

impl Scan {
    fn file(&mut self, file: &Path, bytes: &Span, task: &Task) -> Result<(), OpenError> {
        let mut window = Window::new(bytes);
        let mut at = 0;
        let mut reported = 0;
        while at < bytes.len() {
            let len = sniff::record_length(window.bytes(at..bytes.len().min(at + HEADER))?);
            let end = len.map(|len| len.saturating_add(at + HEADER + FOOTER));
            let Some(end) = end.filter(|&end| end <= bytes.len()) else {
                let is_cut = end.is_some() || bytes.len() - at < HEADER;
                self.warnings.push(Warning::Record { path: file.into(), offset: at, is_cut });
                break;
            };
            match self.event(file, &mut window, at + HEADER..end - FOOTER) {
                Err(WireError::Read(error)) => return Err(error.into()),
                Err(_) => {
                    self.warnings.push(Warning::Record { path: file.into(), offset: at, is_cut: false });
                    break;
                }
                Ok(()) => (at, self.events) = (end, self.events + 1),
            }
            if at - reported > 1 << 20 {
                task.advance(at - std::mem::replace(&mut reported, at))?;
            }
        }
        Ok(())
    }

    fn event(&mut self, file: &Path, window: &mut Window, event: Range<u64>) -> Result<(), WireError> {
        let all = window.span();
        let mut rest = event.clone();
        while let Some(field) = wire::next(window, &mut rest)? {
            let graphs = match field.delimited() {
                event::GRAPH_DEF => vec![(Source::GraphDef, String::new(), all.slice(field.body))],
                event::META_GRAPH_DEF => vec![(Source::MetaGraph, String::new(), all.slice(field.body))],
                event::TAGGED_RUN_METADATA => {
                    let tagged = all.slice(field.body);
                    run_graphs(
                        &fields::at(&tagged, &[tagged_run_metadata::RUN_METADATA])?.unwrap_or_default(),
                        &fields::text(&tagged, &[tagged_run_metadata::TAG])?,
                    )?
                }
                event::SUMMARY => summary_graphs(window, field.body)?,
                _ => continue,
            };
            for (source, tag, bytes) in graphs.into_iter().filter(|graph| !graph.2.is_empty()) {
                let start = bytes.offset() - all.offset();
                let bytes = start..start + bytes.len();
                let record = event.start..event.end + FOOTER;
                self.graphs.push(Found { file: file.into(), source, tag, bytes, record });
            }
        }
        Ok(())
    }
}

/// The graphs in a Summary, which `tf.summary.trace_export` writes as a string tensor.
fn summary_graphs(
    window: &mut Window,
    mut summary: Range<u64>,
) -> Result<Vec<(Source, String, Span)>, WireError> {
    const PLUGINS: [&[u8]; 3] =
        [b"graph_run_metadata_graph", b"graph_run_metadata", b"graph_tagged_run_metadata"];
    let mut graphs = Vec::new();
    while let Some(value) = wire::next(window, &mut summary)? {
        let mut rest = value.body.clone();
        let mut is_graph = false;
        while let Some(field) =
            if value.delimited() == summary::VALUE { wire::next(window, &mut rest)? } else { None }
        {
            if field.delimited() == summary::value::METADATA && field.body.end - field.body.start < 1024 {
                let plugin = wire::last_body(window.bytes(field.body)?, summary_metadata::PLUGIN_DATA)
                    .and_then(|data| wire::last_body(data, plugin_data::PLUGIN_NAME));
                is_graph = plugin.is_some_and(|plugin| PLUGINS.contains(&plugin));
            }
        }
        if is_graph {
            let value = window.span().slice(value.body);
            graphs.extend(run_graphs(
                &fields::at(&value, &[summary::value::TENSOR, tensor_proto::STRING_VAL])?.unwrap_or_default(),
                &fields::text(&value, &[summary::value::TAG])?,
            )?);
        }
    }
    Ok(graphs)
}

/// The graphs in a RunMetadata.
fn run_graphs(run: &Span, tag: &str) -> Result<Vec<(Source, String, Span)>, WireError> {
    let mut graphs = Vec::new();
    for (source, path) in [
        (Source::Function, &[run_metadata::FUNCTION_GRAPHS, function_graphs::PRE_OPTIMIZATION_GRAPH][..]),
        (
            Source::OptimizedFunction,
            &[run_metadata::FUNCTION_GRAPHS, function_graphs::POST_OPTIMIZATION_GRAPH],
        ),
        (Source::Partition, &[run_metadata::FUNCTION_GRAPHS, function_graphs::PARTITION_GRAPHS]),
        (Source::Partition, &[run_metadata::PARTITION_GRAPHS]),
    ] {
        graphs.extend(fields::all(run, path)?.into_iter().map(|bytes| (source, tag.into(), bytes)));
    }
    Ok(graphs)
}

/// Opens a graph of one event file.
fn read(input: &Input, options: &OpenOptions) -> Result<Model, OpenError> {
    let Input { file, bytes, .. } = input;
    let first = bytes.slice(HEADER..HEADER + 64).to_vec()?;
    if memchr::memmem::find(&first, b"debug.Event").is_some()
        || folder::name(file).starts_with("tfdbg_events.")
    {
        return Err(OpenError::not_a_model(file, DEBUGGER_V2));
    }
    // An event starts with its time, its step or the file's version; an Example with its features.
    if first.first() == Some(&0x0a) {
        return Err(OpenError::not_a_model(
            file,
            "this is a TFRecord file of data, not an event file or a model",
        ));
    }
    let mut scan = Scan::default();
    options.task.begin("reading events", bytes.len());
    scan.file(file, bytes, &options.task)?;
    choose(file, scan, options, |_| Ok(bytes.clone()))
}

const DEBUGGER_V2: &str = "this was written by Debugger V2 (enable_dump_debug_info), which stores no GraphDef; view it in TensorBoard";

/// Whether a file is named as TensorBoard's or Debugger V2's are.
pub(in crate::format) fn has_log_name(file: &Path) -> bool {
    folder::name(file).contains("tfevents") || folder::name(file).starts_with("tfdbg_events.")
}

/// Opens a graph of a folder's event files.
pub(in crate::format) fn read_folder(
    home: &Path,
    files: &[PathBuf],
    options: &OpenOptions,
) -> Result<Model, OpenError> {
    let mut files: Vec<_> = files.iter().filter(|file| folder::name(file).contains("tfevents")).collect();
    if files.is_empty() {
        return Err(OpenError::not_a_model(home, DEBUGGER_V2));
    }
    // Names start with the time at which the file was begun.
    files.shared_sort_by_key(|file| (folder::name(file), *file));
    let mut scan = Scan::default();
    options
        .task
        .begin("reading events", files.iter().flat_map(|file| file.metadata()).map(|file| file.len()).sum());
    let is_wanted = |start: &Span| start.slice(0..HEADER).to_vec().is_ok_and(|head| sniff::is_records(&head));
    let open = |file: &Path| {
        let packed = unpack::open(file, is_wanted, &options.task)?;
        Ok(Input::unpack(file, packed, is_wanted, &options.task)?.bytes)
    };
    for file in files {
        match open(file).and_then(|bytes| scan.file(file, &bytes, &options.task)) {
            Err(error @ OpenError::Cancelled(_)) => return Err(error),
            outcome => scan.warnings.extend(outcome.err().map(Warning::Skipped)),
        }
    }
    choose(home, scan, options, open)
}

fn is_intact(record: &Span) -> Result<bool, ReadError> {
    let mut stored = [0; FOOTER as usize];
    let len = record.len().saturating_sub(FOOTER);
    record.read_at(len, &mut stored)?;
    Ok(checksum::mask(checksum::plain(&record.slice(0..len))?) == u32::from_le_bytes(stored))
}

fn choose(
    path: &Path,
    scan: Scan,
    options: &OpenOptions,
    open: impl FnOnce(&Path) -> Result<Span, OpenError>,
) -> Result<Model, OpenError> {
    let Scan { graphs, warnings, events } = scan;
    let best = graphs.iter().enumerate().max_by_key(|(_, found)| found.source).map(|(position, _)| position);
    let Some(best) = best else {
        let cause = warnings.first().map_or(String::new(), |warning| format!(" ({warning})"));
        let how = "TensorBoard(write_graph=True), tf.summary.trace_export and tf.summary.graph log one";
        return Err(OpenError::not_a_model(
            path,
            format!("no graph is among its {}{cause}; {how}", counted(events, "event")),
        ));
    };
    let has_several_files = graphs.iter().any(|found| found.file != graphs[best].file);
    let label = |found: &Found| {
        let tag = if found.tag.is_empty() { String::new() } else { format!(" '{}'", found.tag) };
        let file = found.file.strip_prefix(path).ok().filter(|_| has_several_files);
        format!(
            "{}{tag}{}",
            found.source.label(),
            file.map_or(String::new(), |file| format!(" in {}", file.display()))
        )
    };
    let labels: Vec<_> = graphs.iter().map(label).collect();
    let chosen = options.choose_graph(path, &labels, best)?;
    let Found { file, source, bytes, record, .. } = &graphs[chosen];
    let all = open(file)?;
    if !is_intact(&all.slice(record.clone()))? {
        let offset = record.start - HEADER;
        let reason = format!("corrupted record at {offset}: the graph's checksum does not match");
        return Err(OpenError::NoSuchGraph { path: file.clone(), reason });
    }
    let message = if *source == Source::MetaGraph { &META_GRAPH_DEF } else { &GRAPH_DEF };
    let model = protobuf::index(file, message, all.slice(bytes.clone()), options)?;
    Ok(Model {
        format: FORMAT,
        from_runtime: *source < Source::MetaGraph,
        graphs: labels,
        graph_index: chosen,
        warnings,
        ..model
    })
}

#[cfg(test)]
pub(in crate::format) mod tests;
