//! Ops on the entries of sparse tensors: sorting, joining, cutting, adding and reducing them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::prelude::*;

/// Enough for a sorted map of the entries, and for a copy of them.
const ENTRY_SCRATCH: Scratch = Scratch::PerElement { first_input: 96, other_inputs: 96, outputs: 16 };

pub static ROWS: &[Row] = &[
    like("SparseReorder", "[n,r] [m] [?] -> [n,r] [m]")
        .run_many(|call| Ok(Sparse::at(call, [0, 1, 2])?.sorted()?.outputs()?[..2].into()))
        .scratch(ENTRY_SCRATCH),
    like("SparseSlice", "~_ _ [r] -> [?,r] [?] [r]")
        .run_many(|call| {
            Ok(Sparse::at(call, [0, 1, 2])?.slice(&call.ints(3)?, &call.ints(4)?)?.outputs()?.into())
        })
        .scratch(ENTRY_SCRATCH),
    like("SparseSplit", "~-> _").run_many(split).scratch(ENTRY_SCRATCH),
    like("SparseConcat", "~[?,r] -> [?,r] [?] [r]").run_many(concat).scratch(ENTRY_SCRATCH),
    like("SparseAdd", "!_ _ [r] -> [?,r] [?] [r]")
        .run_many(|call| with_number!(call.outputs[1].dtype, T => merge::<T>(call, T::plus)))
        .scratch(ENTRY_SCRATCH),
    like("SparseSparseMaximum", "-> [?,?] [?]")
        .run_many(|call| with_number!(call.outputs[1].dtype, T => merge::<T>(call, T::larger)))
        .scratch(ENTRY_SCRATCH),
    like("SparseSparseMinimum", "-> [?,?] [?]")
        .run_many(|call| with_number!(call.outputs[1].dtype, T => merge::<T>(call, T::smaller)))
        .scratch(ENTRY_SCRATCH),
    like("SparseDenseCwiseMul SparseDenseCwiseDiv SparseDenseCwiseAdd", "![n,?] -> [n]")
        .run(|call| with_number!(call.dtype(), T => with_dense::<T>(call)))
        .scratch(ENTRY_SCRATCH),
    like("SparseTensorDenseAdd", "_ _ _ A -> A")
        .run(|call| with_number!(call.dtype(), T => onto_dense::<T>(call))),
    like("SparseSoftmax", "!_ [n] -> [n]").run(softmax).scratch(ENTRY_SCRATCH),
    like("SparseReduceSum SparseReduceMax", "~-> _")
        .run(|call| with_number!(call.dtype(), T => reduce::<T>(call))),
];

/// A sparse tensor whose indices lie within its dims.
pub(super) struct Sparse<'a> {
    indices: Cow<'a, [i64]>,
    pub values: Tensor,
    pub dims: Vec<usize>,
}

impl<'a> Sparse<'a> {
    /// From the inputs that hold its indices, values and shape.
    pub fn at(call: &'a Call, [indices, values, dims]: [usize; 3]) -> Res<Self> {
        let stated = call.ints(dims)?;
        let dims = stated.iter().map(|&size| moves::checked(size, usize::MAX)).collect::<Res<Vec<_>>>()?;
        let values = call.tensor(values)?.clone();
        ensure_runs!(
            !dims.is_empty()
                && values.dims().len() == 1
                && call.tensor(indices)?.dims() == [values.len(), dims.len()],
            "indices of shape {} do not suit values of shape {} and the dense shape {stated:?}",
            call.tensor(indices)?.shape(),
            values.shape()
        );
        let indices = call.ints(indices)?;
        for (&index, &size) in indices.iter().zip(dims.iter().cycle()) {
            moves::checked(index, size)?;
        }
        Ok(Self { indices, values, dims })
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn index(&self, entry: usize) -> &[i64] {
        &self.indices[entry * self.dims.len()..][..self.dims.len()]
    }

    /// Where an entry lies in a dense tensor that has these strides.
    fn place(&self, entry: usize, strides: &[isize]) -> usize {
        self.index(entry).iter().zip(strides).map(|(&index, &stride)| index as usize * stride as usize).sum()
    }

    fn picked(&self, picks: &[usize]) -> Res<Self> {
        let indices = picks.iter().flat_map(|&entry| self.index(entry)).copied().collect();
        Ok(Self {
            indices,
            values: moves::take(&self.values, picks, 1, vec![picks.len()])?,
            dims: self.dims.clone(),
        })
    }

    fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.len()).collect();
        order.sort_by(|&a, &b| self.index(a).cmp(self.index(b)));
        order
    }

    fn sorted(&self) -> Res<Self> {
        self.picked(&self.order())
    }

    fn slice(&self, start: &[i64], size: &[i64]) -> Res<Self> {
        let rank = self.dims.len();
        let is_sound = start.len() == rank && size.len() == rank && start.iter().chain(size).all(|&n| n >= 0);
        ensure_runs!(is_sound, "the start {start:?} and size {size:?} do not suit a tensor of rank {rank}");
        let is_inside = |&entry: &usize| {
            (0..rank).all(|axis| (0..size[axis]).contains(&(self.index(entry)[axis] - start[axis])))
        };
        let mut part = self.picked(&Vec::from_iter((0..self.len()).filter(is_inside)))?;
        part.indices.to_mut().iter_mut().zip(start.iter().cycle()).for_each(|(index, start)| *index -= start);
        for axis in 0..rank {
            part.dims[axis] = self.dims[axis].saturating_sub(start[axis] as usize).min(size[axis] as usize);
        }
        Ok(part)
    }

    fn outputs(self) -> Res<[Value; 3]> {
        let indices = Tensor::from_vec([self.len(), self.dims.len()], self.indices.into_owned())?;
        let dims = Tensor::new(Vec::from_iter(self.dims.iter().map(|&size| size as i64)))?;
        Ok([indices, self.values, dims].map(Value::from))
    }
}

