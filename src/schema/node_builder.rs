//! Builds a node of a given op, inferring attrs from its inputs.

use super::{Attrs, same_value, summarize_attr};
use crate::proto::op_def::ArgDef;
use crate::proto::{AttrValue, NodeDef, OpDef};
use crate::tensor::DType;

/// Why a node could not be built.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason} while building NodeDef '{node}'")]
pub struct BuildError {
    /// The node's name.
    pub node: String,
    /// The first thing that went wrong.
    pub reason: String,
}

/// What feeds one input arg: real tensors, or stand-ins for when only the node itself matters.
#[derive(Debug, Clone, PartialEq)]
pub enum NodeInput {
    /// Real tensors, each as its input text (`node` or `node:1`) and dtype.
    Tensors(Vec<(String, DType)>),
    /// Stand-ins whose count and dtypes follow from the op and the attrs set so far.
    Fake,
    /// Stand-ins of one dtype, as many as the op and the attrs set so far require.
    FakeOf(DType),
    /// One stand-in for each of these dtypes.
    FakeList(Vec<DType>),
}

impl NodeInput {
    /// One real tensor.
    pub fn tensor(node: &str, slot: u32, dtype: DType) -> Self {
        Self::Tensors(vec![(input_text(node, slot as usize), dtype)])
    }
}

fn input_text(node: &str, slot: usize) -> String {
    if slot == 0 { node.into() } else { format!("{node}:{slot}") }
}

/// Builds a node arg by arg. Stand-in inputs are named `a`, `b` and so on, by the arg's position.
///
/// ```
/// use tfscope::schema::{NodeBuilder, NodeInput, Release, summarize_node};
/// use tfscope::tensor::DType;
/// let op = Release::newest().op("AddN").unwrap();
/// let node = NodeBuilder::new("sum", op).input(NodeInput::FakeList(vec![DType::INT32; 2])).build()?;
/// assert_eq!(summarize_node(&node), "{{node sum}} = AddN[N=2, T=DT_INT32](a, a:1)");
/// # Ok::<(), tfscope::schema::BuildError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct NodeBuilder<'a> {
    op: &'a OpDef,
    node: NodeDef,
    controls: Vec<String>,
    args_given: usize,
    fault: Option<String>,
}

impl<'a> NodeBuilder<'a> {
    /// A node with no inputs or attrs yet.
    pub fn new(name: &str, op: &'a OpDef) -> Self {
        let node = NodeDef { name: name.into(), op: op.name.clone(), ..NodeDef::default() };
        Self { op, node, controls: Vec::new(), args_given: 0, fault: None }
    }

    /// Feeds the next input arg.
    pub fn input(mut self, input: NodeInput) -> Self {
        let outcome = match self.op.input_arg.get(self.args_given) {
            Some(arg) => self.tensors(arg, input).and_then(|tensors| self.connect(arg, tensors)),
            None => Err(format!("More Input() calls than the {} input_args", self.op.input_arg.len())),
        };
        self.args_given += 1;
        self.noting(outcome)
    }

    /// Makes the node wait for another.
    pub fn control_input(mut self, node: &str) -> Self {
        self.controls.push(format!("^{node}"));
        self
    }

    /// Places the node.
    pub fn device(mut self, device: &str) -> Self {
        self.node.device = device.into();
        self
    }

    /// Sets an attr, which must agree with anything inferred.
    pub fn attr(mut self, name: &str, value: impl Into<AttrValue>) -> Self {
        let outcome = self.set(name, value.into());
        self.noting(outcome)
    }

    /// The node, with defaults for the attrs that are still unset.
    pub fn build(mut self) -> Result<NodeDef, BuildError> {
        let (given, wanted) = (self.args_given, self.op.input_arg.len());
        let too_few = (given < wanted).then(|| format!("{given} inputs specified of {wanted} inputs in Op"));
        if let Some(reason) = self.fault.or(too_few) {
            return Err(BuildError { node: self.node.name, reason });
        }
        self.node.input.append(&mut self.controls);
        for attr in &self.op.attr {
            if let Some(default) = &attr.default_value {
                self.node.attr.entry(attr.name.clone()).or_insert_with(|| default.clone());
            }
        }
        Ok(self.node)
    }

    fn noting(mut self, outcome: Result<(), String>) -> Self {
        self.fault = self.fault.or(outcome.err());
        self
    }

    fn set(&mut self, name: &str, value: AttrValue) -> Result<(), String> {
        let held = self.node.attr.entry(name.into()).or_insert_with(|| value.clone());
        if same_value(held, &value) {
            return Ok(());
        }
        Err(format!(
            "Inconsistent values for attr '{name}' {} vs. {}",
            summarize_attr(held),
            summarize_attr(&value)
        ))
    }

    fn tensors(&self, arg: &ArgDef, input: NodeInput) -> Result<Vec<(String, DType)>, String> {
        let attrs = Attrs::new(&self.node, Some(self.op));
        let unknown = |what| format!("Could not infer {what} for input '{}'", arg.name);
        let repeated = |dtype| match arg.number_attr.as_str() {
            "" => Ok(vec![dtype]),
            attr => attrs
                .int(attr)
                .ok()
                .and_then(|count| u16::try_from(count).ok())
                .map(|count| vec![dtype; count.into()])
                .ok_or_else(|| unknown("length")),
        };
        let dtypes = match input {
            NodeInput::Tensors(tensors) => return Ok(tensors),
            NodeInput::FakeList(dtypes) => dtypes,
            NodeInput::FakeOf(dtype) => repeated(dtype)?,
            NodeInput::Fake if !arg.type_list_attr.is_empty() => {
                attrs.dtypes(&arg.type_list_attr).map_err(|_| unknown("list of types"))?
            }
            NodeInput::Fake if arg.type_attr.is_empty() => repeated(DType(arg.r#type))?,
            NodeInput::Fake => repeated(attrs.dtype(&arg.type_attr).map_err(|_| unknown("type"))?)?,
        };
        let source = char::from(b'a' + (self.args_given % 26) as u8).to_string();
        let as_needed = |dtype: DType| if arg.is_ref { dtype.to_ref() } else { dtype };
        Ok(dtypes
            .into_iter()
            .enumerate()
            .map(|(slot, dtype)| (input_text(&source, slot), as_needed(dtype)))
            .collect())
    }

    fn connect(&mut self, arg: &ArgDef, tensors: Vec<(String, DType)>) -> Result<(), String> {
        let bases: Vec<_> = tensors.iter().map(|tensor| tensor.1.base()).collect();
        if !arg.type_list_attr.is_empty() {
            self.set(&arg.type_list_attr, bases[..].into())?;
        } else if !arg.number_attr.is_empty() {
            self.set(&arg.number_attr, (bases.len() as i64).into())?;
        } else if bases.len() != 1 {
            return Err(format!("List provided to input '{}' when single Tensor expected", arg.name));
        }
        for (text, dtype) in tensors {
            if arg.is_ref && !dtype.is_ref() {
                return Err(format!("Input '{}' passed {dtype} expected ref type", arg.name));
            } else if !arg.type_attr.is_empty() {
                self.set(&arg.type_attr, dtype.base().into())?;
            } else if arg.r#type != 0 && dtype.base() != DType(arg.r#type) {
                return Err(format!("Input '{}' passed {dtype} expected {}", arg.name, DType(arg.r#type)));
            }
            self.node.input.push(text);
        }
        Ok(())
    }
}
