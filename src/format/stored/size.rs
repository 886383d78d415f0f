//! How much a model stores: its parameters, its strings and its assets.

use std::ops::AddAssign;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::stated::Stated;
use crate::catalog::{Checkpoint, Class};
use crate::format::checkpoint::holds_weights;
use crate::format::{Asset, Model, Role, Variable, signature_tensors};
use crate::graph::{Kind, Node, NodeId, Port};
use crate::sort::SharedSort;
use crate::tensor::{DType, Data, TensorHandle};

/// How much a node, a scope or a model stores.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Size {
    /// The elements of its weights. Optimizer slots, counters, shapes and unused copies are not weights.
    pub parameters: u64,
    /// The bytes of those.
    pub parameter_bytes: u64,
    /// The bytes of text in its string tensors, such as vocabularies. The saver's records are left out.
    pub string_bytes: u64,
    /// The bytes of its asset files.
    pub asset_bytes: u64,
    /// The bytes of all its tensors in memory.
    pub bytes: u64,
}

impl Size {
    fn without_weights(self) -> Self {
        Self { parameters: 0, parameter_bytes: 0, ..self }
    }

    fn of_numbers(dtype: DType, elements: u64, is_weight: bool) -> Self {
        let bytes = elements.saturating_mul(dtype.width().unwrap_or(0) as u64);
        let size = Self { parameters: elements, parameter_bytes: bytes, bytes, ..Self::default() };
        if is_weight { size } else { size.without_weights() }
    }

    fn of_strings(bytes: u64, is_saver_record: bool) -> Self {
        Self { bytes, string_bytes: if is_saver_record { 0 } else { bytes }, ..Self::default() }
    }

