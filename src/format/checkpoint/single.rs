//! V1 checkpoints: tables that hold their tensors as protos.

use std::collections::BTreeMap;
use std::ops::Range;

use super::table::{self, Block, TableError};
use super::{Part, Variable};
use crate::format::fields;
use crate::proto::field::{saved_slice, saved_tensor_slices};
use crate::proto::{SavedSliceMeta, SavedTensorSlices, wire};
use crate::source::Span;
use crate::task::Task;
use crate::tensor::{DType, Data, Shape, Storage, TensorError, TensorHandle, checksum};

/// Whether a table is a V1 checkpoint, rather than a bundle's index.
pub(super) fn is_single(table: &Span) -> bool {
    // The first value starts with a message in one, and with a number in the other.
    let mut first = None;
    for block in table::blocks(table).iter().flatten().take(1) {
        let _ = block.skim(|_, value| {
            first.get_or_insert(value);
            Ok(())
        });
    }
    first.is_some_and(|value| value.slice(0..1).to_vec().is_ok_and(|key| key == [0x0a]))
}

/// A tensor in a block whose checksum has not been compared yet.
#[derive(Debug)]
struct InBlock {
    values: TensorHandle,
    block: Block,
}

impl Storage for InBlock {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        // Unlike in a Const, values do not repeat to fill the shape.
        match (self.values.stored_elements()?, self.values.elements()) {
            (found, needed) if found < needed => {
                Err(TensorError::Invalid(format!("only {found} of its {needed} values are stored")))
            }
            _ => self.values.read(elements),
        }
    }

    fn verify(&self, task: &Task) -> Result<(), TensorError> {
        let (covered, stored) = self.block.checksummed()?;
        checksum::compare(stored, checksum::of_span(0, &covered, task)?)
    }
}

type Values = foldhash::HashMap<Vec<u8>, (Span, Block)>;

fn assemble(meta: &SavedSliceMeta, values: &mut Values) -> Result<TensorHandle, TensorError> {
    let dtype = DType(meta.r#type);
    let shape = meta.shape.as_ref().map_or_else(Shape::scalar, Shape::from);
    let dims = shape.sizes().ok_or_else(|| TensorError::BadShape(shape.clone()))?;
    let missing = || TensorError::Invalid("one of its slices is missing".into());
    let tile = |slice| {
        let part = Part::from_proto(slice).ok_or_else(missing)?;
        let (saved, block) = values.remove(&part.key(meta.name.as_bytes())).ok_or_else(missing)?;
        let (corner, dims): (Vec<_>, Vec<_>) = part
            .within(&dims)
            .ok_or_else(missing)?
            .into_iter()
            .map(|range| (range.start, range.len()))
            .unzip();
        let shape = Shape::known(&dims);
        let values = TensorHandle::with_payload(
            dtype,
            &shape,
            fields::merged(&saved, &[saved_tensor_slices::DATA, saved_slice::DATA])?.ok_or_else(missing)?,
        )?;
        Ok((corner, TensorHandle::stored(dtype, &shape, InBlock { values, block })?))
    };
    let tiles: Result<_, TensorError> = meta.slice.iter().map(tile).collect();
    tiles
        .and_then(|tiles| TensorHandle::tiled(dtype, &shape, tiles))
        .or_else(|error| TensorHandle::stored(dtype, &shape, error))
}

/// Reads the checkpoint that `tables` make up together.
pub(super) fn read(tables: &[Span]) -> Result<Vec<Variable>, TableError> {
    let mut metas = BTreeMap::<String, SavedSliceMeta>::new();
    let mut values = Values::default();
    for table in tables {
        for block in table::blocks(table)? {
            block.skim(|key, value| {
                if !key.is_empty() {
                    values.insert(key.into(), (value, block.clone()));
                    return Ok(());
                }
                let header: SavedTensorSlices = wire::decode(&value).map_err(|_| block.malformed())?;
                for mut meta in header.meta.unwrap_or_default().tensor {
                    let slices = std::mem::take(&mut meta.slice);
                    metas.entry(meta.name.clone()).or_insert(meta).slice.extend(slices);
                }
                Ok(())
            })?;
        }
    }
    let variable =
        |meta: &SavedSliceMeta| Some(Variable::new(&*meta.name, assemble(meta, &mut values).ok()?));
    metas.values().map(variable).collect::<Option<_>>().ok_or(TableError::Malformed(0))
}
