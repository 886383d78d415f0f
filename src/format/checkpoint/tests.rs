//! Checkpoints built byte by byte, read back.

use std::fs;
use std::path::Path;

use prost::Message;
use prost::encoding::encode_varint;

use super::*;
use crate::format::ShardFault;
use crate::proto::descriptor::{SAVED_TENSOR_SLICES, TENSOR_SLICE_PROTO};
use crate::proto::{BundleEntryProto, BundleHeaderProto, text};
use crate::task::Task;
use crate::tensor::{Tensor, TensorError, TensorHandle, checksum, mutations};

type Entries = Vec<(Vec<u8>, Vec<u8>)>;

fn block(entries: &Entries) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut before = &[][..];
    for (key, value) in entries {
        let shared = key.iter().zip(before).take_while(|(a, b)| a == b).count();
        [shared, key.len() - shared, value.len()]
            .iter()
            .for_each(|&len| encode_varint(len as u64, &mut bytes));
        bytes.extend(key[shared..].iter().chain(value));
        before = key;
    }
    [bytes, vec![0, 0, 0, 0, 1, 0, 0, 0]].concat()
}

/// A table around one data block, which is stored as `kind` says.
fn table_of(data: Vec<u8>, kind: u8) -> Vec<u8> {
    let mut table = Vec::new();
    let mut append = |mut bytes: Vec<u8>, kind| {
        let mut handle = Vec::new();
        [table.len(), bytes.len()].iter().for_each(|&number| encode_varint(number as u64, &mut handle));
        bytes.push(kind);
        table.extend(bytes.iter().chain(&checksum::masked(&bytes).to_le_bytes()));
        handle
    };
    let data = append(data, kind);
    let mut footer = [append(block(&Vec::new()), 0), append(block(&vec![(vec![0xff], data)]), 0)].concat();
    footer.resize(40, 0);
    [table, footer, b"\x57\xfb\x80\x8b\x24\x75\x47\xdb".to_vec()].concat()
}

/// A bundle of one shard, being put together.
#[derive(Default)]
pub(crate) struct Bundle {
    entries: Vec<(Vec<u8>, BundleEntryProto)>,
    data: Vec<u8>,
    is_big_endian: bool,
}

impl Bundle {
    pub fn add(mut self, key: impl Into<Vec<u8>>, tensor: &Tensor) -> Self {
        let offset = self.data.len();
        let mut summed = Vec::new();
        let rest = match tensor.as_slice::<Vec<u8>>() {
            Some(strings) => {
                for string in strings {
                    encode_varint(string.len() as u64, &mut self.data);
                    summed.extend((string.len() as u32).to_le_bytes());
                }
                [checksum::masked(&summed).to_le_bytes().to_vec(), strings.concat()].concat()
            }
            None if self.is_big_endian => {
                let words = tensor.data().as_bytes().unwrap().chunks(tensor.dtype().word_width());
                words.flat_map(|word| word.iter().rev()).copied().collect()
            }
            None => tensor.data().as_bytes().unwrap().to_vec(),
        };
        self.data.extend(&rest);
        let entry = BundleEntryProto {
            dtype: tensor.dtype().0,
            shape: Some((&tensor.shape()).into()),
            offset: offset as i64,
            size: (self.data.len() - offset) as i64,
            crc32c: checksum::masked(&[summed, rest].concat()),
            ..BundleEntryProto::default()
        };
        self.entries.push((key.into(), entry));
        self
    }

    /// Adds a matrix in parts of one row each.
    pub fn add_rows(mut self, key: &str, rows: &[[f32; 2]]) -> Self {
        let mut whole = Self::default().add(key, &Tensor::new(rows.to_vec()).unwrap()).entries.remove(0);
        for (at, &row) in rows.iter().enumerate() {
            let slice = format!("extent {{ start: {at} length: 1 }} extent {{}}");
            whole.1.slices.push(text::parse(&slice, &TENSOR_SLICE_PROTO).unwrap());
            self = self
                .add(Part(vec![Some(at..at + 1), None]).key(key.as_bytes()), &Tensor::new([row]).unwrap());
        }
        self.entries.push(whole);
        self
    }

    fn block(&self) -> Vec<u8> {
        let num_shards = self.entries.iter().map(|entry| entry.1.shard_id + 1).max().unwrap_or(1);
        let header = BundleHeaderProto {
            num_shards,
            endianness: self.is_big_endian.into(),
            ..BundleHeaderProto::default()
        };
        let mut entries: Entries =
            self.entries.iter().map(|(key, entry)| (key.clone(), entry.encode_to_vec())).collect();
        entries.push((Vec::new(), header.encode_to_vec()));
        entries.sort();
        block(&entries)
    }

    pub fn write(&self, prefix: &Path) {
        fs::create_dir_all(prefix.parent().unwrap()).unwrap();
        let packed = snap::raw::Encoder::new().compress_vec(&self.block()).unwrap();
        fs::write(suffixed(prefix, ".index"), table_of(packed, 1)).unwrap();
        fs::write(suffixed(prefix, SHARD), &self.data).unwrap();
    }
}

