//! The tree that the slashes in node names make, indexed when first asked for.

use super::interner::{Hasher, IdTable};
use super::{BodyId, Graph, NodeId};

/// Identifies a scope within one graph. Each body has a root scope.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ScopeId(u32);

impl ScopeId {
    /// Its position in [`Scopes::all`]. A scope comes after its parent.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Something directly inside a scope. A node and a scope may have the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Entry {
    /// A nested scope.
    Scope(ScopeId),
    /// A node.
    Node(NodeId),
}

#[derive(Clone, Copy)]
struct Scope {
    /// A root is its own parent.
    parent: ScopeId,
    /// The first node inside, whose name starts with the scope's path.
    first: NodeId,
    /// The length of the path with its final slash.
    prefix: u32,
}

pub(super) struct Tree {
    scopes: Vec<Scope>,
    of_node: Vec<ScopeId>,
    child_bounds: Vec<u32>,
    children: Vec<Entry>,
    node_counts: Vec<u64>,
    table: IdTable,
    hasher: Hasher,
}

/// The scopes of a graph.
#[derive(Clone, Copy)]
pub struct Scopes<'g> {
    graph: &'g Graph,
    tree: &'g Tree,
}

impl Graph {
    /// The name tree.
    pub fn scopes(&self) -> Scopes<'_> {
        Scopes { graph: self, tree: self.scopes.get_or_init(|| Tree::index(self)) }
    }
}

fn segment<'g>(graph: &'g Graph, scopes: &[Scope], id: u32) -> &'g str {
    let scope = scopes[id as usize];
    match scope.prefix {
        0 => "",
        end => {
            &graph.node(scope.first).name()[scopes[scope.parent.index()].prefix as usize..end as usize - 1]
        }
    }
}

fn child_hash(hasher: &Hasher, parent: ScopeId, label: &str) -> u32 {
    hasher.hash(label.as_bytes()) ^ hasher.hash(&parent.0.to_le_bytes())
}

impl Tree {
    fn index(graph: &Graph) -> Self {
        let roots =
            graph.bodies().map(|body| Scope { parent: ScopeId(body.id().0), first: NodeId(0), prefix: 0 });
        let (mut scopes, mut table, hasher) =
            (roots.collect::<Vec<_>>(), IdTable::default(), Hasher::default());
        let mut of_node = vec![ScopeId(0); graph.len()];
        let mut entries = Vec::with_capacity(graph.len());
        for body in graph.bodies() {
            let (mut current, mut previous) = (ScopeId(body.id().0), &b""[..]);
            for node in body.arguments().chain(body.nodes()) {
                // Neighbours share most of their path, so start from the last node's scope.
                let name = node.name();
                while !name.as_bytes().starts_with(&previous[..scopes[current.index()].prefix as usize]) {
                    current = scopes[current.index()].parent;
                }
                let mut start = scopes[current.index()].prefix as usize;
                while let Some(len) = memchr::memchr(b'/', &name.as_bytes()[start..]) {
                    let (part, next) = (&name[start..start + len], scopes.len() as u32);
                    let is_key = |id: u32| {
                        scopes[id as usize].parent == current && segment(graph, &scopes, id) == part
                    };
                    let id = ScopeId(table.find_or_insert(child_hash(&hasher, current, part), next, is_key));
                    start += len + 1;
                    if id.0 == next {
                        scopes.push(Scope { parent: current, first: node.id(), prefix: start as u32 });
                        entries.push((current, Entry::Scope(id)));
                    }
                    current = id;
                }
                of_node[node.id().index()] = current;
                entries.push((current, Entry::Node(node.id())));
                previous = name.as_bytes();
            }
        }
        let parents = entries.iter().map(|&(parent, entry)| (parent.index(), entry));
        let (child_bounds, children) = super::consumers::group(scopes.len(), parents, Entry::Node(NodeId(0)));
        let mut tree =
            Self { scopes, of_node, child_bounds, children, node_counts: Vec::new(), table, hasher };
        tree.node_counts = Scopes { graph, tree: &tree }.totals(graph.nodes().map(|node| (node.id(), 1)));
        tree
    }
}

impl<'g> Scopes<'g> {
    /// The scope that holds all of a body.
    pub fn root(self, body: BodyId) -> ScopeId {
        ScopeId(body.0)
    }

    /// Every scope.
    pub fn all(self) -> impl Iterator<Item = ScopeId> {
        (0..self.tree.scopes.len() as u32).map(ScopeId)
    }

    /// The body that a scope is in.
    pub fn body(self, scope: ScopeId) -> BodyId {
        match self.tree.scopes[scope.index()] {
            Scope { prefix: 0, .. } => BodyId(scope.0),
            Scope { first, .. } => self.graph.node(first).body().id(),
        }
    }

    /// The scope that a node is directly in.
    pub fn of(self, node: NodeId) -> ScopeId {
        self.tree.of_node[node.index()]
    }

    /// The enclosing scope; `None` for a root.
    pub fn parent(self, scope: ScopeId) -> Option<ScopeId> {
        Some(self.tree.scopes[scope.index()].parent).filter(|&parent| parent != scope)
    }

    /// What is directly inside a scope, in the order of first appearance, arguments first.
    pub fn children(self, scope: ScopeId) -> &'g [Entry] {
        let bounds = &self.tree.child_bounds[scope.index()..][..2];
        &self.tree.children[bounds[0] as usize..bounds[1] as usize]
    }

    /// A scope's path with its final slash; empty for a root.
    pub fn prefix(self, scope: ScopeId) -> &'g str {
        match self.tree.scopes[scope.index()] {
            Scope { prefix: 0, .. } => "",
            Scope { first, prefix, .. } => &self.graph.node(first).name()[..prefix as usize],
        }
    }

    /// The last part of an entry's name.
    pub fn label(self, entry: Entry) -> &'g str {
        match entry {
            Entry::Scope(scope) => segment(self.graph, &self.tree.scopes, scope.0),
            Entry::Node(node) => &self.graph.node(node).name()[self.prefix(self.of(node)).len()..],
        }
    }

    /// The scope at a path below `from`, with or without a final slash.
    pub fn find(self, from: ScopeId, path: &str) -> Option<ScopeId> {
        let Tree { scopes, table, hasher, .. } = self.tree;
        path.split_terminator('/').try_fold(from, |parent, part| {
            let is_key =
                |id: u32| scopes[id as usize].parent == parent && segment(self.graph, scopes, id) == part;
            table.find(child_hash(hasher, parent, part), is_key).map(ScopeId)
        })
    }

    /// How many nodes a scope holds at any depth.
    pub fn node_count(self, scope: ScopeId) -> u64 {
        self.tree.node_counts[scope.index()]
    }

    /// Sums amounts of nodes into every scope that holds them, by [`ScopeId::index`].
    pub(crate) fn totals(self, amounts: impl IntoIterator<Item = (NodeId, u64)>) -> Vec<u64> {
        let mut totals = vec![0u64; self.tree.scopes.len()];
        for (node, amount) in amounts {
            let total = &mut totals[self.of(node).index()];
            *total = total.saturating_add(amount);
        }
        for (index, scope) in self.tree.scopes.iter().enumerate().rev().filter(|(_, scope)| scope.prefix > 0)
        {
            totals[scope.parent.index()] = totals[scope.parent.index()].saturating_add(totals[index]);
        }
        totals
    }
}
