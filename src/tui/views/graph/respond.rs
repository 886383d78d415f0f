//! What keys do in the graph, and which of them matter for the selection.

use super::paints::Colouring;
use super::{Context, DETAILS, DIAGRAM, Effect, GraphView, TREE, Target, about, acts, picks};
use crate::graph::{Entry, Node};
use crate::layout::{Direction, Folding, Heading, Item, Level, Structure, Subject};
use crate::tui::edits::KeyEdit;
use crate::tui::keys::{Action, Motion};
use crate::tui::page::{self, Page};
use crate::tui::views::{act_on_page, problems};

const NOT_YET: Effect = Effect::Say("The layers are still being found");

impl GraphView {
    pub(super) fn select(&mut self, context: &Context, subject: Subject) {
        match (subject, &context.structure) {
            (Subject::Chart(item), Some(structure)) if self.is_chart() => self.place.select(structure, item),
            (Subject::Graph(entry), _) if !self.is_chart() => self.place.go(&context.analysis, entry),
            _ => {}
        }
    }

    pub(super) fn respond(&mut self, context: &Context, focus: &mut usize, action: Action) -> Option<Effect> {
        let subject = self.subject()?;
        let structure = context.structure.clone();
        let later = |work: fn(&Context, &Structure, Subject) -> Effect| {
            structure
                .clone()
                .map_or(NOT_YET, |own| Effect::later(move |context| work(context, &own, subject)))
        };
        match action {
            Action::Escape => *focus = DIAGRAM,
            Action::Detail(_) | Action::Colour | Action::Trace | Action::Largest if structure.is_none() => {
                return Some(NOT_YET);
            }
            Action::Detail(step) => return self.change_level(context, &*structure?, step),
            Action::Colour => {
                let before = self.paints.colouring;
                self.paints.next_colouring(context);
                let is_stuck = before.is_none() && self.paints.colouring.is_none();
                return is_stuck.then_some(Effect::Say("Nothing here has a known size or cost to colour by"));
            }
            Action::Trace => self.paints.next_trace(subject),
            Action::Largest => return self.go_to_largest(context),
            Action::ShowValues => return Some(later(acts::show_values)),
            Action::CutAfter => return Some(later(acts::cut_after)),
            Action::CutBefore => return Some(later(acts::cut_before)),
            Action::Mend => return Some(Effect::later(move |context| mend(context, subject))),
            Action::NextDifference(step) => return Some(self.next_difference(context, step > 0)),
            Action::Pan(heading @ (Heading::Up | Heading::Down)) if self.shows_rows() => {
                self.rows.scroll_by(if heading == Heading::Up { -3 } else { 3 });
            }
            Action::Pan(heading) => self.drawing.nudge(heading),
            Action::Move(_) | Action::Open if *focus == DETAILS => {
                return act_on_page(&mut self.details.page, action);
            }
            _ => {
                return match subject {
                    Subject::Chart(item) => self.respond_in_chart(context, item, focus, action),
                    Subject::Graph(entry) => self.respond_among_nodes(context, entry, focus, action),
                };
            }
        }
        None
    }

    fn change_level(&mut self, context: &Context, structure: &Structure, step: isize) -> Option<Effect> {
        let next =
            (self.place.folding.level as usize).checked_add_signed(step).and_then(|at| Level::ALL.get(at));
        match next {
            None if step > 0 => return Some(Effect::Say("This is every node")),
            Some(_) if !structure.has_layers => {
                return Some(Effect::Say("There are no layers: nothing computes a result"));
            }
            // Asking for less than the outline closes whatever has been opened in it.
            None => self.place.set_folding(&context.analysis, structure, Folding::new(Level::Outline)),
            Some(&level) => {
                let folding = Folding::fitted(structure, level, self.chart_height);
                self.place.set_folding(&context.analysis, structure, folding);
            }
        }
        None
    }

    fn go_to_largest(&mut self, context: &Context) -> Option<Effect> {
        let overlay = self.paints.overlay()?.clone();
        let found = match self.is_chart() {
            true => self.rows.go_to_largest().map(|(item, rank)| (item.into(), rank)),
            false => self.drawing.largest(&overlay),
        };
        let Some((subject, rank)) = found else {
            return Some(Effect::Say("Nothing here has any; C colours by something else"));
        };
        self.select(context, subject);
        let reading = overlay.read(subject);
        let share = overlay
            .scale
            .share(reading, overlay.total)
            .map_or(String::new(), |own| format!(", {own} of all"));
        let said = format!(
            "No. {} by {}: {}{share}. m goes to the next.",
            rank + 1,
            overlay.title,
            overlay.scale.text(reading)
        );
        Some(Effect::Arrive(Target::Nowhere, said))
    }

    fn next_difference(&mut self, context: &Context, is_forward: bool) -> Effect {
        if context.workspace.differences.is_some() {
            self.paints.colouring = Some(Colouring::Differences);
        } else if let Some(cause) =
            context.workspace.measured.as_ref().and_then(|run| self.show_run(context, run))
        {
            return Effect::Go(cause);
        }
        let is_chart = self.is_chart();
        let from = self
            .place
            .cursor
            .and_then(|cursor| context.analysis.outline.nodes_in(cursor).next())
            .map(Node::id);
        Effect::later(move |context| acts::next_difference(context, from, is_forward, is_chart))
    }

