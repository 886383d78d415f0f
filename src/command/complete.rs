//! Completion of a session's command line, driven by the command table.

use std::path::Path;

use clap::Arg;

use super::session::{escape, expand_home, last_command};
use super::{Location, Workspace, entries, find_entry};
use crate::graph::{Entry, Graph};
use crate::schema::{Release, op_names};
use crate::sort::SharedSort;

/// Nobody reads more candidates than this.
const MOST: usize = 200;
/// The layers of this many nodes are found between two keys.
const QUICKLY_ARRANGED: usize = 50_000;

/// What the word at the end of a line could become.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Completion {
    /// The offset at which the word starts.
    pub start: usize,
    /// Whole replacements for it, sorted and escaped. One that ends in `/` can be completed further.
    pub candidates: Vec<String>,
}

impl Completion {
    /// The longest start that all the candidates share.
    pub fn common_prefix(&self) -> &str {
        self.candidates.iter().map(String::as_str).reduce(shared_start).unwrap_or_default()
    }

    /// Whether there may be more candidates than are listed.
    pub(crate) fn is_cut(&self) -> bool {
        self.candidates.len() >= MOST
    }
}

fn shared_start<'a>(a: &'a str, b: &str) -> &'a str {
    &a[..a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count())]
}

/// `str::starts_with` calls `memcmp`, which costs far more for a million short names.
fn starts_with(text: &str, start: &str) -> bool {
    text.len() >= start.len() && std::iter::zip(text.bytes(), start.bytes()).all(|(a, b)| a == b)
}

/// Collects the candidates that start with a word.
struct Matches<'a> {
    word: &'a str,
    found: Vec<String>,
    shared: usize,
}

impl Matches<'_> {
    /// Offers `lead + middle + tail`, where the word starts with `lead`.
    fn offer(&mut self, lead: &str, middle: &str, tail: &str) {
        let typed = &self.word[lead.len()..];
        let fits = starts_with(middle, typed)
            || typed.strip_prefix(middle).is_some_and(|rest| tail.starts_with(rest));
        if !fits {
            return;
        }
        // Past the limit, keep only those without which the rest would seem to share more than they do.
        let shared = self
            .found
            .first()
            .map_or(usize::MAX, |first| shared_start(first.get(lead.len()..).unwrap_or(""), middle).len());
        if self.found.len() < MOST || shared < self.shared {
            self.shared = self.shared.min(shared);
            self.found.push([lead, middle, tail].concat());
        }
    }

    fn all<S: AsRef<str>>(&mut self, names: impl IntoIterator<Item = S>) {
        names.into_iter().for_each(|name| self.offer("", name.as_ref(), ""));
    }
}

