//! The tables of a TFLite file as plain data. Indexes in it are as the file gives them, unchecked.

use std::collections::BTreeMap;

use super::flat::{Flat, Result, Table};
use super::options;
use super::sparse::Sparsity;
use crate::catalog::lite::SECOND_UNION;
use crate::proto::AttrValue;
use crate::source::Span;

pub(super) struct File {
    pub version: u32,
    pub description: String,
    pub codes: Vec<Code>,
    pub subgraphs: Vec<Subgraph>,
    /// `None` for one whose bytes lie outside the file.
    pub buffers: Vec<Option<Span>>,
    /// Each with the index of its buffer.
    pub metadata: Vec<(String, u32)>,
    pub signatures: Vec<Signature>,
}

pub(super) struct Code {
    pub builtin: i32,
    pub custom: String,
    pub version: i32,
}

pub(super) struct Subgraph {
    pub name: String,
    pub tensors: Vec<Tensor>,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub operators: Vec<Operator>,
}

pub(super) struct Tensor {
    pub name: String,
    pub type_code: i8,
    pub shape: Vec<i32>,
    /// As `shape`, with -1 for each open dim; empty if none is open.
    pub shape_signature: Vec<i32>,
    pub has_rank: bool,
    pub buffer: u32,
    /// Whether its values are in another file.
    pub is_external: bool,
    pub is_variable: bool,
    pub scaling: Scaling,
    pub sparsity: Option<Box<Sparsity>>,
}

#[derive(Default)]
pub(super) enum Scaling {
    #[default]
    None,
    Affine {
        scale: Vec<f32>,
        zero_point: Vec<i64>,
        axis: i32,
    },
    /// Another tensor has a scale for each run of elements along the last axis.
    Blocks {
        scales: i32,
        size: i32,
    },
    /// A scheme whose values cannot be worked out here.
    Other(&'static str),
}

pub(super) struct Operator {
    pub code: u32,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub intermediates: Vec<i32>,
    pub options: Vec<(&'static str, AttrValue)>,
    pub custom_options: Span,
}

pub(super) struct Signature {
    pub key: Option<String>,
    pub subgraph: u32,
    /// Each alias with the index of its tensor.
    pub inputs: BTreeMap<String, u32>,
    pub outputs: BTreeMap<String, u32>,
}

/// An offset of 0 or 1 says that the bytes are in the flatbuffer, if anywhere.
const LEAST_OFFSET: u64 = 2;

impl File {
    pub fn read(flat: &Flat) -> Result<Self> {
        let model = flat.root()?;
        model.verify(5, 4);
        Ok(Self {
            version: model.number(0)?,
            codes: model.each(1, code)?,
            subgraphs: model.each(2, |table| subgraph(flat, &table))?,
            description: model.text(3)?,
            buffers: model.each(4, |table| buffer(flat, &table))?,
            metadata: model.each(6, |entry| Ok((entry.text(0)?, entry.number(1)?)))?,
            signatures: model.each(7, signature)?,
        })
    }

    /// How many bytes reading every tensor and every entry of metadata would take. They may share buffers.
    pub fn claimed_bytes(&self) -> u64 {
        let tensors =
            self.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors).map(|tensor| tensor.buffer);
        let buffers = tensors.chain(self.metadata.iter().map(|entry| entry.1));
        buffers.filter_map(|index| self.buffer(index)).map(Span::len).fold(0, u64::saturating_add)
    }

    /// The bytes of a buffer, if there is such a one within the file.
    pub fn buffer(&self, index: u32) -> Option<&Span> {
        self.buffers.get(index as usize)?.as_ref()
    }

