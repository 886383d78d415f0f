//! What keys do, and when they must wait.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, MouseEvent, MouseEventKind};
use ratatui::layout::Rect;

use super::edits::KeyEdit;
use super::explorer::{Explorer, TerminalRequest};
use super::help::help_page;
use super::job::Background;
use super::keys::{self, Action, Motion};
use super::page::Page;
use super::prompt::{Prompt, PromptKind};
use super::views::graph::functions_page;
use super::views::{Effect, Tab, Target};
use super::work::Work;
use crate::check::Consumer;

use crate::graph::Entry;

use crate::format::Model;
use crate::report::{Cell, Tone, counted, thousands};
use crate::schema::Release;

/// Terminals drop longer clipboard requests without a word.
const LONGEST_COPY: usize = 70_000;

impl Explorer {
    /// Takes an event, which the next [`Self::tick`] acts on. Keys typed ahead of a slow layout or
    /// search wait for it, so they mean the same however fast they come.
    pub fn handle(&mut self, event: Event) {
        let action = self.action_of(&event);
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Release => {}
            Event::Resize(width, height) => self.area = Rect::new(0, 0, width, height),
            _ if action == Some(Action::Interrupt) && (self.is_busy() || self.session.is_none()) => {
                self.inbox.clear();
                self.interrupt();
            }
            _ if action == Some(Action::Suspend) => self.terminal_requests.push(TerminalRequest::Suspend),
            _ if action == Some(Action::Quit) && self.session.is_none() && self.inbox.is_empty() => {
                self.quit()
            }
            _ => self.inbox.push_back(event),
        }
    }

    fn action_of(&self, event: &Event) -> Option<Action> {
        keys::action(
            event.as_key_event()?,
            self.session.as_ref().map_or(Tab::Overview, |session| session.tab),
        )
    }

    pub(super) fn must_wait(&mut self, event: &Event) -> bool {
        let action = self.action_of(event);
        let is_working = self.is_working();
        let Some(session) = &mut self.session else { return true };
        match &self.prompt {
            _ if session.answer.is_running() => true,
            None if action.is_some_and(Action::starts_work) && self.popup.is_none() && is_working => true,
            Some(_) => {
                let is_typing =
                    |key: KeyEvent| matches!(key.code, KeyCode::Char(_) | KeyCode::Backspace | KeyCode::Esc);
                session.search.job.is_running() && !event.as_key_event().is_some_and(is_typing)
            }
            None if self.popup.is_some() => false,
            None => {
                let pane = session.pane();
                action.is_some_and(Action::needs_layout) && session.views.get(session.tab).is_behind(pane)
            }
        }
    }

    pub(super) fn apply(&mut self, event: Event) {
        let action = self.action_of(&event);
        if !matches!(event, Event::Mouse(MouseEvent { kind: MouseEventKind::Up(_), .. })) {
            self.status = None;
        }
        match (event, action) {
            (_, Some(Action::Interrupt)) => self.interrupt(),
            (Event::Key(key), _) if self.prompt.is_some() => self.type_key(key),
            (_, Some(action)) if self.popup.is_some() => self.act_on_popup(action),
            (_, Some(action)) => self.act(action),
            (Event::Mouse(mouse), _) => self.point(mouse),
            (Event::Paste(text), _) => self.paste(&text),
            _ => {}
        }
    }

    fn interrupt(&mut self) {
        if self.session.is_none() {
            self.quit();
        } else if self.prompt.is_some() {
            self.close_prompt(false);
        } else if self.is_busy() {
            self.jobs().into_iter().for_each(|job| job.abandon());
            self.say(Tone::Warning, "Stopped");
        } else if self.popup.is_some() {
            self.close_popup();
        } else {
            self.quit();
        }
    }

    pub(super) fn quit(&mut self) {
        // The REPL keeps the edits, and asks when it is left itself.
        if !self.workspace.has_unsaved_edits() || self.is_guest {
            self.exit = Some(Ok(()));
            return;
        }
        let mut page = Page::default();
        page.line(Tone::Plain, "Stay (`:save` writes them)", Some(Target::Nowhere));
        page.line(Tone::Plain, "Quit and drop them", Some(Target::Quit));
        self.pop_up("There are unsaved edits", page);
    }

    pub(super) fn follow(&mut self, target: &Target) {
        if *target == Target::Quit {
            self.exit = Some(Ok(()));
        } else if self.session.as_mut().is_some_and(|session| !session.go(target)) {
            self.say(Tone::Warning, "It has no nodes");
        }
    }

    pub(super) fn take_effect(&mut self, effect: Option<Effect>) {
        match effect {
            Some(Effect::Go(target)) => self.follow(&target),
            Some(Effect::Pick(title, page)) => self.pop_up(title, page),
            Some(Effect::Say(text)) => self.say(Tone::Plain, text),
            Some(Effect::Arrive(target, text)) => {
                self.follow(&target);
                self.say(Tone::Plain, text);
            }
            Some(Effect::Run(words)) => self.run_on_last_feeds(words),
            Some(Effect::Edit(edit)) => self.begin(Work::Edit(edit)),
            Some(Effect::Later(work)) => {
                if let Some(session) = &mut self.session {
                    let context = session.context.clone();
                    session.answer.start((), move |_| work(&context));
                }
            }
            None => {}
        }
    }

    /// The text is shown too, since a terminal does not say whether it took it.
    fn copy(&mut self, text: String) {
        match text.len() {
            0 => self.say(Tone::Plain, "There is nothing to copy"),
            LONGEST_COPY.. => {
                self.say(Tone::Warning, "That is too long to copy; `> FILE` after a command writes it")
            }
            _ => {
                let lines = text.lines().count();
                self.say(
                    Tone::Plain,
                    format!("Copied {}", if lines > 1 { counted(lines, "line") } else { text.clone() }),
                );
                self.terminal_requests.push(TerminalRequest::Copy(text));
            }
        }
    }

    fn act_on_popup(&mut self, action: Action) {
        let Some(popup) = &mut self.popup else { return };
        match action {
            Action::Move(motion) => popup.page.go(motion),
            Action::Toggle => popup.page.go(Motion::Leap(2)),
            Action::Copy => {
                let text = popup.page.all_text();
                self.copy(text);
            }
            Action::Open => {
                let target = popup.page.target();
                self.close_popup();
                self.take_effect(target.map(Effect::Go));
            }
            Action::Escape | Action::Quit | Action::Help | Action::Leave => self.close_popup(),
            Action::Command | Action::Search | Action::Show(_) | Action::Undo => {
                self.close_popup();
                self.act(action);
            }
            _ => {}
        }
    }

    fn act(&mut self, action: Action) {
        let area = self.layout().view;
        let width = self.popup_width();
        let Some(session) = &mut self.session else { return };
        let tab = session.tab;
        let pane = session.pane();
        match action {
            Action::Quit => self.quit(),
            Action::Help => self.pop_up("Keys", help_page(tab, width)),
            Action::Redraw => self.terminal_requests.push(TerminalRequest::Clear),
            Action::Show(tab) => (session.tab, session.jumps) = (tab, 0),
            Action::Run => self.run_on_last_feeds(vec!["profile".into()]),
            Action::Undo => self.begin(Work::Edit(KeyEdit::Undo)),
            Action::Mend if !matches!(tab, Tab::Graph | Tab::Problems) => {
                self.say(Tone::Plain, "Select a problem first: 3 lists them, and e goes to the next");
            }
            Action::Enlarge => session.is_enlarged ^= true,
            Action::Escape if session.is_enlarged => session.is_enlarged = false,
            Action::Escape => session.escape(),
            Action::Pane(step) => session.move_focus(step, area),
            Action::History(step) => {
                if !session.travel(step > 0) {
                    let way = if step > 0 { "forward" } else { "back" };
                    self.say(Tone::Plain, format!("There is nowhere to go {way} to"));
                }
            }
            Action::Search => self.start_search(),
            Action::NextMatch(step) => self.next_match(step),
            Action::NextFault(step) => {
                let from = if let Some(Entry::Node(node)) = session.cursor() { Some(node) } else { None };
                let next =
                    session.context.faults.next(from, step > 0).map(|node| Effect::Go(Target::node(node)));
                self.take_effect(next.or(Some(Effect::Say("No node has a problem"))));
            }
            Action::Command => {
                self.prompt = Some(Prompt {
                    purpose: PromptKind::Command { offer: None, recalled: 0 },
                    input: Default::default(),
                });
            }
            Action::Functions => self.take_effect(Some(Effect::later(move |context| {
                Effect::Pick("Functions", functions_page(&context.analysis, width))
            }))),
            Action::Check => {
                let page = releases_page(session.context.analysis.model());
                self.pop_up("Check against", page);
            }
            Action::Copy => {
                let text = session.views.get(tab).copied(&session.context, pane);
                self.copy(text);
            }
            Action::Reload if self.workspace.has_unsaved_edits() => {
                self.say(Tone::Warning, "There are unsaved edits; `:reload --force` drops them");
            }
            Action::Reload => self.begin(Work::Reload { is_asked: true }),
            Action::ToggleMouse => {
                self.has_mouse ^= true;
                self.say(
                    Tone::Plain,
                    if self.has_mouse {
                        "The explorer has the mouse"
                    } else {
                        "The terminal has the mouse, for selecting text"
                    },
                );
            }
            _ => {
                let view = session.views.get(tab);
                let effect = view.act(&session.context, &mut session.focus[tab as usize], action);
                self.take_effect(effect);
            }
        }
    }

    fn next_match(&mut self, step: isize) {
        let Some(search) = self.session.as_mut().map(|session| &mut session.search) else { return };
        let count = search.matches.best.len();
        if count == 0 {
            return self.say(Tone::Plain, "Search with / first");
        }
        search.list.cursor = (search.list.cursor as isize + step).rem_euclid(count as isize) as usize;
        let note =
            format!("Match {} of {}", thousands(search.list.cursor + 1), thousands(search.matches.count));
        if let Some(node) = search.selected() {
            self.follow(&Target::node(node));
        }
        self.say(Tone::Plain, note);
    }
}

