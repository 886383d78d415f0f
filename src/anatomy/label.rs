//! What a person would say that a layer, a block or a repeat is.

use super::parts::Part;
use super::{Anatomy, Block, EntryId, EntryKind, Join, LayerId, Shortcut};
use crate::catalog::{Category, Cell, Class, ConvolutionKind, Operator, words};
use crate::cost::Trips;
use crate::report::{counted, thousands};

const SEPARATOR: &str = " · ";
/// A longer list of phrases is counted instead.
const MOST_PHRASES: usize = 6;
/// A label of more characters than this is unlikely to be shown whole.
pub(super) const LONGEST_LABEL: usize = 52;

fn sized(word: &str, size: u64) -> String {
    if size == 0 { word.into() } else { format!("{word} {size}") }
}

fn strided(text: String, stride: u32, sign: char) -> String {
    if stride > 1 { format!("{text} {sign}{stride}") } else { text }
}

/// Joins phrases, with `2 × a` for `a · a`.
fn joined(phrases: &[String]) -> String {
    let phrase = |same: &[String]| {
        if same.len() > 2 { format!("{} × {}", same.len(), same[0]) } else { same.join(SEPARATOR) }
    };
    phrases.chunk_by(|a, b| a == b).map(phrase).collect::<Vec<_>>().join(SEPARATOR)
}

impl Anatomy {
    /// Inside a block, a convolution is known by its window alone.
    fn phrase(&self, part: &Part, is_brief: bool) -> String {
        let op = |op: &crate::graph::OpId| words(&self.model.graph.ops()[op.index()].name);
        match part {
            Part::Convolution { kind, kernel, stride, is_dilated } => {
                let sides: Vec<_> = kernel.iter().take_while(|&&side| side > 0).map(u32::to_string).collect();
                let word = match kind {
                    ConvolutionKind::Plain if is_brief && sides.len() > 1 => "",
                    ConvolutionKind::Plain => "Conv",
                    ConvolutionKind::Depthwise if is_brief => "dw",
                    ConvolutionKind::Depthwise => "Depthwise",
                    ConvolutionKind::Transposed => "Transposed conv",
                };
                let sign = if *kind == ConvolutionKind::Transposed { '×' } else { '/' };
                let text = strided(format!("{word} {}", sides.join("×")).trim().into(), *stride, sign);
                if *is_dilated { text + " dilated" } else { text }
            }
            Part::Dense { units } => sized("Dense", *units),
            Part::Embedding { rows: rows @ 1.., width: width @ 1.. } => format!("Embedding {rows}×{width}"),
            Part::Embedding { width, .. } => sized("Embedding", *width),
            Part::Attention { heads: heads @ 1.. } if !is_brief => {
                format!("attention, {}", counted(*heads, "head"))
            }
            Part::Attention { heads: heads @ 1.. } => format!("attention ({})", counted(*heads, "head")),
            Part::Attention { .. } => "attention".into(),
            Part::Recurrent { cell, units, loops, is_bidirectional } => {
                let name = match cell {
                    Cell::Lstm => "LSTM",
                    Cell::Gru => "GRU",
                    Cell::Simple => "RNN",
                };
                match (loops, sized(name, *units)) {
                    (_, one) if *is_bidirectional => format!("bidirectional {one}"),
                    (2.., one) => format!("{loops} × {one}"),
                    (_, one) => one,
                }
            }
            Part::Product => "product".into(),
            Part::Loop(Trips::Exactly(count)) => format!("loop of {}", counted(*count, "trip")),
            Part::Loop(Trips::AtMost(count)) => format!("loop of up to {}", counted(*count, "trip")),
            Part::Loop(Trips::Unknown) => "loop".into(),
            Part::Norm { is_layer_norm } => if *is_layer_norm { "layer norm" } else { "norm" }.into(),
            Part::Pool { op: own, stride } => strided(op(own), *stride, '/'),
            Part::GlobalPool => "global average pool".into(),
            Part::Activation(name) => (*name).into(),
            Part::Dropout => "dropout".into(),
            Part::Join { class: Class::Operator(Operator::Add), .. } => "add".into(),
            Part::Join { class: Class::Operator(Operator::Multiply), .. } => "multiply".into(),
            Part::Join { category: Category::Concat, .. } => "concat".into(),
            Part::Op { op: own, .. } | Part::Join { op: own, .. } => op(own),
            Part::Many(count) => counted(*count, "op"),
            Part::Text(text) => text.to_string(),
        }
    }

    /// What a layer does, such as `Conv 3×3 /2 · relu`.
    pub fn layer_label(&self, layer: LayerId) -> String {
        self.label(layer.into())
    }

