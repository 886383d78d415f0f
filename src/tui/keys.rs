//! The one table of keys, from which their handling, the help and the hint line all follow.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::views::Tab;
use crate::layout::Heading;

/// A way to move a cursor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Motion {
    Step(Heading),
    /// By this many half pages.
    Leap(isize),
    First,
    Last,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Move(Motion),
    Pan(Heading),
    Open,
    Leave,
    Toggle,
    PickInput,
    PickConsumer,
    ShowWeight,
    ShowNode,
    ToggleControl,
    ToggleCompact,
    /// By this many levels towards the finest.
    Detail(isize),
    Trace,
    Colour,
    Largest,
    Run,
    ShowValues,
    NextDifference(isize),
    CutAfter,
    CutBefore,
    Mend,
    Undo,
    Sort,
    ToggleMap,
    Slice(isize),
    TurnAxes,
    NextFault(isize),
    Show(Tab),
    Pane(isize),
    Enlarge,
    History(isize),
    Search,
    NextMatch(isize),
    Functions,
    Check,
    Command,
    Copy,
    Reload,
    ToggleMouse,
    Redraw,
    Suspend,
    Help,
    Escape,
    Interrupt,
    Quit,
}

impl Action {
    /// Whether it must wait for a running command, which may be writing a file.
    pub fn starts_work(self) -> bool {
        matches!(
            self,
            Self::Quit
                | Self::Command
                | Self::Run
                | Self::ShowValues
                | Self::CutAfter
                | Self::CutBefore
                | Self::Mend
                | Self::Undo
        )
    }

    /// Whether it acts on what is drawn, and so must wait for that to be laid out.
    pub fn needs_layout(self) -> bool {
        use Action::*;
        matches!(self, Move(_) | Open | Leave | Toggle | Largest | Trace | CutAfter | CutBefore)
            || matches!(self, PickInput | PickConsumer | ShowWeight | ShowValues | Command | Copy)
    }
}

/// Where a key applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Graph,
    Tensors,
    Ops,
    Moving,
    Everywhere,
}

/// Related actions, each with its keys, and the words for them.
pub(super) struct Binding {
    pub mode: Mode,
    /// Keys are separated by spaces; the first of each action is the one hinted.
    pub keys: &'static [(&'static str, Action)],
    /// Empty to stay out of the hint line, unless a view asks for it.
    pub hint: &'static str,
    pub help: &'static str,
}

const fn bind(
    mode: Mode,
    keys: &'static [(&'static str, Action)],
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { mode, keys, hint, help }
}

