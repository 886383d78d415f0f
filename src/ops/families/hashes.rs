//! Hashing strings into buckets, and crossing features.

use std::ops::Range;

use siphasher::sip::SipHasher24;

use super::prelude::*;
use super::ragged::{rows_of, splits_of};
use super::text::strings;
use super::tokens::NewStrings;

const CROSS_SCRATCH: Scratch = Scratch::PerElement { first_input: 48, other_inputs: 48, outputs: 8 };

pub static ROWS: &[Row] = &[
    like("StringToHashBucketFast", "A -> A").run(|call| buckets(call, &farmhash::fingerprint64)),
    like("StringToHashBucket", "A -> A").run(|call| buckets(call, &murmur)),
    like("StringToHashBucketStrong", "A -> A").run(|call| {
        let hasher = keyed(call.attrs.ints("key")?)?;
        buckets(call, &|text| hasher.hash(text))
    }),
    like("SparseCross SparseCrossV2 SparseCrossHashed", "-> [?,2] [?] [2]")
        .run_many(sparse_cross)
        .scratch(CROSS_SCRATCH),
    like("RaggedCross", "~-> [?] [?]").run_many(ragged_cross).scratch(CROSS_SCRATCH),
];

const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;

fn shift_mix(value: u64) -> u64 {
    value ^ (value >> 47)
}

/// One round of MurmurHash64A.
fn absorb(state: u64, word: u64) -> u64 {
    (state ^ shift_mix(word.wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER)
}

fn scramble(state: u64) -> u64 {
    shift_mix(shift_mix(state).wrapping_mul(MULTIPLIER))
}

/// MurmurHash64A, with TensorFlow's seed.
fn murmur(text: &[u8]) -> u64 {
    let (words, tail) = text.as_chunks();
    let start = 0xDE_CAFC_AFFE ^ (text.len() as u64).wrapping_mul(MULTIPLIER);
    let state = words.iter().map(|&word| u64::from_le_bytes(word)).fold(start, absorb);
    let last = tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    scramble(if tail.is_empty() { state } else { (state ^ last).wrapping_mul(MULTIPLIER) })
}

/// The hash of two hashes.
fn combine(first: u64, second: u64) -> u64 {
    scramble(absorb(first ^ MULTIPLIER, second))
}

fn keyed(key: &[i64]) -> Res<SipHasher24> {
    let &[first, second] = key else { return Err(invalid("its key must have 2 elements")) };
    Ok(SipHasher24::new_with_keys(first as u64, second as u64))
}

fn buckets(call: &Call, hash: &dyn Fn(&[u8]) -> u64) -> Res<Tensor> {
    let buckets = call.attrs.int("num_buckets")?.max(1) as u64;
    call.finish(strings(call.tensor(0)?)?.iter().map(|text| (hash(text) % buckets) as i64).collect())
}

/// One of the features that are crossed.
struct Column<'a> {
    values: &'a Tensor,
    /// The values of each example.
    rows: Vec<Range<usize>>,
    is_sparse: bool,
}

/// One value of a feature.
#[derive(Clone, Copy)]
enum Item<'a> {
    Text(&'a [u8]),
    Number(i64),
}

impl<'a> Column<'a> {
    fn dense(values: &'a Tensor) -> Res<Self> {
        let &[count, width] = values.dims() else { return Err(invalid("dense inputs must be matrices")) };
        ensure_runs!(width > 0 || count < 1 << 20, "a dense input has too many empty rows");
        Ok(Self {
            values,
            rows: (0..count).map(|row| row * width..(row + 1) * width).collect(),
            is_sparse: false,
        })
    }

    fn ragged(call: &'a Call, values: usize, splits: usize) -> Res<Self> {
        let values = call.tensor(values)?;
        Ok(Self { values, rows: rows_of(&call.ints(splits)?, values.len())?, is_sparse: false })
    }

    fn sparse(call: &'a Call, inputs: [usize; 3]) -> Res<Self> {
        let sparse = super::entries::Sparse::at(call, inputs)?;
        let &[count, _] = &sparse.dims[..] else { return Err(invalid("sparse inputs must be matrices")) };
        call.machine.afford_tensor(DType::INT64, &[count, 2, call.inputs.len()])?;
        let mut next = 0;
        let row = |row| {
            let start = next;
            while next < sparse.len() && sparse.index(next)[0] == row {
                next += 1;
            }
            start..next
        };
        Ok(Self {
            values: call.tensor(inputs[1])?,
            rows: (0..count as i64).map(row).collect(),
            is_sparse: true,
        })
    }

    fn item(&self, at: usize) -> Item<'a> {
        match self.values.as_slice::<Vec<u8>>() {
            Some(all) => Item::Text(&all[at]),
            None => Item::Number(self.values.data().integer(at).unwrap_or(0) as i64),
        }
    }
}

/// What the values of a cross become.
enum Crosser<'a> {
    Joined(&'a [u8]),
    Hashed {
        key: u64,
        buckets: i64,
    },
    /// As `SparseCrossHashed` has it, with or without a strong hash.
    Salted {
        strong: Option<SipHasher24>,
        buckets: i64,
    },
}