    /// What to add to a label if these layers have weights, and earlier layers have counted them all.
    pub fn sharing_note(&self, layers: impl Iterator<Item = LayerId>) -> &'static str {
        let weights = layers.flat_map(|layer| &self.layer(layer).weights);
        let mut weights = weights.filter(|weight| weight.parameters > 0).peekable();
        if weights.peek().is_some() && weights.all(|weight| weight.is_shared) {
            ", shared weights"
        } else {
            ""
        }
    }

    fn parts_label(&self, layer: LayerId) -> String {
        let phrases = |parts: &[Part]| parts.iter().map(|part| self.phrase(part, false)).collect::<Vec<_>>();
        match &self.layer(layer).parts[..] {
            [many @ Part::Many(_), rest @ ..] if !rest.is_empty() => {
                format!("{}: {}", self.phrase(many, false), phrases(rest).join(", "))
            }
            parts => joined(&phrases(parts)),
        }
    }

    /// What an entry is, such as `5 × residual 1×1 · 3×3 · 1×1`.
    pub fn label(&self, id: EntryId) -> String {
        let entry = self.entry(id);
        let last_copy = if entry.repeat() > 1 { entry.children[entry.repeat() - 1] } else { id };
        self.bare_label(id) + self.sharing_note(self.layers_in(last_copy))
    }

    fn bare_label(&self, id: EntryId) -> String {
        let entry = self.entry(id);
        match entry.kind {
            EntryKind::Layer => self.parts_label(entry.first),
            EntryKind::Block(block) => self.block_label(id, block),
            EntryKind::Repeat { .. } if entry.traits.is_input => counted(entry.layer_count, "input"),
            EntryKind::Repeat { is_parallel } => {
                let side = if is_parallel { ", side by side" } else { "" };
                format!("{} × {}{side}", thousands(entry.children.len()), self.copy_label(&entry.children))
            }
            EntryKind::Sequence => self.sequence_label(id),
        }
    }

    /// What the copies have in common. A width is left out unless it is the first's and the last's.
    fn copy_label(&self, copies: &[EntryId]) -> String {
        let (first, last) = (self.bare_label(copies[0]), self.bare_label(copies[copies.len() - 1]));
        if first.split(' ').count() != last.split(' ').count() {
            return first;
        }
        let shared =
            first.split(' ').zip(last.split(' ')).filter(|(first, last)| first == last).map(|(word, _)| word);
        let shared = shared.collect::<Vec<_>>().join(" ");
        if shared.is_empty() { first } else { shared }
    }

    fn sequence_label(&self, id: EntryId) -> String {
        self.listed(id).unwrap_or_else(|| self.tally(id))
    }

    /// What an entry holds, in order, unless that is too much for a label.
    pub(super) fn listed(&self, id: EntryId) -> Option<String> {
        let entry = Some(self.entry(id)).filter(|entry| entry.layer_count <= 40)?;
        let says_something = |child: &&EntryId| {
            self.entry(**child).traits.signature != 0 || self.entry(**child).traits.is_aside
        };
        let told: Vec<_> = entry.children.iter().filter(says_something).copied().collect();
        let told = if told.is_empty() { &entry.children[..] } else { &told };
        let full = joined(&told.iter().map(|&child| self.bare_label(child)).collect::<Vec<_>>());
        if full.chars().count() <= LONGEST_LABEL {
            return Some(full);
        }
        let brief: Vec<_> = told.iter().flat_map(|&child| self.main_phrases(child, true)).collect();
        (entry.traits.main_parts > 0 && (1..=MOST_PHRASES).contains(&brief.len())).then(|| joined(&brief))
    }

    /// The parts that apply weights, briefly, with each block within under its kind.
    fn main_phrases(&self, id: EntryId, names_blocks: bool) -> Vec<String> {
        let entry = self.entry(id);
        match entry.kind {
            EntryKind::Layer => {
                let parts = self.layer(entry.first).parts.iter();
                let telling = parts.filter(|part| part.is_main() || part.shrinks() || part.enlarges());
                telling.map(|part| self.phrase(part, true)).collect()
            }
            EntryKind::Repeat { .. } => {
                Vec::from_iter((entry.traits.main_parts > 0).then(|| self.bare_label(id)))
            }
            EntryKind::Block(block) if self.special_block(id, block).is_some() => {
                self.special_block(id, block).into_iter().collect()
            }
            EntryKind::Block(block) if block.join == Join::Concat => {
                vec![format!("{} branches", block.branches)]
            }
            EntryKind::Block(block) if block.join == Join::Add && names_blocks => {
                vec![format!("residual {}", self.main_phrases(id, false).join(" + ")).trim_end().into()]
            }
            EntryKind::Block(Block { shortcut, .. }) => {
                let children = entry.children.iter().filter(|&&child| shortcut != Shortcut::Projected(child));
                children.flat_map(|&child| self.main_phrases(child, false)).collect()
            }
            EntryKind::Sequence => {
                entry.children.iter().flat_map(|&child| self.main_phrases(child, names_blocks)).collect()
            }
        }
    }

    fn parts_in(&self, id: EntryId) -> impl Iterator<Item = &Part> {
        self.layers_in(id).flat_map(|layer| &self.layer(layer).parts)
    }

    /// The name of a block that is well known as one thing.
    fn special_block(&self, id: EntryId, block: Block) -> Option<String> {
        match block.join {
            Join::Multiply
                if self.parts_in(id).any(|part| matches!(part, Part::GlobalPool | Part::Pool { .. })) =>
            {
                Some("squeeze-excite".into())
            }
            Join::Product if self.parts_in(id).filter(|part| **part == Part::Product).count() >= 2 => {
                let scores =
                    self.layers_in(id).find(|&layer| self.layer(layer).parts.contains(&Part::Product))?;
                let shape = &self.layer(scores).main_output()?.shape;
                let heads = shape.dims().filter(|dims| dims.len() == 4).and_then(|dims| dims[1].known());
                Some(self.phrase(&Part::Attention { heads: heads.unwrap_or(0).unsigned_abs() }, true))
            }
            _ => None,
        }
    }

    fn block_label(&self, id: EntryId, block: Block) -> String {
        if let Some(name) = self.special_block(id, block) {
            return name;
        }
        let entry = self.entry(id);
        let is_projected = block.join == Join::Add && matches!(block.shortcut, Shortcut::Projected(_));
        let children = entry
            .children
            .iter()
            .filter(|&&child| !is_projected || block.shortcut != Shortcut::Projected(child));
        let phrases: Vec<_> = children.flat_map(|&child| self.main_phrases(child, false)).collect();
        let inside = match phrases.len() {
            0 => return self.sequence_label(id),
            1..=MOST_PHRASES => joined(&phrases),
            _ => self.tally(id),
        };
        // What meets in a loop is its state and its inputs, which are no branches.
        let parts = entry.children.iter().flat_map(|&child| &self.layer(self.entry(child).last).parts);
        if let Some(trips) =
            parts.rev().find(|part| matches!(part, Part::Loop(_))).filter(|_| block.join == Join::Other)
        {
            return format!("{}: {inside}", self.phrase(trips, true));
        }
        match (block.join, block.shortcut) {
            (Join::Add, Shortcut::Direct) => format!("residual {inside}"),
            (Join::Add, Shortcut::Projected(_)) => format!("residual {inside}, projected"),
            (Join::Concat, Shortcut::Direct) if block.branches == 2 => format!("dense {inside}"),
            (Join::Multiply, _) => format!("gated {inside}"),
            (Join::Add, _) => format!("{} summed branches: {inside}", block.branches),
            _ => format!("{} branches: {inside}", block.branches),
        }
    }

    /// The commonest kinds of layer in an entry, such as `14 Conv · 13 Depthwise`.
    fn tally(&self, id: EntryId) -> String {
        let kind = |part: &Part| match part {
            Part::Convolution { kind, .. } => Some(self.phrase(
                &Part::Convolution { kind: *kind, kernel: [0; 3], stride: 1, is_dilated: false },
                false,
            )),
            Part::Dense { .. } => Some("Dense".into()),
            Part::Embedding { .. } => Some("Embedding".into()),
            Part::Attention { .. } => Some("attention".into()),
            Part::Recurrent { .. } => Some(self.phrase(part, true)),
            _ => None,
        };
        let mut counts = Vec::<(String, usize)>::new();
        for word in self.parts_in(id).filter_map(kind) {
            match counts.iter().position(|counted| counted.0 == word) {
                Some(position) => counts[position].1 += 1,
                None if counts.len() < 4 => counts.push((word, 1)),
                None => {}
            }
        }
        if self.entry(id).traits.main_parts == 0 {
            // The longest words say the most.
            let ops = self
                .parts_in(id)
                .take(500)
                .filter(|part| matches!(part, Part::Op { .. } | Part::Join { .. }));
            let phrases: std::collections::BTreeSet<_> =
                ops.map(|part| self.phrase(part, true)).map(|words| (words.len(), words)).collect();
            let telling: Vec<_> = phrases.into_iter().rev().take(2).map(|phrase| phrase.1).collect();
            let layers = counted(self.entry(id).layer_count, "layer");
            return if telling.is_empty() { layers } else { format!("{layers}: {}", telling.join(", ")) };
        }
        counts
            .iter()
            .map(|(word, count)| format!("{} {word}", thousands(*count)))
            .collect::<Vec<_>>()
            .join(SEPARATOR)
    }
}
