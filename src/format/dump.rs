//! Folders that tfdbg wrote: each device's graph, and one file for each tensor that was computed.

use std::path::{Path, PathBuf};

use super::folder::{self, name};
use super::{Format, Model, OpenError, OpenOptions, Store, StoredTensor, fields, input, protobuf};
use crate::graph::NodeId;
use crate::proto::descriptor::GRAPH_DEF;
use crate::source::{Span, Window};
use crate::tensor::{TensorError, TensorHandle};

const PREFIX: &str = "_tfdbg_";
const DEVICE_PREFIX: &str = "_tfdbg_device_";
const GRAPH_PREFIX: &str = "_tfdbg_graph_";
/// The debug op that passes the tensor itself on.
const IDENTITY: &str = "DebugIdentity";

/// The file of one dumped tensor.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dump {
    /// When it was written, in microseconds since 1970.
    pub time: u64,
    /// The node that was watched.
    pub node: String,
    /// The output that was watched.
    pub slot: u32,
    /// The debug op whose result this is.
    pub debug_op: String,
    /// The device that the node ran on.
    pub device: String,
    /// The file.
    pub path: PathBuf,
}

impl Dump {
    /// Reads `NODE_SLOT_OP_TIME`, from the right since the node's name may have underscores.
    fn parse(path: &Path, home: &Path) -> Option<Self> {
        let mut parts = path.strip_prefix(home).ok()?.to_str()?.rsplitn(4, '_');
        // A second file for the same microsecond gets a suffix.
        let time = parts.next()?.split('-').next()?.parse().ok()?;
        let debug_op = parts.next()?.into();
        let (slot, node) = (parts.next()?.parse().ok()?, parts.next()?.into());
        Some(Self { time, node, slot, debug_op, device: device_of(home), path: path.into() })
    }

    /// `node:slot`, and then the debug op unless the tensor itself was dumped.
    pub fn name(&self) -> String {
        let Self { node, slot, debug_op, .. } = self;
        if debug_op == IDENTITY { format!("{node}:{slot}") } else { format!("{node}:{slot}:{debug_op}") }
    }

    /// Its value.
    pub fn tensor(&self) -> Result<TensorHandle, TensorError> {
        let absent = || TensorError::Absent(format!("{}: the file holds no tensor", self.path.display()));
        let proto = fields::at(&input::open_regular(&self.path)?, &[5, 1, 8])?.ok_or_else(absent)?;
        let mut tensor = TensorHandle::from_serialized(proto.clone())?;
        // Values are always dumped, so a tensor without them must not be read as zeros.
        let header = TensorHandle::serialized_header(&mut Window::new(&proto), 0..proto.len())?;
        if header.len() as u64 == proto.len() && tensor.elements() > 0 {
            let error = TensorError::Absent("it was not initialized when it was dumped".into());
            tensor = TensorHandle::stored(tensor.dtype(), &tensor.shape(), error)?;
        }
        Ok(tensor.on_device(&self.device))
    }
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
pub(super) fn is_dump(entries: &[PathBuf]) -> bool {
    entries.iter().any(|entry| name(entry).starts_with(PREFIX))
}

/// The dump that a file is part of.
pub(super) fn root_of(file: &Path) -> Option<&Path> {
    let marked = file.ancestors().filter(|path| name(path).starts_with(PREFIX)).last()?;
    Some(crate::output::folder_of(marked))
}

/// The GraphDef in a file that is one bare Event.
pub(super) fn graph_in(event: &Span) -> Option<Span> {
    // An event starts with its time. Any other file need not be walked.
    (event.slice(0..1).to_vec().ok()? == [0x09]).then(|| fields::at(event, &[4]).ok()?)?
}

pub(super) fn open(root: &Path, options: &OpenOptions) -> Result<Model, OpenError> {
    const DEEPEST_SCOPE: usize = 256;
    let mut homes = folder::entries(root);
    homes.retain(|home| name(home).starts_with(DEVICE_PREFIX));
    if homes.is_empty() {
        homes.push(root.into());
    }
    let (mut dumps, mut graphs) = (Vec::new(), Vec::new());
    for home in &homes {
        for file in folder::files_below(home, DEEPEST_SCOPE) {
            options.task.advance(0)?;
            if name(&file).starts_with(GRAPH_PREFIX) {
                let time = name(&file).rsplit('_').next().and_then(|time| time.parse::<u64>().ok());
                graphs.push((time, device_of(home), file));
            } else if !name(&file).starts_with(PREFIX) {
                dumps.extend(Dump::parse(&file, home));
            }
        }
    }
    dumps.sort_unstable();
    graphs.sort_unstable();
    let labels: Vec<_> =
        graphs.iter().map(|graph| format!("partition graph {}", graph.1).trim_end().to_owned()).collect();
    let mut model = Model { file: root.into(), ..Model::default() };
    if let Some(newest) = graphs.len().checked_sub(1) {
        let graph_index = options.choose_graph(root, &labels, newest)?;
        let file = &graphs[graph_index].2;
        let bytes = graph_in(&input::open_regular(file)?);
        let bytes =
            bytes.ok_or_else(|| OpenError::not_a_model(file, "this dumped graph is cut short or damaged"))?;
        model = Model { graph_index, ..protobuf::open_binary(file, &GRAPH_DEF, bytes, options)? };
    } else if dumps.is_empty() {
        return Err(OpenError::not_a_model(root, "this tfdbg dump holds no graph and no tensors"));
    }
    Ok(Model { format: Format::TfdbgDump, from_runtime: true, graphs: labels, dumps: dumps.into(), ..model })
}

impl Model {
    /// The dumped tensors, in time order.
    pub(crate) fn dumped_tensors(&self) -> impl Iterator<Item = StoredTensor> {
        self.dumps.iter().map(|dump| self.dumped_tensor(dump))
    }

    /// Those of one node. Only their own files are read.
    pub(crate) fn dumped_at(&self, node: NodeId) -> impl Iterator<Item = StoredTensor> {
        let node = self.graph.node(node);
        let own =
            self.dumps.iter().filter(move |dump| dump.node == node.name() && node.body().name().is_none());
        own.map(|dump| self.dumped_tensor(dump))
    }

    /// One of [`Self::dumps`] as a tensor.
    pub(crate) fn dumped_tensor(&self, dump: &Dump) -> StoredTensor {
        StoredTensor {
            name: dump.name(),
            store: Store::Dump,
            node: self.graph.top().find(&dump.node).map(|node| node.id()),
            time: self.dumps.first().map(|first| dump.time.saturating_sub(first.time)),
            debug_op: if dump.debug_op == IDENTITY { String::new() } else { dump.debug_op.clone() },
            tensor: dump.tensor(),
        }
    }
}
