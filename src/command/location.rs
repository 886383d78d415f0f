//! The current scope of a session, and names relative to it.

use std::fmt;

use crate::graph::{Graph, ScopeId};

/// A scope, by name, so that it outlives edits and reloads. It displays as `/a/b` or `/a/b@function`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Location {
    /// The function; `None` at the top level.
    pub function: Option<String>,
    /// The path within it, with no slash at either end.
    pub path: String,
}

impl Location {
    /// The place that a typed name stands for. As in a shell, `/` is the top and `..` goes up, also
    /// out of a function. A name with `@function` starts from that function's top.
    pub fn join(&self, name: &str) -> Self {
        let (mut place, path) = match name.rsplit_once('@') {
            Some((path, function)) => {
                (Self { function: Some(function.trim_end_matches('/').into()), path: String::new() }, path)
            }
            None if name.starts_with('/') => (Self::default(), name),
            None => (self.clone(), name),
        };
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." if place.path.is_empty() => place.function = None,
                ".." => place.path.truncate(place.path.rfind('/').unwrap_or(0)),
                _ if place.path.is_empty() => place.path.push_str(part),
                _ => place.path.extend(["/", part]),
            }
        }
        place
    }

    /// The full name of a node at this place.
    pub fn name(&self) -> String {
        self.function
            .as_ref()
            .map_or_else(|| self.path.clone(), |function| format!("{}@{function}", self.path))
    }

    /// The place of a scope.
    pub fn of(graph: &Graph, scope: ScopeId) -> Self {
        let (scopes, prefix) = (graph.scopes(), graph.scopes().prefix(scope));
        Self {
            function: graph.body(scopes.body(scope)).name().map(Into::into),
            path: prefix.strip_suffix('/').unwrap_or(prefix).into(),
        }
    }

    /// The scope at this place, if there is one.
    pub fn scope(&self, graph: &Graph) -> Option<ScopeId> {
        let body = self.function.as_ref().map_or(Some(graph.top()), |name| graph.function(name))?;
        graph.scopes().find(graph.scopes().root(body.id()), &self.path)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.path.is_empty() && self.function.is_some() { "" } else { "/" }, self.name())
    }
}
