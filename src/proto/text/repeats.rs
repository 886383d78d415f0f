//! Remembers what the text of short attrs gave. Attrs are most of a graph's text, and few are distinct.

use foldhash::HashMap;
use memchr::memmem::Finder;

const LONGEST: usize = 1024;
const MOST: usize = 4096;

#[derive(Default)]
pub(super) struct Repeats {
    /// By depth, finds the line that would close a block in TensorFlow's layout.
    closers: Vec<Finder<'static>>,
    /// The binary form of each block's text.
    known: HashMap<Vec<u8>, Vec<u8>>,
}

impl Repeats {
    /// A guess at the rest of a block that has just been opened at this depth.
    pub fn block<'t>(&mut self, ahead: &'t [u8], depth: usize) -> Option<&'t [u8]> {
        for depth in self.closers.len()..=depth {
            self.closers.push(Finder::new(&format!("\n{}}}", "  ".repeat(depth))).into_owned());
        }
        let closer = &self.closers[depth];
        Some(&ahead[..closer.find(&ahead[..ahead.len().min(LONGEST)])? + closer.needle().len()])
    }

    pub fn get(&self, block: &[u8]) -> Option<&[u8]> {
        self.known.get(block).map(Vec::as_slice)
    }

    pub fn insert(&mut self, block: Vec<u8>, binary: &[u8]) {
        if self.known.len() >= MOST {
            self.known.clear();
        }
        self.known.insert(block, binary.into());
    }
}
