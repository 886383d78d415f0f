//! Counting the values in each row of a dense, sparse or ragged tensor.

use std::collections::BTreeMap;

use super::entries::Sparse;
use super::prelude::*;
use super::ragged::rows_of;

const COUNT_SCRATCH: Scratch = Scratch::PerElement { first_input: 128, other_inputs: 128, outputs: 8 };

pub static ROWS: &[Row] = &[
    op("RaggedBincount", |site| {
        site.beyond_importer()?;
        Ok(shape([dims::sub(site.ranked::<1>(0)?[0], Known(1))?, site.size(2)?]))
    })
    .run(|call| into_bins(call, Rows::ragged(call)?, 2))
    .scratch(COUNT_SCRATCH),
    op("SparseBincount", |site| {
        site.beyond_importer()?;
        let dense = site.shape_from_value(2)?;
        let rows = dense.dims().and_then(<[_]>::split_last).ok_or(Fault::Unknown)?.1;
        Ok(shape([rows, &[site.size(3)?]].concat()))
    })
    .run(|call| into_bins(call, Rows::sparse(call)?, 3))
    .scratch(COUNT_SCRATCH),
    like("DenseCountSparseOutput", "~-> [?,?] [?] [?]")
        .run_many(|call| into_entries(call, Rows::dense(call)?))
        .scratch(COUNT_SCRATCH),
    like("SparseCountSparseOutput", "~-> [?,?] [?] [?]")
        .run_many(|call| into_entries(call, Rows::sparse(call)?))
        .scratch(COUNT_SCRATCH),
    like("RaggedCountSparseOutput", "~-> [?,2] [?] [2]")
        .run_many(|call| into_entries(call, Rows::ragged(call)?))
        .scratch(COUNT_SCRATCH),
];

/// How the values are cut into rows.
struct Rows {
    /// The input that holds the values.
    input: usize,
    /// The row of each value.
    ids: Vec<usize>,
    /// `None` for a vector, which is counted as a whole.
    count: Option<usize>,
}

impl Rows {
    fn dense(call: &Call) -> Res<Self> {
        let (count, width) = match *call.tensor(0)?.dims() {
            [width] => (None, width),
            [count, width] => (Some(count), width),
            _ => return Err(invalid("its values must be a vector or a matrix")),
        };
        Ok(Self { input: 0, ids: (0..call.tensor(0)?.len()).map(|at| at / width).collect(), count })
    }

    fn sparse(call: &Call) -> Res<Self> {
        let sparse = Sparse::at(call, [0, 1, 2])?;
        ensure_runs!(sparse.dims.len() <= 2, "its values must be a vector or a matrix");
        let count = (sparse.dims.len() == 2).then_some(sparse.dims[0]);
        let ids = (0..sparse.len()).map(|entry| count.map_or(0, |_| sparse.index(entry)[0] as usize));
        Ok(Self { input: 1, ids: ids.collect(), count })
    }

    fn ragged(call: &Call) -> Res<Self> {
        let rows = rows_of(&call.ints(0)?, call.tensor(1)?.len())?;
        let ids = rows.iter().enumerate().flat_map(|(id, row)| std::iter::repeat_n(id, row.len()));
        Ok(Self { input: 1, ids: ids.collect(), count: Some(rows.len()) })
    }

    /// The total for each row and each value below `size`. The weights are the last input.
    fn totals(&self, call: &Call, size: usize) -> Res<BTreeMap<(usize, usize), f64>> {
        let values = call.ints(self.input)?;
        let weights = call.numbers::<f64>(call.inputs.len() - 1)?;
        ensure_runs!(values.iter().all(|&value| value >= 0), "its values must not be negative");
        ensure_runs!(
            weights.is_empty() || weights.len() == values.len(),
            "there must be one weight for each value, or none"
        );
        let is_binary = call.flag("binary_output");
        let mut totals = BTreeMap::new();
        for (at, (&row, &value)) in self.ids.iter().zip(values.iter()).enumerate() {
            if (value as usize) < size {
                let total = totals.entry((row, value as usize)).or_default();
                *total = if is_binary { 1.0 } else { *total + weights.get(at).unwrap_or(&1.0) };
            }
        }
        Ok(totals)
    }
}

fn into_bins(call: &Call, rows: Rows, size_input: usize) -> Res<Tensor> {
    let size = moves::checked(call.scalar(size_input)?, usize::MAX)?;
    let dims = [rows.count.as_slice(), &[size]].concat();
    call.machine.afford_tensor(DType::COMPLEX128, &dims)?;
    let mut bins = vec![0.0; dims.iter().product()];
    rows.totals(call, size)?.into_iter().for_each(|((row, value), total)| bins[row * size + value] = total);
    narrow(bins, call.dtype(), dims)
}

fn into_entries(call: &Call, rows: Rows) -> Res<Vec<Value>> {
    let most = usize::try_from(call.attrs.int("maxlength")?).ok();
    let least = usize::try_from(call.attrs.int("minlength")?).unwrap_or(0);
    let totals = rows.totals(call, most.unwrap_or(usize::MAX))?;
    let size = most.unwrap_or_else(|| totals.keys().map(|key| key.1 + 1).fold(least.max(1), usize::max));
    let index = |row: usize, value: usize| rows.count.map(|_| row as i64).into_iter().chain([value as i64]);
    let dims: Vec<_> = index(rows.count.unwrap_or(0), size).collect();
    let indices = totals.keys().flat_map(|&(row, value)| index(row, value)).collect();
    let outputs = [
        Tensor::from_vec([totals.len(), dims.len()], indices)?,
        narrow(totals.values().copied().collect(), call.outputs[1].dtype, vec![totals.len()])?,
        Tensor::new(dims)?,
    ];
    Ok(outputs.map(Value::from).into())
}
