//! What the mouse does.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::explorer::Explorer;
use super::keys::{Action, Motion};
use super::views::graph::DIAGRAM;
use super::views::{Effect, Tab};
use super::{frame, paint};
use crate::layout::Heading;

const LINES_PER_NOTCH: i32 = 3;

impl Explorer {
    pub(super) fn point(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let is_click = mouse.kind == MouseEventKind::Down(MouseButton::Left);
        let wheel = match mouse.kind {
            MouseEventKind::ScrollUp => Some(Heading::Up),
            MouseEventKind::ScrollDown => Some(Heading::Down),
            MouseEventKind::ScrollLeft => Some(Heading::Left),
            MouseEventKind::ScrollRight => Some(Heading::Right),
            _ => None,
        };
        let steps =
            wheel.into_iter().flat_map(|heading| (0..LINES_PER_NOTCH).map(move |_| Motion::Step(heading)));
        let within = |area: Rect| area.contains(at).then(|| (at.x - area.x, at.y - area.y));
        let layout = self.layout();
        let Some(session) = &mut self.session else { return };
        let dragged_from = self.drag.take().filter(|_| matches!(mouse.kind, MouseEventKind::Drag(_)));
        if let Some(prompt) = &self.prompt {
            if let Some((_, line)) = within(paint::inside(layout.matches)).filter(|_| is_click) {
                let is_again = session.search.list.click(line.into(), session.search.matches.best.len());
                prompt.preview(session);
                if is_again {
                    self.close_prompt(true);
                }
            }
            steps.for_each(|motion| self.move_in_prompt(motion));
        } else if let Some(popup) = &mut self.popup {
            steps.for_each(|motion| popup.page.go(motion));
            let target = within(paint::inside(popup.area))
                .filter(|_| is_click)
                .and_then(|(_, line)| popup.page.click(line.into()));
            if target.is_some() || is_click && !popup.area.contains(at) {
                self.close_popup();
            }
            self.take_effect(target.map(Effect::Go));
        } else if let Some((x, y)) = dragged_from {
            session.views.graph.pan((i32::from(x) - i32::from(at.x), i32::from(y) - i32::from(at.y)));
            self.drag = Some((at.x, at.y));
        } else if let Some(tab) =
            frame::tab_labels(layout.tabs, session.tab).into_iter().find(|label| label.2.contains(at))
        {
            if is_click {
                (session.tab, session.jumps) = (tab.0, 0);
            }
        } else {
            let hit = |(pane, (area, is_shown)): (usize, (Rect, bool))| {
                Some((pane, within(paint::inside(area)).filter(|_| is_shown)?))
            };
            let Some((mut pane, place)) = session.panes(layout.view).into_iter().enumerate().find_map(hit)
            else {
                return;
            };
            let view = session.views.get(session.tab);
            let is_diagram = (session.tab, pane) == (Tab::Graph, DIAGRAM);
            match wheel {
                Some(heading) if is_diagram => {
                    _ = view.act(&session.context, &mut pane, Action::Pan(heading))
                }
                Some(_) => {
                    steps.for_each(|motion| _ = view.act(&session.context, &mut pane, Action::Move(motion)))
                }
                None if is_click => {
                    session.focus[session.tab as usize] = pane;
                    self.drag = is_diagram.then_some((at.x, at.y));
                    let effect = view.click(&session.context, pane, place);
                    self.take_effect(effect);
                }
                None => {}
            }
        }
    }
}