    /// The bytes of its weights, strings and assets.
    pub fn content_bytes(self) -> u64 {
        self.parameter_bytes.saturating_add(self.string_bytes).saturating_add(self.asset_bytes)
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        self.parameters = self.parameters.saturating_add(other.parameters);
        self.parameter_bytes = self.parameter_bytes.saturating_add(other.parameter_bytes);
        self.string_bytes = self.string_bytes.saturating_add(other.string_bytes);
        self.asset_bytes = self.asset_bytes.saturating_add(other.asset_bytes);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl TensorHandle {
    /// As [`Self::bytes`], and for strings the bytes of their text, which are read to tell.
    pub fn measured_bytes(&self) -> Option<u64> {
        const CHUNK: u64 = 1 << 12;
        if self.dtype() != DType::STRING {
            return self.bytes();
        }
        let stored = self.stored_elements().ok()?;
        let mut total = 0u64;
        let mut last = 0;
        for start in (0..stored).step_by(CHUNK as usize) {
            let Data::Str(strings) = self.read(start..stored.min(start + CHUNK)).ok()? else { return None };
            total += strings.iter().map(|string| string.len() as u64).sum::<u64>();
            last = strings.last().map_or(0, |string| string.len() as u64);
        }
        // Past what is stored, the last element repeats.
        Some(total.saturating_add(last.saturating_mul(self.elements() - stored)))
    }
}

impl Asset {
    /// The size of its file, if that is in the model's folder.
    pub fn bytes(&self) -> Option<u64> {
        let metadata = self.path.as_ref().filter(|_| !self.is_linked_out)?.metadata().ok()?;
        metadata.is_file().then_some(metadata.len())
    }
}

/// The dtype, the dims and the first values, if they can be read: enough to recognise a copy by.
fn fingerprint(tensor: &TensorHandle) -> (DType, &[usize], Option<Vec<u8>>) {
    const SAMPLE: u64 = 64;
    let sample = tensor.read(0..SAMPLE).ok().and_then(|data| Some(data.as_bytes()?.to_vec()));
    (tensor.dtype(), tensor.dims(), sample)
}

impl Model {
    /// The outputs of every signature.
    pub fn signature_outputs(&self) -> Vec<Port> {
        let outputs = self.signatures().flat_map(|(_, def)| signature_tensors(&def.outputs));
        let found = outputs.filter_map(|output| self.graph.find_tensor(&output.tensor));
        found.map(|(node, slot)| Port::new(node.id(), slot.unwrap_or(0))).collect()
    }

    /// Marks, by node index, what any signature may run. `None` if there are no signatures to go by.
    fn served_nodes(&self) -> Option<Vec<bool>> {
        let outputs = self.signature_outputs();
        (!outputs.is_empty()).then(|| self.graph.reached_from(outputs.into_iter().filter_map(Port::source)))
    }

    /// The positions in [`Self::variables`] of the weights that no signature uses, and that repeat one
    /// which is used. Some Keras exports store every weight twice.
    pub fn unused_copies(&self) -> HashSet<usize> {
        let Some((checkpoint, is_served)) =
            self.checkpoint().and_then(|found| Some((found, self.served_nodes()?)))
        else {
            return HashSet::default();
        };
        let entries = checkpoint.entries();
        let served = self.variable_nodes().filter(|node| is_served[node.id().index()]);
        let used: HashSet<_> = served.filter_map(|node| Some(self.link(node.id())?.0)).collect();
        let is_unused =
            |position: &usize| entries[*position].role == Role::Weight && !used.contains(position);
        let unused: Vec<_> = (0..entries.len()).filter(is_unused).collect();
        let shapes: HashSet<_> = unused.iter().map(|&position| entries[position].tensor.dims()).collect();
        let tensors = used.iter().map(|&position| &entries[position].tensor);
        let originals: HashSet<_> =
            tensors.filter(|tensor| shapes.contains(tensor.dims())).map(fingerprint).collect();
        unused
            .into_iter()
            .filter(|&position| originals.contains(&fingerprint(&entries[position].tensor)))
            .collect()
    }

    /// The name and size of each asset file, the largest first.
    pub fn asset_sizes(&self) -> Vec<(String, u64)> {
        let sized = self.assets().into_iter().filter_map(|asset| Some((asset.bytes()?, asset.filename)));
        let mut sizes: Vec<_> = sized.map(|(bytes, name)| (name, bytes)).collect();
        sizes.shared_sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        sizes.dedup();
        sizes
    }

    /// The size of each entry of the checkpoint.
    fn saved_sizes(&self) -> Option<Vec<Size>> {
        let entries = self.checkpoint()?.entries();
        let copies = self.unused_copies();
        let size = |(position, Variable { key, role, tensor, .. }): (usize, &Variable)| {
            if tensor.dtype() == DType::STRING {
                return Size::of_strings(
                    tensor.measured_bytes().unwrap_or(0),
                    Variable::is_object_graph(key),
                );
            }
            Size::of_numbers(
                tensor.dtype(),
                tensor.elements(),
                *role == Role::Weight && !copies.contains(&position),
            )
        };
        Some(entries.iter().enumerate().map(size).collect())
    }

    /// Whether a Const only tells the saver what to write or read.
    fn is_saver_record(&self, node: Node) -> bool {
        let saver = self.meta.as_ref().and_then(|meta| meta.saver.as_ref());
        let save = saver.and_then(|saver| Some(self.graph.find_tensor(&saver.save_tensor_name)?.0.id()));
        // Reverse edges are not worth indexing for a graph that saves nothing.
        let has_saver = saver.is_some() || node.name().starts_with("save");
        has_saver
            && node.consumers().iter().all(|edge| {
                let class = self.graph.node(edge.node).class();
                Some(edge.node) == save
                    || matches!(class, Class::Checkpoint(Checkpoint::Save | Checkpoint::Restore))
            })
    }

    /// Calls `visit` for each Const, and each variable if asked, with its size if all such were weights.
    fn each_size(&self, saved: Option<&[Size]>, with_variables: bool, mut visit: impl FnMut(Node, Size)) {
        let is_wanted = |class: Class| class == Class::Constant || with_variables && class.is_variable();
        let is_wanted: Vec<_> = self.graph.ops().iter().map(|op| is_wanted(op.traits.class)).collect();
        let stated = |kind: Kind| if is_wanted[kind.op_id().index()] { Stated::of(kind) } else { None };
        let by_kind: Vec<_> = self.graph.kinds().map(stated).collect();
        // Each trace of a Python function has its own copy of the constants in it.
        let is_served = self.is_object_export().then(|| self.served_nodes()).flatten();
        let mut text_bytes = HashMap::default();
        for node in self.graph.nodes() {
            let Some(stated) = by_kind[node.kind().id().index()] else { continue };
            let Stated { dtype, rank, elements, is_variable, .. } = stated;
            let size = match saved {
                _ if !is_variable && dtype == DType::STRING => {
                    let measure =
                        || node.constant().and_then(|tensor| tensor.ok()?.measured_bytes()).unwrap_or(0);
                    let bytes = *text_bytes.entry(node.kind().id()).or_insert_with(measure);
                    Size::of_strings(bytes, self.is_saver_record(node))
                }
                _ if !is_variable => {
                    let is_unused_trace = is_served
                        .as_ref()
                        .is_some_and(|all| !all[node.id().index()] && node.body().name().is_some());
                    let is_weight = rank > 0 && (holds_weights(dtype) || stated.is_quantized);
                    let size =
                        Size::of_numbers(dtype, elements, is_weight && !is_unused_trace && !stated.is_shared);
                    Size {
                        parameter_bytes: size.parameter_bytes.min(stated.stored_bytes.unwrap_or(u64::MAX)),
                        ..size
                    }
                }
                Some(saved) => match self.link(node.id()).map(|link| saved[link.0]) {
                    Some(entry) if dtype == DType::STRING => entry,
                    entry => {
                        Size::of_numbers(dtype, elements, entry.is_some_and(|entry| entry.parameters > 0))
                    }
                },
                None => Size::of_numbers(dtype, elements, Role::of(node.name(), dtype, rank) == Role::Weight),
            };
            visit(node, size);
        }
    }

    /// The size of each Const and variable node. The node that is fed an asset's path has that file's.
    ///
    /// The weights are the variables'. Only if those have none are they the Consts of rank 1 and
    /// above, since beside variables such Consts are mostly initial values.
    pub fn node_sizes(&self) -> Vec<(NodeId, Size)> {
        let saved = self.saved_sizes();
        let mut has_weights = saved.iter().flatten().any(|size| size.parameters > 0);
        let mut assets: HashMap<_, _> =
            self.assets().iter().filter_map(|asset| Some((asset.node?, asset.bytes()?))).collect();
        let mut sizes = Vec::new();
        self.each_size(saved.as_deref(), true, |node, size| {
            has_weights = has_weights || size.parameters > 0 && node.is_variable();
            sizes.push((node.id(), Size { asset_bytes: assets.remove(&node.id()).unwrap_or(0), ..size }));
        });
        sizes.extend(
            assets.into_iter().map(|(node, asset_bytes)| (node, Size { asset_bytes, ..Size::default() })),
        );
        let constants =
            sizes.iter_mut().filter(|sized| has_weights && !self.graph.node(sized.0).is_variable());
        constants.for_each(|(_, size)| *size = size.without_weights());
        sizes
    }

    /// The size of the whole model: its variables, Consts and assets, with weights as in [`Self::node_sizes`].
    pub fn size(&self) -> Size {
        let saved = self.saved_sizes();
        let asset_bytes = self.asset_sizes().iter().map(|asset| asset.1).fold(0, u64::saturating_add);
        let mut total = Size { asset_bytes, ..Size::default() };
        let mut constants = Size::default();
        saved.iter().flatten().for_each(|&size| total += size);
        self.each_size(None, saved.is_none(), |node, size| {
            *(if node.is_variable() { &mut total } else { &mut constants }) += size;
        });
        total += if total.parameters > 0 { constants.without_weights() } else { constants };
        total
    }
}