const SHARD: &str = ".data-00000-of-00001";

fn words() -> Tensor {
    Tensor::new((0..300).map(|len| "x".repeat(len % 7)).collect::<Vec<_>>()).unwrap()
}

fn sample() -> Bundle {
    Bundle::default()
        .add("bias", &Tensor::new([1i64, -2]).unwrap())
        .add_rows("parts", &[[1.0, 2.0], [3.0, 4.0]])
        .add("words", &words())
}

fn found(saved: Saved) -> Arc<Checkpoint> {
    let Saved::Found(checkpoint) = saved else { panic!("{saved:?}") };
    checkpoint
}

fn values(checkpoint: &Checkpoint) -> Vec<Result<Tensor, TensorError>> {
    checkpoint.variables().iter().map(|variable| variable.tensor.to_tensor()).collect()
}

#[test]
fn numbers_strings_and_parts_come_back() {
    let folder = tempfile::tempdir().unwrap();
    sample().write(&folder.path().join("c"));
    let checkpoint = found(Checkpoint::open(&folder.path().join("c")));
    let want = [Tensor::new([1i64, -2]).unwrap(), Tensor::new([[1f32, 2.0], [3.0, 4.0]]).unwrap(), words()];
    assert_eq!(values(&checkpoint).into_iter().map(Result::unwrap).collect::<Vec<_>>(), want);
    assert_eq!(checkpoint.entries()[2].tensor.read(257..259).unwrap(), words().data().slice(257..259));
    assert!(checkpoint.shards()[0].fault().is_none());
}

#[test]
fn big_endian_numbers_are_swapped_after_their_checksum_is_compared() {
    let folder = tempfile::tempdir().unwrap();
    let task = Task::default();
    let prefix = folder.path().join("c");
    let want = [
        Tensor::new([1.5f32, -2.0]).unwrap(),
        Tensor::from_vec([2], vec![[1f32, 2.0], [3.0, 4.0]]).unwrap(),
        Tensor::new([1i64, -2, 3]).unwrap(),
    ];
    let mut bundle = Bundle { is_big_endian: true, ..Bundle::default() };
    bundle = bundle.add("a", &want[0]).add("b", &want[1]).add("c", &want[2]);
    assert_eq!(bundle.data[..4], 1.5f32.to_be_bytes());
    bundle.write(&prefix);
    let checkpoint = found(Checkpoint::open(&prefix));
    for (entry, want) in checkpoint.entries().iter().zip(&want) {
        assert_eq!(&entry.tensor.to_tensor().unwrap(), want);
        assert_eq!(entry.tensor.read(1..2).unwrap(), want.data().slice(1..2));
        assert_eq!(entry.tensor.content(&task).unwrap().to_vec().unwrap(), want.data().as_bytes().unwrap());
    }
    bundle.data[1] ^= 1;
    bundle.write(&prefix);
    assert!(matches!(values(&found(Checkpoint::open(&prefix)))[0], Err(TensorError::Checksum { .. })));
}

#[test]
fn any_changed_byte_of_data_is_caught() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join("c");
    for at in (0..sample().data.len()).step_by(29) {
        let mut bundle = sample();
        bundle.data[at] ^= 1;
        bundle.write(&prefix);
        let checkpoint = found(Checkpoint::open(&prefix));
        let faults =
            checkpoint.entries().iter().filter(|entry| entry.tensor.non_finite(&Task::default()).is_err());
        assert_eq!(
            (faults.count(), values(&checkpoint).iter().filter(|value| value.is_err()).count()),
            (1, 1),
            "{at}"
        );
    }
}

#[test]
fn a_large_tensors_checksum_is_joined_across_threads() {
    let folder = tempfile::tempdir().unwrap();
    let mut bundle =
        Bundle::default().add("w", &Tensor::from_vec([1_100_000], vec![7u64; 1_100_000]).unwrap());
    let verify = |bundle: &Bundle| {
        bundle.write(&folder.path().join("c"));
        found(Checkpoint::open(&folder.path().join("c"))).entries()[0].tensor.verify(&Task::default())
    };
    assert!(verify(&bundle).is_ok());
    bundle.data[8_700_000] = 1;
    assert!(matches!(verify(&bundle), Err(TensorError::Checksum { .. })));
}

#[test]
fn few_of_many_shards_stay_open() {
    const SHARDS: i32 = 1500;
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join("c");
    let mut all = Bundle::default();
    let shard = |id| suffixed(&prefix, &format!(".data-{id:05}-of-{SHARDS:05}"));
    for id in 0..SHARDS {
        let mut one = Bundle::default().add(format!("v{id:04}"), &Tensor::new(id).unwrap());
        fs::write(shard(id), one.data).unwrap();
        one.entries[0].1.shard_id = id;
        all.entries.append(&mut one.entries);
    }
    all.write(&prefix);
    let checkpoint = found(Checkpoint::open(&prefix));
    let read = values(&checkpoint).into_iter().map(|value| value.unwrap().value::<i32>().unwrap());
    assert!(read.eq(0..SHARDS));
    let open = fs::read_dir("/dev/fd").unwrap().count();
    assert!(open < 500, "{open}");
    fs::write(shard(SHARDS - 1), "changed").unwrap();
    assert!(values(&checkpoint).pop().unwrap().unwrap_err().to_string().contains("has changed"));
}

