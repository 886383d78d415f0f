//! An HDF5 file as two flat tables: its datasets, which stay on disk, and its groups' text attrs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashSet;
use hdf5_reader::error::Error;
use hdf5_reader::group::Group;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::DataLayout;
use hdf5_reader::{ByteOrder, Dataset, Datatype, ExternalLinkResolver, Hdf5File, OpenOptions, StorageBuffer};

use crate::source::Span;
use crate::task::Task;
use crate::tensor::{DType, Data, RawStorage, Shape, Storage, TensorError, TensorHandle};

pub const MAGIC: &[u8] = b"\x89HDF\r\n\x1a\n";
const LONGEST_PATH: usize = 2048;
const MOST_OBJECTS: usize = 500_000;
/// The most that a compressed dataset may unpack to, for each byte of the file.
const MOST_EXPANSION: u64 = 1000;
const LARGEST_UNPACKED: u64 = 2 << 30;

/// What an HDF5 file holds. Paths have no leading slash, and a group's ends in one.
#[derive(Default)]
pub struct Contents {
    pub datasets: BTreeMap<String, TensorHandle>,
    /// By the group's path and the attr's name.
    texts: BTreeMap<(String, String), Vec<String>>,
    /// The other files that it refers to.
    pub links: Vec<String>,
    /// What could not be read.
    pub damage: Vec<String>,
}

impl Contents {
    /// Those of a file that cannot be read at all.
    pub fn lost(why: String) -> Self {
        Self { damage: vec![why], ..Self::default() }
    }

    pub fn text(&self, group: &str, name: &str) -> Option<&str> {
        Some(self.texts.get(&(group.into(), name.into()))?.first()?)
    }

    /// A list of names. Keras splits a long one into attrs numbered from 0.
    pub fn names(&self, group: &str, name: &str) -> Vec<String> {
        let get = |name: String| self.texts.get(&(group.into(), name));
        let parts = || (0..).map_while(|part| get(format!("{name}{part}"))).flatten().cloned().collect();
        get(name.into()).cloned().unwrap_or_else(parts)
    }

    /// Takes out the datasets whose paths start with `prefix`, each with the rest of its path.
    pub fn take_below(&mut self, prefix: &str) -> Vec<(String, TensorHandle)> {
        let below = prefix.to_owned()..format!("{prefix}{}", char::MAX);
        let taken = self.datasets.extract_if(below, |_, _| true);
        taken.map(|(path, tensor)| (path[prefix.len()..].into(), tensor)).collect()
    }
}

struct Bytes(Span);

impl hdf5_reader::Storage for Bytes {
    fn len(&self) -> u64 {
        self.0.len()
    }

    fn read_range(&self, offset: u64, len: usize) -> Result<StorageBuffer, Error> {
        let part = self.0.slice(offset..offset.saturating_add(len as u64));
        if part.len() < len as u64 {
            return Err(Error::Other(format!("{len} bytes at {offset} lie past the end of the file")));
        }
        part.to_vec().map(StorageBuffer::from_vec).map_err(|error| Error::Other(error.to_string()))
    }
}

/// Notes each link to another file, and follows none.
#[derive(Default)]
struct Links(Mutex<Vec<String>>);

impl ExternalLinkResolver for Links {
    fn resolve_external_link(&self, file: &str) -> Result<Option<Hdf5File>, Error> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(file.into());
        Ok(None)
    }
}

/// The address and the values of the dataset that was unpacked last. Only one is kept in memory.
type LastUnpacked = Arc<Mutex<Option<(u64, TensorHandle)>>>;

/// A dataset that is not plain little-endian numbers in a row, and so is read whole.
struct Packed {
    dataset: Dataset,
    dtype: DType,
    last: LastUnpacked,
}

impl std::fmt::Debug for Packed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Packed").field(&self.dataset.name()).finish()
    }
}

impl Packed {
    fn unpack(&self) -> Result<TensorHandle, TensorError> {
        let invalid = |error: Error| TensorError::Invalid(error.to_string());
        let count = self.dataset.num_elements().map_err(invalid)?;
        let shape = Shape::known(&[count as usize]);
        if self.dtype == DType::STRING {
            let strings = self.dataset.read_strings().map_err(invalid)?.into_iter().map(String::into_bytes);
            let tensor = crate::tensor::Tensor::from_data(
                self.dtype,
                vec![count as usize],
                Data::Str(strings.collect()),
            );
            return tensor.map(TensorHandle::new);
        }
        let bytes = self.dataset.read_native_bytes().map_err(invalid)?;
        TensorHandle::stored(self.dtype, &shape, RawStorage::exactly(self.dtype, count, bytes.into())?)
    }
}

impl Storage for Packed {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let address = self.dataset.address();
        let kept = last.take().filter(|last| last.0 == address);
        let values = kept.map_or_else(|| self.unpack(), |kept| Ok(kept.1))?;
        last.insert((address, values)).1.read(elements)
    }
}

/// A dataset's dtype, and whether its bytes are already in that form.
fn dtype_of(dataset: &Dataset) -> Option<(DType, bool)> {
    let number = |kind: &str, size: u8, order: ByteOrder| {
        Some((DType::from_name(&format!("{kind}{}", u32::from(size) * 8))?, order == ByteOrder::LittleEndian))
    };
    match *dataset.dtype() {
        Datatype::FloatingPoint { size, byte_order } => number("float", size, byte_order),
        Datatype::FixedPoint { size, signed, byte_order } => {
            number(if signed { "int" } else { "uint" }, size, byte_order)
        }
        // HDF5 has no bfloat16, so Keras names it in an attr.
        Datatype::Opaque { size: 2, .. } => {
            let name = dataset.attribute("dtype").and_then(|attr| attr.read_string());
            name.is_ok_and(|name| name == "bfloat16").then_some((DType::BFLOAT16, true))
        }
        Datatype::Enum { ref members, .. } if members.len() == 2 && dataset.raw_element_size().ok()? == 1 => {
            Some((DType::BOOL, true))
        }
        Datatype::String { .. } => Some((DType::STRING, false)),
        Datatype::VarLen { ref base, .. } if base.is_vlen_string_base() => Some((DType::STRING, false)),
        _ => None,
    }
}

