//! `outline`: the whole architecture on one screen.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use unicode_width::UnicodeWidthStr;

use super::cost::count_text;
use crate::anatomy::{Anatomy, EntryId, EntryKind, LayerKind, Line, Named, PeakMemory};
use crate::command::{Command, CommandError, Workspace};
use crate::infer::Inference;
use crate::layout::{dims_label, shorten};
use crate::names::is_shortened;
use crate::report::{Report, Text, Tone, bar, byte_size, counted, short_count};
use crate::tensor::{Dim, Shape};

/// With its heading and its last lines, an outline fits in 44 lines of this many columns.
const MOST_LINES: usize = 39;
const WIDEST: usize = 120;
const WIDEST_NAME: usize = 32;
/// Shapes get more than the least if short names leave room.
const SHAPE_WIDTHS: std::ops::RangeInclusive<usize> = 28..=44;
/// What a label, the figures and the gaps between them need.
const OTHER_COLUMNS: usize = 70;
const BAR_WIDTH: usize = 5;

/// Show the whole architecture on one screen, with repeated blocks folded
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Outline {
    /// Show what this block, repeat or nested model holds
    #[arg(value_name = "LAYER")]
    pub name: Option<String>,
    /// Open every entry, to this many levels in all
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub depth: Option<u32>,
    /// Show what this signature needs, rather than the default one
    #[arg(long, value_name = "SIGNATURE")]
    pub signature: Option<String>,
}

/// Some entries of a model's anatomy.
#[derive(Debug, Clone)]
pub struct Rows {
    /// What they are entries of.
    pub anatomy: Arc<Anatomy>,
    /// The outermost ones.
    pub rows: Vec<EntryId>,
    /// The entry that was asked for.
    parent: Option<EntryId>,
    depth: Option<usize>,
}

impl Command for Outline {
    type Report = Rows;

    fn run(self, workspace: &mut Workspace) -> Result<Rows, CommandError> {
        let anatomy = workspace.anatomy_of(self.signature.as_deref())?;
        let name = self.name.as_deref().map(|name| workspace.navigation.resolve(name));
        let (parent, rows) = match name.map(|name| (name, anatomy.find(name))) {
            None => (None, anatomy.rows().to_vec()),
            Some((_, Some(Named::Entry(id)))) if anatomy.entry(id).children.is_empty() => (None, vec![id]),
            Some((_, Some(Named::Entry(id)))) => (Some(id), anatomy.entry(id).children.to_vec()),
            Some((_, Some(Named::Group(group)))) => (None, anatomy.entries_of_group(group)),
            Some((name, _)) => {
                CommandError::refuse_ambiguous(name, anatomy.candidates(name))?;
                let layers = anatomy.layers().map(|(_, layer)| layer.name.as_str());
                let rows: Vec<_> = anatomy.rows().iter().map(|&row| anatomy.name(row)).collect();
                return Err(CommandError::unknown(
                    "layer or block",
                    name,
                    rows.iter().map(String::as_str).chain(layers),
                ));
            }
        };
        Ok(Rows { anatomy, rows, parent, depth: self.depth.map(|depth| depth as usize) })
    }
}

/// The shape that an entry gives.
pub(crate) fn output_shape(anatomy: &Anatomy, id: EntryId) -> Option<&Shape> {
    anatomy.layer(anatomy.entry(id).last).main_output().map(|output| &output.shape)
}

/// `batch×56×56×64`. If that is wider than `width`, formulas are told by their names alone.
pub(crate) fn fitted_dims(shape: &Shape, width: usize) -> String {
    let label = dims_label(shape);
    let Some(dims) = shape.dims().filter(|_| label.width() > width) else { return label };
    const LONGEST: usize = "f(height)".len();
    let brief = |dim: &Dim| match (dim, dim.as_factor()) {
        (Dim::Formula(formula), text) if text.len() > LONGEST && text.contains('(') => {
            Some(formula.abridged()).filter(|text| text.len() <= LONGEST).unwrap_or_else(|| "f(...)".into())
        }
        (_, text) => text,
    };
    dims.iter().map(brief).collect::<Vec<_>>().join("×")
}

