//! The line that is typed into: a search, a list's filter or a command.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::Explorer;
use super::keys::{Action, Motion};
use super::search::Query;
use super::session::{Session, Visit};
use super::views::Tab;
use super::views::graph::{DIAGRAM, TREE};
use super::work::Work;
use crate::command::{Completion, complete};
use crate::graph::Entry;
use crate::layout::Heading;
use crate::report::Tone;

pub(super) enum PromptKind {
    /// With the place that Esc returns to.
    Search(Visit),
    Filter,
    Command {
        /// What Tab offered, and which of that is in the line.
        offer: Option<(Completion, Option<usize>)>,
        /// How many lines back in the history it is.
        recalled: usize,
    },
}

pub(super) struct Prompt {
    pub purpose: PromptKind,
    pub input: Input,
}

impl Prompt {
    pub fn outlives_model(&self) -> bool {
        matches!(self.purpose, PromptKind::Command { .. })
    }

    /// Shows the selected match in the graph, or with none, where the search began.
    pub fn preview(&self, session: &mut Session) {
        if let PromptKind::Search(origin) = &self.purpose {
            session.restore(origin.clone());
            if let Some(node) = session.search.selected() {
                session.show(Entry::Node(node));
            }
        }
    }

    /// Replaces what lies between the byte offset `start` and the cursor.
    fn replace_word(&mut self, start: usize, word: &str) {
        let (before, after) = self.input.value().split_at(self.before_cursor().len());
        let before = format!("{}{word}", before.get(..start).unwrap_or(before));
        self.input = Input::new(format!("{before}{after}")).with_cursor(before.chars().count());
    }

    fn before_cursor(&self) -> String {
        self.input.value().chars().take(self.input.cursor()).collect()
    }
}

impl Explorer {
    pub(super) fn start_search(&mut self) {
        let Some(session) = &mut self.session else { return };
        let (purpose, text) = match session.views.get(session.tab).filter() {
            Some(filter) => (PromptKind::Filter, std::mem::take(filter)),
            None => (PromptKind::Search(session.visit()), String::new()),
        };
        self.prompt = Some(Prompt { purpose, input: Input::new(text) });
        self.text_changed();
    }

    fn text_changed(&mut self) {
        let (Some(prompt), Some(session)) = (&mut self.prompt, &mut self.session) else { return };
        match &mut prompt.purpose {
            PromptKind::Search((_, place)) => {
                let analysis = &session.context.analysis;
                let near = place.cursor.map_or(analysis.main, |cursor| analysis.outline.body(cursor));
                let wanted = Some((Query::parse(prompt.input.value()), near))
                    .filter(|wanted| wanted.0 != Query::default());
                if wanted.is_none() {
                    session.search = Default::default();
                    prompt.preview(session);
                }
                session.search.wanted = wanted;
            }
            PromptKind::Filter => session.set_filter(prompt.input.value()),
            PromptKind::Command { offer, .. } => *offer = None,
        }
    }

    pub(super) fn paste(&mut self, text: &str) {
        if let Some(prompt) = &mut self.prompt {
            // Pasted lines stay separate commands.
            let joint = if matches!(prompt.purpose, PromptKind::Command { .. }) { "; " } else { " " };
            let text = Vec::from_iter(crate::source::text::lines(text.trim_end())).join(joint);
            let chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
            chars.take(4096).for_each(|c| _ = prompt.input.handle(InputRequest::InsertChar(c)));
            self.text_changed();
        }
    }

