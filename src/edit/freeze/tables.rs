//! Lookup tables. A GraphDef has no step that runs on loading, so each lookup waits for its table
//! to be filled, which TensorFlow does once and afterwards skips. A vocabulary file becomes constants.

use std::str::FromStr;

use foldhash::{HashMap, HashSet};

use super::Freezer;
use super::flat::{Edge, Flat, def};
use crate::edit::{LARGEST_MESSAGE, Result};
use crate::format::{Asset, is_variable_op};
use crate::schema::Attrs;
use crate::source::Span;
use crate::tensor::{DType, Element, Tensor, TensorHandle};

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
        let (mut fillers, mut assigned) = (HashMap::<usize, Vec<usize>>::default(), HashMap::default());
        for &index in &loading {
            let Some(target) = flat.origin(index, 0) else { continue };
            let (op, item) = (flat.items[index].op(), &flat.items[target]);
            if fills_table(op) && matches!(item.op(), "HashTable" | "HashTableV2") {
                fillers.entry(target).or_default().push(index);
            } else if op.starts_with("Assign") && is_variable_op(item.op()) {
                self.set_on_load.extend(item.source.map(|node| node.id()));
                assigned.extend(flat.origin(index, 1).map(|value| (target, value)));
            }
        }
        if fillers.is_empty() {
            return Ok(());
        }
        let (loading, mut used): (HashSet<_>, _) = (loading.into_iter().collect(), HashSet::default());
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
            for &filler in &fillers[&table] {
                let path = flat.origin(filler, 1).map(|path| *assigned.get(&path).unwrap_or(&path));
                let asset = path.and_then(|path| self.assets.get(&flat.items[path].source?.id()));
                if let Some(asset) = asset.filter(|_| flat.items[filler].op().contains("FromTextFile"))
                    && let Err(why) = read(asset).and_then(|text| embed(flat, table, filler, &text))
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

fn read(asset: &Asset) -> std::result::Result<Vec<u8>, String> {
    let path = asset.path.as_ref().filter(|path| path.is_file()).ok_or("it is not in the assets folder")?;
    if asset.is_linked_out {
        return Err("it is a link that leads out of the model's folder; put the file itself there".into());
    }
    match Span::open(path) {
        Ok(bytes) if bytes.len() > LARGEST_MESSAGE => Err("it is too large for a GraphDef".into()),
        bytes => bytes.and_then(|bytes| bytes.to_vec()).map_err(|error| error.to_string()),
    }
}

/// Has `filler` fill the table from constants instead of from a file with this text.
fn embed(flat: &mut Flat, table: usize, filler: usize, text: &[u8]) -> std::result::Result<(), String> {
    let (attrs, types) = (flat.items[filler].attrs(), flat.items[table].attrs());
    let mut lines: Vec<Vec<u8>> = text
        .split_inclusive(|&byte| byte == b'\n')
        .map(|line| line.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect())
        .collect();
    if let Ok(Ok(wanted)) = attrs.int("vocab_size").map(usize::try_from) {
        if lines.len() < wanted {
            return Err(format!("it has {} lines, not {wanted}", lines.len()));
        }
        lines.truncate(wanted);
    }
    if let Some(empty) = lines.iter().position(Vec::is_empty) {
        return Err(format!("line {} is empty", empty + 1));
    }
    let side = |index: &str, dtype: &str| {
        let index = attrs.int(index).map_err(|error| error.to_string())?;
        column(&lines, index, types.dtype(dtype).unwrap_or_default(), attrs).map(TensorHandle::new)
    };
    let (keys, values) = (side("key_index", "key_dtype")?, side("value_index", "value_dtype")?);
    let item = &mut flat.items[filler];
    let op = item.op().replace("FromTextFile", "");
    item.turn_into(def(&op, [("Tkey", keys.dtype().into()), ("Tval", values.dtype().into())]));
    let (name, handle) = (item.name.clone(), item.inputs[0]);
    let keys = flat.add_const(format!("{name}/keys"), keys, Vec::new());
    let values = flat.add_const(format!("{name}/values"), values, Vec::new());
    flat.items[filler].inputs = vec![handle, keys, values];
    Ok(())
}

/// One column of a vocabulary file. Index -1 is the line's number, and -2 the whole line.
fn column(lines: &[Vec<u8>], index: i64, dtype: DType, attrs: Attrs) -> std::result::Result<Tensor, String> {
    fn numbers<T: Element + FromStr>(cells: &[Vec<u8>]) -> Option<Tensor> {
        let parsed = cells.iter().map(|cell| str::from_utf8(cell).ok()?.trim().parse().ok());
        Tensor::from_vec([cells.len()], parsed.collect::<Option<Vec<T>>>()?).ok()
    }
    let delimiter = attrs.str("delimiter").ok().and_then(|text| text.bytes().next()).unwrap_or(b'\t');
    let offset = attrs.int("offset").unwrap_or(0);
    let cell = |(number, line): (usize, &Vec<u8>)| match index {
        -1 => Some(offset.wrapping_add(number as i64).to_string().into_bytes()),
        -2 => Some(line.clone()),
        _ => Some(line.split(|&byte| byte == delimiter).nth(index as usize)?.to_vec()),
    };
    let cells: Option<Vec<_>> = lines.iter().enumerate().map(cell).collect();
    let tensor = cells.and_then(|cells| match dtype {
        DType::STRING => Tensor::from_vec([cells.len()], cells).ok(),
        // TensorFlow would add the offset to some of these and not to others.
        _ if offset != 0 && index != -1 => None,
        DType::INT32 => numbers::<i32>(&cells),
        DType::INT64 => numbers::<i64>(&cells),
        DType::FLOAT => numbers::<f32>(&cells),
        DType::DOUBLE => numbers::<f64>(&cells),
        _ => None,
    });
    tensor.ok_or_else(|| format!("column {index} is not {dtype} on every line"))
}
