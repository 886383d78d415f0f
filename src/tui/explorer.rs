//! The explorer's state, and the step that keeps it in line with its background work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::Event;
use ratatui::layout::Rect;

use super::Start;
use super::job::{Background, Job};
use super::page::Page;
use super::prompt::Prompt;
use super::session::Session;
use super::views::Target;
use super::work::{Change, Done, Watch, Work};
use crate::command::session::Request;
use crate::command::{CommandError, Location, Workspace};
use crate::graph::{Entry, NodeId};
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
pub(super) enum Errand {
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
    /// Shown in place of the hints until the next key.
    pub(super) status: Option<(Tone, String)>,
    /// Events that wait for the screen to catch up.
    pub(super) inbox: VecDeque<Event>,
    pub(super) errands: Vec<Errand>,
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
            status: None,
            inbox: VecDeque::new(),
            errands: Vec::new(),
            exit: None,
            area: Rect::new(0, 0, width, height),
            is_guest: start.open.is_none(),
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
        match self.session.as_ref()?.cursor()? {
            Entry::Node(node) => Some(node),
            scope => Some(self.session.as_ref()?.context.survey.outline.nodes_in(scope).next()?.id()),
        }
    }

    /// The workspace as a command should see it: with names relative to the selection.
    pub(super) fn workspace_here(&self) -> Workspace {
        let mut workspace = self.workspace.clone();
        workspace.is_session = true;
        workspace.look = Look { width: self.area.width.saturating_sub(4).into(), ascii: self.is_ascii };
        if let Some(session) = self.session.as_ref().filter(|session| session.tab == super::views::Tab::Graph)
        {
            let (survey, cursor) = (&session.context.survey, session.cursor());
            if let Some(scope) = cursor.and_then(|cursor| survey.outline.parent(cursor)) {
                workspace.location = Location::of(survey.graph(), scope);
            }
            workspace.current_node = self.selection().map(|node| survey.graph().node(node).full_name());
        }
        workspace
    }

    pub(super) fn begin(&mut self, work: Work) {
        if self.work.is_running() {
            return self.say(Tone::Warning, format!("Still busy: {}. Ctrl-C stops that.", self.work_label));
        }
        let workspace = self.workspace_here();
        self.work_label = work.label();
        self.work
            .start((work.clone(), workspace.location.clone()), move |task: &Task| work.run(workspace, task));
    }

    pub(super) fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.status = Some((tone, text.into()));
    }

    pub(super) fn pop_up(&mut self, title: impl Into<String>, page: Page) {
        self.popup = Some(Popup { title: title.into(), page, area: Rect::default() });
    }

    /// Takes over what some work has left. `from` is the scope that it started in.
    fn finish(&mut self, work: &Work, from: &Location, done: Done) -> Result<(), CommandError> {
        let Done { mut workspace, survey, mut output, outcome } = done;
        let moved_to = std::mem::replace(&mut workspace.location, self.workspace.location.clone());
        (workspace.look, workspace.is_session) = (self.workspace.look, self.workspace.is_session);
        self.workspace = workspace;
        if matches!(work, Work::Start(..)) && outcome.is_err() {
            return outcome;
        }
        if let Some(survey) = survey {
            let old = self.session.take();
            let is_same_file = |old: &&Session| old.context.survey.model().path == survey.model().path;
            // Undoing edits brings back a model that may be older than its file.
            let is_watched = self.watch.as_ref().is_some_and(|watch| watch.is_of(survey.model()));
            if !self.workspace.has_unsaved_edits() && !is_watched {
                self.watch = Some(Watch::new(survey.model()));
            }
            self.session =
                Some(Session::new(&self.workspace, survey.clone(), old.as_ref().filter(is_same_file))?);
            // Their lines lead to nodes of the old model.
            (self.popup, self.prompt) = (None, self.prompt.take().filter(Prompt::outlives_model));
            // Freeing a large model would hold up a frame.
            old.map(|old| std::thread::Builder::new().spawn(move || drop(old)));
        }
        let session = self.session.as_mut().ok_or(CommandError::NoModel)?;
        session.context.workspace = self.workspace.clone();
        if !Arc::ptr_eq(&session.context.shapes, self.workspace.shapes()?) {
            session.context.shapes = self.workspace.shapes()?.clone();
            session.context.revision += 1;
            session.context.shapes_revision += 1;
        }
        let (graph, file) =
            (session.context.survey.graph(), session.context.survey.model().file.display().to_string());
        let entered = moved_to.scope(graph).filter(|_| moved_to != *from);
        let mut target = entered
            .and_then(|scope| session.context.survey.children(scope).first().copied())
            .map(Target::Entry);
        match output.request {
            Some(Request::Browse(node)) => target = node.map(|node| Target::Entry(Entry::Node(node))),
            Some(Request::Quit { force: true }) => target = Some(Target::Quit),
            Some(Request::Quit { force: false }) => self.quit(),
            _ => {}
        }
        let target = target.or(self.start_at.take().map(|node| Target::Entry(Entry::Node(node))));
        target.into_iter().for_each(|target| self.follow(&target));

        if let Err(error) = &outcome {
            let width = self.area.width.saturating_sub(4).into();
            let message = error.to_string();
            if matches!(work, Work::Reload { .. }) {
                self.say(
                    Tone::Error,
                    format!(
                        "Kept the old model: {}",
                        message
                            .trim_start_matches(&file)
                            .trim_start_matches([':', ' '])
                            .lines()
                            .next()
                            .unwrap_or("")
                    ),
                );
                return Ok(());
            }
            output.page.add(width, None, |out| {
                message.lines().for_each(|line| out.wrapped(Tone::Error, line).end())
            });
        }
        let tone = if outcome.is_ok() { Tone::Plain } else { Tone::Error };
        match (&output.page.rows[..], work) {
            ([], Work::Reload { .. }) => self.say(Tone::Good, "Reloaded the model"),
            ([], _) => {}
            ([only], _) if only.target.is_none() && only.text().len() < self.area.width.into() => {
                self.say(tone, only.text())
            }
            _ => self.pop_up(work.label(), output.page),
        }
        Ok(())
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
        let area = self.layout().view;
        if let Some(session) = &mut self.session {
            if session.refresh_search() {
                has_changed = true;
                self.prompt.iter().for_each(|prompt| prompt.preview(session));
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
        while self.exit.is_none() && self.inbox.front().cloned().is_some_and(|event| !self.must_wait(&event))
        {
            self.inbox.pop_front().into_iter().for_each(|event| self.apply(event));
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
