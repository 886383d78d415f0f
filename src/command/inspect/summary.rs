//! `summary`: the model on one screen.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::TensorType;
use super::cost::{self, TotalCost};
use super::signatures::{Signature, SignatureList, write_contents};
use crate::catalog::{Class, Input};
use crate::command::{Command, CommandError, Workspace};
use crate::format::{End, Format, Keras, Lite, Model, Saved, SignatureTensor, Size};
use crate::graph::{NodeId, Port, Role};
use crate::infer::Inference;
use crate::report::{Cell, Report, Table, Text, Tone, byte_size, counted, short_count, thousands};
use crate::schema::Release;
use crate::serving::{Content, Contents};
use crate::sort::SharedSort;
use crate::task::side_by_side;
use crate::tensor::Shape;

/// The most inputs, or outputs, that are listed unless all are asked for.
const MOST_LISTED: usize = 6;
/// Of a model with more signatures than this, the rest are only named.
const MOST_SIGNATURES: usize = 2;

/// The column after a label.
const MARGIN: usize = 11;

/// The shapes of this many nodes take a few milliseconds.
const QUICKLY_INFERRED: usize = 2500;

/// Show what goes in, what comes out and what is inside
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Summary {
    /// List every input, output, signature and op
    #[arg(short, long)]
    pub all: bool,
    /// Count the multiply-accumulates that the outputs need
    #[arg(long)]
    pub cost: bool,
}

/// An input or an output. Its shape is worked out only if it is looked at.
#[derive(Debug, Clone)]
pub struct Endpoint {
    /// Its node.
    pub node: NodeId,
    /// What the node is for.
    pub role: Role,
    /// What the file says of it, if that lists its inputs and outputs.
    stated: Option<End>,
    model: Arc<Model>,
    shapes: Arc<Inference>,
}

impl Endpoint {
    /// The name of its tensor if the file states that, and otherwise its node's.
    pub fn name(&self) -> &str {
        self.stated.as_ref().map_or_else(|| self.model.graph.node(self.node).name(), |end| &end.name)
    }

    /// The dtype and shape of that tensor, or of the node's first output.
    pub fn tensor(&self) -> TensorType {
        let port = self.stated.as_ref().map_or(Port::new(self.node, 0), |end| end.port);
        TensorType::of(&self.model.graph, &self.shapes, port)
    }

    /// Whether a user feeds it: it is not the saver's, nor a variable that a traced function captured.
    pub(crate) fn is_data(&self) -> bool {
        let dtype = self.model.graph.node(self.node).output_dtype(0);
        self.role == Role::Model && dtype != Some(crate::tensor::DType::RESOURCE)
    }

    /// What is said beside its name: that it is optional, or the op that makes it.
    pub(crate) fn label(&self) -> &str {
        let node = self.model.graph.node(self.node);
        // Exporters end a graph with Identity nodes; what they pass on says more.
        let shown = node.behind_pass_throughs();
        match shown.class() {
            Class::Input(Input::Placeholder) => "",
            Class::Input(Input::Optional) => "optional",
            _ => shown.op(),
        }
    }

    fn row(&self) -> [Cell; 4] {
        let node = self.model.graph.node(self.node);
        let named = self.tensor();
        let plain = TensorType { shape: named.shape.without_names(), ..named.clone() };
        let open_dims = super::describe_open_dims(&plain.shape, &named.shape);
        [
            Cell::new(Tone::Plain, self.name()),
            match self.stated {
                Some(_) => Cell::new(Tone::Type, plain),
                None => Cell::new(Tone::Type, TensorType::with_output_count(node, || plain)),
            },
            Cell::new(Tone::Dim, open_dims),
            Cell::new(Tone::Op, self.label()),
        ]
    }
}

impl Serialize for Endpoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let node = self.model.graph.node(self.node);
        let TensorType { dtype, shape, .. } = self.tensor();
        let mut json = serde_json::json!({
            "name": self.name(), "op": node.op(), "dtype": dtype, "shape": shape, "dims": shape.dims(), "role": self.role,
        });
        // As the model's own runtime reports it. `dims` has what inference adds.
        if let Some(end) =
            self.stated.as_ref().filter(|end| end.shape.rank().is_some() && !self.shapes.has_given())
        {
            json["shape"] = serde_json::json!(end.shape);
        }
        if let Some(quantization) = self.stated.as_ref().and_then(|end| end.quantization.as_ref()) {
            json["quantization"] = serde_json::json!(quantization);
        }
        json.serialize(serializer)
    }
}

