//! Bundle checkpoints: an index, and shards of raw data.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::table::{self, TableError};
use super::{Part, Variable};
use crate::format::folder::suffixed;
use crate::format::shard::Shard;
use crate::proto::bundle_header_proto::Endianness;
use crate::proto::{BundleEntryProto, BundleHeaderProto, wire};
use crate::source::Span;
use crate::task::Task;
use crate::tensor::{
    DType, Data, RawStorage, Shape, Storage, StringLayout, Strings, TensorError, TensorHandle, checksum,
};

/// One tensor's bytes in a shard.
#[derive(Debug)]
struct Stored {
    shard: Arc<Shard>,
    range: Range<u64>,
    dtype: DType,
    elements: u64,
    crc: u32,
    is_big_endian: bool,
    strings: std::sync::OnceLock<Box<Strings>>,
}

impl Stored {
    fn bytes(&self) -> Result<Span, TensorError> {
        self.shard.slice(self.range.clone())
    }

    fn numbers(&self) -> Result<RawStorage, TensorError> {
        RawStorage::exactly(self.dtype, self.elements, self.bytes()?)
    }

    fn strings(&self) -> Result<&Strings, TensorError> {
        let bytes = self.bytes()?;
        Ok(self
            .strings
            .get_or_init(|| Strings::new(bytes, self.elements, StringLayout::Bundle(self.crc)).into()))
    }

    /// Whether elements are in memory just as they are on disk.
    fn is_plain(&self) -> bool {
        let is_narrow = (DType::INT4..=DType::UINT2).contains(&self.dtype);
        self.dtype.width().is_some() && !self.is_big_endian && !is_narrow
    }
}

impl Storage for Stored {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        if self.dtype == DType::STRING {
            return self.strings()?.read(elements);
        }
        let numbers = self.numbers()?;
        if !self.is_big_endian {
            return numbers.read(elements);
        }
        let width = self.dtype.width().unwrap_or(1) as u64;
        let mut bytes = numbers.bytes.slice(elements.start * width..elements.end * width).to_vec()?;
        bytes.chunks_mut(self.dtype.word_width()).for_each(<[u8]>::reverse);
        Data::from_slice(self.dtype, &bytes)
    }

    fn raw(&self) -> Option<Span> {
        self.numbers().ok().filter(|_| self.is_plain()).map(|numbers| numbers.bytes)
    }

    fn checksum(&self) -> Option<u32> {
        self.is_plain().then_some(self.crc)
    }

    fn verify(&self, task: &Task) -> Result<(), TensorError> {
        match self.dtype {
            DType::STRING => self.strings()?.verify(task),
            _ if self.is_plain() || self.dtype.width().is_none() => self.bytes().map(drop),
            _ => checksum::compare(self.crc, checksum::of_span(0, &self.bytes()?, task)?),
        }
    }
}

struct Reader<'a> {
    prefix: &'a Path,
    header: BundleHeaderProto,
    /// The entries of partitioned variables' parts.
    parts: HashMap<Vec<u8>, BundleEntryProto>,
    shards: BTreeMap<i32, Arc<Shard>>,
}

fn shape_of(entry: &BundleEntryProto) -> Shape {
    entry.shape.as_ref().map_or_else(Shape::scalar, Shape::from)
}

impl Reader<'_> {
    fn whole(&mut self, entry: &BundleEntryProto) -> Result<TensorHandle, TensorError> {
        let dtype = DType(entry.dtype);
        let shape = shape_of(entry);
        let id = entry.shard_id;
        let name = || suffixed(self.prefix, &format!(".data-{id:05}-of-{:05}", self.header.num_shards));
        let shard = self.shards.entry(id).or_insert_with(|| Arc::new(Shard::new(name()))).clone();
        let range = entry.offset as u64..(entry.offset as u64).saturating_add(entry.size as u64);
        shard.must_reach(range.end);
        let stored = Stored {
            shard,
            range,
            dtype,
            elements: shape.elements().unwrap_or(0),
            crc: entry.crc32c,
            is_big_endian: self.header.endianness() == Endianness::Big,
            strings: Default::default(),
        };
        TensorHandle::stored(dtype, &shape, stored)
    }

    fn partitioned(&mut self, key: &[u8], entry: &BundleEntryProto) -> Result<TensorHandle, TensorError> {
        let dtype = DType(entry.dtype);
        let shape = shape_of(entry);
        let tile = |slice| {
            let part = Part::from_proto(slice);
            let found = part.and_then(|part| Some((self.parts.remove(&part.key(key))?, part)));
            let (entry, part) =
                found.ok_or_else(|| TensorError::Invalid("one of its slices is missing".into()))?;
            Ok((
                part.0.into_iter().map(|range| range.map_or(0, |range| range.start)).collect(),
                self.whole(&entry)?,
            ))
        };
        let tiles: Result<_, TensorError> = entry.slices.iter().map(tile).collect();
        tiles
            .and_then(|tiles| TensorHandle::tiled(dtype, &shape, tiles))
            .or_else(|error| TensorHandle::stored(dtype, &shape, error))
    }
}

/// Reads the index of the bundle at `prefix`. No shard is opened yet.
pub(super) fn read(prefix: &Path, index: &Span) -> Result<(Vec<Variable>, Vec<Arc<Shard>>), TableError> {
    let mut reader =
        Reader { prefix, header: Default::default(), parts: HashMap::default(), shards: BTreeMap::new() };
    let mut variables = Vec::new();
    for block in table::blocks(index)? {
        // The header's key is empty and those of parts start with a zero, so both come before the rest.
        block.each(|key, value| {
            if key.is_empty() {
                reader.header = wire::decode(&value).map_err(|_| block.malformed())?;
                return Ok(());
            }
            let entry: BundleEntryProto = wire::decode(&value).map_err(|_| block.malformed())?;
            if key[0] == 0 {
                reader.parts.insert(key.into(), entry);
                return Ok(());
            }
            let tensor =
                if entry.slices.is_empty() { reader.whole(&entry) } else { reader.partitioned(key, &entry) };
            variables
                .push(Variable::new(String::from_utf8_lossy(key), tensor.map_err(|_| block.malformed())?));
            Ok(())
        })?;
    }
    Ok((variables, reader.shards.into_values().collect()))
}