struct Walk {
    file: Hdf5File,
    bytes: Span,
    last: LastUnpacked,
    contents: Contents,
}

impl Walk {
    fn tensor(&mut self, dataset: Dataset) -> Result<TensorHandle, TensorError> {
        let invalid = |why: &str| TensorError::Invalid(why.into());
        let (dtype, is_plain) = dtype_of(&dataset).ok_or_else(|| match dataset.dtype() {
            Datatype::Opaque { size: 2, .. } => {
                invalid("it seems to be bfloat16, which loads only from the files of Keras 3's own format")
            }
            _ => invalid("its type is not one that weights have"),
        })?;
        let shape: Shape = dataset.shape().iter().map(|&size| size.try_into().ok()).collect();
        let count = shape.elements().ok_or_else(|| TensorError::BadShape(shape.clone()))?;
        let size = count.saturating_mul(dtype.width().unwrap_or(size_of::<String>()) as u64);
        let header =
            self.file.get_or_parse_header(dataset.address()).map_err(|error| invalid(&error.to_string()))?;
        let mut start = None;
        for message in &header.messages {
            match message {
                HdfMessage::ExternalFiles(_) => {
                    self.contents.links.push(format!("the storage of {}", dataset.name()));
                    return TensorHandle::stored(
                        dtype,
                        &shape,
                        TensorError::Absent("they are in another file".into()),
                    );
                }
                HdfMessage::DataLayout(layout)
                    if let DataLayout::Contiguous { address, .. } = layout.layout =>
                {
                    start = Some(address.saturating_add(self.file.superblock().base_address));
                }
                _ => {}
            }
        }
        match start.filter(|_| is_plain) {
            Some(start) => {
                let bytes = self.bytes.slice(start..start.saturating_add(size));
                let storage = RawStorage::exactly(dtype, count, bytes);
                TensorHandle::stored(
                    dtype,
                    &shape,
                    storage.map_err(|_| invalid("its values are not in the file"))?,
                )
            }
            None if size > self.bytes.len().saturating_mul(MOST_EXPANSION).min(LARGEST_UNPACKED) => {
                Err(invalid("it would unpack to more than 2 GiB, or 1,000 times the file's size"))
            }
            None => TensorHandle::stored(dtype, &shape, Packed { dataset, dtype, last: self.last.clone() }),
        }
    }

    /// Notes a group's attrs and datasets, and gives its groups.
    fn group(&mut self, path: &str, group: &Group) -> Result<Vec<Group>, Error> {
        for attr in group.attributes()? {
            if let Ok(texts) = attr.read_strings() {
                self.contents.texts.insert((path.into(), attr.name), texts);
            }
        }
        let (groups, datasets) = group.members()?;
        for dataset in datasets {
            let path = child_path(path, dataset.name());
            match self.tensor(dataset) {
                Ok(tensor) => drop(self.contents.datasets.insert(path, tensor)),
                Err(error) => {
                    self.contents.damage.push(format!("the dataset {path} cannot be read: {error}"))
                }
            }
        }
        Ok(groups)
    }
}

/// On Windows, some releases joined the parts of a path into one name with backslashes.
fn child_path(parent: &str, name: &str) -> String {
    format!("{parent}{}", name.replace('\\', "/"))
}

/// Reads as much as can be read. Fails, with the reason, only if that is nothing.
pub fn read(bytes: &Span, task: &Task) -> Result<Contents, String> {
    let links = Arc::new(Links::default());
    let options = OpenOptions::default()
        .with_external_link_resolver(links.clone())
        .with_chunk_cache_bytes(0)
        .with_max_chunk_bytes(bytes.len().saturating_mul(MOST_EXPANSION).min(LARGEST_UNPACKED) as usize);
    let damaged = |error: Error| format!("its HDF5 data is damaged or cut short: {error}");
    let file =
        Hdf5File::from_storage_with_options(Arc::new(Bytes(bytes.clone())), options).map_err(damaged)?;
    let mut pending = vec![(String::new(), file.root_group().map_err(damaged)?)];
    let stated = file.superblock().eof_address;
    let mut walk = Walk { file, bytes: bytes.clone(), last: Arc::default(), contents: Contents::default() };
    // Links can lead back to a group.
    let mut seen = HashSet::default();
    while let Some((path, group)) = pending.pop() {
        task.advance(0).map_err(|cancelled| cancelled.to_string())?;
        if path.len() > LONGEST_PATH
            || seen.len() + pending.len() + walk.contents.datasets.len() > MOST_OBJECTS
        {
            return Err("it has more than 500,000 objects, or a path longer than 2,048 bytes".into());
        }
        match seen.insert(group.address()).then(|| walk.group(&path, &group)) {
            Some(Ok(groups)) => {
                pending.extend(groups.into_iter().map(|group| (child_path(&path, group.name()) + "/", group)))
            }
            Some(Err(error)) => {
                walk.contents.damage.push(format!("the group /{path} cannot be read: {error}"))
            }
            None => {}
        }
    }
    let mut contents = walk.contents;
    if stated > bytes.len() {
        contents.damage =
            vec![format!("the file is cut short: it has {} of its {stated} bytes", bytes.len())];
    }
    contents.links.append(&mut links.0.lock().unwrap_or_else(PoisonError::into_inner));
    Ok(contents)
}
