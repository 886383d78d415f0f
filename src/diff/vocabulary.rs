//! The first entries in which two vocabularies differ.

use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Serialize;

use crate::tensor::{DType, Data, TensorHandle};

const MOST_SHOWN: usize = 3;
const LONGEST_SHOWN: usize = 60;

/// One entry on both sides; `None` where a vocabulary has ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct EntryChange {
    /// Its position, from 0.
    pub index: u64,
    /// What the first model has there, in quotes.
    pub before: Option<String>,
    /// What the second has.
    pub after: Option<String>,
}

fn first_changes(mut sides: [impl Iterator<Item = Vec<u8>>; 2]) -> Vec<EntryChange> {
    let quoted = |entry: Vec<u8>| {
        format!("{:?}", String::from_utf8_lossy(&entry).chars().take(LONGEST_SHOWN).collect::<String>())
    };
    let pairs = (0..).map(|index| (index, sides.each_mut().map(Iterator::next)));
    let changed =
        pairs.take_while(|(_, pair)| *pair != [None, None]).filter(|(_, [before, after])| before != after);
    let change = |(index, pair): (u64, [Option<Vec<u8>>; 2])| {
        let [before, after] = pair.map(|entry| entry.map(quoted));
        EntryChange { index, before, after }
    };
    changed.take(MOST_SHOWN).map(change).collect()
}

/// None unless both hold strings.
pub fn of_tensors(tensors: [&TensorHandle; 2]) -> Vec<EntryChange> {
    const CHUNK: u64 = 1 << 12;
    if tensors.iter().any(|tensor| tensor.dtype() != DType::STRING) {
        return Vec::new();
    }
    // Past what is stored, the last element repeats.
    let stored = tensors.iter().filter_map(|tensor| tensor.stored_elements().ok()).max().unwrap_or(0);
    first_changes(tensors.map(|tensor| {
        let end = tensor.elements().min(stored + 1);
        let chunk = move |start| match tensor.read(start..end.min(start + CHUNK)) {
            Ok(Data::Str(strings)) => Some(strings.iter().map(|string| string.to_vec()).collect::<Vec<_>>()),
            _ => None,
        };
        (0..end).step_by(CHUNK as usize).map_while(chunk).flatten()
    }))
}

/// None unless both files start as text.
pub fn of_files(paths: [&Path; 2]) -> Vec<EntryChange> {
    let open = |path: &Path| {
        let mut file = BufReader::new(std::fs::File::open(path).ok()?);
        let is_text = !file.fill_buf().ok()?.contains(&0);
        is_text.then(|| file.split(b'\n').map_while(Result::ok))
    };
    let [Some(old), Some(new)] = paths.map(open) else { return Vec::new() };
    first_changes([old, new])
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_changed_and_added_entries_are_given() {
        let words = |text: &'static str| text.split(' ').map(|word| word.as_bytes().to_vec());
        let changes = super::first_changes([words("cat dog"), words("cat emu yak")]);
        let shown: Vec<_> = changes
            .iter()
            .map(|change| (change.index, change.before.as_deref(), change.after.as_deref()))
            .collect();
        assert_eq!(shown, [(1, Some("\"dog\""), Some("\"emu\"")), (2, None, Some("\"yak\""))]);
    }
}
