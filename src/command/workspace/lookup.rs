//! What the names that a user types stand for.

use std::borrow::Cow;

use super::Workspace;
use crate::command::{CommandError, Location};
use crate::format::{self, Model};
use crate::graph::{Body, Graph, Node, Port, ScopeId, nearest};
use crate::layout::function_label;
use crate::names::{is_shortened, with_ellipses};
use crate::tensor::TensorHandle;

impl Workspace {
    /// The node with this name; a tensor's name gives its node.
    pub fn node(&self, name: &str) -> Result<Node<'_>, CommandError> {
        Ok(self.node_and_slot(name)?.0)
    }

    /// The node with this name, and the slot if one is given. The name of a layer or a block gives its
    /// output, and that of a weight its node.
    pub(crate) fn node_and_slot(&self, name: &str) -> Result<(Node<'_>, Option<usize>), CommandError> {
        let found = match self.lifted.iter().find(|lifted| lifted.0 == name) {
            Some(&(_, port)) => port,
            None => match self.graph_node(name) {
                Err(CommandError::Unknown { near, .. }) => self.layer_tensor(name, near)?.0,
                found => return found,
            },
        };
        let node = found.source().ok_or_else(|| CommandError::unknown("node", name, []))?;
        Ok((self.graph()?.node(node), found.slot().filter(|&slot| slot > 0)))
    }

    /// The tensor of a layer, a block or a weight, and which call of its function that is in. `near` are the
    /// nodes to suggest if there is none.
    pub(super) fn layer_tensor(
        &self,
        name: &str,
        mut near: Vec<String>,
    ) -> Result<(Port, usize), CommandError> {
        let name = self.navigation.resolve(name);
        if name.contains(char::is_alphanumeric) {
            let anatomy = self.anatomy()?;
            if let Some(found) = anatomy.find_tensor(name) {
                return Ok(found);
            }
            CommandError::refuse_ambiguous(name, anatomy.candidates(name))?;
            let layers = nearest(name, anatomy.layers().map(|(_, layer)| (layer.name.as_str(), &layer.name)));
            near.extend(
                layers.into_iter().filter(|layer| !near.contains(layer)).cloned().collect::<Vec<_>>(),
            );
            near.truncate(3);
        }
        Err(CommandError::Unknown { what: "node", name: name.into(), near })
    }

    /// As [`Self::node_and_slot`], by the graph's own names alone. A signature's alias works too, as do a
    /// name that only one function has, and one that was printed shortened.
    pub(crate) fn graph_node(&self, name: &str) -> Result<(Node<'_>, Option<usize>), CommandError> {
        let graph = self.graph()?;
        let name = &*with_whole_function(graph, self.navigation.resolve(name));
        let relative = self.navigation.location.join(name).name();
        // A full name means what it says unless the current scope holds a node of that name.
        let is_relative = graph.find_tensor(&relative).is_some()
            && (self.navigation.location != Location::default() || graph.find_tensor(name).is_none());
        if is_relative || graph.find_tensor(name).is_some() {
            return find_tensor(graph, if is_relative { &relative } else { name });
        }
        let full = alias_target(self.model()?, name, true).or_else(|| only_in_a_function(graph, name));
        // A range of layers has an ellipsis too.
        let is_range = || self.anatomy().is_ok_and(|anatomy| !anatomy.candidates(name).is_empty());
        let full = full.or_else(|| only_shortened(graph, name).filter(|_| !is_range()));
        find_tensor(graph, full.as_deref().unwrap_or(name))
    }

    /// The scope with this name. A function's name, or that of a node which calls one, gives its top.
    pub(crate) fn scope(&self, name: &str) -> Result<ScopeId, CommandError> {
        let graph = self.graph()?;
        let name = &*with_whole_function(graph, name);
        let relative = self.navigation.location.join(name);
        let scopes = graph.scopes();
        let absolute = Location::default().join(name);
        let callee = || {
            let callees = graph.find(&relative.name()).or_else(|| graph.find(name))?.kind().callees();
            // A loop's body says more than its condition.
            callees.into_iter().max_by_key(|&body| graph.body(body).nodes().len())
        };
        let function =
            || find_function(graph, name).map(Body::id).or_else(callee).map(|body| scopes.root(body));
        let own = relative.scope(graph).or_else(|| absolute.scope(graph));
        own.or_else(function).or_else(|| self.layer_scope(name)).ok_or_else(|| match &relative.function {
            Some(function) if graph.function(function).is_none() => {
                CommandError::unknown("function", function, graph.functions().filter_map(|body| body.name()))
            }
            _ => {
                let all = scopes
                    .all()
                    .map(|scope| (scopes.prefix(scope).trim_end_matches('/'), scope))
                    .filter(|scope| !scope.0.is_empty());
                let near =
                    nearest(&absolute.path, all).into_iter().map(|scope| Location::of(graph, scope).name());
                CommandError::Unknown { what: "scope", name: name.into(), near: near.collect() }
            }
        })
    }

    /// The innermost scope around the nodes of a layer or a nested model, in the body that its output is in.
    fn layer_scope(&self, name: &str) -> Option<ScopeId> {
        let graph = self.graph().ok()?;
        let (port, _) = self.layer_tensor(name.trim_end_matches('/'), Vec::new()).ok()?;
        let node = graph.node(port.source()?);
        let last_part = name.trim_end_matches('/').rsplit('/').next()?;
        let parts: Vec<_> = node.name().split('/').collect();
        let depth =
            parts.iter().position(|part| *part == last_part).map_or(parts.len() - 1, |index| index + 1);
        graph.scopes().find(graph.scopes().root(node.body().id()), &parts[..depth].join("/"))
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

/// The function with this name, or the only one that is printed so.
fn find_function<'g>(graph: &'g Graph, name: &str) -> Option<Body<'g>> {
    graph.function(name).or_else(|| {
        let typed = with_ellipses(name);
        let fits = |name: &str| is_shortened(&typed, name) || is_shortened(&typed, function_label(name));
        let mut found = graph.functions().filter(|body| body.name().is_some_and(fits));
        found.next().filter(|_| found.next().is_none())
    })
}

/// A name with its `@function` spelt out.
fn with_whole_function<'n>(graph: &Graph, name: &'n str) -> Cow<'n, str> {
    let whole = name.rsplit_once('@').and_then(|(node, rest)| {
        let (function, end) = rest.split_at(rest.find([':', '/']).unwrap_or(rest.len()));
        Some(format!("{node}@{}{end}", find_function(graph, function)?.name()?))
    });
    whole.filter(|_| graph.find_tensor(name).is_none()).map_or(name.into(), Cow::Owned)
}

/// The full name of the only node that a shortened name fits.
fn only_shortened(graph: &Graph, name: &str) -> Option<String> {
    let (node, function) =
        name.rsplit_once('@').map_or((name, None), |(node, function)| (node, Some(function)));
    let typed = Some(with_ellipses(node)).filter(|typed| typed.contains('…'))?;
    let fits = |node: &Node| {
        is_shortened(&typed, node.name()) && function.is_none_or(|name| node.body().name() == Some(name))
    };
    let mut found = graph.nodes().filter(fits);
    found.next().filter(|_| found.next().is_none()).map(Node::full_name)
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
