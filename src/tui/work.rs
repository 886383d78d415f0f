//! Work that may replace the model: opening it, reading it again, and running a command line.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::analysis::Analysis;
use super::edits::KeyEdit;
use super::page::{LONGEST_PAGE, Page};
use crate::command::session::{Request, Show, run_typed};
use crate::command::{CommandError, InputShape, Workspace};
use crate::format::Model;
use crate::infer::Inference;
use crate::layout::Structure;
use crate::report::{AnyReport, Look, Text, Tone};
use crate::task::Task;

/// The layers of a graph with no more nodes than this are found before it is first shown.
const MOST_NODES_AWAITED: usize = 50_000;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Work {
    /// Starts on this model, or else on the workspace's own.
    Start(Option<PathBuf>, Vec<InputShape>),
    /// Unless it is asked for, a file that is cut short does not replace a whole one.
    Reload { is_asked: bool },
    /// A command line, and its number among those typed.
    Line(String, u32),
    /// A command that a key stands for, which runs the model.
    Run(String),
    /// An edit that a key stands for.
    Edit(KeyEdit),
}

pub(super) struct Done {
    pub workspace: Workspace,
    /// Of the workspace's model, if that or its shapes are new.
    pub analysis: Option<Arc<Analysis>>,
    /// The same model's, unless it is so large that this is better worked out later.
    pub structure: Option<Arc<Structure>>,
    pub output: Output,
    pub outcome: Result<(), CommandError>,
}

#[derive(Default)]
pub(super) struct Output {
    pub page: Page,
    pub request: Option<Request>,
    pub has_json: bool,
    look: Look,
}

impl Show for Output {
    fn report(&mut self, report: Box<dyn AnyReport>, json: bool) -> Result<(), CommandError> {
        let mut out = Text::new(&mut self.page, self.look);
        self.has_json |= json;
        if json {
            // Writing fails once there is more than the page can hold, which the page then says.
            let mut bytes = io::Cursor::new(vec![0; 4 * LONGEST_PAGE * self.look.width].into_boxed_slice());
            let _ = report.write_json(&mut bytes);
            let json = String::from_utf8_lossy(&bytes.get_ref()[..bytes.position() as usize]);
            let chars: Vec<_> = json.trim_end().chars().collect();
            chars
                .chunks(self.look.width.max(1))
                .for_each(|line| out.line(Tone::Plain, String::from_iter(line)));
        } else {
            report.write_text(&mut out);
        }
        Ok(())
    }

    fn request(&mut self, _: &mut Workspace, request: Request) -> Result<bool, CommandError> {
        // The overview shows a model's warnings.
        Ok(request != Request::Warn && matches!(self.request.insert(request), Request::Quit { .. }))
    }
}

impl Work {
    /// What the status line says while it runs.
    pub fn label(&self) -> String {
        match self {
            Self::Start(Some(path), _) => format!("opening {}", path.display()),
            Self::Start(None, _) => "indexing".into(),
            Self::Reload { .. } => "reloading".into(),
            Self::Line(line, _) | Self::Run(line) => line.clone(),
            Self::Edit(edit) => edit.label().into(),
        }
    }

    pub fn run(&self, mut workspace: Workspace, task: &Task) -> Done {
        let own_task = std::mem::replace(&mut workspace.options.task, task.clone());
        let before = workspace.model().ok().cloned();
        let shapes_before = workspace.shapes().ok().cloned();
        let mut output = Output { look: workspace.look, ..Output::default() };
        let outcome = match (self, &before) {
            (Self::Start(path, shapes), _) => path
                .iter()
                .try_for_each(|path| workspace.open(path))
                .and_then(|()| workspace.add_input_shapes(shapes)),
            (Self::Reload { is_asked }, Some(model)) => reload(&mut workspace, model, *is_asked),
            (Self::Reload { .. }, None) => Err(CommandError::NoModel),
            (Self::Run(line), _) => run_typed(&mut workspace, line, 0, &mut output).map(drop),
            (Self::Line(line, number), _) => run_typed(&mut workspace, line, *number, &mut output).map(drop),
            (Self::Edit(edit), _) => edit.run(&mut workspace).map(|said| {
                output.page.add(output.look.width, None, |out| out.wrapped(Tone::Plain, &said).end())
            }),
        };
        let model = workspace.model().ok();
        if let Some(model) = model.filter(|_| !matches!(self, Self::Edit(_))) {
            output.page.link_names(&model.graph);
        }
        let is_new = |shapes: &&Arc<Inference>| {
            matches!(self, Self::Start(..))
                || !shapes_before.as_ref().is_some_and(|old| Arc::ptr_eq(old, shapes))
        };
        let shapes = workspace.shapes().ok().filter(is_new);
        let analysis = shapes.map(|shapes| {
            task.begin("indexing", 0);
            Arc::new(Analysis::new(shapes.model().clone()))
        });
        let small = shapes.filter(|shapes| shapes.model().graph.len() <= MOST_NODES_AWAITED);
        let structure = small.map(|shapes| Arc::new(Structure::new(shapes)));
        workspace.options.task = own_task;
        Done { workspace, analysis, structure, output, outcome }
    }
}

fn reload(workspace: &mut Workspace, old: &Model, is_asked: bool) -> Result<(), CommandError> {
    let mut fresh = workspace.clone();
    fresh.reload()?;
    if fresh.model()?.cut.is_some() && old.cut.is_none() && !is_asked {
        return Err(CommandError::Usage("the file is now cut short; R opens what there is".into()));
    }
    *workspace = fresh;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipe_is_not_read_again() {
        let piped = Model { path: "-".into(), ..Model::default() };
        let error = Workspace::from(piped).reload().unwrap_err();
        assert_eq!(error.to_string(), "a pipe cannot be read again");
    }
}