/// Nodes that are there for something other than the model's results.
#[derive(Debug, Clone, Serialize)]
pub struct Machinery {
    /// What they are for.
    pub role: Role,
    /// How many there are.
    pub nodes: usize,
    /// The first few that nothing else uses, such as `train`.
    pub ends: Vec<String>,
}

/// A model at a glance. Counts cover the top level unless they say otherwise.
#[derive(Debug, Clone, Serialize)]
pub struct Overview {
    /// The path that was opened.
    pub path: String,
    /// What it is.
    pub format: Format,
    /// The GraphDef version of its writer.
    pub producer: i32,
    /// The TensorFlow version of its writer, if it can be told.
    pub tensorflow: Option<String>,
    /// The tags of the open meta graph.
    pub tags: Vec<String>,
    /// How many nodes.
    pub nodes: usize,
    /// How many functions.
    pub functions: usize,
    /// How many nodes those have.
    pub function_nodes: usize,
    /// How many weights.
    pub parameters: u64,
    /// The bytes that they take.
    pub parameter_bytes: u64,
    /// The bytes of text in its string tensors, such as vocabularies.
    pub string_bytes: u64,
    /// The bytes of its asset files.
    pub asset_bytes: u64,
    /// The multiply-accumulates that the outputs need, if asked for.
    pub cost: Option<TotalCost>,
    /// Its signatures.
    pub signatures: SignatureList,
    /// Every placeholder, and what reads from an input pipeline.
    pub inputs: Vec<Endpoint>,
    /// What the string inputs of a model with no signatures hold, by name, where the graph tells.
    pub holds: BTreeMap<String, Content>,
    /// Its likely results.
    pub outputs: Vec<Endpoint>,
    /// What is set apart from those.
    pub machinery: Vec<Machinery>,
    /// The nodes of each op.
    pub ops: BTreeMap<String, usize>,
    /// The nodes of each op inside functions.
    pub function_ops: BTreeMap<String, usize>,
    /// The nodes on each device, functions included.
    pub devices: BTreeMap<String, usize>,
    /// What a TFLite file says beside its graph.
    #[serde(flatten)]
    pub lite: Option<Box<Lite>>,
    /// What a Keras file says beside its layers.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "unshared")]
    pub keras: Option<Arc<Keras>>,
    #[serde(skip)]
    lists_all: bool,
    #[serde(skip)]
    wants_cost: bool,
    #[serde(skip)]
    shapes: Arc<Inference>,
    #[serde(skip)]
    model: Arc<Model>,
}

fn unshared<S: Serializer>(keras: &Option<Arc<Keras>>, serializer: S) -> Result<S::Ok, S::Error> {
    keras.as_deref().serialize(serializer)
}

fn tally<'a>(amounts: impl Iterator<Item = (&'a str, usize)>) -> BTreeMap<String, usize> {
    let mut totals = foldhash::HashMap::<&str, usize>::default();
    amounts
        .filter(|amount| amount.1 > 0)
        .for_each(|(name, amount)| *totals.entry(name).or_default() += amount);
    totals.into_iter().map(|(name, total)| (name.into(), total)).collect()
}

impl Command for Summary {
    type Report = Overview;

