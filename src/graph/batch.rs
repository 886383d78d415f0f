//! The names that the scan hands to the linker, a run of nodes at a time.

/// Small enough to still be in cache when the linker reads it.
const FULL_BYTES: usize = 48 << 10;

/// An input, or a node to be colocated with.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub len: u32,
    pub is_peer: bool,
}

#[derive(Clone, Copy)]
pub(super) struct BatchNode {
    pub name_len: u32,
    /// Where its mentions end in the batch's.
    pub mentions_end: u32,
    pub is_arg: bool,
}

/// The names in a run of nodes, each kind back to back.
#[derive(Default)]
pub(super) struct Batch {
    pub nodes: Vec<BatchNode>,
    pub names: Vec<u8>,
    pub mentions: Vec<Mention>,
    pub mentioned: Vec<u8>,
    /// After how many of the nodes each body that ends here does.
    pub body_ends: Vec<usize>,
    /// How many times as many bytes there are in all as have been scanned.
    pub growth: f32,
}

impl Batch {
    pub fn new() -> Self {
        let text = || Vec::with_capacity(FULL_BYTES + FULL_BYTES / 8);
        Self { names: text(), mentioned: text(), ..Self::default() }
    }

    #[inline]
    pub fn mention(&mut self, text: &[u8], is_peer: bool) {
        self.mentioned.extend_from_slice(text);
        self.mentions.push(Mention { len: text.len() as u32, is_peer });
    }

    #[inline]
    pub fn end_node(&mut self, name: &[u8], is_arg: bool) {
        self.names.extend_from_slice(name);
        self.nodes.push(BatchNode {
            name_len: name.len() as u32,
            mentions_end: self.mentions.len() as u32,
            is_arg,
        });
    }

    pub fn end_body(&mut self) {
        self.body_ends.push(self.nodes.len());
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.names.len() + self.mentioned.len() + self.nodes.len() * 32 >= FULL_BYTES
    }

    /// Makes each name valid UTF-8.
    pub fn mend_text(&mut self) {
        mend(&mut self.names, self.nodes.iter_mut().map(|node| &mut node.name_len));
        mend(&mut self.mentioned, self.mentions.iter_mut().map(|mention| &mut mention.len));
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        self.names.clear();
        self.mentions.clear();
        self.mentioned.clear();
        self.body_ends.clear();
    }
}

fn mend<'a>(text: &mut Vec<u8>, lens: impl Iterator<Item = &'a mut u32>) {
    if text.is_ascii() {
        return;
    }
    let written = std::mem::take(text);
    let mut rest = &written[..];
    for len in lens {
        let name = String::from_utf8_lossy(rest.split_off(..*len as usize).unwrap_or_default());
        *len = name.len() as u32;
        text.extend_from_slice(name.as_bytes());
    }
}
