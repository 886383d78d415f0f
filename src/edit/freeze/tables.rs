//! Lookup tables. A GraphDef has no step that runs on loading, so each lookup waits for its table
//! to be filled, which TensorFlow does once and afterwards skips. A vocabulary file becomes constants.

use foldhash::{HashMap, HashSet};

use super::Freezer;
use super::flat::{Edge, Flat, FlatNode, def};
use crate::catalog::Class;
use crate::edit::{LARGEST_MESSAGE, Result};
use crate::format::Asset;
use crate::ops::vocabulary::{self, VocabularyError};
use crate::tensor::TensorHandle;

fn fills_table(op: &str) -> bool {
    op.starts_with("InitializeTable") || op.starts_with("LookupTableImport")
}

impl<'g> Freezer<'g> {
    /// Looks at what the model runs on loading: ties the tables in `served` to what fills them, and
    /// notes the variables whose saved values it would overwrite.
    pub(super) fn tie_in_loading(&mut self, flat: &mut Flat<'g>, served: &[usize]) -> Result<()> {
        let graph = &self.model.graph;
        let init_ops = self.model.meta.iter().flat_map(|meta| meta.init_ops());
        let roots: Vec<_> = init_ops
            .filter_map(|name| Some(Edge::control(graph.find_tensor(&name)?.0.id().index())))
            .collect();
        let roots: Vec<_> = roots.into_iter().filter(|root| graph.top().ids().contains(&root.node)).collect();
        let loading = flat.needed(&roots, &mut self.budget, self.task)?;
        let mut fillers = HashMap::<usize, Vec<usize>>::default();
        let mut assigned = HashMap::default();
        for &index in &loading {
            let Some(target) = flat.origin(index, 0) else { continue };
            let op = flat.items[index].op();
            let item = &flat.items[target];
            if fills_table(op) && matches!(item.op(), "HashTable" | "HashTableV2") {
                fillers.entry(target).or_default().push(index);
            } else if op.starts_with("Assign") && Class::of(item.op()).is_variable() {
                self.set_on_load.extend(item.source.map(|node| node.id()));
                assigned.extend(flat.origin(index, 1).map(|value| (target, value)));
            }
        }
        if fillers.is_empty() {
            return Ok(());
        }
        let loading: HashSet<_> = loading.into_iter().collect();
        let mut used = HashSet::default();
        for &index in served.iter().filter(|index| !loading.contains(index)) {
            for input in 0..flat.items[index].inputs.len() {
                let Some(table) = flat.origin(index, input) else { continue };
                if let Some(fillers) =
                    fillers.get(&table).filter(|_| flat.items[index].inputs[input].slot.is_some())
                {
                    flat.items[index].inputs.extend(fillers.iter().copied().map(Edge::control));
                    used.insert(table);
                }
            }
        }
        for &table in served.iter().filter(|table| used.contains(table)) {
            self.filled_tables.extend(flat.items[table].source.map(|node| node.id()));
            make_private(&mut flat.items[table]);
            for &filler in &fillers[&table] {
                let path = flat.origin(filler, 1).map(|path| *assigned.get(&path).unwrap_or(&path));
                let asset = path.and_then(|path| self.assets.get(&flat.items[path].source?.id()));
                if let Some(asset) = asset.filter(|_| flat.items[filler].op().contains("FromTextFile"))
                    && let Err(why) = embed(flat, table, filler, asset)
                {
                    self.obstacles.push(format!(
                        "the table '{}' is filled from {}: {why}",
                        flat.items[table].name, asset.filename
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Takes away the names by which a table is shared. Tables of one name are one table within a process,
/// so a second model would otherwise find its table filled already, with the first one's words.
fn make_private(table: &mut FlatNode) {
    let sharing = ["container", "shared_name", "use_node_name_sharing"];
    table.def_mut().attr.retain(|name, _| !sharing.contains(&name.as_str()));
}

/// Has `filler` fill the table from constants instead of from this file.
fn embed(
    flat: &mut Flat,
    table: usize,
    filler: usize,
    asset: &Asset,
) -> std::result::Result<(), VocabularyError> {
    let table = flat.items[table].attrs();
    let key_dtype = table.dtype("key_dtype")?;
    let value_dtype = table.dtype("value_dtype")?;
    let item = &mut flat.items[filler];
    let entries = vocabulary::read(asset, item.attrs(), key_dtype, value_dtype, LARGEST_MESSAGE)?;
    let op = item.op().replace("FromTextFile", "");
    item.turn_into(def(&op, [("Tkey", key_dtype.into()), ("Tval", value_dtype.into())]));
    let name = item.name.clone();
    let handle = item.inputs[0];
    let keys = flat.add_const(format!("{name}/keys"), TensorHandle::new(entries.keys), Vec::new());
    let values = flat.add_const(format!("{name}/values"), TensorHandle::new(entries.values), Vec::new());
    flat.items[filler].inputs = vec![handle, keys, values];
    Ok(())
}