/// `25.6M parameters`, `3.9G MACs an example` and the like, for those that a model has.
pub(crate) fn headline(anatomy: &Anatomy, at_most: &str) -> Vec<String> {
    let totals = anatomy.totals();
    let layers = anatomy.layers().filter(|(_, layer)| layer.kind == LayerKind::Ops).count();
    let each = if anatomy.is_for_one_example { " an example" } else { "" };
    let facts = [
        anatomy.signature.as_ref().map(|key| format!("signature {key}")),
        (layers > 0).then(|| counted(layers, "layer")),
        (totals.parameters > 0).then(|| {
            format!(
                "{} parameter{}",
                short_count(totals.parameters),
                if totals.parameters == 1 { "" } else { "s" }
            )
        }),
        (!totals.cost.is_zero()).then(|| format!("{} MACs{each}", count_text(totals.cost, at_most))),
    ];
    facts.into_iter().flatten().collect()
}

/// `Activations peak at 9.6 MB, in conv2_block1_add.`, or else which figures are unknown and what would help.
pub(crate) fn describe_peak(anatomy: &Anatomy) -> Option<String> {
    let cost = anatomy.totals().cost;
    let unknown = match (cost.uncounted > cost.unknown_trips, anatomy.peak) {
        (true, Some(PeakMemory { is_lower_bound: false, .. })) | (false, None) => None,
        (true, _) => Some("MACs and peak memory are"),
        (false, Some(peak)) => peak.is_lower_bound.then_some("Peak memory is"),
    };
    if let Some(unknown) = unknown {
        return Some(match anatomy.open_input.map(|input| shorten(&anatomy.layer(input).name, 32)) {
            Some(name) => {
                format!("{unknown} unknown while dims are open; fix them with --input-shape {name}=DIMS.")
            }
            None => format!(
                "{unknown} unknown: some shapes depend on the data, or conflict. `check` finds conflicts."
            ),
        });
    }
    let peak = anatomy.peak?;
    let (size, layer) = (byte_size(peak.bytes), &anatomy.layer(peak.layer).name);
    let each = if anatomy.is_for_one_example { " for one example" } else { "" };
    Some(format!("Activations peak at {size}{each}, in {layer}."))
}

impl Rows {
    /// The whole model.
    pub fn of(anatomy: Arc<Anatomy>) -> Self {
        Self { rows: anatomy.rows().to_vec(), anatomy, parent: None, depth: None }
    }

    fn lines(&self) -> Vec<Line> {
        match self.depth {
            Some(levels) => self.anatomy.lines(&self.rows, |_, depth| depth + 1 < levels),
            None => self.anatomy.screenful(&self.rows, MOST_LINES),
        }
    }

