//! What the names that a user types stand for.

use super::Workspace;
use crate::command::{CommandError, Location};
use crate::format::{self, Model};
use crate::graph::{Graph, Node, Port, ScopeId, nearest};
use crate::tensor::TensorHandle;

impl Workspace {
    /// The node with this name; a tensor's name gives its node.
    pub fn node(&self, name: &str) -> Result<Node<'_>, CommandError> {
        Ok(self.node_and_slot(name)?.0)
    }

    /// The node with this name, and the slot if one is given. A signature's alias works too, as do the
    /// name of a layer, a block or a weight, and a name that only one function has.
    pub(crate) fn node_and_slot(&self, name: &str) -> Result<(Node<'_>, Option<usize>), CommandError> {
        let graph = self.graph()?;
        let relative = self.navigation.location.join(name).name();
        // A full name means what it says unless the current scope holds a node of that name.
        let is_relative = graph.find_tensor(&relative).is_some()
            && (self.navigation.location != Location::default() || graph.find_tensor(name).is_none());
        if is_relative || graph.find_tensor(name).is_some() {
            return find_tensor(graph, if is_relative { &relative } else { name });
        }
        let alias = alias_target(self.model()?, name, true);
        if alias.is_none()
            && let Some(port) = self.anatomy()?.find_tensor(name)
            && let Some(node) = port.source()
        {
            return Ok((graph.node(node), port.slot().filter(|&slot| slot > 0)));
        }
        let full = alias.or_else(|| only_in_a_function(graph, name));
        find_tensor(graph, full.as_deref().unwrap_or(name))
    }

    /// The scope with this name. A function's name, or that of a node which calls one, gives its top.
    pub(crate) fn scope(&self, name: &str) -> Result<ScopeId, CommandError> {
        let graph = self.graph()?;
        let relative = self.navigation.location.join(name);
        let scopes = graph.scopes();
        let absolute = Location::default().join(name);
        let callee = || {
            let callees = graph.find(&relative.name()).or_else(|| graph.find(name))?.kind().callees();
            // A loop's body says more than its condition.
            callees.into_iter().max_by_key(|&body| graph.body(body).nodes().len())
        };
        let function =
            || graph.function(name).map(|body| body.id()).or_else(callee).map(|body| scopes.root(body));
        relative.scope(graph).or_else(|| absolute.scope(graph)).or_else(function).ok_or_else(|| {
            match &relative.function {
                Some(function) if graph.function(function).is_none() => CommandError::unknown(
                    "function",
                    function,
                    graph.functions().filter_map(|body| body.name()),
                ),
                _ => {
                    let all = scopes
                        .all()
                        .map(|scope| (scopes.prefix(scope).trim_end_matches('/'), scope))
                        .filter(|scope| !scope.0.is_empty());
                    let near = nearest(&absolute.path, all)
                        .into_iter()
                        .map(|scope| Location::of(graph, scope).name());
                    CommandError::Unknown { what: "scope", name: name.into(), near: near.collect() }
                }
            }
        })
    }

    /// The current scope, unless that is the top or an edit has removed it.
    pub(in crate::command) fn entered_scope(&self) -> Option<ScopeId> {
        self.navigation
            .location
            .scope(self.graph().ok()?)
            .filter(|_| self.navigation.location != Location::default())
    }

    /// The result that a name such as `$1` stands for, with its fetch; `None` for any other name.
    pub(in crate::command) fn result(
        &self,
        name: &str,
    ) -> Result<Option<&(String, TensorHandle)>, CommandError> {
        let Some(number) = name.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok()) else {
            return Ok(None);
        };
        self.results.get(number.wrapping_sub(1)).map(Some).ok_or_else(|| {
            let given = crate::report::counted(self.results.len(), "result");
            CommandError::Usage(format!("there is no {name}: `eval` has given {given}"))
        })
    }

    /// The tensor with this name; a node's name gives its first output.
    pub fn port(&self, name: &str) -> Result<Port, CommandError> {
        let (node, slot) = self.node_and_slot(name)?;
        Ok(Port::new(node.id(), slot.unwrap_or(0)))
    }
}

fn find_tensor<'g>(graph: &'g Graph, name: &str) -> Result<(Node<'g>, Option<usize>), CommandError> {
    let near = || graph.suggest(name).into_iter().map(Node::full_name).collect();
    let (node, slot) = graph.find_tensor(name).ok_or_else(|| CommandError::Unknown {
        what: "node",
        name: name.into(),
        near: near(),
    })?;
    match slot.zip(node.output_count()) {
        Some((slot, count)) if !node.may_have_output(slot) => Err(CommandError::Usage(format!(
            "there is no '{name}': '{}' has {}",
            node.name(),
            crate::report::counted(count, "output")
        ))),
        _ => Ok((node, slot)),
    }
}

/// The tensor that a signature calls `alias`, the default signature first.
fn alias_target(model: &Model, alias: &str, or_output: bool) -> Option<String> {
    let signatures = model.signatures();
    let sides =
        signatures.flat_map(|(_, def)| [&def.inputs].into_iter().chain(or_output.then_some(&def.outputs)));
    sides.flat_map(format::signature_tensors).find(|tensor| tensor.alias == alias).map(|found| found.tensor)
}

fn only_in_a_function(graph: &Graph, name: &str) -> Option<String> {
    let node = crate::names::BodyInput::parse(name).name();
    let mut holders = graph.functions().filter(|body| body.find(node).is_some());
    let only = holders.next().filter(|_| holders.next().is_none())?;
    Some(format!("{name}@{}", only.name()?))
}

/// A tensor by its name, or by its alias among the inputs of a signature.
pub(super) fn input_port(model: &Model, name: &str) -> Result<Port, CommandError> {
    let (node, slot) =
        find_tensor(&model.graph, alias_target(model, name, false).as_deref().unwrap_or(name))?;
    Ok(Port::new(node.id(), slot.unwrap_or(0)))
}