/// Completes the last word of `line`, which is the text before the cursor.
pub fn complete(workspace: &Workspace, line: &str) -> Completion {
    let mut typed = last_command(line);
    let (mut start, last) = typed.pop().unwrap_or_default();
    let words: Vec<_> = typed.iter().map(|word| word.1.as_str()).collect();
    let mut word = last.as_str();
    let parser = words.first().and_then(|name| find_entry(name)).map(|entry| entry.parser([]));
    let arg = parser.as_ref().and_then(|parser| expected_arg(parser, &words[1..]));
    let value_name =
        arg.and_then(Arg::get_value_names).and_then(<[_]>::first).map_or("", |name| name.as_str());
    if arg.is_some_and(|arg| arg.get_value_delimiter().is_some()) {
        word = word.rsplit(',').next().unwrap_or(word);
        start += line[start..].rfind(',').map_or(0, |comma| comma + 1);
    }

    let mut matches = Matches { word, found: Vec::new(), shared: usize::MAX };
    let graph = workspace.graph().ok();
    match (&parser, value_name) {
        _ if words.is_empty() => matches.all(entries().map(|entry| entry.name)),
        _ if words.last().is_some_and(|word| word.starts_with('>')) => files(&mut matches),
        (Some(parser), _) if word.starts_with('-') => {
            matches.all(
                parser
                    .get_arguments()
                    .filter(|arg| !arg.is_hide_set())
                    .filter_map(Arg::get_long)
                    .map(|long| format!("--{long}")),
            );
        }
        (_, "COMMAND") => matches.all(entries().map(|entry| entry.name)),
        (_, "FILE" | "MODEL" | "PATH" | "OTHER") => files(&mut matches),
        (_, "OP") => {
            matches.all(graph.iter().flat_map(|graph| graph.ops()).map(|op| &op.name));
            if matches.found.is_empty() || (words[0] == "op" && !word.is_empty()) {
                matches.all(op_names());
            }
        }
        (_, "RELEASE") => matches.all(Release::all().map(|release| release.to_string())),
        (_, "CODE" | "warnings|CODE") => {
            matches.all(crate::check::rules().map(|rule| rule.code).chain(value_name.strip_suffix("|CODE")))
        }
        (_, "SIGNATURE") => {
            matches.all(workspace.model().iter().flat_map(|model| model.signatures()).map(|(key, _)| key))
        }
        (_, "LAYER") => {
            if let Ok(anatomy) = workspace.anatomy() {
                matches.all(anatomy.rows().iter().map(|&row| anatomy.name(row)));
                matches.all(anatomy.layers().filter(|_| !word.is_empty()).map(|(_, layer)| &layer.name));
            }
        }
        (_, "NODE" | "TENSOR" | "SCOPE" | "PATTERN" | "OLD=NEW") => {
            if let Some(graph) = graph {
                names(workspace, graph, value_name == "SCOPE", &mut matches);
            }
            // The graph's own names go first, and finding layers takes a while in a large one.
            if matches.found.is_empty()
                && !word.is_empty()
                && graph.is_some_and(|graph| graph.len() <= QUICKLY_ARRANGED)
                && let Ok(anatomy) = workspace.anatomy()
            {
                let layers = || anatomy.layers().map(|(_, layer)| layer);
                matches.all(layers().map(|layer| &layer.name));
                matches.all(
                    layers()
                        .filter(|_| words[0] == "tensor")
                        .flat_map(|layer| &layer.weights)
                        .map(|weight| &weight.name),
                );
            }
            if value_name == "TENSOR" && words[0] != "eval" {
                matches.all(
                    workspace
                        .model()
                        .iter()
                        .flat_map(|model| model.variables())
                        .map(|variable| &variable.name),
                );
            }
        }
        _ => matches.all(arg.map(Arg::get_possible_values).iter().flatten().map(|value| value.get_name())),
    }
    let mut candidates: Vec<_> = matches.found.iter().map(|found| escape(found)).collect();
    candidates.shared_sort();
    candidates.dedup();
    Completion { start, candidates }
}

/// The argument that the next word would be a value of.
fn expected_arg<'p>(parser: &'p clap::Command, words: &[&str]) -> Option<&'p Arg> {
    let is_spelled = |arg: &Arg, word: &str| match word.strip_prefix("--") {
        Some(long) => arg.get_long() == Some(long),
        None => word.len() == 2 && word.chars().nth(1) == arg.get_short(),
    };
    let (mut option, mut position) = (None, 0);
    for word in words {
        match option.take() {
            Some(_) => {}
            None if word.starts_with('-') => {
                option = parser
                    .get_arguments()
                    .find(|arg| is_spelled(arg, word) && arg.get_action().takes_values())
            }
            None => position += 1,
        }
    }
    let repeats = |arg: &&Arg| matches!(arg.get_action(), clap::ArgAction::Append);
    option
        .or_else(|| parser.get_positionals().nth(position))
        .or_else(|| parser.get_positionals().last().filter(repeats))
}