    /// Whether a tensor has values, or claims to.
    pub fn is_constant(&self, tensor: &Tensor) -> bool {
        let has_bytes = || self.buffer(tensor.buffer).is_none_or(|bytes| !bytes.is_empty());
        tensor.is_external || tensor.buffer != 0 && has_bytes()
    }
}

impl Tensor {
    /// About how many bytes its shape and its scales take.
    pub fn described_bytes(&self) -> u64 {
        let scales = if let Scaling::Affine { scale, zero_point, .. } = &self.scaling {
            scale.len() + zero_point.len()
        } else {
            0
        };
        4 * (self.shape.len() + self.shape_signature.len() + scales) as u64
    }
}

impl Subgraph {
    pub fn tensor(&self, index: i32) -> Option<&Tensor> {
        self.tensors.get(usize::try_from(index).ok()?)
    }
}

fn code(table: Table) -> Result<Code> {
    // Codes outgrew their first field, a byte. Whichever field is not in use holds the smaller number.
    let builtin = i32::from(table.number::<i8>(0)?).max(table.number(3)?);
    Ok(Code { builtin, custom: table.text(1)?, version: if table.has(2) { table.number(2)? } else { 1 } })
}

fn buffer(flat: &Flat, table: &Table) -> Result<Option<Span>> {
    let (start, len) = match table.number(1)? {
        offset @ LEAST_OFFSET.. => (offset, table.number(2)?),
        _ => table.extent(0)?,
    };
    table.verify(0, 1);
    Ok(flat.span(start, len).ok())
}

fn subgraph(flat: &Flat, table: &Table) -> Result<Subgraph> {
    Ok(Subgraph {
        tensors: table.each(0, tensor)?,
        inputs: table.numbers(1)?,
        outputs: table.numbers(2)?,
        operators: table.each(3, |table| operator(flat, &table))?,
        name: table.text(4)?,
    })
}

fn tensor(table: Table) -> Result<Tensor> {
    Ok(Tensor {
        shape: table.numbers(0)?,
        type_code: table.number(1)?,
        buffer: table.number(2)?,
        name: table.text(3)?,
        scaling: table.table(4)?.map(scaling).transpose()?.unwrap_or_default(),
        is_variable: table.number::<u8>(5)? != 0,
        sparsity: table.table(6)?.map(Sparsity::read).transpose()?.map(Box::new),
        shape_signature: table.numbers(7)?,
        has_rank: table.number::<u8>(8)? != 0,
        is_external: table.number::<u32>(10)? != 0,
    })
}

fn scaling(table: Table) -> Result<Scaling> {
    const BLOCKWISE: u8 = 2;
    const MULTI_AXIS: u8 = 3;
    // The range that calibration saw is of no use once there are scales.
    [0, 1].into_iter().for_each(|slot| table.verify(slot, 4));
    let scale = table.numbers(2)?;
    Ok(match (table.number(4)?, table.table(5)?) {
        (BLOCKWISE, Some(details)) if details.extent(3)?.1 == 0 && details.number::<i32>(1)? < 0 => {
            Scaling::Blocks { scales: details.number(0)?, size: details.number(2)? }
        }
        (BLOCKWISE, Some(_)) => Scaling::Other("blocks with zero points or several axes"),
        (MULTI_AXIS, Some(_)) => Scaling::Other("several axes"),
        _ if !scale.is_empty() => {
            Scaling::Affine { scale, zero_point: table.numbers(3)?, axis: table.number(6)? }
        }
        (1.., Some(_)) => Scaling::Other("custom"),
        _ => Scaling::None,
    })
}

fn operator(flat: &Flat, table: &Table) -> Result<Operator> {
    let mut options = Vec::new();
    for (first, number_slot, table_slot) in [(0, 3, 4), (SECOND_UNION, 11, 12)] {
        if let Some(given) = table.table(table_slot)? {
            options.extend(options::builtin(first + u32::from(table.number::<u8>(number_slot)?), &given)?);
        }
    }
    let custom_options = match table.number(9)? {
        offset @ LEAST_OFFSET.. => flat.span(offset, table.number(10)?)?,
        _ => table.span(5, 1)?,
    };
    flat.spend(custom_options.len().min(options::LONGEST_CUSTOM))?;
    Ok(Operator {
        code: table.number(0)?,
        inputs: table.numbers(1)?,
        outputs: table.numbers(2)?,
        intermediates: table.numbers(8)?,
        options,
        custom_options,
    })
}

fn signature(table: Table) -> Result<Signature> {
    let side = |slot| table.each(slot, |entry| Ok((entry.text(0)?, entry.number(1)?)));
    Ok(Signature {
        inputs: side(0)?.into_iter().collect(),
        outputs: side(1)?.into_iter().collect(),
        key: table.has(2).then(|| table.text(2)).transpose()?,
        subgraph: table.number(4)?,
    })
}