    /// By line: what feeds it, unless that is just the line before.
    fn origins(&self, lines: &[Line]) -> Vec<String> {
        const MOST_NAMED: usize = 2;
        let closed: Vec<_> = (0..lines.len()).filter(|&index| !lines[index].is_open).collect();
        let mut entries: Vec<_> = closed.iter().map(|&index| lines[index].entry).collect();
        // By entry: what it is called by, and the position of the closed line that it ends at.
        let mut shown: Vec<_> = entries.iter().copied().zip(0..).collect();
        // An open repeat shows its first copy, but it is the last that other rows read.
        for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.is_open) {
            let repeat = self.anatomy.entry(line.entry);
            if repeat.repeat() > 1 {
                let end =
                    index + lines[index + 1..].iter().take_while(|inner| inner.depth > line.depth).count();
                entries.push(repeat.children[repeat.repeat() - 1]);
                shown.push((line.entry, closed.partition_point(|&other| other < end)));
            }
        }
        let mut origins = vec![String::new(); lines.len()];
        for (position, sources) in self.anatomy.sources(&entries).into_iter().enumerate().take(closed.len()) {
            let is_above = |source: &usize| shown[*source].1 + 1 == position;
            let follows = sources.iter().any(is_above);
            let others: Vec<_> = sources.iter().filter(|source| !is_above(source)).collect();
            let name = |&&source: &&usize| shorten(&self.anatomy.name(shown[source].0), 20);
            origins[closed[position]] = match others.len() {
                0 => continue,
                1..=MOST_NAMED => format!(
                    "{} {}",
                    if follows { "with" } else { "from" },
                    others.iter().map(name).collect::<Vec<_>>().join(", ")
                ),
                _ => format!("from {} rows", sources.len()),
            };
        }
        origins
    }

    fn sign(&self, out: &Text, line: Line) -> (Tone, &'static str) {
        let entry = self.anatomy.entry(line.entry);
        match (entry.kind, self.anatomy.layer(entry.last).kind) {
            (_, LayerKind::Input) => (Tone::Good, out.glyph("●", ">")),
            (_, LayerKind::Aside) => (Tone::Dim, out.glyph("·", ".")),
            _ if line.is_open => (Tone::Dim, out.glyph("▾", "v")),
            _ if entry.has_result => (Tone::Warning, out.glyph("◆", "<")),
            (EntryKind::Repeat { .. }, _) => (Tone::Scope, out.glyph("╞", "=")),
            _ => (Tone::Dim, out.glyph("├", "|")),
        }
    }

    fn write_lines(&self, out: &mut Text, lines: &[Line]) {
        let anatomy = &self.anatomy;
        let plain = |text: String| if out.look.ascii { in_ascii(&text) } else { text };
        let width = if out.look.is_screen { out.look.width.min(WIDEST) } else { WIDEST };
        let names: Vec<_> = lines.iter().map(|line| plain(anatomy.name(line.entry))).collect();
        let indented = lines.iter().zip(&names).map(|(line, name)| 2 * line.depth + name.width());
        let name_width = indented.max().unwrap_or(0).min(WIDEST_NAME.min(width / 4 + 2));
        let indent = |line: Line| (2 * line.depth).min(name_width.saturating_sub(8));
        let names = told_apart(&names, |index| name_width - indent(lines[index]));
        let shape_width = width
            .saturating_sub(name_width + OTHER_COLUMNS)
            .clamp(*SHAPE_WIDTHS.start(), *SHAPE_WIDTHS.end());
        let shape = |line: &Line| {
            plain(
                output_shape(anatomy, line.entry)
                    .map(|shape| fitted_dims(shape, shape_width))
                    .unwrap_or_default(),
            )
        };
        let shapes: Vec<_> = lines.iter().map(|line| shorten(&shape(line), shape_width)).collect();
        let labels: Vec<_> = lines.iter().map(|line| plain(anatomy.label(line.entry))).collect();
        let origins: Vec<_> = self.origins(lines).into_iter().map(plain).collect();
        let totals = |line: &Line| anatomy.entry(line.entry).totals;
        let costs: Vec<_> =
            lines.iter().map(|line| count_text(totals(line).cost, out.glyph("≤", "<="))).collect();
        let costliest =
            lines.iter().filter(|line| !line.is_open).map(|line| totals(line).cost.macs).max().unwrap_or(0);

        let widest = |texts: &[String]| texts.iter().map(|text| text.width()).max().unwrap_or(0);
        let bar_width = if width >= 100 && costliest > 0 { BAR_WIDTH + 1 } else { 0 };
        let cost_width = widest(&costs).max(4);
        let fixed = 2 + name_width + 2 + 2 + widest(&shapes).max(6) + 2 + 6 + 2 + cost_width + bar_width;
        let wanted = labels
            .iter()
            .zip(&origins)
            .map(|(label, origin)| label.width() + origin.width() + usize::from(!origin.is_empty()) * 2);
        let label_width = wanted.max().unwrap_or(0).min(width.saturating_sub(fixed).max(12));
        let shape_start = 2 + name_width + 2 + label_width + 2;
        let parameters_end = shape_start + widest(&shapes).max(6) + 2 + 6;

        out.pad_to(shape_start).put(Tone::Dim, "output").pad_to(parameters_end - 6).put(Tone::Dim, "params");
        out.line(Tone::Dim, format_args!("  {:>cost_width$}", "MACs"));
        for (index, &line) in lines.iter().enumerate() {
            let (tone, sign) = self.sign(out, line);
            let name = names[index].replace("……", "…");
            let name = if out.look.ascii { name.replace('…', "~") } else { name };
            out.pad_to(indent(line))
                .put(tone, sign)
                .plain(" ")
                .put(Tone::Strong, name)
                .pad_to(2 + name_width + 2);
            let origin_width = (origins[index].width() + 2)
                .min((label_width / 2).max(label_width.saturating_sub(labels[index].width())));
            let label = cut(
                &labels[index],
                label_width - if origins[index].is_empty() { 0 } else { origin_width },
                out,
            );
            let is_repeat = anatomy.entry(line.entry).repeat() > 1;
            out.put(if is_repeat { Tone::Scope } else { Tone::Plain }, &label);
            if !origins[index].is_empty() {
                let origin = cut(&origins[index], label_width.saturating_sub(label.width() + 2), out);
                out.put(Tone::Dim, format_args!("  {origin}"));
            }
            let totals = totals(&line);
            if !shapes[index].is_empty() {
                out.pad_to(shape_start).put(Tone::Type, &shapes[index]);
            }
            let figure_tone = if line.is_open { Tone::Dim } else { Tone::Plain };
            if totals.parameters > 0 {
                out.pad_to(parameters_end - 6)
                    .put(figure_tone, format_args!("{:>6}", short_count(totals.parameters)));
            }
            if !costs[index].is_empty() {
                out.pad_to(parameters_end + 2 + cost_width - costs[index].width())
                    .put(figure_tone, &costs[index]);
            }
            let share = bar(totals.cost.macs, costliest, BAR_WIDTH, out.look.ascii);
            if bar_width > 0 && !line.is_open && !share.is_empty() {
                out.plain(" ").put(Tone::Op, share);
            }
            out.end();
            if out.is_closed() {
                return;
            }
        }
    }
}

