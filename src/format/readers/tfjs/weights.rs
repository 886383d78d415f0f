//! The weights that a manifest lists, and the Consts that they belong to.

use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::Deserialize;

use crate::catalog::Class;
use crate::format::model::ExternalWeights;
use crate::format::shard::Shard;
use crate::format::{ShardFault, WeightsFault, folder};
use crate::graph::{Graph, Node};
use crate::proto::TensorProto;
use crate::proto::attr_value::Value;
use crate::report::counted;
use crate::source::Span;
use crate::tensor::{
    DType, Data, RawStorage, Shape, Storage, StringLayout, Strings, TensorError, TensorHandle,
};

#[derive(Deserialize)]
pub(in crate::format::readers) struct Group {
    paths: Vec<String>,
    weights: Vec<ManifestEntry>,
}

#[derive(Debug, Deserialize)]
struct ManifestEntry {
    name: String,
    shape: Vec<usize>,
    dtype: String,
    quantization: Option<Quantization>,
}

#[derive(Debug, Deserialize)]
struct Quantization {
    dtype: String,
    scale: Option<f64>,
    min: Option<f64>,
}

impl ManifestEntry {
    fn dtypes(&self) -> Result<(DType, DType), TensorError> {
        let parse = |name: &str| {
            DType::from_name(name).ok_or_else(|| TensorError::Invalid(format!("'{name}' is not a dtype")))
        };
        Ok((
            parse(&self.dtype)?,
            parse(self.quantization.as_ref().map_or(&self.dtype, |packed| &packed.dtype))?,
        ))
    }

    /// Its values, given its stored elements: in the dtype that is wanted, or else in its own.
    fn value(
        &self,
        stored: &Result<TensorHandle, TensorError>,
        wanted: Option<DType>,
    ) -> Result<TensorHandle, TensorError> {
        let dtype = wanted.map_or_else(|| self.dtypes().map(|dtypes| dtypes.0), Ok)?;
        let shape = Shape::known(&self.shape);
        let packed = self.quantization.as_ref();
        let scaling = packed.and_then(|packed| packed.scale.zip(packed.min));
        match stored.clone() {
            Err(error) => TensorHandle::stored(dtype, &shape, error),
            Ok(stored) if stored.dtype() == dtype && scaling.is_none() => Ok(stored),
            Ok(stored) if scaling.is_none() && packed.is_some() && !stored.dtype().is_float() => {
                Err(TensorError::Invalid("its quantization has no scale and min".into()))
            }
            Ok(stored) if !can_convert(stored.dtype(), dtype) => {
                Err(TensorError::Invalid(format!("its {dtype} values are stored as {}", stored.dtype())))
            }
            Ok(stored) => {
                let (scale, min) = scaling.unwrap_or((1.0, -0.0));
                TensorHandle::stored(dtype, &shape, Converted { stored, dtype, scale, min })
            }
        }
    }

    /// Its stored elements at the start of `rest`, and their size in bytes.
    fn stored(&self, rest: &Span) -> Result<(TensorHandle, u64), TensorError> {
        let dtype = self.dtypes()?.1;
        let shape = Shape::known(&self.shape);
        let elements = shape.elements().ok_or_else(|| TensorError::BadShape(shape.clone()))?;
        if dtype == DType::STRING {
            let strings = Strings::new(rest.clone(), elements, StringLayout::Prefixed);
            let size = strings.size()?;
            return Ok((TensorHandle::stored(dtype, &shape, strings)?, size));
        }
        let bytes = rest.slice(0..elements.saturating_mul(dtype.width().unwrap_or(0) as u64));
        let size = bytes.len();
        Ok((TensorHandle::stored(dtype, &shape, RawStorage::exactly(dtype, elements, bytes)?)?, size))
    }
}

/// Stored numbers that are scaled or widened as they are read.
#[derive(Debug)]
struct Converted {
    stored: TensorHandle,
    dtype: DType,
    scale: f64,
    min: f64,
}

fn can_convert(stored: DType, wanted: DType) -> bool {
    (stored, wanted) == (DType::COMPLEX64, DType::COMPLEX128)
        || stored.width().is_some() && !stored.is_complex_number()
}

impl Storage for Converted {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let stored = self.stored.read(elements)?;
        let from = self.stored.dtype();
        if let Data::C64(pairs) = &stored {
            return Ok(Data::C128(pairs.iter().map(|pair| pair.map(f64::from)).collect()));
        }
        let values =
            (0..stored.len()).map(|index| stored.number(from, index).unwrap_or(0.0) * self.scale + self.min);
        Ok(match self.dtype {
            DType::FLOAT => Data::F32(values.map(|value| value as f32).collect()),
            DType::DOUBLE => Data::F64(values.collect()),
            DType::HALF => Data::F16(values.map(half::f16::from_f64).collect()),
            DType::INT32 => Data::I32(values.map(|value| value.round() as i32).collect()),
            DType::INT64 => Data::I64(values.map(|value| value.round() as i64).collect()),
            DType::UINT8 => Data::U8(values.map(|value| value.round() as u8).collect()),
            dtype => return Err(TensorError::Invalid(format!("its {dtype} values are stored as {from}"))),
        })
    }
}