    /// Follows edges from box to box.
    fn walk(&self, motion: Motion) -> Option<Subject> {
        match (motion, page::distance(motion, self.drawing.boxes_high())) {
            (Motion::Step(heading), _) => self.drawing.walk(heading, 1),
            (_, steps) => {
                self.drawing.walk(if steps < 0 { Heading::Up } else { Heading::Down }, steps.unsigned_abs())
            }
        }
    }

    /// Closes the selected frame, or else whatever the selection is in.
    fn close_around(&mut self, structure: &Structure, item: Item, is_open: bool) -> Option<Effect> {
        let frames = is_open.then_some(item).into_iter().chain(self.rows.frames());
        let mut around = frames.chain(structure.ancestors(item));
        let Some(closed) = around.find(|&own| matches!(own, Item::Entry(_)) && structure.opens(own)) else {
            return Some(Effect::Say("This is the top of the model"));
        };
        drop(around);
        self.place.folding.close(closed);
        self.place.select(structure, closed);
        None
    }

    fn respond_in_chart(
        &mut self,
        context: &Context,
        item: Item,
        focus: &mut usize,
        action: Action,
    ) -> Option<Effect> {
        let structure = context.structure.as_ref()?;
        let is_open = self.rows.selected()?.1;
        let opens = structure.opens(item);
        let is_sideways = |side| action == Action::Move(Motion::Step(side)) && !self.is_boxed;
        let next = match action {
            Action::ToggleCompact => {
                self.is_boxed ^= true;
                None
            }
            Action::ToggleControl => {
                return Some(Effect::Say("Control edges are drawn at the level all; > goes there"));
            }
            Action::PickInput | Action::PickConsumer => {
                return self.pick_row(item, action == Action::PickInput);
            }
            Action::ShowWeight => return Some(show_weight_of(item)),
            _ if opens
                && !is_open
                && (matches!(action, Action::Open | Action::Toggle) || is_sideways(Heading::Right)) =>
            {
                self.place.folding.open(structure, item);
                Some(item)
            }
            Action::Open if !opens => {
                *focus = DETAILS;
                None
            }
            Action::Open | Action::Toggle | Action::Leave => {
                return self.close_around(structure, item, is_open);
            }
            _ if is_sideways(Heading::Left) && is_open && opens => {
                return self.close_around(structure, item, is_open);
            }
            _ if is_sideways(Heading::Left) => self.rows.frames().next(),
            _ if is_sideways(Heading::Right) && is_open => self.rows.go(Motion::Step(Heading::Down)),
            _ if is_sideways(Heading::Right) => None,
            Action::Move(motion) if !self.is_boxed || matches!(motion, Motion::First | Motion::Last) => {
                self.rows.go(motion)
            }
            Action::Move(motion) if let Some(Subject::Chart(next)) = self.walk(motion) => Some(next),
            _ => None,
        };
        next.into_iter().for_each(|next| self.place.select(structure, next));
        None
    }

    fn pick_row(&self, item: Item, is_input: bool) -> Option<Effect> {
        let chart = self.rows.chart()?.clone();
        Some(pick_neighbour(is_input, move |context| {
            let mut page = Page::default();
            if let Some(structure) = &context.structure {
                page.table_within(
                    page::UNWRAPPED,
                    0,
                    0,
                    about::neighbours(structure, &chart, item, is_input),
                );
            }
            page
        }))
    }

    fn respond_among_nodes(
        &mut self,
        context: &Context,
        entry: Entry,
        focus: &mut usize,
        action: Action,
    ) -> Option<Effect> {
        let analysis = &context.analysis;
        match (action, entry) {
            (Action::ToggleControl, _) => self.drawing.style.hides_control ^= true,
            (Action::ToggleCompact, _) => self.drawing.style.is_compact ^= true,
            (Action::PickInput | Action::PickConsumer, _) => {
                let is_input = action == Action::PickInput;
                let open = self.place.open.clone();
                return Some(pick_neighbour(is_input, move |context| {
                    picks::neighbours(&context.analysis, entry, is_input, &open)
                }));
            }
            (Action::ShowWeight, _) => {
                return Some(Effect::later(move |context| show_weight(context, entry)));
            }
            (Action::Toggle, Entry::Scope(scope)) => self.place.toggle(analysis, scope),
            (Action::Leave | Action::Toggle, _) => return self.place.leave(analysis),
            (Action::Open, Entry::Scope(scope)) if *focus == TREE => self.place.toggle(analysis, scope),
            (Action::Open, Entry::Scope(scope)) => self.place.descend(analysis, scope),
            (Action::Open, Entry::Node(node)) => match analysis.graph().node(node) {
                node if node.kind().callees().is_empty() => *focus = DETAILS,
                node => {
                    return Some(Effect::choice(
                        "Open which function?",
                        picks::calls(node),
                        "It calls nothing",
                    ));
                }
            },
            (Action::Move(motion), _) if *focus == TREE => self.tree.go(analysis, &mut self.place, motion),
            (Action::Move(motion @ (Motion::First | Motion::Last)), _) => {
                let outline = &analysis.outline;
                self.place.step_to(outline.end_of(
                    outline.body(entry),
                    motion == Motion::Last,
                    &self.place.open,
                )?);
            }
            (Action::Move(motion), _) if let Some(Subject::Graph(next)) = self.walk(motion) => {
                self.place.step_to(next)
            }
            _ => {}
        }
        None
    }