/// What a model is built of, in a few lines. A model that is too large to tell at once is referred to `outline`.
pub(super) fn write_gist(out: &mut Text, shapes: &Inference) {
    const MOST_NODES: usize = 3000;
    const LONGEST: usize = 260;
    if shapes.model().graph.len() > MOST_NODES {
        return out.put(Tone::Strong, "Built of   ").line(Tone::Dim, "`outline` shows its layers and blocks");
    }
    let anatomy = Anatomy::new(shapes, None);
    let is_main = |&&row: &&EntryId| {
        let entry = anatomy.entry(row);
        entry.totals.parameters > 0 && anatomy.layer(entry.last).kind == LayerKind::Ops
    };
    let mut gist = String::new();
    for &row in anatomy.rows().iter().filter(is_main) {
        let label = anatomy.label(row);
        let fits = gist.len() + label.len() <= LONGEST;
        gist += if gist.is_empty() { "" } else { "; " };
        gist += if fits { &label } else { "and more, which `outline` shows" };
        if !fits {
            break;
        }
    }
    if !gist.is_empty() {
        let gist = if out.look.ascii { in_ascii(&gist) } else { gist };
        out.put(Tone::Strong, "Built of   ").wrapped(Tone::Plain, &gist).end();
    }
}

/// Names cut to their widths. Of those that would then look alike, each keeps a stretch that is its own.
fn told_apart(names: &[String], width: impl Fn(usize) -> usize) -> Vec<String> {
    const MOST_ALIKE: usize = 64;
    let mut short: Vec<_> =
        names.iter().enumerate().map(|(index, name)| shorten(name, width(index))).collect();
    let mut alike = foldhash::HashMap::<_, Vec<_>>::default();
    short.iter().enumerate().for_each(|(index, name)| alike.entry(name.clone()).or_default().push(index));
    for group in alike.values().filter(|group| (2..=MOST_ALIKE).contains(&group.len())) {
        for &index in group {
            let others = || group.iter().filter(|&&other| other != index).map(|&other| &names[other]);
            let own: Vec<_> = crate::report::printable(&names[index]).chars().collect();
            let shared = |other: &String| own.iter().zip(other.chars()).take_while(|(a, b)| *a == b).count();
            let parting = others().map(shared).max().unwrap_or(0);
            let room = width(index).saturating_sub(2);
            let (head, tail) = (room / 5, room / 3);
            let middle = room - head - tail;
            let Some(last) = own.len().checked_sub(tail + middle).filter(|&last| last >= head) else {
                continue;
            };
            let text = |range: std::ops::Range<usize>| String::from_iter(&own[range]);
            let keeping = |start: usize| {
                format!(
                    "{}…{}…{}",
                    text(0..head),
                    text(start..start + middle),
                    text(own.len() - tail..own.len())
                )
            };
            let is_own = |name: &String| {
                name.width() <= width(index) && !others().any(|other| is_shortened(name, other))
            };
            // The stretch ends just after where the name parts from the one most like it, or further on.
            let first = (parting + 2).saturating_sub(middle).clamp(head, last);
            if let Some(name) = (first..=last).take(middle).map(keeping).find(is_own) {
                short[index] = name;
            }
        }
    }
    short
}

