//! The words and the colour of a box.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Outline, Structure};
use crate::catalog::Category;

use crate::graph::{Entry, Node, Port};
use crate::report::{Tone, counted, printable};
use crate::schema::format_float;
use crate::tensor::{Shape, TensorHandle};

pub(super) const WIDEST_NAME: usize = 26;
pub(super) const WIDEST_TITLE: usize = 34;
/// A scope of up to this many ops is named after its main one, if it has one.
const LARGEST_LAYER: u64 = 40;
/// A scope of more ops than this is not looked at to see whether it is a layer.
const LARGEST_LABELLED: u64 = 400;

/// The colour of a category of ops.
pub(crate) fn tone_of(category: Category) -> Tone {
    match category {
        Category::Boundary => Tone::Strong,
        Category::Convolution | Category::Product | Category::Recurrent => Tone::Scope,
        Category::Bias | Category::Normalization => Tone::Type,
        Category::Activation => Tone::Good,
        Category::ControlFlow => Tone::Warning,
        Category::Pooling | Category::Reduction | Category::Resize => Tone::Op,
        Category::Gather | Category::Concat => Tone::Op,
        Category::Layout => Tone::Dim,
        Category::Other => Tone::Plain,
    }
}

/// Orders categories by how much they say about the layer that they are in, the most first.
pub(super) fn telling_rank(category: Category) -> u8 {
    match category {
        Category::Convolution | Category::Product | Category::Recurrent => 0,
        Category::Bias | Category::Normalization => 1,
        Category::Pooling | Category::Reduction | Category::Resize | Category::Gather | Category::Concat => 2,
        Category::Activation => 3,
        Category::ControlFlow => 4,
        Category::Other => 5,
        Category::Boundary => 6,
        Category::Layout => 7,
    }
}

fn fitting(chars: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
    chars.take_while(|c| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some()).collect()
}

/// Printable text cut to a width by leaving out its end.
pub(super) fn cut(text: &str, width: usize) -> String {
    let text = printable(text);
    match width.checked_sub(1) {
        _ if text.width() <= width => text.into(),
        Some(room) => fitting(text.chars(), room).into_iter().chain(['…']).collect(),
        None => String::new(),
    }
}

/// Printable text cut to a width by leaving out its middle.
pub(crate) fn shorten(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text.into();
    }
    let Some(room) = width.checked_sub(1) else { return String::new() };
    let head = fitting(text.chars(), room / 3);
    let tail = fitting(text.chars().rev(), room - room / 3);
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// As [`shorten`], but leading scopes are the first to go.
pub(super) fn shorten_path(path: &str, width: usize) -> String {
    let tails = path.match_indices('/').map(|(slash, _)| format!("…{}", &path[slash..]));
    let is_apt = |tail: &String| (width / 2..=width).contains(&tail.width());
    shorten(&tails.filter(|_| path.width() > width).find(is_apt).unwrap_or(path.into()), width)
}

/// `?×56×56×256`; empty if not even the rank is known.
pub(crate) fn dims_label(shape: &Shape) -> String {
    match shape.dims() {
        None => String::new(),
        Some([]) => "scalar".into(),
        Some([only]) => only.to_string(),
        Some(dims) => dims.iter().map(|dim| dim.as_factor()).collect::<Vec<_>>().join("×"),
    }
}

/// A function's name without what tracing adds to every one.
pub(crate) fn function_label(name: &str) -> &str {
    let short = name.strip_prefix("__inference_").map(|rest| rest.trim_start_matches('_'));
    short.filter(|short| !short.is_empty()).unwrap_or(name)
}

#[derive(Debug, Clone)]
pub(crate) struct Caption {
    /// The op, or the size of a scope.
    pub title: String,
    /// The folded inputs, as `⟨3×3×64×64⟩`.
    pub weights: String,
    pub name: String,
    /// Whether there is more inside: a scope's nodes, or a function that is called.
    pub opens: bool,
    /// Whether the name says more than the title, where there is room for just one.
    pub goes_by_name: bool,
    pub tone: Tone,
}

impl Caption {
    /// The name, with a sign if the box opens.
    pub fn marked_name(&self) -> String {
        format!("{}{}", if self.opens { "▸ " } else { "" }, self.name)
    }
}

/// `=0.5` or `=[-1,784]`, for a tensor small enough that its value says more than its shape.
fn value_label(tensor: &TensorHandle) -> Option<String> {
    let most = if tensor.dtype().is_float() { 1 } else { 4 };
    let data =
        (tensor.elements() <= most && tensor.dims().len() < 2).then(|| tensor.read(0..most).ok())??;
    let value = |index| match tensor.dtype().is_float() {
        true => Some(format_float(data.number(tensor.dtype(), index)?, 3)),
        false => Some(data.integer(index)?.to_string()),
    };
    let values = (0..data.len()).map(value).collect::<Option<Vec<_>>>()?.join(",");
    Some(if tensor.dims().is_empty() { format!("={values}") } else { format!("=[{values}]") })
}

/// Words the boxes of one diagram.
pub(super) struct Captioner<'a> {
    pub outline: &'a Outline,
    pub structure: Option<&'a Structure>,
    pub shape_of: &'a dyn Fn(Port) -> Shape,
    /// The scope that names are given relative to.
    pub base: &'a str,
}