    fn run(self, workspace: &mut Workspace) -> Result<Overview, CommandError> {
        let model = workspace.model()?;
        let shapes = workspace.shapes()?;
        let graph = &model.graph;
        let signatures = SignatureList::of(model);
        let find_ends = || {
            let roles = graph.roles();
            // The text will want these, and the other thread has work enough.
            roles
                .outputs
                .iter()
                .take(MOST_LISTED)
                .filter(|_| signatures.0.is_empty())
                .for_each(|&node| drop(shapes.shape(Port::new(node, 0))));
            roles
        };
        let count = || {
            let counts = graph.kind_counts();
            let kinds = || graph.kinds().zip(&counts);
            let own = || kinds().filter(|(kind, _)| model.counts_as_op(kind.op()));
            let ops = [0, 1].map(|place| tally(own().map(|(kind, counts)| (kind.op(), counts[place]))));
            let devices = kinds().map(|(kind, counts)| (kind.device(), counts[0] + counts[1]));
            (ops, tally(devices.filter(|device| !device.0.is_empty())), model.size())
        };
        // Counting is light, and on a busy machine a new thread may wait milliseconds for its turn.
        let work = graph.len() / 16;
        let (roles, ([ops, function_ops], devices, size)) = side_by_side(work, find_ends, count);
        let end = |&node: &NodeId| Endpoint {
            node,
            role: roles.roles[node.index()],
            stated: None,
            model: model.clone(),
            shapes: shapes.clone(),
        };
        let stated_ends = |ends: &[End]| -> Vec<_> {
            let stated = |own: &End| {
                Some(Endpoint { stated: Some(own.clone()), role: Role::Model, ..end(&own.port.source()?) })
            };
            ends.iter().filter_map(stated).collect()
        };
        let lite = model.lite.as_ref();
        let served = |signature: &Signature| {
            signature
                .outputs
                .iter()
                .filter_map(|output| Some(graph.find_tensor(&output.tensor)?.0.id()))
                .filter(|id| id.index() < roles.roles.len())
                .collect::<Vec<_>>()
        };
        let mut seen = foldhash::HashSet::default();
        let outputs = if signatures.0.is_empty() && !model.is_object_export() {
            roles.outputs.clone()
        } else {
            signatures.0.iter().flat_map(served).filter(|&id| seen.insert(id)).collect()
        };
        let machinery = |role| Machinery {
            role,
            nodes: roles.roles.iter().filter(|&&own| own == role).count(),
            ends: roles
                .other_ends
                .iter()
                .filter(|id| roles.roles[id.index()] == role)
                .map(|&id| graph.node(id))
                .filter(|node| matches!(node.class(), Class::Group | Class::Summary))
                .take(3)
                .map(|node| node.name().into())
                .collect(),
        };

        let producer = graph.versions().producer;
        let stated = model
            .meta
            .as_ref()
            .map(|meta| meta.info.tensorflow_version.clone())
            .filter(|version| !version.is_empty());
        let writers = Release::all().filter(|release| release.graph_def_version() == producer);
        let writers: Vec<_> = writers.map(|release| release.to_string()).collect();
        let Size { parameters, parameter_bytes, string_bytes, asset_bytes, .. } = size;
        let first_results = || match signatures.0.first() {
            Some(signature) => {
                let found = signature.outputs.iter().filter_map(|output| graph.find_tensor(&output.tensor));
                found.map(|(node, slot)| Port::new(node.id(), slot.unwrap_or(0))).collect()
            }
            None => lite.map_or_else(
                || cost::outputs_of(graph, &outputs),
                |lite| lite.outputs.iter().map(|end| end.port).collect(),
            ),
        };
        // With nothing to fetch, a count of zero would only mislead.
        let cost = self.cost.then(first_results).filter(|results| !results.is_empty());
        let contents = Contents::new(model);
        let holds = |&id: &NodeId| {
            let node = Some(graph.node(id))
                .filter(|node| node.output_dtype(0) == Some(crate::tensor::DType::STRING))?;
            Some((node.name().to_owned(), contents.of(Port::new(id, 0))?))
        };
        let unsigned = roles
            .inputs
            .iter()
            .filter(|id| signatures.0.is_empty() && roles.roles[id.index()] == Role::Model);
        Ok(Overview {
            holds: unsigned.filter_map(holds).collect(),
            path: model.path.display().to_string(),
            format: model.format,
            producer,
            tensorflow: stated.or_else(|| (!writers.is_empty()).then(|| writers.join(" or "))),
            tags: model.meta.as_ref().map(|meta| meta.info.tags.clone()).unwrap_or_default(),
            nodes: graph.top().nodes().len(),
            functions: graph.functions().len(),
            function_nodes: graph.functions().map(|body| body.nodes().len()).sum(),
            parameters,
            parameter_bytes,
            string_bytes,
            asset_bytes,
            cost: cost.map(|results| TotalCost::of(shapes, &results)),
            inputs: lite
                .map_or_else(|| roles.inputs.iter().map(end).collect(), |lite| stated_ends(&lite.inputs)),
            outputs: lite
                .map_or_else(|| outputs.iter().map(end).collect(), |lite| stated_ends(&lite.outputs)),
            lite: lite.cloned(),
            keras: model.keras.clone(),
            machinery: [Role::Training, Role::Saver, Role::Initialiser, Role::Summary]
                .map(machinery)
                .into_iter()
                .filter(|found| found.nodes > 0)
                .collect(),
            ops,
            function_ops,
            devices,
            signatures,
            lists_all: self.all,
            wants_cost: self.cost,
            shapes: shapes.clone(),
            model: model.clone(),
        })
    }
}

impl Overview {
    /// A signature's tensor's stated shape, with what is known of its open dims.
    pub(crate) fn named_shape(&self, tensor: &SignatureTensor) -> Shape {
        let found = self.model.graph.find_tensor(&tensor.tensor);
        let named =
            found.map(|(node, slot)| self.shapes.named_shape(Port::new(node.id(), slot.unwrap_or(0))));
        named.and_then(|named| tensor.shape.merge(&named)).unwrap_or_else(|| tensor.shape.clone())
    }

