//! Work that may replace the model: opening it, reading it again, and running a command line.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use super::page::Page;
use super::survey::Survey;
use crate::command::session::{Request, Show, run_line};
use crate::command::{CommandError, InputShape, Workspace};
use crate::format::Model;
use crate::report::{AnyReport, Look, Text, Tone};
use crate::task::Task;

/// How often the model's files are looked at.
pub(super) const WATCH_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Work {
    /// Starts on this model, or else on the workspace's own.
    Start(Option<PathBuf>, Vec<InputShape>),
    /// Unless it is asked for, a file that is cut short does not replace a whole one.
    Reload {
        is_asked: bool,
    },
    Line(String),
}

pub(super) struct Done {
    pub workspace: Workspace,
    /// Of the workspace's model, if that is a new one.
    pub survey: Option<Arc<Survey>>,
    pub output: Output,
    pub outcome: Result<(), CommandError>,
}

#[derive(Default)]
pub(super) struct Output {
    pub page: Page,
    pub request: Option<Request>,
    look: Look,
}

impl Show for Output {
    fn report(&mut self, report: Box<dyn AnyReport>, json: bool) -> Result<(), CommandError> {
        let mut out = Text::new(&mut self.page, self.look);
        if json {
            let mut bytes = Vec::new();
            report.write_json(&mut bytes).map_err(CommandError::failed)?;
            let chars: Vec<_> = String::from_utf8_lossy(&bytes).trim_end().chars().collect();
            chars
                .chunks(self.look.width.max(1))
                .for_each(|line| out.line(Tone::Plain, String::from_iter(line)));
        } else {
            report.write_text(&mut out);
        }
        Ok(())
    }

    fn request(&mut self, _: &mut Workspace, request: Request) -> Result<bool, CommandError> {
        Ok(matches!(self.request.insert(request), Request::Quit { .. }))
    }
}

impl Work {
    /// What the status line says while it runs.
    pub fn label(&self) -> String {
        match self {
            Self::Start(Some(path), _) => format!("opening {}", path.display()),
            Self::Start(None, _) => "indexing".into(),
            Self::Reload { .. } => "reloading".into(),
            Self::Line(line) => line.clone(),
        }
    }

    pub fn run(&self, mut workspace: Workspace, task: &Task) -> Done {
        let own_task = std::mem::replace(&mut workspace.options.task, task.clone());
        let before = workspace.model().ok().cloned();
        let mut output = Output { look: workspace.look, ..Output::default() };
        let outcome = match (self, &before) {
            (Self::Start(path, shapes), _) => path
                .iter()
                .try_for_each(|path| workspace.open(path))
                .and_then(|()| workspace.add_input_shapes(shapes)),
            (Self::Reload { is_asked }, Some(model)) => reload(&mut workspace, model, *is_asked),
            (Self::Reload { .. }, None) => Err(CommandError::NoModel),
            (Self::Line(line), _) => run_line(&mut workspace, line, &mut output).map(drop),
        };
        let model = workspace.model().ok();
        model.into_iter().for_each(|model| output.page.link_names(&model.graph));
        let is_new = |model: &&Arc<Model>| {
            matches!(self, Self::Start(..)) || !before.as_ref().is_some_and(|old| Arc::ptr_eq(old, model))
        };
        let survey = model.filter(is_new).map(|model| {
            task.begin("indexing", 0);
            Arc::new(Survey::new(model.clone()))
        });
        workspace.options.task = own_task;
        Done { workspace, survey, output, outcome }
    }
}

fn reload(workspace: &mut Workspace, old: &Model, is_asked: bool) -> Result<(), CommandError> {
    let mut fresh = workspace.clone();
    fresh.open(&old.path)?;
    if fresh.model()?.cut.is_some() && old.cut.is_none() && !is_asked {
        return Err(CommandError::Usage("the file is now cut short; R opens what there is".into()));
    }
    *workspace = fresh;
    Ok(())
}

/// What has happened to a model's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Written,
    Removed,
}

type Stamp = Vec<Option<(SystemTime, u64)>>;

/// Notices when a model's files have changed and then stopped changing.
pub(super) struct Watch {
    model: Weak<Model>,
    /// Whether a change has been put off, because reading it would have dropped edits.
    pub is_overdue: bool,
    files: Vec<PathBuf>,
    loaded: Stamp,
    latest: Stamp,
    looked_at: Instant,
}

fn stamp(files: &[PathBuf]) -> Stamp {
    let of = |file: &Path| file.metadata().and_then(|data| Ok((data.modified()?, data.len()))).ok();
    files.iter().map(|file| of(file)).collect()
}

impl Watch {
    pub fn new(model: &Arc<Model>) -> Self {
        let beside = ["variables/variables.index", "checkpoint"].map(|name| model.file.with_file_name(name));
        let files: Vec<_> = [model.file.clone()].into_iter().chain(beside).collect();
        let loaded = stamp(&files);
        Self {
            model: Arc::downgrade(model),
            is_overdue: false,
            files,
            latest: loaded.clone(),
            loaded,
            looked_at: Instant::now(),
        }
    }

    pub fn is_of(&self, model: &Arc<Model>) -> bool {
        self.model.as_ptr() == Arc::as_ptr(model)
    }

    /// Gives each change once.
    pub fn change(&mut self) -> Option<Change> {
        if self.looked_at.elapsed() < WATCH_INTERVAL {
            return None;
        }
        self.look()
    }

    pub fn look(&mut self) -> Option<Change> {
        let previous = std::mem::replace(&mut self.latest, stamp(&self.files));
        self.looked_at = Instant::now();
        if self.latest != previous || self.latest == self.loaded {
            return None;
        }
        self.loaded = previous;
        Some(if self.loaded[0].is_some() { Change::Written } else { Change::Removed })
    }
}
