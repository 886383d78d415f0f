//! A node against its op, and against the syntax that external graphs must follow.

use super::{AttrFault, Attrs, Ports, SignatureError, check_attr, node_for_error, summarize_op};
use crate::names;
use crate::proto::attr_value::Value;
use crate::proto::{NodeDef, OpDef};

/// One way in which a node does not fit its op.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NodeFault {
    /// The node names another op.
    WrongOp(String),
    /// This control input names a slot.
    ControlWithSlot(String),
    /// This data input comes after a control input.
    DataAfterControl(String),
    /// The op has no attr of this name.
    UnknownAttr(String),
    /// An attr's value is wrong.
    BadAttr(AttrFault),
    /// These attrs are absent.
    MissingAttrs(Vec<String>),
    /// The attrs do not settle the inputs and outputs.
    Signature(SignatureError),
    /// There are too few or too many data inputs.
    InputCount {
        /// What the op takes.
        expected: Ports,
        /// How many the node has.
        found: usize,
    },
}

impl NodeFault {
    /// TensorFlow's message for this fault in the node called `name`.
    pub fn message(&self, name: &str, op: &OpDef) -> String {
        let (node, op) = (node_for_error(name), summarize_op(op));
        let reason = self.reason(&op);
        match self {
            Self::ControlWithSlot(_) | Self::DataAfterControl(_) => format!("{reason} in NodeDef: {node}"),
            Self::BadAttr(_) => format!("{reason}\n\t; NodeDef: {node}; {op}"),
            Self::InputCount { .. } => format!("{reason}; {op}; NodeDef: {node}"),
            _ => format!("{reason}; NodeDef: {node}"),
        }
    }

    /// How the message opens, with `op` standing for the op.
    pub(crate) fn reason(&self, op: &str) -> String {
        // A count attr may claim billions of inputs.
        const MOST_LISTED: usize = 1000;
        match self {
            Self::WrongOp(other) => format!("NodeDef op '{other}' does not match {op}"),
            Self::ControlWithSlot(input) => format!("Control input '{input}' must not have ':'"),
            Self::DataAfterControl(input) => format!("Non-control input '{input}' after control input"),
            Self::UnknownAttr(attr) => format!("NodeDef mentions attr '{attr}' not in {op}"),
            Self::BadAttr(fault) => fault.to_string(),
            Self::MissingAttrs(attrs) => {
                let plural = if attrs.len() == 1 { "" } else { "s" };
                format!("NodeDef missing attr{plural} '{}' from {op}", attrs.join("', '"))
            }
            Self::Signature(error) => error.to_string(),
            Self::InputCount { expected, found } => {
                let dtypes: Vec<_> =
                    expected.dtypes().take(MOST_LISTED).map(|dtype| dtype.to_string()).collect();
                format!(
                    "NodeDef expected inputs '{}' do not match {found} inputs specified",
                    dtypes.join(", ")
                )
            }
        }
    }
}

/// A node that TensorFlow would refuse as an invalid argument.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("Invalid argument: {0}")]
pub struct InvalidNode(pub String);

/// Every fault in a node's attrs. It depends on neither name nor inputs, so nodes that share an op
/// and attrs share the answer.
pub fn attr_faults(attrs: Attrs, op: &OpDef) -> Vec<NodeFault> {
    let mut faults = Vec::new();
    for (name, value) in attrs.iter().filter(|(name, _)| !name.starts_with('_')) {
        match op.attr.iter().find(|def| def.name == name) {
            None => faults.push(NodeFault::UnknownAttr(name.into())),
            // The function's caller supplies the value.
            Some(_) if matches!(value.value, Some(Value::Placeholder(_))) => {}
            Some(def) => faults.extend(check_attr(value, def).err().map(NodeFault::BadAttr)),
        }
    }
    let missing: Vec<_> =
        op.attr.iter().filter(|def| attrs.get(&def.name).is_none()).map(|def| def.name.clone()).collect();
    if !missing.is_empty() {
        faults.push(NodeFault::MissingAttrs(missing));
    }
    faults
}

/// Checks a complete node, defaults included, against its op, and gives the first fault.
pub fn validate_node(node: &NodeDef, op: &OpDef) -> Result<(), InvalidNode> {
    first_fault(node, op).map_err(|fault| InvalidNode(fault.message(&node.name, op)))
}

fn first_fault(node: &NodeDef, op: &OpDef) -> Result<(), NodeFault> {
    if node.op != op.name {
        return Err(NodeFault::WrongOp(node.op.clone()));
    }
    let found = node.input.iter().take_while(|input| !input.starts_with('^')).count();
    for input in &node.input[found..] {
        if !input.starts_with('^') {
            return Err(NodeFault::DataAfterControl(input.clone()));
        }
        if input.contains(':') {
            return Err(NodeFault::ControlWithSlot(input.clone()));
        }
    }
    let attrs = Attrs::new(node, None);
    if let Some(fault) = attr_faults(attrs, op).into_iter().next() {
        return Err(fault);
    }
    let expected = Ports::resolve(&op.input_arg, attrs).map_err(NodeFault::Signature)?;
    if expected.len() == found { Ok(()) } else { Err(NodeFault::InputCount { expected, found }) }
}

/// Checks a node's name and inputs as a distributed master does with the graphs that it is sent.
pub fn validate_external_syntax(node: &NodeDef) -> Result<(), InvalidNode> {
    let refuse =
        |reason: String| Err(InvalidNode(format!("{reason}\n\t [[{}]]", node_for_error(&node.name))));
    if !names::is_node_name(&node.name) {
        return refuse(format!("Illegal op name '{}'", node.name));
    }
    let mut in_controls = false;
    for input in &node.input {
        if !names::is_external_input(input) {
            return refuse(format!("Illegal op input name '{input}'"));
        }
        if in_controls && !input.starts_with('^') {
            return refuse("All control inputs must follow all data inputs".into());
        }
        in_controls = input.starts_with('^');
    }
    Ok(())
}