    fn write_heading(&self, out: &mut Text) {
        let dot = out.glyph(" · ", " | ");
        let mut facts = vec![self.format.to_string()];
        match &self.tensorflow {
            Some(version) => facts.push(format!("TensorFlow {version}")),
            None if self.producer > 0 => facts.push(format!("GraphDef version {}", self.producer)),
            None => {}
        }
        facts.extend((!self.tags.is_empty()).then(|| format!("tags {}", self.tags.join(","))));
        out.put(Tone::Strong, &self.path).plain("  ").line(Tone::Plain, facts.join(dot));

        let mut sizes = Vec::from_iter((self.format.has_graph).then(|| counted(self.nodes, "node")));
        sizes.extend((self.functions > 0).then(|| {
            format!("{} with {}", counted(self.functions, "function"), counted(self.function_nodes, "node"))
        }));
        sizes.extend(self.model.checkpoint().map(|checkpoint| {
            let place = if self.keras.is_some() { "" } else { " in the checkpoint" };
            format!("{}{place}", counted(checkpoint.entries().len(), "tensor"))
        }));
        sizes.extend((self.parameters > 0).then(|| {
            format!(
                "{} parameter{} ({})",
                short_count(self.parameters),
                if self.parameters == 1 { "" } else { "s" },
                byte_size(self.parameter_bytes)
            )
        }));
        sizes.extend(super::describe_text(self.string_bytes, self.asset_bytes));
        out.wrapped(Tone::Plain, &sizes.join(dot)).end();
        match &self.model.saved {
            Saved::Missing(prefix) if !self.model.restores().is_empty() => out.line(
                Tone::Warning,
                format_args!("The weights are not here: there is no checkpoint {}", prefix.display()),
            ),
            Saved::Unreadable(error) => {
                out.line(Tone::Warning, format_args!("The weights cannot be read: {error}"))
            }
            _ => {}
        }
        if let dumped @ 1.. = self.model.dumps.len() {
            out.line(
                Tone::Plain,
                format_args!(
                    "{}; `tensors --non-finite` finds the first NaN or infinity",
                    counted(dumped, "dumped tensor")
                ),
            );
        }
        if let Some(cost) = &self.cost {
            out.wrapped(Tone::Plain, &cost.describe()).end();
        } else if self.wants_cost {
            out.line(Tone::Plain, "Multiply-accumulates unknown: there are no outputs to count them for");
        }
        if let [_, _, ..] = self.model.graphs[..] {
            let number = self.model.graph_index + 1;
            let count = self.model.graphs.len();
            out.line(
                Tone::Dim,
                format_args!(
                    "Graph {number} of {count}: {}; --graph N opens another",
                    self.model.graphs[self.model.graph_index]
                ),
            );
        }
        let others: Vec<_> = self
            .model
            .tag_sets
            .iter()
            .filter(|tags| **tags != self.tags)
            .map(|tags| format!("--tags '{}'", tags.join(",")))
            .collect();
        if !others.is_empty() {
            out.line(Tone::Dim, format_args!("Other meta graphs: {}", others.join(", ")));
        }
    }

    fn write_ends(&self, out: &mut Text, title: &str, ends: &[&Endpoint]) {
        let most = if self.lists_all || ends.len() == MOST_LISTED + 1 { usize::MAX } else { MOST_LISTED };
        out.line(Tone::Strong, title);
        Table::stream(out, 2, ends.iter().take(most).map(|end| end.row()));
        match ends.len() {
            0 => out.line(Tone::Dim, "  none"),
            count if count > most => {
                out.line(Tone::Dim, format_args!("  and {} more (--all lists them)", thousands(count - most)))
            }
            _ => {}
        }
    }

    /// Learning only that the outputs have the batch too is not worth the shapes of a whole large model.
    fn is_worth_inferring(&self, signature: &Signature) -> bool {
        let graph = &self.model.graph;
        let mut later_dims =
            signature.inputs.iter().flat_map(|input| input.shape.dims().unwrap_or_default().iter().skip(1));
        let outputs =
            signature.outputs.iter().filter_map(|output| Some(graph.find_tensor(&output.tensor)?.0.id()));
        later_dims.any(|dim| dim.known().is_none())
            || graph.reached_from(outputs).into_iter().filter(|&is_run| is_run).count() <= QUICKLY_INFERRED
    }

