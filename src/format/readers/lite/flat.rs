//! Reads FlatBuffers by position, and checks every offset.
//!
//! The `flatbuffers` and `planus` crates both need the whole buffer as one slice. A model's weights lie
//! between its tables, so that would mean reading or mapping all of them.

use std::cell::{Cell, RefCell};

use bytemuck::Pod;
use smallvec::SmallVec;

use crate::source::{ReadError, Span};

const PAGE: u64 = 4 << 10;
const PAGES: usize = 64;

/// Why a FlatBuffer cannot be read.
#[derive(Debug, thiserror::Error)]
pub(super) enum FlatError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("it refers to byte {at}, and has only {len}; it is cut short or damaged")]
    Outside { at: u64, len: u64 },
    #[error("the table at byte {0} is damaged")]
    Table(u64),
    #[error("its parts refer to the same bytes over and over, far more than in any model")]
    Repetitive,
}

pub(super) type Result<T> = std::result::Result<T, FlatError>;

/// A FlatBuffer. Tables refer to each other both ways, so a few pages of it are kept.
pub(super) struct Flat {
    bytes: Span,
    /// Each with its offset, at the place that its number chooses.
    pages: RefCell<Vec<(u64, Vec<u8>)>>,
    /// How many more bytes may be read, or made of it. Offsets can make a small file stand for an endless one.
    allowance: Cell<u64>,
    /// The first breach of the format that did not stop the reading. LiteRT verifies a file, and refuses any.
    flaw: Cell<Option<(&'static str, u64)>>,
}

impl Flat {
    pub fn new(bytes: Span) -> Self {
        const FREE_BYTES: u64 = 4 << 20;
        const MOST_REREADS: u64 = 16;
        const MOST_BYTES: u64 = 1 << 30;
        let allowance = bytes.len().saturating_mul(MOST_REREADS).min(MOST_BYTES) + FREE_BYTES;
        Self {
            bytes,
            pages: vec![(u64::MAX, Vec::new()); PAGES].into(),
            allowance: allowance.into(),
            flaw: None.into(),
        }
    }

    /// What was first found amiss, and where.
    pub fn flaw(&self) -> Option<(&'static str, u64)> {
        self.flaw.get()
    }

    fn expect(&self, is_sound: bool, otherwise: &'static str, at: u64) {
        self.flaw.update(|first| first.or((!is_sound).then_some((otherwise, at))));
    }

    pub fn root(&self) -> Result<Table<'_>> {
        self.table(self.follow(0)?)
    }

    /// Some bytes, which stay where they are.
    pub fn span(&self, start: u64, len: u64) -> Result<Span> {
        let end = start.saturating_add(len);
        if end > self.bytes.len() {
            return Err(FlatError::Outside { at: end, len: self.bytes.len() });
        }
        Ok(self.bytes.slice(start..end))
    }

    /// Counts bytes against the allowance.
    pub fn spend(&self, bytes: u64) -> Result<()> {
        self.allowance.set(self.allowance.get().checked_sub(bytes).ok_or(FlatError::Repetitive)?);
        Ok(())
    }

    fn fill(&self, at: u64, out: &mut [u8]) -> Result<()> {
        let len = out.len() as u64;
        let wanted = self.span(at, len)?;
        self.spend(len)?;
        let start = at - at % PAGE;
        if at + len > start + PAGE || self.bytes.in_memory().is_some() {
            return Ok(wanted.read_at(0, out)?);
        }
        let page = &mut self.pages.borrow_mut()[(at / PAGE) as usize % PAGES];
        if page.0 != start {
            *page = (start, self.bytes.slice(start..start + PAGE).to_vec()?);
        }
        out.copy_from_slice(&page.1[(at - start) as usize..][..out.len()]);
        Ok(())
    }

    fn number<T: Pod>(&self, at: u64) -> Result<T> {
        self.expect(at.is_multiple_of(size_of::<T>() as u64), "a number that is not aligned", at);
        let mut number = T::zeroed();
        self.fill(at, bytemuck::bytes_of_mut(&mut number))?;
        Ok(number)
    }