/// One level of the name tree, or the functions after an `@`.
fn names(workspace: &Workspace, graph: &Graph, only_scopes: bool, matches: &mut Matches) {
    let word = matches.word;
    if let Some((name, _)) = word.rsplit_once('@') {
        let holding =
            graph.functions().filter(|body| only_scopes || name.is_empty() || body.find(name).is_some());
        return holding
            .filter_map(|body| body.name())
            .for_each(|function| matches.offer(&word[..=name.len()], function, ""));
    }
    let folder = &word[..word.rfind('/').map_or(0, |slash| slash + 1)];
    let (scopes, here) = (graph.scopes(), workspace.navigation.location.join(folder).scope(graph));
    let is_call = |node| graph.functions().len() > 0 && !graph.node(node).kind().callees().is_empty();
    let top = Location::default().join(folder).scope(graph);
    for scope in [here, top.filter(|_| top != here)].into_iter().flatten() {
        for &entry in scopes.children(scope) {
            let label = scopes.label(entry);
            match entry {
                Entry::Scope(_) => matches.offer(folder, label, "/"),
                Entry::Node(_) if !starts_with(label, &word[folder.len()..]) => {}
                Entry::Node(node) if only_scopes && !is_call(node) => {}
                Entry::Node(_) => matches.offer(folder, label, ""),
            }
        }
        if !matches.found.is_empty() {
            return;
        }
    }
    // Nothing at the top level fits, so the name may be inside a function.
    if !only_scopes && !word.is_empty() {
        let inside = graph.functions().flat_map(|body| body.nodes());
        matches.all(inside.filter(|node| node.name().starts_with(word)).map(|node| node.full_name()));
    }
}

fn files(matches: &mut Matches) {
    let word = matches.word;
    let folder = &word[..word.rfind('/').map_or(0, |slash| slash + 1)];
    let path = expand_home(folder);
    for entry in
        Path::new(if folder.is_empty() { "." } else { &path }).read_dir().into_iter().flatten().flatten()
    {
        let name = entry.file_name();
        if let Some(name) =
            name.to_str().filter(|name| !name.starts_with('.') || word[folder.len()..].starts_with('.'))
        {
            matches.offer(folder, name, if entry.path().is_dir() { "/" } else { "" });
        }
    }
    if word.starts_with(':') {
        matches.all(crate::samples::SAMPLES.map(|sample| sample.0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{run, workspace};

    #[test]
    fn each_kind_of_word_completes() {
        let mut workspace = workspace(
            "net/a = Neg()\n net/sub/b = Neg()\n next = NoOp()\n def f() -> () {\n inner = NoOp()\n }",
        );
        for (line, want) in [
            ("summary; sig", "signatures"),
            ("node ne", "net/ next"),
            ("path next net/", "net/a net/sub/"),
            ("cd net/", "net/sub/"),
            ("node inn", "inner@f"),
            ("check --ta", "--target"),
            ("check --target 1", "1.15"),
            ("find --op NoOp,N", "Neg NoOp"),
            ("source Cargo.t", "Cargo.toml"),
        ] {
            assert_eq!(complete(&workspace, line).candidates.join(" "), want, "{line}");
        }
        run(&mut workspace, "cd net/sub");
        assert_eq!(
            complete(&workspace, "node ../"),
            Completion { start: 5, candidates: vec!["../a".into(), "../sub/".into()] }
        );
    }

    #[test]
    fn a_path_with_spaces_completes_however_it_is_quoted() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(folder.path().join("my models/the one")).unwrap();
        let root = folder.path().display();
        let want = [format!(r"{root}/my\ models/the\ one/")];
        for line in [format!(r"open {root}/my\ models/"), format!("open '{root}/my models/the o")] {
            assert_eq!(
                complete(&Workspace::default(), &line),
                Completion { start: 5, candidates: want.to_vec() }
            );
        }
    }

    #[test]
    fn a_capped_list_keeps_the_true_common_prefix() {
        let workspace =
            workspace(&(0..2000).rev().map(|index| format!("n{index:04} = NoOp()\n")).collect::<String>());
        let completion = complete(&workspace, "node n");
        assert!(completion.is_cut() && completion.candidates.len() < MOST + 10);
        assert_eq!(completion.common_prefix(), "n");
    }
}
