//! Lookup tables whose keys are scalars.

use foldhash::HashMap;

use super::gather::{keys, overwrite};
use super::prelude::*;
use crate::ops::value::tensor_bytes;
use crate::ops::{Machine, Resource};
use crate::schema::Attrs;

pub static ROWS: &[Row] = &[
    like(
        "HashTableV2 MutableHashTableV2 MutableHashTableOfTensorsV2 MutableDenseHashTableV2
         AnonymousHashTable",
        "-> []",
    ),
    like("HashTable MutableHashTable MutableHashTableOfTensors MutableDenseHashTable", "-> [2]"),
    like("LookupTableImportV2 LookupTableInsertV2 InitializeTableV2 InitializeTable LookupTableImport", "->")
        .run_many(fill),
    op("LookupTableFindV2 LookupTableFind", |site| {
        site.beyond_importer()?;
        // A default that is not a scalar may be one value, or one for each key.
        if site.dims(2)?.is_empty() { Ok(site.shape(1).clone()) } else { Err(Fault::Unknown) }
    })
    .run(find),
    like("LookupTableSizeV2 LookupTableSize", "-> []")
        .run(|call| Table::with(call.value(0)?, |table| Ok(Tensor::new(table.rows.len() as i64)?))),
];

/// The contents of a lookup table.
#[derive(Debug)]
pub(crate) struct Table {
    pub key_dtype: DType,
    pub value_dtype: DType,
    /// Whether a key may be given a new value. Such a table is also ready before anything is put in it.
    is_mutable: bool,
    /// The index in `values` for each key's bytes.
    rows: HashMap<Vec<u8>, usize>,
    values: Option<Tensor>,
    /// The dims of one value.
    value_dims: Vec<usize>,
}

impl Table {
    /// The empty table of a node that has these attrs.
    pub fn new(attrs: Attrs, is_mutable: bool) -> Self {
        let [key_dtype, value_dtype] =
            ["key_dtype", "value_dtype"].map(|name| attrs.dtype(name).unwrap_or_default());
        let value_dims = attrs.shape("value_shape").ok().and_then(|shape| shape.sizes()).unwrap_or_default();
        Self { key_dtype, value_dtype, is_mutable, rows: HashMap::default(), values: None, value_dims }
    }

    /// The number of elements in one value.
    fn run(&self) -> usize {
        self.value_dims.iter().fold(1, |run, &size| run.saturating_mul(size))
    }

    /// Takes keys out.
    pub fn remove(&mut self, old_keys: &Tensor) {
        for key in keys(old_keys) {
            self.rows.remove(key);
        }
    }

    /// Does something with the table that a handle stands for.
    pub fn with<T>(handle: &Value, action: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        match &mut *handle.resource()? {
            Resource::Table(table) => action(table),
            _ => Err(invalid("its first input is not a lookup table")),
        }
    }

    pub fn is_filled(&self) -> bool {
        self.values.is_some()
    }

    pub fn insert(&mut self, new_keys: &Tensor, values: &Tensor, machine: &mut Machine) -> Res<()> {
        // A key takes its bytes, and an entry in a map that is at worst under half full while it grows.
        const ENTRY: u64 = 128;
        self.check_dtypes(new_keys, values)?;
        let run = self.run();
        ensure_runs!(
            run > 0 && Some(values.len()) == new_keys.len().checked_mul(run),
            "values of shape {} do not suit keys of shape {}",
            values.shape(),
            new_keys.shape()
        );
        machine.keep(tensor_bytes(new_keys) + tensor_bytes(values) + ENTRY * new_keys.len() as u64)?;
        machine.afford(self.values.as_ref().map_or(0, tensor_bytes))?;
        let first = self.values.as_ref().map_or(0, Tensor::len);
        let parts: Vec<_> = self.values.iter().chain([values]).collect();
        let all = self.values.insert(moves::join(&parts, 1, vec![first + values.len()])?);
        let value = |row: usize| all.data().slice(row * run..(row + 1) * run);
        let first = first / run;
        for (key, row) in keys(new_keys).into_iter().zip(first..) {
            let earlier = self.rows.insert(key.to_vec(), row);
            ensure_runs!(
                self.is_mutable || earlier.is_none_or(|earlier| value(earlier) == value(row)),
                "HashTable has different value for same key, at index {}",
                row - first
            );
        }
        Ok(())
    }

    fn check_dtypes(&self, keys: &Tensor, values: &Tensor) -> Res<()> {
        let Self { key_dtype, value_dtype, .. } = *self;
        ensure_runs!(
            keys.dtype() == key_dtype && values.dtype() == value_dtype,
            "the table maps {key_dtype} to {value_dtype}, not {} to {}",
            keys.dtype(),
            values.dtype()
        );
        Ok(())
    }
}

fn fill(call: &mut Call) -> Res<Vec<Value>> {
    let [handle, keys, values] = [0, 1, 2].map(|index| call.take(index));
    Table::with(&handle, |table| {
        if table.is_mutable && call.op.contains("Import") {
            table.rows.clear();
            table.values = None;
        }
        table.insert(keys.tensor()?, values.tensor()?, call.machine)
    })?;
    Ok(Vec::new())
}

fn find(call: &mut Call) -> Res<Tensor> {
    let wanted = call.tensor(1)?;
    let default = call.tensor(2)?;
    Table::with(call.value(0)?, |table| {
        table.check_dtypes(wanted, default)?;
        ensure_runs!(table.is_mutable || table.is_filled(), "Table not initialized.");
        let dims = [wanted.dims(), &table.value_dims].concat();
        let values = table.values.as_ref().unwrap_or(default);
        call.afford_copies(values.dtype(), &[&dims[..], &[2]].concat(), &[values, default])?;
        let row = |key| table.rows.get(key).copied().unwrap_or(moves::NOTHING);
        let picks: Vec<_> = keys(wanted).into_iter().map(row).collect();
        let missing: Vec<_> = (0..picks.len()).filter(|&at| picks[at] == moves::NOTHING).collect();
        let run = table.run();
        let defaults =
            moves::take(&moves::broadcast_to(default, &dims)?, &missing, run, vec![missing.len() * run])?;
        overwrite(moves::take(values, &picks, run, dims)?, &missing, run, &defaults)
    })
}
