//! Name scopes across function calls: a function's nodes lie in the scope of the node that calls it.

use foldhash::HashMap;

use crate::catalog::Class;

/// A position in [`Scopes`]. A scope comes after the one that it is in.
pub(super) type ScopeId = u32;

pub(super) const ROOT: ScopeId = 0;

pub(super) struct Scopes<'g> {
    /// Each scope's parent and own name.
    all: Vec<(ScopeId, &'g str)>,
    ids: HashMap<(ScopeId, &'g str), ScopeId>,
    /// Neighbouring nodes are mostly in one scope.
    last: (ScopeId, &'g str, ScopeId),
}

/// A node's name without its last part.
pub(super) fn scope_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(scope, _)| scope)
}

/// Whether a scope is only what inlining left of a call, such as `StatefulPartitionedCall_1`.
fn is_inlined_call(part: &str) -> bool {
    part.len() > 14
        && Class::of(part.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit())).call().is_some()
}

impl<'g> Scopes<'g> {
    pub fn new() -> Self {
        Self { all: vec![(ROOT, "")], ids: HashMap::default(), last: (ROOT, "", ROOT) }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn parent(&self, scope: ScopeId) -> ScopeId {
        self.all[scope as usize].0
    }

    pub fn name(&self, scope: ScopeId) -> &'g str {
        self.all[scope as usize].1
    }

    pub fn child(&self, scope: ScopeId, name: &'g str) -> Option<ScopeId> {
        self.ids.get(&(scope, name)).copied()
    }

    /// The scope at `path` below `base`.
    pub fn below(&mut self, base: ScopeId, path: &'g str) -> ScopeId {
        if (base, path) == (self.last.0, self.last.1) {
            return self.last.2;
        }
        let mut scope = base;
        for part in path.split('/').filter(|part| !part.is_empty()) {
            scope = match self.child(scope, part) {
                Some(child) => child,
                None if is_inlined_call(part) => scope,
                None => {
                    let child = self.all.len() as ScopeId;
                    self.all.push((scope, part));
                    self.ids.insert((scope, part), child);
                    child
                }
            };
        }
        self.last = (base, path, scope);
        scope
    }

    /// The names of the scopes that lead to one, from the first for which `is_shown` holds.
    pub fn path(&self, scope: ScopeId, is_shown: impl Fn(ScopeId) -> bool) -> String {
        let chain = std::iter::successors(Some(scope), |&inner| Some(self.parent(inner)));
        let mut parts: Vec<_> =
            chain.take_while(|&id| id != ROOT && is_shown(id)).map(|id| self.name(id)).collect();
        parts.reverse();
        parts.join("/")
    }
}