    fn write_signatures(&self, out: &mut Text) {
        let shown = if self.lists_all { usize::MAX } else { MOST_SIGNATURES };
        let most = if self.lists_all {
            usize::MAX
        } else if self.signatures.0.len() > 1 {
            MOST_LISTED / 2
        } else {
            MOST_LISTED
        };
        for signature in self.signatures.0.iter().take(shown) {
            let infers_outputs = self.lists_all || self.is_worth_inferring(signature);
            let open_dims = |tensor: &SignatureTensor| {
                let is_due = tensor.shape.elements().is_none()
                    && (infers_outputs || signature.inputs.contains(tensor));
                if is_due {
                    super::describe_open_dims(&tensor.shape, &self.named_shape(tensor))
                } else {
                    String::new()
                }
            };
            signature.write(out, most, &open_dims);
        }
        let rest: Vec<_> =
            self.signatures.0.iter().skip(shown).map(|signature| signature.key.as_str()).collect();
        if !rest.is_empty() {
            out.put(Tone::Strong, "Also ").wrapped(Tone::Scope, &rest.join(", ")).end();
        }
    }

    /// A heading and counts, largest first, on at most `lines` lines.
    fn write_counts(
        &self,
        out: &mut Text,
        title: &str,
        tone: Tone,
        counts: BTreeMap<String, usize>,
        mut lines: usize,
    ) {
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.shared_sort_by_key(|count| std::cmp::Reverse(count.1));
        out.put(Tone::Strong, title).pad_to(MARGIN);
        for (index, (name, count)) in counts.iter().enumerate() {
            let count = thousands(*count);
            let is_last_line = lines == 1 && !self.lists_all;
            let room =
                out.look.width.saturating_sub(if is_last_line && index + 1 < counts.len() { 14 } else { 1 });
            if index > 0 && out.column() + name.len() + count.len() + 3 > room {
                if is_last_line {
                    out.put(Tone::Dim, format_args!(" and {} more", counts.len() - index));
                    break;
                }
                lines = lines.saturating_sub(1);
                out.line(Tone::Plain, ",");
                out.pad_to(MARGIN);
            } else if index > 0 {
                out.plain(", ");
            }
            out.put(tone, name).plain(format_args!(" {count}"));
        }
        out.end();
    }
}

impl Report for Overview {
    fn text(&self, out: &mut Text) {
        self.write_heading(out);
        if self.nodes + self.function_nodes == 0 {
            if self.model.checkpoint().is_some() {
                out.line(Tone::Dim, "There is no graph; `variables` lists the tensors.");
            }
            return;
        }
        out.end();
        if self.signatures.0.is_empty() && self.model.is_object_export() {
            out.wrapped(
                Tone::Warning,
                "It has no signatures, so only Python can call it; `functions --all` lists what it holds.",
            )
            .end();
        } else if self.signatures.0.is_empty() {
            self.write_ends(
                out,
                "Inputs",
                &self.inputs.iter().filter(|end| end.is_data() || self.lists_all).collect::<Vec<_>>(),
            );
            let most = if self.lists_all { usize::MAX } else { MOST_LISTED };
            write_contents(out, self.holds.iter().take(most), most);
            self.write_ends(out, "Outputs", &self.outputs.iter().collect::<Vec<_>>());
        } else {
            self.write_signatures(out);
        }
        out.end();
        super::outline::write_gist(out, &self.shapes);
        for (label, text) in self.model.facts() {
            out.put(Tone::Strong, label).pad_to(MARGIN);
            out.wrapped(Tone::Plain, &text).end();
        }
        if !self.machinery.is_empty() && self.function_nodes < self.nodes {
            let describe = |found: &Machinery| {
                let example = found
                    .ends
                    .iter()
                    .min_by_key(|name| name.len())
                    .map_or(String::new(), |name| format!(" ({name})"));
                let purpose = match found.role {
                    Role::Model => "model",
                    Role::Initialiser => "initialiser",
                    Role::Summary => "logging",
                    Role::Training => "training",
                    Role::Saver => "saver",
                };
                format!("{} {purpose}{example}", thousands(found.nodes))
            };
            out.put(Tone::Strong, "Set apart  ")
                .wrapped(Tone::Plain, &self.machinery.iter().map(describe).collect::<Vec<_>>().join(", "))
                .end();
        }
        let ops = tally(self.ops.iter().chain(&self.function_ops).map(|(op, &count)| (op.as_str(), count)));
        self.write_counts(out, "Ops", Tone::Op, ops, 2);
        if !self.devices.is_empty() {
            self.write_counts(out, "Devices", Tone::Plain, self.devices.clone(), 1);
        }
    }
}
