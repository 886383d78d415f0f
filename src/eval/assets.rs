//! What loading puts in a model's tables: its vocabularies, the only files that a run reads, and saved entries.

use crate::catalog::{self, Class};
use crate::format::{Asset, Model};
use crate::graph::{NodeId, Port};
use crate::ops::vocabulary::{self, VocabularyError};
use crate::ops::{Fault, Machine, Table, Value};
use crate::schema::Attrs;
use crate::tensor::{DType, Tensor};

/// The memory that is set aside for reading a vocabulary, for each of its bytes.
const MEMORY_PER_BYTE: u64 = 32;

/// The assets whose paths loading feeds to the graph, each with the tensor that takes it.
pub struct Assets(Vec<(Port, Asset)>);

/// What stands for an asset's path in the graph. It is never opened, only looked up again.
fn path_text(asset: &Asset) -> String {
    format!("assets/{}", asset.filename)
}

impl Assets {
    pub fn of(model: &Model) -> Self {
        let fed = |asset: Asset| {
            let port = Port::new(asset.node.filter(|id| model.graph.top().ids().contains(&id.index()))?, 0);
            (model.graph.dtype(port) == Some(DType::STRING)).then_some((port, asset))
        };
        Self(model.assets().into_iter().filter_map(fed).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn feeds(&self) -> impl Iterator<Item = (Port, Tensor)> {
        self.0.iter().filter_map(|(port, asset)| Some((*port, Tensor::new(path_text(asset)).ok()?)))
    }

    /// Runs an `InitializeTableFromTextFile` that has these attrs, if its path is an asset's.
    pub fn fill_table(&self, attrs: Attrs, inputs: &[Value], machine: &mut Machine) -> Result<(), Fault> {
        let [handle, path] = inputs else { return Err(Fault::Invalid("it must have two inputs".into())) };
        let Some([path]) = path.tensor()?.as_slice::<Vec<u8>>() else {
            return Err(Fault::Invalid("its filename must be a single string".into()));
        };
        let path = String::from_utf8_lossy(path);
        let (_, asset) = self.0.iter().find(|(_, asset)| path_text(asset) == path).ok_or_else(|| {
            Fault::Invalid(format!("{path} is not one of the model's assets, and no other file is read"))
        })?;
        Table::with(handle, |table| {
            if table.is_filled() {
                return Ok(());
            }
            let most_bytes = machine.room() / MEMORY_PER_BYTE;
            match vocabulary::read(asset, attrs, table.key_dtype, table.value_dtype, most_bytes) {
                Ok(entries) => table.insert(&entries.keys, &entries.values, machine),
                Err(VocabularyError::TooLarge(bytes)) => {
                    machine.afford(bytes.saturating_mul(MEMORY_PER_BYTE))
                }
                Err(error) => Err(Fault::Invalid(format!("{path}: {error}"))),
            }
        })
    }
}

/// Gives a table that is still empty the entries that the checkpoint has for it. `markers` are its node's
/// inputs: the keys that stand for an unused place.
pub fn restore_table(
    model: &Model,
    node: NodeId,
    handle: &Value,
    markers: &[Value],
    machine: &mut Machine,
) -> Result<(), Fault> {
    Table::with(handle, |table| {
        if markers.iter().any(|marker| marker.tensor().is_ok_and(|key| !key.dims().is_empty())) {
            return Err(Fault::Invalid("there is no kernel for a table whose keys are not scalars".into()));
        }
        if table.is_filled() || model.graph.node(node).class() == Class::Table(catalog::Table::Fixed) {
            return Ok(());
        }
        let Some(keys) = model.table_keys(node) else { return Ok(()) };
        let saved = |key: &str| {
            let missing = || Fault::Invalid(format!("its entries are not in the checkpoint, as '{key}'"));
            model.saved_tensor(key).map(Value::from).ok_or_else(missing)
        };
        let [keys, values] = [saved(keys[0])?, saved(keys[1])?];
        machine.afford(keys.unread_bytes().saturating_add(values.unread_bytes()))?;
        table.insert(keys.tensor()?, values.tensor()?, machine)?;
        markers.iter().try_for_each(|marker| marker.tensor().map(|key| table.remove(key)))
    })
}
