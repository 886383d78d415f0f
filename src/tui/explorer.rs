//! The explorer's state, and the step that keeps it in line with its background work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::Event;
use ratatui::layout::Rect;

use super::Start;
use super::analysis::Analysis;
use super::job::{Background, Job, discard};
use super::page::Page;
use super::prompt::Prompt;
use super::session::Session;
use super::views::{Tab, Target};
use super::watch::{Change, Watch};
use super::work::{Done, Work};
use crate::command::session::Request;
use crate::command::{CommandError, Location, Workspace};
use crate::graph::{Entry, NodeId};
use crate::layout::Gauge;
use crate::layout::Structure;
use crate::report::{Look, Tone};
use crate::task::Task;

/// A page that is shown over the view until one of its lines is picked or it is closed.
pub(super) struct Popup {
    pub title: String,
    pub page: Page,
    /// Where it was last drawn.
    pub area: Rect,
}

/// What only the real terminal can do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum TerminalRequest {
    Copy(String),
    Suspend,
    Clear,
}

/// The explorer without a terminal: events go in, and frames come out. [`super::run`] drives it.
pub struct Explorer {
    pub(super) workspace: Workspace,
    /// `None` until the model is open.
    pub(super) session: Option<Session>,
    pub(super) popup: Option<Popup>,
    pub(super) prompt: Option<Prompt>,
    /// The command lines that have been run, the latest last.
    pub(super) lines: Vec<String>,
    /// How many there have been, with repeats.
    pub(super) line_count: u32,
    /// Shown in place of the hints until the next key.
    pub(super) status: Option<(Tone, String)>,
    /// Events that wait for the screen to catch up.
    pub(super) inbox: VecDeque<Event>,
    pub(super) terminal_requests: Vec<TerminalRequest>,
    pub(super) exit: Option<Result<(), CommandError>>,
    pub(super) area: Rect,
    /// Whether the workspace outlives the explorer, as it does in the REPL.
    pub(super) is_guest: bool,
    pub(super) is_ascii: bool,
    pub(super) has_colour: bool,
    pub(super) has_mouse: bool,
    /// Where a drag in the diagram last was.
    pub(super) drag: Option<(u16, u16)>,
    pub(super) busy_since: Option<Instant>,
    pub(super) work_label: String,
    work: Job<(Work, Location), Done>,
    start_at: Option<NodeId>,
    pub(super) watch: Option<Watch>,
}

impl Explorer {
    /// Starts to open the model in the background, for a screen of this many columns and lines.
    pub fn new(workspace: Workspace, start: Start, (width, height): (u16, u16)) -> Self {
        let mut explorer = Self {
            workspace,
            session: None,
            popup: None,
            prompt: None,
            lines: Vec::new(),
            line_count: 0,
            status: None,
            inbox: VecDeque::new(),
            terminal_requests: Vec::new(),
            exit: None,
            area: Rect::new(0, 0, width, height),
            is_guest: start.open.is_none() && !start.is_alone,
            is_ascii: start.ascii,
            has_colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            has_mouse: !start.no_mouse,
            drag: None,
            busy_since: None,
            work_label: String::new(),
            work: Job::default(),
            start_at: start.at,
            watch: None,
        };
        explorer.begin(Work::Start(start.open, start.input_shapes));
        explorer
    }

    /// The node that is selected.
    pub fn selection(&self) -> Option<NodeId> {
        let session = self.session.as_ref()?;
        Some(session.context.analysis.outline.nodes_in(session.cursor()?).next()?.id())
    }

    /// The workspace as a command should see it: with names relative to the selection.
    pub(super) fn workspace_here(&self) -> Workspace {
        let mut workspace = self.workspace.clone();
        workspace.is_session = true;
        workspace.look = Look::new(Some(self.popup_width()), self.is_ascii);
        if let Some(session) = self.session.as_ref().filter(|session| session.tab == Tab::Graph) {
            let analysis = &session.context.analysis;
            let cursor = session.cursor();
            if let Some(scope) = cursor.and_then(|cursor| analysis.outline.parent(cursor)) {
                workspace.navigation.location = Location::of(analysis.graph(), scope);
            }
            workspace.navigation.current_node =
                self.selection().map(|node| analysis.graph().node(node).full_name());
            workspace.navigation.selection = session.views.graph.selection_name(&session.context);
        }
        workspace
    }