/// The weights that a manifest lists.
#[derive(Debug)]
pub(in crate::format::readers) struct Weights {
    /// Each with its elements as they are stored.
    by_name: HashMap<String, (ManifestEntry, Result<TensorHandle, TensorError>)>,
    /// In the manifest's order.
    names: Vec<String>,
    files: Vec<PathBuf>,
}

/// A group's files end to end, up to the first that is unusable, and what is wrong with each such file.
fn join(home: &Path, paths: &[String]) -> (Span, Vec<WeightsFault>) {
    let mut pieces = Vec::new();
    let mut faults = Vec::new();
    for path in paths {
        let outside = || ShardFault::Outside;
        let shard = folder::inside(home, path).map(Shard::new).ok_or_else(outside);
        match shard.and_then(|shard| shard.bytes().cloned()) {
            Ok(bytes) if faults.is_empty() => pieces.push(bytes),
            Ok(_) => {}
            Err(fault) => faults.push(WeightsFault { files: path.clone(), cause: fault }),
        }
    }
    (Span::concat(pieces), faults)
}

impl Weights {
    /// Finds where each weight lies. Also says what is wrong with each unusable file.
    pub fn locate(home: &Path, manifest: Vec<Group>) -> (Self, Vec<WeightsFault>) {
        let mut all = HashMap::default();
        let mut all_faults = Vec::new();
        let paths = manifest.iter().flat_map(|group| &group.paths);
        let files = paths.filter_map(|path| folder::inside(home, path)).collect();
        let names =
            manifest.iter().flat_map(|group| &group.weights).map(|weight| weight.name.clone()).collect();
        for Group { paths, weights } in manifest {
            let (bytes, mut faults) = join(home, &paths);
            let mismatch = |how| WeightsFault { files: paths.join(", "), cause: ShardFault::Mismatch(how) };
            let are_whole = faults.is_empty();
            let mut rest = Some(bytes);
            let mut placed = Vec::new();
            for weight in weights {
                let stored = rest.as_ref().map(|rest| weight.stored(rest));
                if let Some(Err(error)) = stored.as_ref().filter(|_| faults.is_empty()) {
                    faults.push(mismatch(format!("at '{}', {error}", weight.name)));
                }
                let stored = stored.and_then(Result::ok);
                rest = rest.zip(stored.as_ref()).map(|(rest, stored)| rest.slice(stored.1..u64::MAX));
                placed.push((weight, stored.map(|stored| stored.0)));
            }
            let is_padding = |rest: &Span| {
                rest.len() < 4 && rest.to_vec().is_ok_and(|rest| rest.iter().all(|&byte| byte == 0))
            };
            if let Some(rest) = rest.filter(|rest| !is_padding(rest) && faults.is_empty()) {
                let surplus = counted(rest.len(), "more byte");
                faults.push(mismatch(format!("{surplus} than the manifest lists")));
            }
            // In whole files of the wrong total size, any weight may be out of place.
            let is_unsure = are_whole && !faults.is_empty();
            let absent = || TensorError::Absent(faults.first().map(ToString::to_string).unwrap_or_default());
            for (weight, stored) in placed {
                all.insert(weight.name.clone(), (weight, stored.filter(|_| !is_unsure).ok_or_else(absent)));
            }
            all_faults.extend(faults);
        }
        (Self { by_name: all, names, files }, all_faults)
    }

    /// Each weight's name and values, in the manifest's order.
    pub fn listed(&self) -> impl Iterator<Item = (&str, Result<TensorHandle, TensorError>)> {
        let entries = self.names.iter().filter_map(|name| self.by_name.get(name));
        entries.map(|(listed, stored)| (listed.name.as_str(), listed.value(stored, None)))
    }

    fn value_of(&self, node: Node) -> Option<Result<TensorHandle, TensorError>> {
        let Value::Tensor(proto) =
            node.attrs().get("value").filter(|_| node.class() == Class::Constant)?.value.as_ref()?
        else {
            return None;
        };
        let bare = TensorProto {
            dtype: proto.dtype,
            tensor_shape: proto.tensor_shape.clone(),
            ..TensorProto::default()
        };
        if **proto != bare || node.kind().stored_tensors().next().is_some() {
            return None;
        }
        let in_function =
            node.body().name().and_then(|function| self.by_name.get(&format!("{function}/{}", node.name())));
        let Some((listed, stored)) = in_function.or_else(|| self.by_name.get(node.name())) else {
            let stated = TensorHandle::from_proto(&bare).ok().filter(|stated| stated.elements() > 0)?;
            let absent = TensorError::Absent("weightsManifest does not list it".into());
            return Some(TensorHandle::stored(stated.dtype(), &stated.shape(), absent));
        };
        // The converter stores int64, double and complex128 at half their width, and leaves the graph as it was.
        let dtype = Some(DType(proto.dtype)).filter(|dtype| dtype.is_valid());
        Some(listed.value(stored, dtype))
    }
}

impl ExternalWeights for Weights {
    fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Gives each Const that has no values of its own those of the weight with its name.
    fn attach(&self, graph: &mut Graph) {
        let values: Vec<_> =
            graph.nodes().filter_map(|node| Some((node.id(), self.value_of(node)?))).collect();
        values.into_iter().for_each(|(node, value)| graph.attach(node, "value", value));
    }
}