    /// What Enter does to the selection; empty if that is too little to mention.
    fn word_for_enter(&self, context: &Context) -> &'static str {
        match (self.subject(), &context.structure) {
            (Some(Subject::Chart(item)), Some(structure)) if structure.opens(item) => {
                if self.rows.selected().is_some_and(|selected| selected.1) { "close" } else { "open" }
            }
            (Some(Subject::Graph(Entry::Scope(_))), _) => "open",
            (Some(Subject::Graph(Entry::Node(node))), _)
                if !context.analysis.graph().node(node).kind().callees().is_empty() =>
            {
                "open"
            }
            _ => "",
        }
    }

    pub(super) fn keys_that_matter(&self, context: &Context, pane: usize) -> Vec<(Action, &'static str)> {
        let Some(subject) = self.subject() else { return Vec::new() };
        let can_mend = match self.place.cursor {
            Some(Entry::Node(node)) => context.faults.of(node).take(16).any(KeyEdit::can_mend),
            _ => false,
        };
        let trace = match self.paints.traced.filter(|traced| traced.0 == subject) {
            None => "trace",
            Some((_, Direction::Upstream)) => "what it feeds",
            Some(_) => "end trace",
        };
        let has_fault = self.paints.fault(context, subject).is_some();
        let is_inside = !self.is_chart() || self.rows.frames().next().is_some();
        let is_measured =
            self.most() > 0 && matches!(self.paints.colouring, None | Some(Colouring::Measure(_)));
        let all = [
            (can_mend, Action::Mend, "fix"),
            (context.workspace.differences.is_some(), Action::NextDifference(1), "difference"),
            (true, Action::Open, if pane == DETAILS { "follow" } else { self.word_for_enter(context) }),
            (pane == DETAILS, Action::Escape, "back"),
            (has_fault && !can_mend, Action::NextFault(1), "problem"),
            (true, Action::Detail(1), "detail"),
            (true, Action::Colour, "colour"),
            (is_measured, Action::Largest, "most"),
            (context.workspace.measured.is_some(), Action::ShowValues, "values"),
            (context.workspace.measured.is_none(), Action::Run, "run"),
            (true, Action::Trace, trace),
            (is_inside, Action::Leave, "up"),
            (
                true,
                Action::ToggleCompact,
                if self.shows_rows() {
                    "boxes"
                } else if self.is_chart() {
                    "rows"
                } else {
                    "zoom"
                },
            ),
            (true, Action::Search, "search"),
            (true, Action::Command, "command"),
            (true, Action::CutAfter, "cut"),
            (true, Action::ShowWeight, "weights"),
        ];
        all.into_iter().filter(|hint| hint.0).map(|(_, action, word)| (action, word)).collect()
    }
}

fn pick_neighbour(is_input: bool, list: impl FnOnce(&Context) -> Page + Send + 'static) -> Effect {
    let (title, if_none) =
        if is_input { ("Inputs", "It has no inputs") } else { ("Consumers", "Nothing uses it") };
    Effect::later(move |context| Effect::choice(title, list(context), if_none))
}

fn show_weight(context: &Context, entry: Entry) -> Effect {
    match entry {
        Entry::Node(node) if context.analysis.model().dumped_at(node).next().is_some() => {
            Effect::Go(Target::Tensor(node))
        }
        _ => Effect::choice("Weights", picks::weights(&context.analysis, entry), "It has no stored weights"),
    }
}

fn show_weight_of(item: Item) -> Effect {
    Effect::later(move |context| {
        let Some(structure) = &context.structure else { return NOT_YET };
        let weights = about::weights(context, structure, item);
        match structure.output(item).and_then(|port| port.source()) {
            Some(node) if weights.rows.is_empty() || matches!(item, Item::Op(_)) => {
                show_weight(context, Entry::Node(node))
            }
            _ => Effect::choice("Weights", weights, "It has no stored weights"),
        }
    })
}

fn mend(context: &Context, subject: Subject) -> Effect {
    let problems = |node| context.faults.of(node);
    match (subject, &context.structure) {
        (Subject::Graph(entry), _) => {
            problems::mend(context, context.analysis.outline.nodes_in(entry).map(Node::id).flat_map(problems))
        }
        (Subject::Chart(item), Some(structure)) => {
            problems::mend(context, about::nodes(structure, item).flat_map(problems))
        }
        (Subject::Chart(_), None) => NOT_YET,
    }
}
