//! Ranges of values, written as for tfdbg.

use std::str::FromStr;

/// `[0, 1]` or `[[-inf, -1], [1, inf]]`: each range's ends, which belong to it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ranges(pub Vec<[f64; 2]>);

impl Ranges {
    pub(super) fn contains(&self, value: f64) -> bool {
        self.0.iter().any(|&[low, high]| (low..=high).contains(&value))
    }
}

impl FromStr for Ranges {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let end = |text: &str| text.trim_matches([' ', '[', ']']).parse::<f64>().ok();
        match text.split(',').map(end).collect::<Option<Vec<_>>>().as_deref().map(<[f64]>::as_chunks) {
            Some((pairs, [])) if pairs.iter().all(|[low, high]| low <= high) => Ok(Self(pairs.to_vec())),
            _ => Err("write it as [LOW, HIGH], or as a list of those"),
        }
    }
}
