//! Which inputs and outputs of a node belong to which arg of its op, and their dtypes.

use std::ops::Range;

use smallvec::SmallVec;

use super::{AttrError, Attrs};
use crate::proto::{OpDef, op_def::ArgDef};
use crate::tensor::DType;

/// Why a node's attrs do not settle its inputs and outputs.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    /// An attr that gives a count or a dtype is absent or mistyped.
    #[error(transparent)]
    Attr(#[from] AttrError),
    /// A count is negative.
    #[error("Value for number_attr() {0} < 0")]
    Negative(i64),
    /// A count does not fit an int32.
    #[error("Number of outputs is too big: {0}")]
    TooMany(i64),
    /// The op's own definition gives an arg no type.
    #[error("Argument '{0}' incorrectly specified in op definition")]
    Untyped(String),
}

/// A node's inputs, or its outputs. Runs of one dtype are stored once, since a count attr may
/// claim billions.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ports {
    arg_ends: SmallVec<u32, 4>,
    runs: SmallVec<(u32, DType), 2>,
}

impl Ports {
    /// Resolves `args` against a node's attrs.
    pub fn resolve(args: &[ArgDef], attrs: Attrs) -> Result<Self, SignatureError> {
        let mut ports = Self::default();
        for arg in args {
            let as_passed = |dtype: DType| if arg.is_ref { dtype.to_ref() } else { dtype };
            if !arg.type_list_attr.is_empty() {
                let numbers = &attrs.list(&arg.type_list_attr)?.r#type;
                numbers.iter().try_for_each(|&number| ports.push(as_passed(DType(number)), 1))?;
            } else {
                let count = if arg.number_attr.is_empty() { 1 } else { attrs.int(&arg.number_attr)? };
                let dtype = match DType(arg.r#type) {
                    _ if !arg.type_attr.is_empty() => attrs.dtype(&arg.type_attr)?,
                    DType::INVALID => return Err(SignatureError::Untyped(arg.name.clone())),
                    dtype => dtype,
                };
                ports.push(as_passed(dtype), count)?;
            }
            ports.arg_ends.push(ports.len() as u32);
        }
        Ok(ports)
    }

    fn push(&mut self, dtype: DType, count: i64) -> Result<(), SignatureError> {
        if count < 0 {
            return Err(SignatureError::Negative(count));
        }
        let end = i32::try_from(count.saturating_add(self.len() as i64))
            .map_err(|_| SignatureError::TooMany(count))? as u32;
        match self.runs.last_mut() {
            Some(last) if last.1 == dtype => last.0 = end,
            _ => self.runs.push((end, dtype)),
        }
        Ok(())
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.runs.last().map_or(0, |run| run.0 as usize)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The dtype of one.
    #[inline]
    pub fn dtype(&self, index: usize) -> Option<DType> {
        match self.runs[..] {
            [(end, dtype), ..] if index < end as usize => Some(dtype),
            ref runs => runs.get(runs.partition_point(|run| run.0 as usize <= index)).map(|run| run.1),
        }
    }

    /// Whether `test` holds for the dtype of any.
    pub fn has(&self, test: impl Fn(DType) -> bool) -> bool {
        !self.is_empty() && self.runs.iter().any(|run| test(run.1))
    }

    /// The dtype of each.
    pub fn dtypes(&self) -> impl Iterator<Item = DType> + '_ {
        (0..self.len()).filter_map(|index| self.dtype(index))
    }

    /// The range of each arg, in the op's order.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.arg_ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end as usize)..end as usize))
    }

    /// The ranges under the names of the `args` that they were resolved from.
    pub fn named<'a>(&'a self, args: &'a [ArgDef]) -> impl Iterator<Item = (&'a str, Range<usize>)> + 'a {
        args.iter().map(|arg| arg.name.as_str()).zip(self.ranges())
    }
}

/// A node's inputs and outputs, as its op and attrs define them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signature {
    /// Its data inputs.
    pub inputs: Ports,
    /// Its outputs.
    pub outputs: Ports,
}

impl Signature {
    /// Resolves both sides of `op` against a node's attrs.
    pub fn resolve(op: &OpDef, attrs: Attrs) -> Result<Self, SignatureError> {
        Ok(Self {
            inputs: Ports::resolve(&op.input_arg, attrs)?,
            outputs: Ports::resolve(&op.output_arg, attrs)?,
        })
    }
}
