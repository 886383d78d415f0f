//! Fuzzy search over every node, in functions too.
//!
//! The matcher is written here because it runs over a million names on every key. nucleo-matcher takes two to
//! eight times as long on short queries, and does not rank a whole name above one that only starts the same.

use rayon::prelude::*;

use crate::graph::{BodyId, Graph, Kind, NodeId};
use crate::schema::summarize_attr;
use crate::task::Task;

/// How many of the best matches are kept; all are counted.
const MOST_MATCHES: usize = 2000;
const CHUNK: usize = 16_384;

/// Text to look for. It ignores case unless it has a capital.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Pattern {
    text: Vec<u8>,
    folds_case: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), folds_case: !text.contains(char::is_uppercase) }
    }

    fn next(&self, wanted: u8, text: &[u8], from: usize) -> Option<usize> {
        let other = if self.folds_case { wanted.to_ascii_uppercase() } else { wanted };
        Some(from + memchr::memchr2(wanted, other, text.get(from..)?)?)
    }

    /// Where the last unbroken match starts.
    fn run_in(&self, text: &[u8]) -> Option<usize> {
        let Some(&first) = self.text.first() else { return Some(0) };
        let other = if self.folds_case { first.to_ascii_uppercase() } else { first };
        let starts = text.get(..(text.len() + 1).checked_sub(self.text.len())?)?;
        memchr::memrchr2_iter(first, other, starts).find(|&start| {
            let part = &text[start..start + self.text.len()];
            if self.folds_case { part.eq_ignore_ascii_case(&self.text) } else { part == self.text }
        })
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.run_in(text.as_bytes()).is_some()
    }

    /// The place of each byte, taking the first that fits.
    fn scattered<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Option<usize>> {
        self.text.iter().scan(0, move |from, &wanted| {
            Some(self.next(wanted, text, *from).inspect(|place| *from = place + 1))
        })
    }

    /// Less is better: whole parts of the name, then starts of words, then any run, then scattered letters.
    fn cost(&self, name: &[u8]) -> Option<u32> {
        if let Some(start) = self.run_in(name) {
            let before = name[..start].last();
            let after = name.get(start + self.text.len());
            let edge = |byte: Option<&u8>| match byte {
                None | Some(b'/') => 0,
                Some(byte) => 1 + u32::from(byte.is_ascii_alphanumeric()),
            };
            return Some(2 * edge(before) + edge(after));
        }
        let mut breaks = 0;
        let mut last = None;
        for place in self.scattered(name) {
            breaks += u32::from(last.is_some_and(|last| Some(last + 1) != place));
            last = Some(place?);
        }
        Some(8 + breaks)
    }

    fn places(&self, name: &[u8]) -> Vec<usize> {
        match self.run_in(name) {
            Some(start) => (start..start + self.text.len()).collect(),
            None => self.scattered(name).flatten().collect(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
enum Filter {
    Op(Pattern),
    DType(String),
    Attr(Pattern, Option<Pattern>),
    Device(Pattern),
}

/// Words that a name must all match, and filters.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Query {
    words: Vec<Pattern>,
    filters: Vec<Filter>,
    function: Pattern,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Matches {
    pub query: Query,
    /// The best first.
    pub best: Vec<NodeId>,
    pub count: usize,
}

impl Filter {
    fn admits(&self, kind: Kind) -> bool {
        match self {
            Self::Op(op) => op.is_in(kind.op()),
            Self::Device(device) => !kind.device().is_empty() && device.is_in(kind.device()),
            Self::DType(name) => kind.signature().is_some_and(|signature| {
                // A count can be huge, but the outputs of one arg are then all alike.
                signature.outputs.dtypes().take(256).any(|dtype| dtype.base().to_string().starts_with(name))
            }),
            Self::Attr(name, value) => kind.attrs().iter().any(|(key, held)| {
                name.is_in(key) && value.as_ref().is_none_or(|value| value.is_in(&summarize_attr(held)))
            }),
        }
    }
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let mut query = Self::default();
        for word in text.split_whitespace() {
            match word.split_once(':') {
                Some(("op", op)) => query.filters.push(Filter::Op(Pattern::new(op))),
                Some(("dtype", name)) => query.filters.push(Filter::DType(name.to_lowercase())),
                Some(("device", name)) => query.filters.push(Filter::Device(Pattern::new(name))),
                Some(("attr", attr)) => query.filters.push(match attr.split_once('=') {
                    Some((name, value)) => Filter::Attr(Pattern::new(name), Some(Pattern::new(value))),
                    None => Filter::Attr(Pattern::new(attr), None),
                }),
                _ => {
                    let (name, function) = word.split_once('@').unwrap_or((word, ""));
                    // A tensor's name, as pasted from an error, finds its node.
                    let slotless =
                        name.rsplit_once(':').filter(|(_, slot)| slot.bytes().all(|c| c.is_ascii_digit()));
                    let name = slotless.map_or(name, |(node, _)| node).trim_start_matches('^');
                    query.words.extend((!name.is_empty()).then(|| Pattern::new(name)));
                    if !function.is_empty() {
                        query.function = Pattern::new(function);
                    }
                }
            }
        }
        query
    }

    /// A name in pieces, each with whether it is part of the match.
    pub fn split<'a>(&self, name: &'a str) -> Vec<(bool, &'a str)> {
        let places: Vec<_> = self.words.iter().flat_map(|word| word.places(name.as_bytes())).collect();
        let chars: Vec<_> =
            name.char_indices().map(|(at, c)| (places.contains(&at), at, at + c.len_utf8())).collect();
        chars
            .chunk_by(|a, b| a.0 == b.0)
            .map(|run| (run[0].0, &name[run[0].1..run[run.len() - 1].2]))
            .collect()
    }

    /// Among matches that are as good as each other, those in less remote bodies come first.
    pub fn run(self, graph: &Graph, remoteness: impl Fn(BodyId) -> u8, task: &Task) -> Matches {
        let kinds = if self.filters.is_empty() { Vec::new() } else { graph.kinds().collect() };
        let admits =
            |&kind: &Kind| !task.is_cancelled() && self.filters.iter().all(|filter| filter.admits(kind));
        let admitted: Vec<_> = kinds.par_iter().map(admits).collect();
        let bodies = graph.bodies().filter(|body| self.function.is_in(body.name().unwrap_or("")));
        let chunks = bodies.flat_map(|body| {
            let ids = body.ids();
            let remoteness = remoteness(body.id());
            ids.clone().step_by(CHUNK).map(move |start| (remoteness, start..ids.end.min(start + CHUNK)))
        });
        let search = |(remoteness, ids): (u8, std::ops::Range<usize>)| {
            let rank = |index| {
                let node = Some(graph.node(NodeId::new(index)))
                    .filter(|node| self.filters.is_empty() || admitted[node.kind().id().index()])?;
                let name = node.name().as_bytes();
                let cost: u32 = self.words.iter().map(|word| word.cost(name)).sum::<Option<_>>()?;
                let length = if self.words.is_empty() { 0 } else { name.len().min(0xffff) as u64 };
                Some(
                    u64::from(cost.min(0xff)) << 56
                        | u64::from(remoteness) << 48
                        | length << 32
                        | index as u64,
                )
            };
            let ranks: Vec<_> = if task.is_cancelled() { Vec::new() } else { ids.filter_map(rank).collect() };
            (ranks.len(), best(ranks))
        };
        let (counts, ranks): (Vec<_>, Vec<_>) =
            chunks.collect::<Vec<_>>().into_par_iter().map(search).unzip();
        let mut ranks = best(ranks.concat());
        ranks.sort_unstable();
        let best = ranks.into_iter().map(|rank| NodeId::new(rank as u32 as usize)).collect();
        Matches { best, count: counts.into_iter().sum(), query: self }
    }
}

fn best(mut ranks: Vec<u64>) -> Vec<u64> {
    if ranks.len() > MOST_MATCHES {
        ranks.select_nth_unstable(MOST_MATCHES);
        ranks.truncate(MOST_MATCHES);
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(query: &str) -> Vec<String> {
        let graph = crate::testing::graph(
            "ids = Placeholder() dtype=int32
             a/convert/x = Cast(ids) SrcT=int32 DstT=float device='/gpu:0'
             a/conv = Neg(a/convert/x) T=float
             c/o/n/v = Neg(a/conv) T=float
             def f(x: float) -> (y: float = Conv:y:0) {
               Conv = Abs(x) T=float
             }",
        );
        let matches = Query::parse(query).run(&graph, |body| u8::from(body != BodyId::TOP), &Task::default());
        matches.best.iter().map(|&id| graph.node(id).full_name()).collect()
    }

    #[test]
    fn whole_names_come_before_runs_and_scattered_letters() {
        assert_eq!(found("conv"), ["a/conv", "Conv@f", "a/convert/x", "c/o/n/v"]);
        assert_eq!(found("Conv"), ["Conv@f"]);
        assert_eq!(found("conv:0@f"), ["Conv@f"]);
    }

    #[test]
    fn filters_narrow_by_what_a_node_is() {
        assert_eq!(found("op:neg a/"), ["a/conv"]);
        assert_eq!(found("dtype:int"), ["ids"]);
        assert_eq!(found("attr:srct=int32"), ["a/convert/x"]);
        assert_eq!(found("device:gpu"), ["a/convert/x"]);
    }

    #[test]
    fn matched_parts_split_at_characters() {
        assert_eq!(
            Query::parse("層b").split("a層xb"),
            [(false, "a"), (true, "層"), (false, "x"), (true, "b")]
        );
    }
}
