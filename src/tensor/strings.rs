//! Stored string tensors. Their elements differ in size, so some positions are noted on first use.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Data, Storage, TensorError, checksum};
use crate::proto::wire;
use crate::source::{Span, Window};
use crate::task::Task;

/// The position of every so-many-th string is kept.
const STRIDE: u64 = 256;

/// How strings are laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StringLayout {
    /// Varint lengths, then the text: a proto's `tensor_content`.
    Content,
    /// Varint lengths, their checksum, then the text: a checkpoint, with the checksum of it all.
    Bundle(u32),
    /// Each string after its 32-bit length: TensorFlow.js.
    Prefixed,
}

#[derive(Debug)]
struct Marks {
    /// The offset of a string's length, and how much text comes before the string.
    marks: Vec<(u64, u64)>,
    /// Where the first string's text starts, unless lengths and text alternate.
    text: u64,
    end: u64,
}

#[derive(Debug)]
pub(crate) struct Strings {
    bytes: Span,
    count: u64,
    layout: StringLayout,
    marks: OnceLock<Result<Marks, TensorError>>,
}

impl Strings {
    pub fn new(bytes: Span, count: u64, layout: StringLayout) -> Self {
        Self { bytes, count, layout, marks: OnceLock::new() }
    }

    /// How many bytes the strings take.
    pub fn size(&self) -> Result<u64, TensorError> {
        Ok(self.marks()?.end)
    }

    fn misfit(&self) -> TensorError {
        TensorError::Invalid(format!("the payload's bytes do not make {} strings", self.count))
    }

    /// Reads the length at `at`, and moves that on to the next length.
    fn length(&self, window: &mut Window, at: &mut u64) -> Result<u64, TensorError> {
        let bytes = window.bytes((*at).min(self.bytes.len())..self.bytes.len().min(*at + 10))?;
        let read = match self.layout {
            StringLayout::Prefixed => {
                bytes.first_chunk().map(|&len| u64::from(u32::from_le_bytes(len))).map(|len| (len, len + 4))
            }
            _ => wire::varint(bytes).map(|(len, prefix)| (len, prefix as u64)),
        };
        let (len, step) = read.filter(|read| read.0 <= self.bytes.len()).ok_or_else(|| self.misfit())?;
        *at += step;
        Ok(len)
    }

    fn marks(&self) -> Result<&Marks, TensorError> {
        let measure = || {
            let mut window = Window::new(&self.bytes);
            let mut marks = Vec::new();
            let mut at = 0;
            let mut total = 0u64;
            for index in 0..self.count {
                marks.extend((index % STRIDE == 0).then_some((at, total)));
                total = total.saturating_add(self.length(&mut window, &mut at)?);
            }
            let text = at + if matches!(self.layout, StringLayout::Bundle(_)) { 4 } else { 0 };
            let end = text.saturating_add(total);
            let len = self.bytes.len();
            match self.layout {
                StringLayout::Prefixed if at <= len => Ok(Marks { marks, text, end: at }),
                StringLayout::Content | StringLayout::Bundle(_) if end == len => {
                    Ok(Marks { marks, text, end })
                }
                _ => Err(self.misfit()),
            }
        };
        self.marks.get_or_init(measure).as_ref().map_err(Clone::clone)
    }
}

impl Storage for Strings {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let Marks { marks, text, .. } = self.marks()?;
        let mut lengths = Window::new(&self.bytes);
        let mut texts = Window::new(&self.bytes);
        let (mut at, mut before) = marks[(elements.start / STRIDE) as usize];
        let mut strings = Vec::new();
        for index in elements.start / STRIDE * STRIDE..elements.end {
            let len = self.length(&mut lengths, &mut at)?;
            let start = if self.layout == StringLayout::Prefixed { at - len } else { text + before };
            before += len;
            if index >= elements.start {
                strings.push(texts.bytes(start..start + len)?.to_vec());
            }
        }
        Ok(Data::Str(strings))
    }

    fn verify(&self, task: &Task) -> Result<(), TensorError> {
        let StringLayout::Bundle(stored) = self.layout else { return Ok(()) };
        let rest = self.bytes.slice(self.marks()?.text - 4..u64::MAX);
        let computed = |least_width: usize| {
            let mut window = Window::new(&self.bytes);
            let mut at = 0;
            let mut crc = 0;
            for _ in 0..self.count {
                let len = self.length(&mut window, &mut at)?;
                let width = if len > u32::MAX.into() { 8 } else { least_width };
                crc = crc32c::crc32c_append(crc, &len.to_le_bytes()[..width]);
            }
            checksum::of_span(crc, &rest, task)
        };
        // For a while, TensorFlow summed every length as 64 bits.
        checksum::compare(stored, computed(4)?)
            .or_else(|error| checksum::compare(stored, computed(8)?).or(Err(error)))
    }
}