fn split(call: &mut Call) -> Res<Vec<Value>> {
    let whole = Sparse::at(call, [1, 2, 3])?;
    let axis = dims::axis(call.scalar(0)?, whole.dims.len())?;
    let count = call.outputs.len() / 3;
    let length = whole.dims[axis];
    ensure_runs!((1..=length).contains(&count), "a dim of {length} cannot be split in {count}");
    call.machine.afford_tensor(DType::INT64, &[count, whole.dims.len() + 64])?;
    let mut start = vec![0; whole.dims.len()];
    let mut size: Vec<_> = whole.dims.iter().map(|&size| size as i64).collect();
    let mut outputs = vec![Value::Dead; 3 * count];
    for part in 0..count {
        call.machine.task.advance(0)?;
        size[axis] = (length / count + usize::from(part < length % count)) as i64;
        for (kind, value) in whole.slice(&start, &size)?.outputs()?.into_iter().enumerate() {
            outputs[kind * count + part] = value;
        }
        start[axis] += size[axis];
    }
    Ok(outputs)
}

fn concat(call: &mut Call) -> Res<Vec<Value>> {
    let count = call.inputs.len() / 3;
    let parts =
        (0..count).map(|at| Sparse::at(call, [at, count + at, 2 * count + at])).collect::<Res<Vec<_>>>()?;
    let mut dims = parts.first().ok_or_else(|| invalid("it has nothing to join"))?.dims.clone();
    let axis = dims::axis(call.attrs.int("concat_dim")?, dims.len())?;
    dims[axis] = 0;
    let mut indices = Vec::new();
    for part in &parts {
        let fits = part.dims.len() == dims.len()
            && (0..dims.len()).all(|at| at == axis || part.dims[at] == dims[at]);
        ensure_runs!(fits, "the shapes {:?} and {:?} cannot be joined", parts[0].dims, part.dims);
        let offset = dims[axis];
        dims[axis] = moves::checked(offset.wrapping_add(part.dims[axis]) as i64, usize::MAX)?;
        let moved =
            |(at, &index): (usize, &i64)| if at % dims.len() == axis { index + offset as i64 } else { index };
        indices.extend(part.indices.iter().enumerate().map(moved));
    }
    let values: Vec<_> = parts.iter().map(|part| &part.values).collect();
    let values = moves::join(&values, 1, vec![indices.len() / dims.len()])?;
    Ok(Sparse { indices: indices.into(), values, dims }.sorted()?.outputs()?.into())
}

/// Combines two sparse tensors, in which an absent entry is zero.
fn merge<T: Number>(call: &Call, combine: fn(T, T) -> T) -> Res<Vec<Value>> {
    let sides = [Sparse::at(call, [0, 1, 2])?, Sparse::at(call, [3, 4, 5])?];
    let dims = sides[0].dims.clone();
    ensure_runs!(dims == sides[1].dims, "the shapes {dims:?} and {:?} differ", sides[1].dims);
    let threshold = if call.inputs.len() > 6 { call.scalar(6)? } else { 0.0 };
    let mut entries = BTreeMap::<_, [Option<T>; 2]>::new();
    for (side, sparse) in sides.iter().enumerate() {
        for (entry, &value) in view::<T>(&sparse.values)?.iter().enumerate() {
            entries.entry(sparse.index(entry)).or_default()[side] = Some(value);
        }
    }
    let mut indices = Vec::new();
    let mut values = Vec::new();
    for (index, [a, b]) in entries {
        let value = combine(a.unwrap_or(T::ZERO), b.unwrap_or(T::ZERO));
        if !(a.is_some() && b.is_some() && value.real().abs() < threshold) {
            indices.extend(index);
            values.push(value);
        }
    }
    let count = values.len();
    let values = narrow(values, call.outputs[1].dtype, vec![count])?;
    Ok(Sparse { indices: Cow::Owned(indices), values, dims }.outputs()?[..call.outputs.len()].into())
}

