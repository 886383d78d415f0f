//! The list of keys that `?` shows.

use super::keys::{BINDINGS, Mode};
use super::page::Page;
use super::views::Tab;
use crate::catalog::Category;
use crate::layout::tone_of;
use crate::report::Tone;

/// The keys that work in a view.
pub(super) fn help_page(tab: Tab, width: usize) -> Page {
    let mut page = Page::default();
    let margin = if width < 60 { 8 } else { 21 };
    let entry = |page: &mut Page, keys: &str, help| {
        page.labelled(
            width,
            None,
            (Tone::Type, &format!(" {}", keys.trim_end())),
            margin,
            (Tone::Plain, help),
        );
    };
    let sections = [
        (Mode::Graph, "Graph"),
        (Mode::Tensors, "Tensors"),
        (Mode::Ops, "Ops"),
        (Mode::Moving, "Moving"),
        (Mode::Everywhere, "Everywhere"),
    ];
    for (mode, title) in sections {
        let bindings: Vec<_> =
            BINDINGS.iter().filter(|binding| binding.mode == mode && binding.applies(tab)).collect();
        if !bindings.is_empty() {
            page.heading(title);
        }
        for binding in bindings {
            entry(&mut page, &format!("{}  {}", binding.spelling(0), binding.spelling(1)), binding.help);
        }
    }
    if tab == Tab::Graph {
        page.heading("In rows");
        let signs = [
            ("○  ●  ◆  ≡", "an input; a layer, a block or an op; a result; a repeat"),
            ("├─●  ●─╯", "a row reads a rail that goes on; a rail ends in a row"),
            ("← name  → 3 more", "edges that there is no room to draw"),
            ("↻", "a loop's state; the frame's foot says what feeds it back"),
        ];
        signs.into_iter().for_each(|(sign, meaning)| entry(&mut page, sign, meaning));
        page.heading("In boxes");
        let signs = [
            ("▸ name", "a block, a scope or a call, which Enter opens"),
            ("Conv2D +1", "a scope's main op, and how many more it has"),
            ("⟨3×3×64×64⟩ ⟨=0.5⟩", "weights and constants that the box reads"),
            ("+12", "on a border: neighbours whose edges are not drawn"),
            ("╎  ▲", "a control edge; an edge that runs back up a loop"),
            ("in 0  ⇒ out 0", "a function's argument, and what it returns"),
        ];
        signs.into_iter().for_each(|(sign, meaning)| entry(&mut page, sign, meaning));
        let colours = [
            (Category::Convolution, "weights"),
            (Category::Normalization, "norm"),
            (Category::Activation, "activation"),
            (Category::Pooling, "pool"),
            (Category::ControlFlow, "control flow"),
            (Category::Other, "arithmetic"),
            (Category::Layout, "layout"),
        ];
        page.phrases(width, None, colours.map(|(category, word)| vec![(tone_of(category), word.into())]));
    }
    page
}
