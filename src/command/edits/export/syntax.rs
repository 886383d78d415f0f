//! Spells a picture in DOT and in Mermaid. Names come from a model, so they only ever appear as
//! escaped labels.

use std::fmt::Write;

use super::picture::{Arrow, Mark, Picture, Role};
use crate::report::printable;

/// With more arrows than this, Graphviz is told to settle for a rougher layout, or it takes minutes.
const CROWDED: usize = 400;

/// The end of a long name tells the most.
fn shortened(text: &str) -> String {
    const LONGEST: usize = 80;
    let text = printable(text);
    match text.char_indices().nth_back(LONGEST) {
        Some((start, _)) => format!("...{}", &text[start..]),
        None => text.into(),
    }
}

fn dot_text(text: &str) -> String {
    shortened(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// Mermaid reads HTML, Markdown and icons in labels, so all but plain characters become entities.
fn mermaid_text(text: &str) -> String {
    let mut out = String::new();
    for c in shortened(text).chars() {
        let follows_word = out.ends_with(char::is_alphanumeric);
        let is_plain = match c {
            // Elsewhere it may open emphasis.
            '_' => follows_word,
            // Elsewhere it may start a list. `direction TB` is a statement even inside quotes.
            ' ' => follows_word && !out.ends_with("direction"),
            c => c.is_alphanumeric() || "/.,?[]-".contains(c),
        };
        let _ = if is_plain { write!(out, "{c}") } else { write!(out, "#{};", u32::from(c)) };
    }
    if out.is_empty() { " ".into() } else { out }
}

/// Appends a line for each mark, indented by its depth.
fn write_marks(picture: &Picture, out: &mut String, spell: impl Fn(usize, &Mark) -> String) {
    let mut depth = 1;
    for (index, mark) in picture.marks.iter().enumerate() {
        depth -= usize::from(matches!(mark, Mark::Close));
        let _ = writeln!(out, "{}{}", "  ".repeat(depth), spell(index, mark));
        depth += usize::from(matches!(mark, Mark::Open(_)));
    }
}

pub fn dot(picture: &Picture) -> String {
    let mut out = String::from(concat!(
        "digraph model {\n",
        "  graph [fontname=Helvetica, fontsize=11, style=rounded, color=gray60, labeljust=l, newrank=true]\n",
        "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"rounded,filled\", fillcolor=white]\n",
        "  edge [fontname=Helvetica, fontsize=9, color=gray40, fontcolor=gray30]\n",
    ));
    if picture.arrows.len() > CROWDED {
        out += "  graph [nslimit=1, nslimit1=1, mclimit=0.1, splines=line]\n";
    }
    write_marks(picture, &mut out, |index, mark| match mark {
        Mark::Open(label) => format!("subgraph cluster_{index} {{ label=\"{}\"", dot_text(label)),
        Mark::Close => "}".into(),
        Mark::Box(id) => {
            let label =
                Vec::from_iter(picture.boxes[*id].lines.iter().map(|line| dot_text(line))).join("\\n");
            let look = match picture.boxes[*id].role {
                Role::Op => "",
                Role::Source => ", fillcolor=gray92",
                Role::Scope => ", shape=folder, style=filled, fillcolor=aliceblue",
                Role::Focus => ", fillcolor=lightyellow, penwidth=2",
                Role::Outside => ", style=\"rounded,dashed\", fontcolor=gray40",
            };
            format!("n{id} [label=\"{label}\"{look}]")
        }
    });
    for Arrow { from, to, label } in &picture.arrows {
        let look =
            if label.is_empty() { "style=dashed".into() } else { format!("label=\" {}\"", dot_text(label)) };
        let _ = writeln!(out, "  n{from} -> n{to} [{look}]");
    }
    out + "}\n"
}

/// Why Mermaid, with its default settings, would refuse a diagram.
pub fn past_mermaid_limits(picture: &Picture, text: &str) -> Option<&'static str> {
    (picture.arrows.len() > 500 || text.len() > 50_000).then_some(
        "Mermaid's default limits are 500 edges and 50,000 characters; export a smaller part, or use --dot.",
    )
}

pub fn mermaid(picture: &Picture) -> String {
    let mut out = String::from("flowchart TD\n");
    write_marks(picture, &mut out, |index, mark| match mark {
        Mark::Open(label) => format!("subgraph s{index} [\"{}\"]", mermaid_text(label)),
        Mark::Close => "end".into(),
        Mark::Box(id) => {
            let label =
                Vec::from_iter(picture.boxes[*id].lines.iter().map(|line| mermaid_text(line))).join("<br/>");
            let (open, close) = match picture.boxes[*id].role {
                Role::Op => ("(", ")"),
                Role::Source => ("([", "])"),
                Role::Scope => ("[[", "]]"),
                Role::Focus => ("(", "):::focus"),
                Role::Outside => ("(", "):::outside"),
            };
            format!("n{id}{open}\"{label}\"{close}")
        }
    });
    for Arrow { from, to, label } in &picture.arrows {
        let link = if label.is_empty() { "-.->".into() } else { format!("-->|\"{}\"|", mermaid_text(label)) };
        let _ = writeln!(out, "  n{from} {link} n{to}");
    }
    out + "  classDef focus stroke-width:3px\n  classDef outside stroke-dasharray:4\n"
}
