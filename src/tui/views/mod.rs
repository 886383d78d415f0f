//! The five views, and what they have in common.

pub(super) mod graph;
pub(super) mod ops;
pub(super) mod overview;
pub(super) mod problems;
pub(super) mod tensors;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::analysis::Analysis;
use super::edits::KeyEdit;
use super::faults::Faults;
use super::job::Background;
use super::keys::Action;
use super::page::Page;
use super::paint::Spans;
use crate::command::Workspace;
use crate::graph::{BodyId, Entry, NodeId, OpId};
use crate::infer::Inference;
use crate::layout::{Item, Measure, Structure};
use crate::schema::Release;
use crate::task::Task;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Tab {
    #[default]
    Overview,
    Graph,
    Problems,
    Tensors,
    Ops,
}

impl Tab {
    pub const ALL: [Self; 5] = [Self::Overview, Self::Graph, Self::Problems, Self::Tensors, Self::Ops];
}

/// Where a line leads.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Target {
    Entry(Entry),
    /// A layer, a block or an op.
    Item(Item),
    /// The same, with the graph coloured by a measure.
    Stage(Item, Measure),
    /// The result of this name: in a chart the layer that gives it, and otherwise this node.
    Result(String, NodeId),
    Body(BodyId),
    /// A function, entered through this call.
    Call(NodeId, BodyId),
    Op(OpId),
    /// The stored value of this node.
    Tensor(NodeId),
    /// The checkpoint's tensor of this name.
    Variable(String),
    Tab(Tab),
    Check(Option<Release>),
    CheckFor(Option<crate::check::Consumer>),
    Quit,
    Nowhere,
}

impl Target {
    pub fn node(node: NodeId) -> Self {
        Self::Entry(Entry::Node(node))
    }
}

/// What a view asks of the explorer.
pub(super) enum Effect {
    Go(Target),
    /// Shows a titled page over the view, for one of its lines to be picked.
    Pick(&'static str, Page),
    Say(&'static str),
    /// Goes somewhere, and says this of it.
    Arrive(Target, String),
    Edit(KeyEdit),
    /// Runs a command with these words, on the feeds of the last run.
    Run(Vec<String>),
    /// Whichever of those this gives, which may take longer than a frame. Later keys wait for it.
    Later(Box<dyn FnOnce(&Context) -> Effect + Send>),
}

impl Effect {
    pub fn later(work: impl FnOnce(&Context) -> Self + Send + 'static) -> Self {
        Self::Later(Box::new(work))
    }

    /// Offers a page's lines, or follows the only one. `if_none` is said of an empty page.
    fn choice(title: &'static str, page: Page, if_none: &'static str) -> Self {
        match &page.rows[..] {
            [] => Self::Say(if_none),
            [only] => Self::Go(only.target.clone().unwrap_or(Target::Nowhere)),
            _ => Self::Pick(title, page),
        }
    }
}

/// What every view of one model can read. It is cheap to clone into background work.
#[derive(Debug, Clone)]
pub(super) struct Context {
    pub analysis: Arc<Analysis>,
    pub shapes: Arc<Inference>,
    pub faults: Arc<Faults>,
    pub workspace: Workspace,
    /// `None` while the layers of a large graph are being found.
    pub structure: Option<Arc<Structure>>,
    /// Counts the changes to `faults`, `structure` and the differences, so that what was made from them is made again.
    pub revision: usize,
}

impl Context {
    /// A workspace for a command that runs as part of `task`.
    pub fn workspace_for(&self, task: &Task) -> Workspace {
        let mut workspace = self.workspace.clone();
        workspace.options.task = task.clone();
        workspace
    }
}

/// One tab's panes. Each method that takes a pane takes its index in [`View::arrange`].
pub(super) trait View {
    /// Where each pane goes, border included, when there is room for all.
    fn arrange(&self, area: Rect) -> Vec<Rect>;

    /// Whether it has this pane just now.
    fn has_pane(&self, _pane: usize) -> bool {
        true
    }

    /// The actions that matter most for what is selected, each with a word or two.
    fn hints(&self, _context: &Context, _pane: usize) -> Vec<(Action, &'static str)> {
        Vec::new()
    }

    /// What a pane's colours mean, for its foot.
    fn legend(&self, _pane: usize) -> Spans {
        Vec::new()
    }

    /// Takes in finished background work and asks for what is missing. Says whether to redraw.
    fn refresh(&mut self, context: &Context, panes: &[Rect]) -> bool;

    fn jobs(&mut self) -> Vec<&mut dyn Background>;

    /// Draws inside a pane's border, and gives its title and the note for its foot.
    fn draw(
        &mut self,
        context: &Context,
        pane: usize,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> (String, String);

    /// The view may move the focus to another pane.
    fn act(&mut self, context: &Context, focus: &mut usize, action: Action) -> Option<Effect>;

    /// `at` is the column and line within the pane.
    fn click(&mut self, context: &Context, pane: usize, at: (u16, u16)) -> Option<Effect>;

    fn copied(&self, context: &Context, pane: usize) -> String;

    /// The text that narrows its list, if it has such a list.
    fn filter(&mut self) -> Option<&mut String> {
        None
    }

    /// Whether a key would act on something that is about to be replaced, and should wait.
    fn is_behind(&self, _pane: usize) -> bool {
        false
    }
}

/// Two panes: side by side if each can be `least` wide, and else one over the other.
fn split(area: Rect, first_percent: u16, least: u16) -> [Rect; 2] {
    let shares = [Constraint::Percentage(first_percent), Constraint::Fill(1)];
    if area.width >= 2 * least { Layout::horizontal(shares) } else { Layout::vertical(shares) }.areas(area)
}

/// What the keys do on any page.
fn act_on_page(page: &mut Page, action: Action) -> Option<Effect> {
    match action {
        Action::Move(motion) => page.go(motion),
        Action::Open => return page.target().map(Effect::Go),
        _ => {}
    }
    None
}