impl Captioner<'_> {
    pub fn caption(&self, entry: Entry) -> Caption {
        let outline = self.outline;
        let name = self.name(entry);
        let count = outline.shown(entry);
        let (title, main) = match (entry, self.main_node(entry)) {
            (_, main) if let Some(label) = self.layer_label(entry) => (label, main),
            (_, Some(node)) if count > 1 => (format!("{} +{}", op_label(node), count - 1), Some(node)),
            (_, Some(node)) => (op_label(node), Some(node)),
            (Entry::Node(node), None) => (op_label(outline.graph().node(node)), None),
            (Entry::Scope(scope), None) => {
                (counted(outline.graph().scopes().node_count(scope), "node"), None)
            }
        };
        let opens =
            matches!(entry, Entry::Scope(_)) || main.is_some_and(|node| !node.kind().callees().is_empty());
        let tone = main.map_or(Tone::Plain, |node| tone_of(node.category()));
        Caption {
            weights: main
                .map_or(String::new(), |node| self.weights(node, WIDEST_TITLE.saturating_sub(title.width()))),
            name,
            opens,
            goes_by_name: !matches!(entry, Entry::Node(node) if !outline.graph().node(node).is_argument()),
            title,
            tone,
        }
    }

    /// The label of the layer whose ops are just those of a scope.
    fn layer_label(&self, entry: Entry) -> Option<String> {
        let is_sought = matches!(entry, Entry::Scope(_)) && self.outline.shown(entry) <= LARGEST_LABELLED;
        let structure = self.structure.filter(|_| is_sought)?;
        let ops = self.outline.nodes_in(entry).filter_map(|node| structure.op_of(node.id()));
        let layers: Vec<_> = ops.map(|op| structure.ops.get(op).layer).collect();
        let layer = *layers.first()?;
        let is_whole =
            layers.len() == structure.ops.of(layer).len() && layers.iter().all(|&own| own == layer);
        is_whole.then(|| cut(&structure.label(layer.into()), WIDEST_TITLE))
    }

    /// The name below the base, with what a function returns it as.
    fn name(&self, entry: Entry) -> String {
        let path = self.outline.path(entry);
        let path = path.strip_suffix('/').unwrap_or(path);
        let name = shorten(path.strip_prefix(self.base).unwrap_or(path), WIDEST_NAME);
        let Entry::Node(node) = entry else { return name };
        let returns = self.outline.graph().node(node).body().returns();
        match returns.iter().position(|value| value.port.source() == Some(node)) {
            Some(position) => format!("{name} ⇒ out {position}"),
            None => name,
        }
    }

    /// The op that a small scope is there for.
    fn main_node(&self, entry: Entry) -> Option<Node<'_>> {
        let count = Some(self.outline.shown(entry)).filter(|&count| count <= LARGEST_LAYER)?;
        let nodes: Vec<_> =
            self.outline.nodes_in(entry).filter(|node| !self.outline.is_folded(node.id())).collect();
        let is_heavy = |node: &Node| node.category().is_heavy() || !node.kind().callees().is_empty();
        match (&nodes.iter().copied().filter(is_heavy).collect::<Vec<_>>()[..], count) {
            ([only], _) => Some(*only),
            ([], ..=3) => {
                let computing = nodes.iter().filter(|node| node.category() != Category::Layout);
                computing.copied().min_by_key(|node| telling_rank(node.category())).or(nodes.last().copied())
            }
            _ => None,
        }
    }

    fn weights(&self, node: Node, room: usize) -> String {
        let graph = self.outline.graph();
        let own = node.constant().map(|_| Port::new(node.id(), 0));
        let folded =
            node.data_inputs().filter(|port| port.source().is_some_and(|id| self.outline.is_folded(id)));
        let mut labels = Vec::new();
        for port in own.into_iter().chain(folded).take(8) {
            let Some(source) = port.source().map(|id| graph.node(id)) else { continue };
            let is_constant =
                self.outline.weight_behind(source).is_some_and(|weight| weight.constant().is_some());
            let stored = self.outline.stored(source);
            // One shape can stand for several weights, but each value has its place: begin, end, stride.
            if let Some(value) = stored.as_ref().filter(|_| is_constant).and_then(value_label) {
                labels.push(value);
                continue;
            }
            let label = match stored {
                Some(tensor) => dims_label(&tensor.shape()),
                None => {
                    let stated = self
                        .outline
                        .weight_behind(source)
                        .and_then(|weight| weight.attrs().shape("shape").ok());
                    dims_label(&stated.unwrap_or_else(|| (self.shape_of)(port)))
                }
            };
            let label = if label.is_empty() { "?".into() } else { label };
            if !labels.contains(&label) {
                labels.push(label);
            }
        }
        let fits = |count: &usize| *count == 1 || labels[..*count].join(" ").width() + 4 <= room;
        let Some(count) = (1..=labels.len()).rev().find(fits) else { return String::new() };
        let more = if count < labels.len() { "…" } else { "" };
        format!("⟨{}{more}⟩", shorten(&labels[..count].join(" "), WIDEST_NAME))
    }
}

impl Outline {
    /// The weights and constants that a node reads, as its box shows them.
    pub(super) fn weights_label(&self, node: Node) -> String {
        let captioner = Captioner { outline: self, structure: None, shape_of: &|_| Shape::UNKNOWN, base: "" };
        captioner.weights(node, WIDEST_TITLE)
    }
}

fn op_label(node: Node) -> String {
    match node.body().argument_position(node.id()) {
        Some(position) => format!("in {position}"),
        None => shorten(function_label(node.op()), WIDEST_NAME),
    }
}