impl Crosser<'_> {
    fn from_attrs(call: &Call) -> Res<Self> {
        Ok(if call.flag("hashed_output") {
            Self::Hashed { key: call.attrs.int("hash_key")? as u64, buckets: call.attrs.int("num_buckets")? }
        } else {
            Self::Joined(b"_X_")
        })
    }

    fn hash(&self, column: &Column, at: usize) -> u64 {
        let of_bytes = |bytes: &[u8]| match self {
            Self::Salted { strong: Some(hasher), .. } => hasher.hash(bytes),
            _ => farmhash::fingerprint64(bytes),
        };
        match (column.item(at), self) {
            (Item::Text(text), _) => of_bytes(text),
            // TensorFlow hashes only the low half of such a number.
            (Item::Number(number), Self::Salted { strong, .. }) if column.is_sparse || strong.is_some() => {
                of_bytes(&(number as u32).to_le_bytes())
            }
            (Item::Number(number), _) => number as u64,
        }
    }

    /// Every way of taking one value from each column, and how many ways each example has.
    fn cross(&self, call: &Call, columns: &[Column]) -> Res<(Tensor, Vec<usize>)> {
        let examples = columns.first().map_or(0, |column| column.rows.len());
        ensure_runs!(
            columns.iter().all(|column| column.rows.len() == examples),
            "its inputs differ in batch size"
        );
        let ways = |row: usize| {
            columns.iter().fold(1usize, |ways, column| ways.saturating_mul(column.rows[row].len()))
        };
        let counts: Vec<_> = (0..examples).map(ways).collect();
        let total = counts.iter().fold(0usize, |total, &count| total.saturating_add(count));
        call.machine.afford_tensor(DType::INT64, &[total, 6])?;

        let mut texts = NewStrings::default();
        let mut hashes = Vec::new();
        let mut picks = vec![0; columns.len()];
        for (row, mut way) in
            counts.iter().enumerate().flat_map(|(row, &count)| (0..count).map(move |way| (row, way)))
        {
            for (pick, column) in picks.iter_mut().zip(columns).rev() {
                *pick = column.rows[row].start + way % column.rows[row].len();
                way /= column.rows[row].len();
            }
            let picked = columns.iter().zip(&picks);
            let own = picked.clone().map(|(column, &at)| self.hash(column, at));
            let (hash, buckets) = match *self {
                Self::Hashed { key, buckets } => (own.fold(key, combine), buckets),
                Self::Salted { buckets, .. } => (own.reduce(combine).unwrap_or(0), buckets),
                Self::Joined(separator) => {
                    let text = |(column, &at): (&Column, _)| match column.item(at) {
                        Item::Text(text) => text.to_vec(),
                        Item::Number(number) => number.to_string().into_bytes(),
                    };
                    texts.push(call, picked.map(text).collect::<Vec<_>>().join(separator))?;
                    continue;
                }
            };
            hashes.push((hash % if buckets > 0 { buckets } else { i64::MAX } as u64) as i64);
        }
        let values = if let Self::Joined(_) = self { texts.into_vector()? } else { Tensor::new(hashes)? };
        Ok((values, counts))
    }
}

fn sparse_cross(call: &mut Call) -> Res<Vec<Value>> {
    let sparse = call.attrs.dtypes("sparse_types")?.len();
    let end = 3 * sparse + call.attrs.dtypes("dense_types")?.len();
    let columns = (0..sparse).map(|at| Column::sparse(call, [at, sparse + at, 2 * sparse + at]));
    let dense = (3 * sparse..end).map(|index| Column::dense(call.tensor(index)?));
    let columns = columns.chain(dense).collect::<Res<Vec<_>>>()?;
    let crosser = match call.op {
        "SparseCrossV2" => Crosser::Joined(strings(call.tensor(end)?)?.first().map_or(&[], Vec::as_slice)),
        "SparseCrossHashed" => {
            let is_strong = call.scalar::<i64>(end + 1)? != 0;
            let strong = is_strong.then_some(keyed(&call.ints(end + 2)?)?);
            Crosser::Salted { strong, buckets: call.scalar(end)? }
        }
        _ => Crosser::from_attrs(call)?,
    };
    let (values, counts) = crosser.cross(call, &columns)?;
    ensure_runs!(values.dtype() == call.outputs[1].dtype, "its out_type must be {}", values.dtype());
    let indices =
        (0..).zip(&counts).flat_map(|(row, &count)| (0..count as i64).flat_map(move |at| [row, at]));
    let indices = Tensor::from_vec([values.len(), 2], indices.collect())?;
    let dims = Tensor::new([counts.len() as i64, counts.iter().max().map_or(0, |&most| most as i64)])?;
    Ok(vec![indices.into(), values.into(), dims.into()])
}

fn ragged_cross(call: &mut Call) -> Res<Vec<Value>> {
    let ragged = call.attrs.dtypes("ragged_values_types")?.len();
    let sparse = call.attrs.dtypes("sparse_values_types")?.len();
    let mut ragged_inputs = 0..ragged;
    let mut sparse_inputs = 2 * ragged..2 * ragged + sparse;
    let mut dense_inputs = 2 * ragged + 3 * sparse..call.inputs.len();
    let column = |letter| {
        let column = match letter {
            'R' => ragged_inputs.next().map(|at| Column::ragged(call, at, at + ragged)),
            'S' => sparse_inputs.next().map(|at| Column::sparse(call, [at, at + sparse, at + 2 * sparse])),
            'D' => dense_inputs.next().map(|at| Column::dense(call.tensor(at)?)),
            _ => None,
        };
        column.ok_or_else(|| invalid("input_order does not match its inputs"))?
    };
    let columns = call.attrs.str("input_order")?.chars().map(column).collect::<Res<Vec<_>>>()?;
    let (values, counts) = Crosser::from_attrs(call)?.cross(call, &columns)?;
    ensure_runs!(values.dtype() == call.dtype(), "its out_values_type must be {}", values.dtype());
    Ok(vec![values.into(), splits_of(counts, call.outputs[1].dtype)?.into()])
}