#[test]
fn a_shard_that_is_replaced_before_its_first_read_is_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let [prefix, newer] = ["c", "newer"].map(|name| folder.path().join(name));
    Bundle::default().add("v", &Tensor::new([1, 2]).unwrap()).write(&prefix);
    Bundle::default().add("v", &Tensor::new([3, 4]).unwrap()).write(&newer);
    let checkpoint = found(Checkpoint::open(&prefix));
    fs::rename(suffixed(&newer, SHARD), suffixed(&prefix, SHARD)).unwrap();
    assert!(checkpoint.entries()[0].tensor.read(0..1).unwrap_err().to_string().contains("has changed"));
}

#[test]
fn each_fault_of_a_shard_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join("c");
    let reopened = |data: Option<&[u8]>| {
        sample().write(&prefix);
        let shard = suffixed(&prefix, SHARD);
        data.map_or_else(|| fs::remove_file(&shard), |data| fs::write(&shard, data)).unwrap();
        found(Checkpoint::open(&prefix))
    };
    assert!(matches!(reopened(None).shards()[0].fault(), Some(ShardFault::Missing)));
    let pointer = reopened(Some(b"version https://git-lfs.github.com/spec/v1\n"));
    assert!(values(&pointer)[0].as_ref().unwrap_err().to_string().contains("git lfs pull"));
    let short = reopened(Some(&sample().data[..20]));
    assert!(matches!(short.shards()[0].fault(), Some(ShardFault::TooShort { found: 20, .. })));
    assert_eq!(values(&short).iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, false]);
}

fn single_block() -> Vec<u8> {
    let message = |source: &str| text::to_binary(source.as_bytes(), &SAVED_TENSOR_SLICES).unwrap().bytes;
    let meta = "meta { tensor { name: 'v' type: DT_FLOAT shape { dim { size: 2 } } slice { extent {} } } }";
    let data = "data { name: 'v' data { float_val: [1.5, 2] } }";
    block(&vec![(Vec::new(), message(meta)), (Part(vec![None]).key(b"v"), message(data))])
}

fn from_bytes(prefix: &Path, table: Vec<u8>) -> Saved {
    Checkpoint::from_table(prefix, prefix, table.into())
}

#[test]
fn a_single_file_holds_its_own_values() {
    let table = table_of(single_block(), 0);
    assert_eq!(
        values(&found(from_bytes(Path::new("c"), table.clone())))[0].as_ref().unwrap(),
        &Tensor::new([1.5f32, 2.0]).unwrap()
    );
    let mut damaged = table;
    damaged[single_block().len() - 9] ^= 1;
    assert!(matches!(
        values(&found(from_bytes(Path::new("c"), damaged)))[0],
        Err(TensorError::Checksum { .. })
    ));
}

#[test]
fn the_object_graph_names_variables_unless_names_clash() {
    let key = |path: &str| format!("{path}/.ATTRIBUTES/VARIABLE_VALUE");
    let node = |(path, name)| {
        format!("nodes {{ attributes {{ full_name: '{name}' checkpoint_key: '{}' }} }}", key(path))
    };
    let named = [("a", "w"), ("b", "w"), ("layer-0/kernel", "dense/kernel")];
    let graph = text::to_binary(
        named.map(node).concat().as_bytes(),
        &crate::proto::descriptor::TRACKABLE_OBJECT_GRAPH,
    );
    let graph = TensorHandle::new(Tensor::from_vec([], vec![graph.unwrap().bytes]).unwrap());
    let mut entries: Vec<_> = named.iter().map(|pair| Variable::new(key(pair.0), graph.clone())).collect();
    entries.push(Variable::new(variable::OBJECT_GRAPH, graph));
    let checkpoint = Checkpoint::new(PathBuf::new(), entries, Vec::new());
    assert_eq!(
        checkpoint.variables()[1..].iter().map(|variable| &variable.name).collect::<Vec<_>>(),
        ["a", "b", "dense/kernel"]
    );
}

#[test]
fn damaged_tables_never_panic() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join("c");
    sample().write(&prefix);
    let mut outcomes = [0, 0];
    for block in [sample().block(), single_block()] {
        // Damage under a right checksum reaches further than damage that the checksum catches.
        let resealed = mutations(&block, 1500).map(|block| table_of(block, 0));
        for table in resealed.chain(mutations(&table_of(block.clone(), 0), 500)) {
            let Saved::Found(checkpoint) = from_bytes(&prefix, table) else {
                outcomes[0] += 1;
                continue;
            };
            for variable in checkpoint.variables() {
                let _ = (variable.tensor.read(0..9), variable.tensor.stats(&Task::default()));
            }
            outcomes[1] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}