/// Text cut at its end to a width.
fn cut(text: &str, width: usize, out: &Text) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut kept = String::new();
    kept.extend(text.chars().scan(1, |used, c| {
        *used += unicode_width::UnicodeWidthChar::width(c).unwrap_or(0);
        (*used <= width).then_some(c)
    }));
    kept + out.glyph("…", "~")
}

/// A label or a name, for a screen without Unicode.
pub(crate) fn in_ascii(text: &str) -> String {
    text.replace(" · ", ", ").replace('×', "x").replace('…', "..")
}

impl Report for Rows {
    fn text(&self, out: &mut Text) {
        let anatomy = &self.anatomy;
        let (title, facts) = match self.parent {
            Some(parent) => (anatomy.name(parent), anatomy.label(parent)),
            None => (
                anatomy.model().path.display().to_string(),
                headline(anatomy, out.glyph("≤", "<=")).join(" · "),
            ),
        };
        let (title, facts) =
            if out.look.ascii { (in_ascii(&title), in_ascii(&facts)) } else { (title, facts) };
        let facts = cut(&facts, WIDEST - 22, out);
        out.put(Tone::Strong, shorten(&title, WIDEST - 2 - facts.width()))
            .plain("  ")
            .line(Tone::Plain, facts);
        if self.rows.is_empty() {
            return out.line(
                Tone::Plain,
                "There are no layers: nothing here computes a result. `ls` lists the nodes.",
            );
        }
        let lines = self.lines();
        self.write_lines(out, &lines);
        if self.parent.is_none() && self.rows == anatomy.rows() {
            if let Some(peak) = describe_peak(anatomy) {
                out.line(Tone::Dim, shorten(&peak, WIDEST));
            }
            if self.depth.is_none()
                && lines.iter().any(|line| anatomy.entry(line.entry).layer_count > 4 && !line.is_open)
            {
                out.line(Tone::Dim, "Give a row's name to open it, or -d 2 to open all.");
            }
        }
    }
}

struct Nested<'a>(&'a Anatomy, &'a [EntryId]);

#[derive(Serialize)]
struct Row<'a> {
    name: String,
    label: String,
    repeat: usize,
    shape: Option<&'a Shape>,
    dims: Option<&'a [Dim]>,
    parameters: u64,
    bytes: u64,
    macs: Option<u64>,
    rows: Nested<'a>,
}

/// A count of multiply-accumulates, unless part of it is unknown.
pub(super) fn known_macs(cost: crate::cost::Cost) -> Option<u64> {
    (cost.uncounted == 0).then_some(cost.macs)
}

impl Serialize for Nested<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let anatomy = self.0;
        serializer.collect_seq(self.1.iter().map(|&id| {
            let (entry, shape) = (anatomy.entry(id), output_shape(anatomy, id));
            Row {
                name: anatomy.name(id),
                label: anatomy.label(id),
                repeat: entry.repeat(),
                shape,
                dims: shape.and_then(Shape::dims),
                parameters: entry.totals.parameters,
                bytes: entry.totals.bytes,
                macs: known_macs(entry.totals.cost),
                rows: Nested(anatomy, anatomy.contents(id)),
            }
        }))
    }
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Nested(&self.anatomy, &self.rows).serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_would_be_cut_alike_keep_what_differs() {
        let names =
            [0, 1, 2].map(|number| format!("Transformer/Stack/Layer_{number}/attention/output/postprocess"));
        let short = told_apart(&names, |_| 24);
        for (own, short) in short.iter().enumerate() {
            assert_eq!(
                names.each_ref().map(|name| is_shortened(short, name)),
                [0, 1, 2].map(|index| index == own)
            );
            assert!(short.width() <= 24);
        }
    }

    #[test]
    fn a_formula_that_does_not_fit_is_no_unknown() {
        let half = |axis, name| Dim::named(axis, name).floor_div(Dim::Known(2));
        let shape = [Dim::Unknown, half(1, "height"), half(2, "width")].into_iter().collect();
        assert_eq!(fitted_dims(&shape, 40), "?×(height//2)×(width//2)");
        assert_eq!(fitted_dims(&shape, 20), "?×f(height)×f(width)");
    }
}
