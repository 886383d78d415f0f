//! Where the paths and addresses that ops are given come from.

use foldhash::HashMap;

use super::runs::{Runs, resource_name};
use crate::catalog::{Access, Checkpoint, Class, Input, Operator};
use crate::graph::{CallTree, Instance, Node, NodeId};
use crate::tensor::{DType, Data};

/// A path is followed through at most this many ops, in chains of at most [`DEEPEST`].
const MOST_STEPS: usize = 20_000;
const DEEPEST: usize = 32;
/// A constant with more strings than this, or a choice among more, is not spelt out.
const MOST_TEXTS: usize = 64;
/// The path that TensorFlow 1's savers are built with, and that every use of them feeds over.
const SAVER_DEFAULT: &str = "model";

/// What is known of a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Path {
    /// The prefix that the saver is fed, or a name that goes on from it.
    Checkpoint,
    /// The asset at this position.
    Asset(usize),
    /// A name that goes on from an asset's.
    BelowAsset,
    /// It goes on from what is fed by whoever runs this node on purpose.
    Chosen,
    /// It is written in the model: these texts, or one of them.
    Known(Vec<String>),
    Unknown,
}

impl Path {
    /// The strings of a constant.
    pub fn of_constant(node: Node) -> Self {
        let tensor = node.constant().and_then(Result::ok).filter(|all| all.elements() <= MOST_TEXTS as u64);
        match tensor.and_then(|tensor| tensor.read(0..tensor.elements()).ok()) {
            Some(Data::Str(all)) => {
                Self::Known(all.iter().map(|text| String::from_utf8_lossy(text).into()).collect())
            }
            _ => Self::Unknown,
        }
    }

    /// Either of two paths.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (first, second) if first == second => first,
            (Self::Known(first), Self::Known(second)) if first.len() + second.len() <= MOST_TEXTS => {
                Self::Known([first, second].concat())
            }
            (Self::Asset(_) | Self::BelowAsset, Self::Asset(_) | Self::BelowAsset) => Self::BelowAsset,
            _ => Self::Unknown,
        }
    }

    fn followed_by(self, suffix: Self) -> Self {
        let Self::Known(suffixes) = suffix else { return Self::Unknown };
        // A dot at the end could meet another at the start of the next piece.
        let climbs = |text: &String| text.contains("..") || text.ends_with('.');
        match self {
            Self::Known(starts) if starts.len() * suffixes.len() <= MOST_TEXTS => {
                let joined =
                    |start: &String| suffixes.iter().map(|end| format!("{start}{end}")).collect::<Vec<_>>();
                Self::Known(starts.iter().flat_map(joined).collect())
            }
            Self::Known(_) => Self::Unknown,
            _ if suffixes.iter().any(climbs) => Self::Unknown,
            Self::Asset(_) => Self::BelowAsset,
            rooted => rooted,
        }
    }
}

/// Follows strings back through one run.
pub(super) struct Paths<'a, 'g> {
    pub tree: &'a CallTree<'g>,
    /// What is given to nodes of the tree's first body.
    pub given: HashMap<NodeId, Path>,
    /// What string variables hold, by their names.
    pub variables: &'a HashMap<&'g str, Path>,
    /// Whether no loader or request makes this run, so that whoever does feeds its placeholders.
    pub is_idle: bool,
}

impl Runs<'_> {
    /// What is fed to the init op.
    pub fn asset_paths(&self) -> HashMap<NodeId, Path> {
        let fed = self.assets.iter().enumerate();
        fed.filter_map(|(index, asset)| Some((asset.node?, Path::Asset(index)))).collect()
    }

    /// What is fed to the saver.
    pub fn saver_paths(&self) -> HashMap<NodeId, Path> {
        let mut paths = self.asset_paths();
        paths.extend(self.filename.map(|node| (node, Path::Checkpoint)));
        paths
    }
}

impl<'g> Paths<'_, 'g> {
    /// What this run leaves in each string variable that it writes. A write to a variable that cannot be
    /// told is filed under the empty name.
    pub fn assigned_variables(&self) -> HashMap<&'g str, Path> {
        let takes_strings = |node: Node| {
            node.data_inputs()
                .any(|port| node.graph().dtype(port).is_none_or(|dtype| dtype.base() == DType::STRING))
        };
        let mut held = HashMap::<_, Path>::default();
        for (at, node) in
            self.tree.instances().filter(|(_, node)| node.class().writes_variable() && takes_strings(*node))
        {
            let name =
                self.tree.source_node(at, 0).filter(|node| node.is_variable()).map_or("", resource_name);
            let path =
                if node.class() == Class::Access(Access::Assign) { self.at(at, 1) } else { Path::Unknown };
            let path = held.remove(name).into_iter().fold(path, Path::or);
            held.insert(name, path);
        }
        held
    }

    /// The path at one input of a node.
    pub fn at(&self, at: Instance, input: usize) -> Path {
        let mut steps = MOST_STEPS;
        self.follow(at, input, DEEPEST, &mut steps)
    }

    fn follow(&self, at: Instance, input: usize, depth: usize, steps: &mut usize) -> Path {
        if depth == 0 || *steps == 0 {
            return Path::Unknown;
        }
        *steps -= 1;
        let Some((at, _)) = self.tree.source(at, input) else { return Path::Unknown };
        if let Some(given) = self.given.get(&at.node).filter(|_| self.tree.caller(at).is_none()) {
            return given.clone();
        }
        if self.tree.is_fed(at) {
            return Path::Unknown;
        }
        let node = self.tree.node(at);
        let mut inputs =
            (0..node.data_inputs().count()).map(|input| self.follow(at, input, depth - 1, steps));
        match node.class() {
            Class::Constant => match Path::of_constant(node) {
                Path::Known(texts) if self.is_idle && texts == [SAVER_DEFAULT] => Path::Chosen,
                path => path,
            },
            Class::Input(Input::Placeholder) if self.is_idle => Path::Chosen,
            Class::Input(Input::Optional) | Class::Checkpoint(Checkpoint::ShardName) => {
                inputs.next().unwrap_or(Path::Unknown)
            }
            Class::Operator(Operator::Add | Operator::JoinStrings) => {
                let separator = Path::Known(vec![node.attrs().str("separator").unwrap_or_default().into()]);
                let join = |start: Path, next| start.followed_by(separator.clone()).followed_by(next);
                inputs.reduce(join).unwrap_or(Path::Unknown)
            }
            Class::Operator(Operator::Select) => inputs.skip(1).reduce(Path::or).unwrap_or(Path::Unknown),
            Class::Operator(Operator::Stack) => inputs.reduce(Path::or).unwrap_or(Path::Unknown),
            Class::Access(Access::Read) => {
                let variable = self.tree.source_node(at, 0).filter(|node| node.is_variable());
                let held = variable.and_then(|variable| self.variables.get(resource_name(variable)));
                held.cloned().unwrap_or(Path::Unknown)
            }
            _ => Path::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Path;

    #[test]
    fn a_suffix_may_not_climb_out_of_its_folder() {
        let known = |text: &str| Path::Known(vec![text.into()]);
        assert_eq!(Path::Checkpoint.followed_by(known("_temp/part")), Path::Checkpoint);
        assert_eq!(Path::Checkpoint.followed_by(known("/../../x")), Path::Unknown);
        assert_eq!(Path::Checkpoint.followed_by(known("/.")).followed_by(known("./x")), Path::Unknown);
        assert_eq!(
            known("/data/").followed_by(known("a").or(known("b"))),
            known("/data/a").or(known("/data/b"))
        );
    }
}
