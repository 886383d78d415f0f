//! Folders that tfdbg wrote: each device's graph, and one file for each tensor that was computed.

use std::path::{Path, PathBuf};

use super::protobuf;
use super::reader::Reader;
use crate::format::folder::{self, name};
use crate::format::unpack::Input;
use crate::format::{Dump, Editing, Format, Model, OpenError, OpenOptions, fields};
use crate::proto::descriptor::GRAPH_DEF;
use crate::proto::field::event;
use crate::sort::SharedSort;
use crate::source::Span;

const PREFIX: &str = "_tfdbg_";
const DEVICE_PREFIX: &str = "_tfdbg_device_";
const GRAPH_PREFIX: &str = "_tfdbg_graph_";

const FORMAT: Format = Format {
    id: "tfdbg-dump",
    label: "tfdbg dump",
    has_dumps: true,
    editing: Editing::GraphAlone,
    ..Format::GRAPH_DEF
};

/// Reads one dumped graph by itself.
pub(super) const GRAPH_READER: Reader =
    Reader::new(|input| input.text_start.is_none() && graph_in(&input.bytes).is_some(), read_graph);

fn read_graph(input: &Input, options: &OpenOptions) -> Result<Model, OpenError> {
    let bytes =
        graph_in(&input.bytes).ok_or_else(|| input.refuse("this dumped graph is cut short or damaged"))?;
    Ok(Model { from_runtime: true, ..protobuf::index(input.file, &GRAPH_DEF, bytes, options)? })
}

pub(in crate::format) fn is_graph_file(file: &Path) -> bool {
    name(file).starts_with(GRAPH_PREFIX)
}

/// Reads `NODE_SLOT_OP_TIME`, from the right since the node's name may have underscores.
fn parse_name(path: &Path, home: &Path) -> Option<Dump> {
    let mut parts = path.strip_prefix(home).ok()?.to_str()?.rsplitn(4, '_');
    // A second file for the same microsecond gets a suffix.
    let time = parts.next()?.split('-').next()?.parse().ok()?;
    let debug_op = parts.next()?.into();
    let slot = parts.next()?.parse().ok()?;
    let node = parts.next()?.into();
    Some(Dump { time, node, slot, debug_op, device: device_of(home), path: path.into() })
}

/// `_tfdbg_device_,job_a,device_CPU_0` is the folder of `/job:a/device:CPU:0`.
fn device_of(home: &Path) -> String {
    let part = |part: &str| match part.strip_prefix("device_").and_then(|rest| rest.rsplit_once('_')) {
        Some((kind, id)) => format!("device:{kind}:{id}"),
        None => part.replacen('_', ":", 1),
    };
    name(home)
        .strip_prefix(DEVICE_PREFIX)
        .unwrap_or_default()
        .split(',')
        .map(part)
        .collect::<Vec<_>>()
        .join("/")
}

/// Whether a folder with these entries is a dump, or one device's part of a dump.
pub(in crate::format) fn is_dump(entries: &[PathBuf]) -> bool {
    entries.iter().any(|entry| name(entry).starts_with(PREFIX))
}

/// The dump that a file is part of.
pub(in crate::format) fn root_of(file: &Path) -> Option<&Path> {
    let marked = file.ancestors().filter(|path| name(path).starts_with(PREFIX)).last()?;
    Some(crate::output::folder_of(marked))
}

/// The GraphDef in a file that is one bare Event.
fn graph_in(event: &Span) -> Option<Span> {
    // An event starts with its time. Any other file need not be walked.
    (event.slice(0..1).to_vec().ok()? == [0x09]).then(|| fields::at(event, &[event::GRAPH_DEF]).ok()?)?
}

pub(in crate::format) fn read_folder(root: &Path, options: &OpenOptions) -> Result<Model, OpenError> {
    const DEEPEST_SCOPE: usize = 256;
    let mut homes = folder::entries(root);
    homes.retain(|home| name(home).starts_with(DEVICE_PREFIX));
    if homes.is_empty() {
        homes.push(root.into());
    }
    let mut dumps = Vec::new();
    let mut graphs = Vec::new();
    for home in &homes {
        for file in folder::files_below(home, DEEPEST_SCOPE) {
            options.task.advance(0)?;
            if is_graph_file(&file) {
                let time = name(&file).rsplit('_').next().and_then(|time| time.parse::<u64>().ok());
                graphs.push((time, device_of(home), file));
            } else if !name(&file).starts_with(PREFIX) {
                dumps.extend(parse_name(&file, home));
            }
        }
    }
    dumps.shared_sort();
    graphs.shared_sort();
    let labels: Vec<_> =
        graphs.iter().map(|graph| format!("partition graph {}", graph.1).trim_end().to_owned()).collect();
    let mut model = Model { file: root.into(), ..Model::default() };
    if let Some(newest) = graphs.len().checked_sub(1) {
        let graph_index = options.choose_graph(root, &labels, newest)?;
        let file = &graphs[graph_index].2;
        model =
            Model { graph_index, ..read_graph(&Input::new(file, folder::open_regular(file)?)?, options)? };
    } else if dumps.is_empty() {
        return Err(OpenError::not_a_model(root, "this tfdbg dump holds no graph and no tensors"));
    }
    Ok(Model { format: FORMAT, from_runtime: true, graphs: labels, dumps: dumps.into(), ..model })
}