fn with_dense<T: Number>(call: &Call) -> Res<Tensor> {
    let sparse = Sparse::at(call, [0, 1, 2])?;
    let dims = call.tensor(3)?.dims();
    let mut pairs = dims.iter().rev().zip(sparse.dims.iter().rev());
    let fits = dims.len() <= sparse.dims.len() && pairs.all(|(&from, &to)| from == 1 || from == to);
    ensure_runs!(fits, "the dense shape {dims:?} cannot be broadcast to {:?}", sparse.dims);
    let strides = moves::broadcast_strides(dims, sparse.dims.len());
    let dense = call.numbers::<T>(3)?;
    let result = |(entry, &value): (usize, &T)| {
        let other = dense[sparse.place(entry, &strides)];
        Ok(match call.op {
            "SparseDenseCwiseMul" => value.times(other),
            "SparseDenseCwiseAdd" => value.plus(other),
            _ if T::DTYPE.is_float() => T::from_real(value.real() / other.real()),
            _ => T::from_int(
                value.int().checked_div(other.int()).ok_or_else(|| invalid("Integer division by zero"))?,
            ),
        })
    };
    call.finish(view::<T>(&sparse.values)?.iter().enumerate().map(result).collect::<Res<_>>()?)
}

fn onto_dense<T: Number>(call: &Call) -> Res<Tensor> {
    let sparse = Sparse::at(call, [0, 1, 2])?;
    ensure_runs!(sparse.dims == call.dims()?, "the shapes {:?} and {:?} differ", sparse.dims, call.dims()?);
    let strides = moves::strides(&sparse.dims);
    let mut out = call.numbers::<T>(3)?.into_owned();
    for (entry, &value) in view::<T>(&sparse.values)?.iter().enumerate() {
        let sum = &mut out[sparse.place(entry, &strides)];
        *sum = sum.plus(value);
    }
    call.finish(out)
}

fn softmax(call: &mut Call) -> Res<Tensor> {
    let sparse = Sparse::at(call, [0, 1, 2])?;
    let values = view::<f64>(&sparse.values)?;
    let leading = |entry: &usize| &sparse.index(*entry)[..sparse.dims.len() - 1];
    let mut out = Vec::with_capacity(values.len());
    for row in sparse.order().chunk_by(|a, b| leading(a) == leading(b)) {
        let largest = row.iter().map(|&entry| values[entry]).fold(f64::NEG_INFINITY, f64::max);
        let powers = row.iter().map(|&entry| (values[entry] - largest).exp());
        let total: f64 = powers.clone().sum();
        out.extend(powers.map(|power| power / total));
    }
    call.finish(out)
}

/// Only the entries count, and a group that has none gives zero.
fn reduce<T: Number>(call: &Call) -> Res<Tensor> {
    let sparse = Sparse::at(call, [0, 1, 2])?;
    let mut is_reduced = vec![false; sparse.dims.len()];
    for &axis in call.ints(3)?.iter() {
        is_reduced[dims::axis(axis, sparse.dims.len())?] = true;
    }
    let sizes = sparse.dims.iter().zip(&is_reduced);
    let kept: Vec<_> = sizes.map(|(&size, &is_reduced)| if is_reduced { 1 } else { size }).collect();
    call.machine.afford_tensor(DType::STRING, &kept)?;
    let strides = moves::broadcast_strides(&kept, kept.len());
    let combine = if call.op == "SparseReduceMax" { T::larger } else { T::plus };
    let mut out = vec![None; kept.iter().product()];
    for (entry, &value) in view::<T>(&sparse.values)?.iter().enumerate() {
        let group = &mut out[sparse.place(entry, &strides)];
        *group = Some(group.map_or(value, |so_far| combine(so_far, value)));
    }
    let dims =
        kept.iter().zip(is_reduced).filter(|pair| !pair.1 || call.flag("keep_dims")).map(|pair| *pair.0);
    narrow(out.into_iter().map(|group| group.unwrap_or(T::ZERO)).collect(), call.dtype(), dims.collect())
}
