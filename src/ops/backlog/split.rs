//! Which ops treat each example by itself, and where the examples then lie in their tensors.
//!
//! A tensor's *place* is the number of rows that it has when it is seen as `[rows, examples, rest]`. That
//! is 1 where the batch comes first, and a reshape never changes it.

use smallvec::SmallVec;

use crate::ops::{Fact, Site};

/// How an op can be run on a part of a batch.
#[derive(Clone, Copy)]
pub(in crate::ops) enum Split {
    Never,
    /// It reads no elements, so it can run before its inputs have been worked out.
    Unread,
    /// Given an input and one of its axes, the axis of the outputs that this becomes, if each index
    /// along it is treated by itself.
    Axes(fn(&Site, usize, usize) -> Option<usize>),
    /// The first axis of this input becomes that of the first output. Other outputs do not depend on it.
    Images(usize),
    Reshape,
    /// It trades blocks of space for batch, with the blocks outermost.
    Blocks,
}

/// The places of an op's tensors; `None` for one that is the same for every part of the batch.
pub struct Places {
    pub inputs: SmallVec<Option<usize>, 3>,
    pub outputs: SmallVec<Option<usize>, 1>,
}

impl Split {
    /// Inputs that are lined up by their last axes.
    pub const BROADCAST: Self = Self::Axes(|site, input, axis| {
        (axis + site.outputs[0].shape.rank()?).checked_sub(site.shape(input).rank()?)
    });
    /// Any axis of the first input that keeps its size.
    pub const IN_PLACE: Self = Self::Axes(|_, input, axis| (input == 0).then_some(axis));

    /// The input whose first axis is taken for the batch, where nothing else says.
    pub fn leading_input(self) -> usize {
        if let Self::Images(input) = self { input } else { 0 }
    }

    /// The places that follow from that of one input, if the op can be split so.
    pub fn places(self, site: &Site, input: usize, place: usize, examples: usize) -> Option<Places> {
        let dims = site.shape(input).sizes()?;
        let out = site.outputs.first()?.shape.sizes()?;
        let only = |made: usize| {
            let inputs = (0..site.inputs.len()).map(|index| (index == input).then_some(place)).collect();
            let outputs = (0..site.outputs.len()).map(|index| (index == 0).then_some(made)).collect();
            axis_of(&out, made, examples).map(|_| Places { inputs, outputs })
        };
        let axis = axis_of(&dims, place, examples)?;
        let follow = match self {
            Self::Axes(follow) => follow,
            Self::Reshape if input == 0 => return only(place),
            Self::Images(own) if own == input && axis == 0 && out[0] == dims[0] => {
                return only(place).filter(|_| !site.flag("is_training"));
            }
            Self::Blocks if input == 0 && axis == 0 && (place * out[0]).is_multiple_of(dims[0]) => {
                return only(place * out[0] / dims[0]);
            }
            _ => return None,
        };

        let target = follow(site, input, axis)?;
        let within = place / dims[..axis].iter().product::<usize>();
        let place_at = |fact: &Fact, is_along: &dyn Fn(usize) -> bool| {
            let own = fact.shape.sizes()?;
            let found = (0..own.len()).find(|&at| own[at] == dims[axis] && is_along(at))?;
            Some(own[..found].iter().product::<usize>() * within)
        };
        let input_place =
            |(index, fact): (usize, &&Fact)| place_at(fact, &|at| follow(site, index, at) == Some(target));
        let outputs = site.outputs.iter().map(|fact| place_at(fact, &|at| at == target).map(Some));
        Some(Places {
            inputs: site.inputs.iter().enumerate().map(input_place).collect(),
            outputs: outputs.collect::<Option<_>>()?,
        })
    }
}

/// The axis along which the examples lie, if they lie along just one.
pub fn axis_of(dims: &[usize], place: usize, examples: usize) -> Option<usize> {
    let mut rows = 1;
    dims.iter().position(|&size| {
        let before = rows;
        rows *= size;
        place.is_multiple_of(before) && rows.is_multiple_of(place * examples)
    })
}