/// In the order of the hint line, which has them after the view's own, as far as they fit.
#[rustfmt::skip]
pub(super) static BINDINGS: &[Binding] = {
    use {Action::*, Heading::*, Mode::*, Motion::*};
    &[
        bind(Moving, &[("↑ k", Move(Step(Up))), ("↓ j", Move(Step(Down)))], "", "move; among boxes, walk along an edge"),
        bind(Moving, &[("← h", Move(Step(Left))), ("→ l", Move(Step(Right)))], "", "move sideways; among rows, close and open"),
        bind(Moving, &[("PgUp", Move(Leap(-2))), ("PgDn", Move(Leap(2)))], "", "move by a page"),
        bind(Moving, &[("Ctrl-u", Move(Leap(-1))), ("Ctrl-d", Move(Leap(1)))], "", "move by half a page"),
        bind(Moving, &[("g Home", Move(First)), ("G End", Move(Last))], "", "go to the start or the end"),
        bind(Moving, &[("Enter", Open)], "open", "open a block, a scope or a call, or follow a line"),
        bind(Moving, &[("Tab", Pane(1))], "pane", "next pane"),
        bind(Moving, &[("Shift-Tab", Pane(-1))], "", "previous pane"),
        bind(Graph, &[("<", Detail(-1)), (">", Detail(1))], "", "show less or more detail: outline, layers, ops, all"),
        bind(Graph, &[("u Backspace", Leave)], "", "close the block or the scope, or return to the caller"),
        bind(Graph, &[("C", Colour)], "", "colour by MACs, parameters, bytes or activation memory"),
        bind(Graph, &[("m", Largest)], "", "go to what has the most of that, and then the next"),
        bind(Everywhere, &[("r", Run)], "", "run the model, and colour by time, values, dead units or NaNs"),
        bind(Graph, &[("V", ShowValues)], "", "show the values that leave the selection in that run"),
        bind(Graph, &[("t", Trace)], "", "light what the selection depends on; again, what it feeds"),
        bind(Graph, &[("d", NextDifference(1)), ("D", NextDifference(-1))], "", "after :diff, next or previous difference"),
        bind(Graph, &[("x", CutAfter), ("X", CutBefore)], "", "cut off all after the selection, or all before it"),
        bind(Everywhere, &[("/", Search)], "search", "search nodes, with op: dtype: attr: device: filters; or filter a list"),
        bind(Tensors, &[("s", Sort)], "sort", "sort by size, name, file order or bad values"),
        bind(Tensors, &[("m", ToggleMap)], "map/values", "switch between the heat map and the values"),
        bind(Tensors, &[(", <", Slice(-1)), (". >", Slice(1))], "slice", "previous or next slice of the other axes"),
        bind(Tensors, &[("x", TurnAxes)], "axes", "show another pair of axes"),
        bind(Tensors, &[("w", ShowNode)], "node", "go to the tensor's node"),
        bind(Ops, &[("s", Sort)], "sort", "sort by count or by name"),
        bind(Everywhere, &[(":", Command)], "command", "run any REPL command; Tab completes, and . is the selection"),
        bind(Graph, &[("z", ToggleCompact)], "", "switch between rows and boxes, or full and one-line boxes"),
        bind(Moving, &[("[ H", History(-1)), ("] L", History(1))], "back, forward", "go back or forward"),
        bind(Everywhere, &[("v", Check)], "check", "check the model for one loader, or one TensorFlow release"),
        bind(Everywhere, &[("f", Functions)], "functions", "pick a function"),
        bind(Graph, &[("Space", Toggle)], "", "open or close a block or a scope in place"),
        bind(Graph, &[("i", PickInput), ("o", PickConsumer)], "in, out", "pick any input or consumer, drawn or not"),
        bind(Graph, &[("w", ShowWeight)], "", "show the selection's weights, or its dumped value"),
        bind(Graph, &[("c", ToggleControl)], "", "at the level all, hide or show control edges"),
        bind(Graph, &[("Shift-↑", Pan(Up)), ("Shift-↓", Pan(Down))], "", "scroll the diagram"),
        bind(Graph, &[("Shift-←", Pan(Left)), ("Shift-→", Pan(Right))], "", "scroll it sideways"),
        bind(Moving, &[("1", Show(Tab::Overview)), ("2", Show(Tab::Graph)), ("3", Show(Tab::Problems)),
                       ("4", Show(Tab::Tensors)), ("5", Show(Tab::Ops))], "", "switch view"),
        bind(Moving, &[("+", Enlarge)], "", "give the pane the whole screen, or undo that"),
        bind(Everywhere, &[("n", NextMatch(1)), ("N", NextMatch(-1))], "", "next or previous match"),
        bind(Everywhere, &[("e", NextFault(1)), ("E", NextFault(-1))], "", "next or previous node with a problem"),
        bind(Everywhere, &[("F", Mend)], "", "apply the fix that the selected problem offers"),
        bind(Everywhere, &[("U", Undo)], "", "undo the last edit"),
        bind(Everywhere, &[("y", Copy)], "copy", "copy the name or the line, also over SSH"),
        bind(Everywhere, &[("R", Reload)], "", "read the model again"),
        bind(Everywhere, &[("M", ToggleMouse)], "", "leave the mouse to the terminal, or take it back"),
        bind(Everywhere, &[("Ctrl-l", Redraw)], "", "redraw"),
        bind(Everywhere, &[("Ctrl-z", Suspend)], "", "suspend"),
        bind(Everywhere, &[("Esc", Escape)], "", "back out, or return from a jump; never quits"),
        bind(Everywhere, &[("Ctrl-c", Interrupt)], "", "stop running work, or else quit"),
        bind(Everywhere, &[("? F1", Help)], "help", "show this help"),
        bind(Everywhere, &[("q", Quit)], "quit", "quit"),
    ]
};

impl Binding {
    pub fn applies(&self, tab: Tab) -> bool {
        match self.mode {
            Mode::Graph => tab == Tab::Graph,
            Mode::Tensors => tab == Tab::Tensors,
            Mode::Ops => tab == Tab::Ops,
            Mode::Moving | Mode::Everywhere => true,
        }
    }

    /// The `nth` key of each of its actions; empty if they have no more.
    pub fn spelling(&self, nth: usize) -> String {
        self.keys.iter().filter_map(|(keys, _)| keys.split(' ').nth(nth)).collect::<Vec<_>>().join(" ")
    }
}

/// A key as the table spells it.
fn name(key: KeyEvent) -> Option<String> {
    let base = match key.code {
        KeyCode::Char(' ') => "Space",
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => {
            return Some(format!("Ctrl-{c}"));
        }
        KeyCode::Char(c) => return Some(c.into()),
        KeyCode::F(number) => return Some(format!("F{number}")),
        KeyCode::BackTab => return Some("Shift-Tab".into()),
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::PageUp => "PgUp",
        KeyCode::PageDown => "PgDn",
        KeyCode::Home => "Home",
        KeyCode::End => "End",
        KeyCode::Enter => "Enter",
        KeyCode::Tab => "Tab",
        KeyCode::Backspace => "Backspace",
        KeyCode::Esc => "Esc",
        _ => return None,
    };
    Some(format!("{}{base}", if key.modifiers.contains(KeyModifiers::SHIFT) { "Shift-" } else { "" }))
}

pub(super) fn action(key: KeyEvent, tab: Tab) -> Option<Action> {
    let name = name(key)?;
    let mut bound = BINDINGS.iter().filter(|binding| binding.applies(tab)).flat_map(|binding| binding.keys);
    bound.find(|(keys, _)| keys.split(' ').any(|key| key == name)).map(|&(_, action)| action)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_meanings_in_one_view() {
        for tab in Tab::ALL {
            let bound =
                BINDINGS.iter().filter(|binding| binding.applies(tab)).flat_map(|binding| binding.keys);
            let mut seen = foldhash::HashSet::default();
            for key in bound.flat_map(|(keys, _)| keys.split(' ')) {
                assert!(seen.insert(key), "{key} in {tab:?}");
            }
        }
    }
}