    pub(super) fn begin(&mut self, work: Work) {
        if self.work.is_running() {
            return self.say(Tone::Warning, format!("Still busy: {}. Ctrl-C stops that.", self.work_label));
        }
        let workspace = self.workspace_here();
        self.work_label = work.label();
        self.work.start((work.clone(), workspace.navigation.location.clone()), move |task: &Task| {
            work.run(workspace, task)
        });
    }

    pub(super) fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.status = Some((tone, text.into()));
    }

    /// The most columns of text that a popup has room for.
    pub(super) fn popup_width(&self) -> usize {
        self.area.width.saturating_sub(4).into()
    }

    /// A command's output may have tens of thousands of lines to free.
    pub(super) fn close_popup(&mut self) {
        if let Some(popup) = self.popup.take() {
            discard(popup);
        }
    }

    pub(super) fn pop_up(&mut self, title: impl Into<String>, page: Page) {
        self.close_popup();
        self.popup = Some(Popup { title: title.into(), page, area: Rect::default() });
    }

    /// Shows a model in place of the old one, at the same place if it is from the same path.
    fn start_session(
        &mut self,
        analysis: Arc<Analysis>,
        structure: Option<Arc<Structure>>,
    ) -> Result<(), CommandError> {
        // Undoing edits brings back a model that may be older than its file.
        let is_watched = self.watch.as_ref().is_some_and(|watch| watch.is_of(analysis.model()));
        if !self.workspace.has_unsaved_edits() && !is_watched {
            self.watch = Some(Watch::new(analysis.model()));
        }
        let same =
            self.session.as_ref().filter(|old| old.context.analysis.model().path == analysis.model().path);
        let session = Session::new(&self.workspace, analysis, structure, same, self.layout().view)?;
        discard(self.session.replace(session));
        // Their lines lead to nodes of the old model.
        self.close_popup();
        self.prompt.take_if(|prompt| !prompt.outlives_model());
        Ok(())
    }

    /// Takes over what some work has left. `from` is the scope that it started in.
    fn finish(&mut self, work: &Work, from: &Location, done: Done) -> Result<(), CommandError> {
        let Done { mut workspace, analysis, structure, output, outcome } = done;
        let moved_to =
            std::mem::replace(&mut workspace.navigation.location, self.workspace.navigation.location.clone());
        workspace.navigation.selection = None;
        (workspace.look, workspace.is_session) = (self.workspace.look, self.workspace.is_session);
        discard(std::mem::replace(&mut self.workspace, workspace));
        if matches!(work, Work::Start(..)) && outcome.is_err() {
            return outcome;
        }
        if let Some(analysis) = analysis {
            self.start_session(analysis, structure)?;
        }
        // What the session has itself saved over the file is no change from outside.
        if let Ok(model) = self.workspace.model()
            && self.workspace.is_in_own_file()
            && !self.watch.as_ref().is_some_and(|watch| watch.is_of(model))
        {
            self.watch = Some(Watch::new(model));
        }
        let context = &mut self.session.as_mut().ok_or(CommandError::NoModel)?.context;
        let pointer = |workspace: &Workspace| workspace.differences.as_ref().map(Arc::as_ptr);
        let has_new_differences = pointer(&self.workspace).is_some()
            && (matches!(work, Work::Start(..)) || pointer(&self.workspace) != pointer(&context.workspace));
        let run = |workspace: &Workspace| workspace.measured.as_ref().map(Arc::as_ptr);
        let has_new_run = run(&self.workspace).is_some()
            && (matches!(work, Work::Start(..)) || run(&self.workspace) != run(&context.workspace));
        context.workspace = self.workspace.clone();
        context.revision += usize::from(has_new_differences || has_new_run);
        let analysis = &context.analysis;
        let graph = context.analysis.graph();
        let entered = moved_to.scope(graph).filter(|_| moved_to != *from);
        let entry = match &output.request {
            Some(Request::Browse(Some(name))) => graph.find(name).map(|node| Entry::Node(node.id())),
            _ => entered.and_then(|scope| analysis.children(scope).first().copied()),
        };
        if let Some(entry) = entry.or(self.start_at.take().map(Entry::Node)) {
            self.follow(&Target::Entry(entry));
        }
        let is_drawn = has_new_differences && self.show_differences() || has_new_run && self.show_run(work);
        if !is_drawn || output.has_json || outcome.is_err() {
            self.show_output(work, output.page, outcome);
        }
        match output.request {
            Some(Request::Quit { force: true }) => self.follow(&Target::Quit),
            Some(Request::Quit { force: false }) => self.quit(),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn run_on_last_feeds(&mut self, mut words: Vec<String>) {
        let options = self.workspace.measured.iter().flat_map(|run| run.options.clone());
        words.splice(1..1, options);
        match shlex::try_join(words.iter().map(String::as_str)) {
            Ok(line) => self.begin(Work::Run(line)),
            Err(error) => self.say(Tone::Error, error.to_string()),
        }
    }

    /// Colours the graph by what a run has found, and says whether that is all there is to show.
    fn show_run(&mut self, work: &Work) -> bool {
        let Some((session, run)) = self.session.as_mut().zip(self.workspace.measured.clone()) else {
            return false;
        };
        session.go(&Target::Tab(Tab::Graph));
        let culprit = session.views.graph.show_run(&session.context, &run);
        if let Some(target) = culprit {
            self.follow(&target);
        }
        let feeds = if run.options.is_empty() { "random inputs" } else { "your feeds" };
        let found = match (&run.culprit, run.gauges.first()) {
            (Some(layer), Some(Gauge::Error)) => format!("The models part at {layer}"),
            (None, Some(Gauge::Error)) => "No output differs".into(),
            (Some(layer), _) => format!("The first NaN or infinity is in {layer}"),
            (None, _) => "C colours by more, and `:profile --feeds F` takes yours".into(),
        };
        self.say(Tone::Plain, format!("Ran on {feeds}. {found}."));
        matches!(work, Work::Run(_))
    }

    /// Colours the graph by what a `diff` has found, and says whether any of that is in a node.
    fn show_differences(&mut self) -> bool {
        let Some((session, differences)) = self.session.as_mut().zip(self.workspace.differences.clone())
        else {
            return false;
        };
        if differences.placed.is_empty() {
            let found = match differences.unplaced {
                0 => "There are no differences to draw",
                _ => "No difference is in a node; `diff` without --browse lists them",
            };
            self.say(Tone::Plain, found);
            return false;
        }
        session.go(&Target::Tab(Tab::Graph));
        let effect = session.views.graph.show_differences(&session.context);
        self.take_effect(effect);
        true
    }

    /// One short line goes at the foot of the screen, and anything more in a popup.
    fn show_output(&mut self, work: &Work, mut page: Page, outcome: Result<(), CommandError>) {
        let tone = if outcome.is_ok() { Tone::Plain } else { Tone::Error };
        match (work, outcome.map_err(|error| error.to_string())) {
            (Work::Reload { .. }, Ok(())) => return self.say(Tone::Good, "Reloaded the model"),
            (Work::Reload { .. }, Err(message)) => {
                let file = self.workspace.model().map(|model| model.file.display().to_string());
                let cause =
                    message.trim_start_matches(&file.unwrap_or_default()).trim_start_matches([':', ' ']);
                return self.say(tone, format!("Kept the old model: {}", cause.lines().next().unwrap_or("")));
            }
            (_, Ok(())) => {}
            (_, Err(message)) => page.add(self.popup_width(), None, |out| {
                message.lines().for_each(|line| out.wrapped(tone, line).end())
            }),
        }
        match &page.rows[..] {
            [] => {}
            [only] if only.target.is_none() && only.text().len() < self.area.width.into() => {
                self.say(tone, only.text())
            }
            _ => self.pop_up(work.label(), page),
        }
    }

    /// All the work that is waited for, the most pressing first.
    pub(super) fn jobs(&mut self) -> Vec<&mut dyn Background> {
        let mut jobs: Vec<&mut dyn Background> = vec![&mut self.work];
        jobs.extend(self.session.iter_mut().flat_map(Session::jobs));
        jobs
    }

    pub(super) fn is_working(&self) -> bool {
        self.work.is_running()
    }

    /// Whether any background work is under way.
    pub fn is_busy(&mut self) -> bool {
        self.jobs().iter().any(|job| job.is_running())
    }

    /// Whether the next frame would lack something that the last key asked for.
    pub fn is_catching_up(&mut self) -> bool {
        self.work.is_running()
            || !self.inbox.is_empty()
            || self.session.as_mut().is_some_and(Session::is_catching_up)
    }

    fn refresh(&mut self) -> bool {
        let mut has_changed = false;
        if let Some(((work, from), done)) = self.work.poll() {
            has_changed = true;
            if let Err(error) = self.finish(&work, &from, done) {
                self.exit = Some(Err(error));
            }
        }
        if let Some((_, effect)) = self.session.as_mut().and_then(|session| session.answer.poll()) {
            has_changed = true;
            self.take_effect(Some(effect));
        }
        let area = self.layout().view;
        if let Some(session) = &mut self.session {
            if session.refresh_search() {
                has_changed = true;
                if let Some(prompt) = &self.prompt {
                    prompt.preview(session);
                }
            }
            has_changed |= session.refresh(area);
        }
        if self.jobs().iter_mut().fold(false, |any, job| any | job.take_death()) {
            let message = format!("internal error: {}", super::terminal::last_panic());
            if cfg!(test) {
                panic!("{message}");
            }
            if self.session.is_none() {
                self.exit = Some(Err(CommandError::Usage(message.clone())));
            }
            self.say(Tone::Error, message);
            has_changed = true;
        }
        has_changed
    }

    /// Acts on what has happened to the model's files, and says whether anything has.
    pub(super) fn notice(&mut self, change: Option<Change>) -> bool {
        let has_edits = self.workspace.has_unsaved_edits();
        let Some(watch) = &mut self.watch else { return false };
        let is_undone = self.workspace.model().is_ok_and(|model| watch.is_of(model));
        match change.or((watch.is_overdue && is_undone && !has_edits).then_some(Change::Written)) {
            None => return false,
            Some(Change::Removed) => self.say(Tone::Warning, "The file is gone; this is the model as it was"),
            Some(Change::Written) if has_edits => {
                watch.is_overdue = true;
                self.say(Tone::Warning, "The file has changed on disk; your unsaved edits are still shown");
            }
            Some(Change::Written) => {
                watch.is_overdue = false;
                self.begin(Work::Reload { is_asked: false });
            }
        }
        true
    }

    /// Handles waiting events and finished work, and says whether to redraw.
    pub fn tick(&mut self) -> bool {
        let mut has_changed = self.refresh();
        while self.exit.is_none()
            && let Some(event) = self.inbox.pop_front()
        {
            if self.must_wait(&event) {
                self.inbox.push_front(event);
                break;
            }
            self.apply(event);
            self.refresh();
            has_changed = true;
        }
        let is_free = !self.work.is_running() && self.popup.is_none() && self.prompt.is_none();
        if is_free {
            let change = self.watch.as_mut().and_then(Watch::change);
            has_changed |= self.notice(change);
        }
        let since = self.busy_since.take().unwrap_or_else(Instant::now);
        self.busy_since = self.is_busy().then_some(since);
        has_changed
    }

    /// Gives quick background work a moment to finish, so that a key's result comes as one frame.
    pub fn catch_up(&mut self, patience: Duration) {
        let start = Instant::now();
        self.tick();
        while self.exit.is_none() && self.is_catching_up() && start.elapsed() < patience {
            std::thread::sleep(Duration::from_micros(100));
            self.tick();
        }
    }
}