fn releases_page(model: &Model) -> Page {
    let strict = vec![
        Cell::new(Tone::Plain, "No one release"),
        Cell::new(Tone::Dim, "the newest ops, the strictest rules"),
    ];
    let release = |release: Release| {
        (
            vec![Cell::new(Tone::Plain, format_args!("TensorFlow {release}"))],
            Some(Target::Check(Some(release))),
        )
    };
    let mut page = Page::default();
    let loader = |name: &str, note: &str, consumer| {
        (vec![Cell::new(Tone::Plain, name), Cell::new(Tone::Dim, note)], Some(Target::CheckFor(consumer)))
    };
    let is_keras = model.keras.is_some();
    let either = match is_keras {
        true => loader("No one loader", "the layers, their weights and any code", None),
        false => loader("Either loader", "what only one refuses is a warning", None),
    };
    let consumers = [
        (Consumer::Serving, "and the C++ loader"),
        (Consumer::Python, "tf.saved_model.load"),
        (Consumer::Keras3, "keras.models.load_model"),
        (Consumer::Keras2, "tf_keras.models.load_model"),
        (Consumer::Tflite, "its converter, with builtin ops only"),
        (Consumer::Onnx, "tf2onnx"),
        (Consumer::Tfjs, "its converter"),
        (Consumer::Xla, "jit_compile=True"),
    ];
    let consumers = consumers.into_iter().filter(|(consumer, _)| consumer.applies_to(model));
    let loaders = consumers.map(|(consumer, note)| loader(&consumer.to_string(), note, Some(consumer)));
    let releases = [(strict, Some(Target::Check(None)))].into_iter().chain(Release::all().rev().map(release));
    page.table(0, [either].into_iter().chain(loaders).chain(releases.filter(|_| !is_keras)));
    page
}
