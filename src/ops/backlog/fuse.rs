//! Folds the bias, the batch norm and the ReLU after a convolution or a product into its [`Tail`].

use std::borrow::Cow;
use std::sync::Arc;

use super::{Entry, Input, Pending};
use crate::ops::number::view;
use crate::ops::numeric::Tail;
use crate::tensor::DType;

pub fn fuse_tails(entries: &mut Vec<Entry>, promises: &[Arc<Pending>], is_wanted: &[bool]) {
    let mut uses: Vec<_> = is_wanted.iter().map(|&is_wanted| usize::from(is_wanted)).collect();
    for input in entries.iter().flat_map(|entry| &entry.inputs) {
        if let Input::Slot { slot, .. } = input {
            uses[*slot] += 1;
        }
    }
    // By slot, the op that makes it and may take more into its tail.
    let mut heads = vec![None::<usize>; promises.len()];
    let mut kept = Vec::<Entry>::with_capacity(entries.len());
    for entry in entries.drain(..) {
        let made = entry.outputs.start;
        let fact = &promises[made].fact;
        let fused = entry.inputs.iter().enumerate().find_map(|(position, input)| {
            let &Input::Slot { slot, .. } = input else { return None };
            let head = heads[slot].filter(|_| uses[slot] == 1 && promises[slot].fact.shape == fact.shape)?;
            let channels = fact.shape.sizes()?.pop()?;
            let tail =
                kept[head].tail.as_ref().map_or_else(|| Cow::Owned(Tail::new(channels)), Cow::Borrowed);
            let is_alone = entry.outputs.clone().skip(1).all(|other| uses[other] == 0);
            Some((head, extended(&tail, &entry, position, channels).filter(|_| is_alone)?))
        });
        if let Some((head, tail)) = fused {
            kept[head].tail = Some(tail);
            kept[head].outputs = made..made + 1;
            heads[made] = Some(head);
        } else {
            let takes_tail = entry.row.takes_tail && fact.dtype == DType::FLOAT && is_channels_last(&entry);
            heads[made] = takes_tail.then_some(kept.len());
            kept.push(entry);
        }
    }
    *entries = kept;
}

fn is_channels_last(entry: &Entry) -> bool {
    entry.node.attrs().str("data_format").ok().is_none_or(|format| format.ends_with('C'))
}

/// A tail followed by an op that takes its result as the input at `position`, if one tail can do both.
fn extended(tail: &Tail, entry: &Entry, position: usize, channels: usize) -> Option<Tail> {
    // An input that has one number, or one for each channel.
    let vector = |index: usize| {
        let Input::Given { value, place: None } = entry.inputs.get(index)? else { return None };
        let count = value.size().1 as usize;
        let fits = count == 1 || count == channels && value.dims().ok()?.last() == Some(&channels);
        let all = view::<f32>(fits.then(|| value.tensor().ok())??).ok()?;
        Some(move |channel: usize| all[channel % count])
    };
    match (entry.node.op(), position) {
        _ if !is_channels_last(entry) => None,
        ("Relu", _) => tail.clamped(0.0, f32::INFINITY),
        ("Relu6", _) => tail.clamped(0.0, 6.0),
        ("Add" | "AddV2" | "BiasAdd", _) => {
            let term = vector(1 - position)?;
            tail.then(&|channel| [1.0, term(channel)])
        }
        ("Sub", 0) => {
            let term = vector(1)?;
            tail.then(&|channel| [1.0, -term(channel)])
        }
        ("Mul", _) => {
            let factor = vector(1 - position)?;
            tail.then(&|channel| [factor(channel), -0.0])
        }
        ("FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3", 0) => {
            let attrs = entry.node.attrs();
            let epsilon = attrs.float("epsilon").ok().filter(|_| attrs.bool("is_training") == Ok(false))?;
            let [scale, offset, mean, variance] = [vector(1)?, vector(2)?, vector(3)?, vector(4)?];
            let factor = |channel| scale(channel) / (variance(channel) + epsilon).sqrt();
            tail.then(&|channel| [1.0, -mean(channel)])?.then(&|channel| [factor(channel), offset(channel)])
        }
        _ => None,
    }
}