    fn follow(&self, at: u64) -> Result<u64> {
        let offset = self.number::<u32>(at)?;
        self.expect(offset > 0, "an offset of zero", at);
        Ok(at + u64::from(offset))
    }

    fn table(&self, at: u64) -> Result<Table<'_>> {
        /// No table of the schema has more. Those that later ones add are not read.
        const MOST_FIELDS: usize = 32;
        let vtable =
            at.checked_add_signed(-i64::from(self.number::<i32>(at)?)).ok_or(FlatError::Table(at))?;
        let size = self.number::<u16>(vtable)?;
        let fits = size.is_multiple_of(2) && vtable + u64::from(size) <= self.bytes.len();
        self.expect(fits, "a list of fields of a wrong size", vtable);
        let count = usize::from(size.saturating_sub(4) / 2);
        let mut offsets = smallvec::from_elem(0u16, count.min(MOST_FIELDS));
        self.fill(vtable + 4, bytemuck::cast_slice_mut(&mut offsets[..]))?;
        Ok(Table { flat: self, at, offsets })
    }
}

/// A table, whose fields are asked for by their slots in the schema.
pub(super) struct Table<'f> {
    flat: &'f Flat,
    at: u64,
    offsets: SmallVec<u16, 16>,
}

impl<'f> Table<'f> {
    fn field(&self, slot: usize) -> Option<u64> {
        self.offsets.get(slot).filter(|&&offset| offset > 0).map(|&offset| self.at + u64::from(offset))
    }

    pub fn has(&self, slot: usize) -> bool {
        self.field(slot).is_some()
    }

    /// A number, or zero if the field is absent.
    pub fn number<T: Pod>(&self, slot: usize) -> Result<T> {
        self.field(slot).map_or(Ok(T::zeroed()), |at| self.flat.number(at))
    }

    pub fn table(&self, slot: usize) -> Result<Option<Self>> {
        self.field(slot).map(|at| self.flat.table(self.flat.follow(at)?)).transpose()
    }

    /// Where a vector's elements start, and how many it claims. An absent one is empty.
    pub fn extent(&self, slot: usize) -> Result<(u64, u64)> {
        let Some(field) = self.field(slot) else { return Ok((0, 0)) };
        let at = self.flat.follow(field)?;
        Ok((at + 4, self.flat.number::<u32>(at)?.into()))
    }

    /// The bytes of a vector whose elements have this width, unread.
    pub fn span(&self, slot: usize, width: usize) -> Result<Span> {
        let (start, count) = self.extent(slot)?;
        self.flat.span(start, count * width as u64)
    }

    /// Notes a flaw if a vector does not lie within the file, without reading it.
    pub fn verify(&self, slot: usize, width: usize) {
        self.flat.expect(self.span(slot, width).is_ok(), "a vector that ends past the file", self.at);
    }

    pub fn numbers<T: Pod>(&self, slot: usize) -> Result<Vec<T>> {
        let (start, count) = self.extent(slot)?;
        self.flat.span(start, count * size_of::<T>() as u64)?;
        let mut numbers = vec![T::zeroed(); count as usize];
        if count > 0 {
            self.flat.fill(start, bytemuck::cast_slice_mut(&mut numbers))?;
        }
        Ok(numbers)
    }

    pub fn text(&self, slot: usize) -> Result<String> {
        let (start, count) = self.extent(slot)?;
        let is_ended = !self.has(slot) || matches!(self.flat.number::<u8>(start + count), Ok(0));
        self.flat.expect(is_ended, "a string with no end", start);
        Ok(String::from_utf8_lossy(&self.numbers(slot)?).into())
    }

    /// What `read` makes of each table in a vector.
    pub fn each<T>(&self, slot: usize, mut read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        let (start, count) = self.extent(slot)?;
        self.flat.span(start, count * 4)?;
        (0..count).map(|index| read(self.flat.table(self.flat.follow(start + 4 * index)?)?)).collect()
    }
}