    pub(super) fn close_prompt(&mut self, is_accepted: bool) {
        let (Some(prompt), Some(session)) = (self.prompt.take(), &mut self.session) else { return };
        let text = prompt.input.value().trim();
        match prompt.purpose {
            PromptKind::Search(origin) if is_accepted && session.search.selected().is_some() => {
                session.remember(origin);
                let focus = &mut session.focus[Tab::Graph as usize];
                *focus = if *focus == TREE { TREE } else { DIAGRAM };
            }
            PromptKind::Search(origin) => {
                session.restore(origin);
                session.search = Default::default();
                if is_accepted && !text.is_empty() {
                    self.say(Tone::Warning, format!("No node matches '{text}'"));
                }
            }
            PromptKind::Filter if !is_accepted => session.set_filter(""),
            PromptKind::Command { .. } if is_accepted && !text.is_empty() => {
                self.lines.retain(|line| line != text);
                self.lines.push(text.into());
                self.line_count += 1;
                self.begin(Work::Line(text.into(), self.line_count));
            }
            _ => {}
        }
    }

    /// Completes as far as is certain, and then goes through the candidates.
    fn complete(&mut self, is_forward: bool) {
        let workspace = self.workspace_here();
        let Some(prompt) = &mut self.prompt else { return };
        let line = prompt.before_cursor();
        let PromptKind::Command { offer, .. } = &mut prompt.purpose else { return };
        let (start, word) = match offer {
            Some((completion, chosen)) => {
                let count = completion.candidates.len();
                let step = if is_forward { 1 } else { count - 1 };
                let next = chosen.map_or(if is_forward { 0 } else { count - 1 }, |at| (at + step) % count);
                *chosen = Some(next);
                (completion.start, completion.candidates[next].clone())
            }
            None => {
                let completion = complete(&workspace, &line);
                let word = match &completion.candidates[..] {
                    [] => return,
                    [only] if !only.ends_with('/') => format!("{only} "),
                    _ => completion.common_prefix().into(),
                };
                let start = completion.start;
                *offer = Some((completion, None)).filter(|offer| offer.0.candidates.len() > 1);
                if start + word.len() < line.len() {
                    return;
                }
                (start, word)
            }
        };
        prompt.replace_word(start, &word);
    }

    /// Moves through the matches, the filtered list or the earlier commands.
    pub(super) fn move_in_prompt(&mut self, motion: Motion) {
        let (Some(prompt), Some(session)) = (&mut self.prompt, &mut self.session) else { return };
        match &mut prompt.purpose {
            PromptKind::Search(_) => {
                session.search.list.go(motion, session.search.matches.best.len());
                prompt.preview(session);
            }
            PromptKind::Filter => {
                _ = session.views.get(session.tab).act(&session.context, &mut 0, Action::Move(motion))
            }
            PromptKind::Command { recalled, offer } => {
                *recalled =
                    recalled.saturating_add_signed(-super::page::distance(motion, 2)).min(self.lines.len());
                *offer = None;
                prompt.input =
                    Input::new(self.lines.get(self.lines.len() - *recalled).cloned().unwrap_or_default());
            }
        }
    }

    pub(super) fn type_key(&mut self, key: KeyEvent) {
        let Some(prompt) = &mut self.prompt else { return };
        let is_command = matches!(prompt.purpose, PromptKind::Command { .. });
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Esc, _) => self.close_prompt(false),
            (KeyCode::Backspace, _) if prompt.input.value().is_empty() => self.close_prompt(false),
            (KeyCode::Enter, _) => self.close_prompt(true),
            (KeyCode::Tab | KeyCode::BackTab, _) if is_command => self.complete(key.code == KeyCode::Tab),
            (KeyCode::Up | KeyCode::BackTab, _) | (KeyCode::Char('p'), true) => {
                self.move_in_prompt(Motion::Step(Heading::Up))
            }
            (KeyCode::Down | KeyCode::Tab, _) | (KeyCode::Char('n'), true) => {
                self.move_in_prompt(Motion::Step(Heading::Down))
            }
            (KeyCode::PageUp, _) => self.move_in_prompt(Motion::Leap(-2)),
            (KeyCode::PageDown, _) => self.move_in_prompt(Motion::Leap(2)),
            _ => {
                if prompt.input.handle_event(&Event::Key(key)).is_some_and(|change| change.value) {
                    self.text_changed();
                }
            }
        }
    }
}
