//! Builds a message out of an old one. What is not changed is passed on byte for byte, and long
//! runs of it stay on disk.

use std::ops::Range;

use super::Result;
use crate::proto::field::{attr_value, map_entry, node_def};
use crate::proto::wire::{self, Field, Located, WireError};
use crate::source::{Span, Window};

/// A shorter run is cheaper to copy than to read again by position.
const WORTH_A_PIECE: u64 = 8 << 10;

/// Sees each field of a node, and says whether it stays. It may write others, which come before it.
pub(super) type FieldEditor<'a> = dyn FnMut(&Field, &mut Vec<u8>) -> bool + 'a;

/// A message being built from the fields of another.
pub(super) struct Splice<'a> {
    window: Window<'a>,
    /// Old bytes that come next, and may yet grow.
    kept: Range<u64>,
    pieces: Vec<Span>,
    tail: Vec<u8>,
}

impl<'a> Splice<'a> {
    pub fn new(old: &'a Span) -> Self {
        Self { window: Window::new(old), kept: 0..0, pieces: Vec::new(), tail: Vec::new() }
    }

    /// Takes the next old field off `rest`.
    #[inline]
    pub fn next(&mut self, rest: &mut Range<u64>) -> Result<Option<Located>> {
        Ok(wire::next(&mut self.window, rest)?)
    }

    /// Passes on old bytes.
    #[inline]
    pub fn keep(&mut self, range: Range<u64>) -> Result<()> {
        if range.start != self.kept.end {
            self.settle()?;
            self.kept.start = range.start;
        }
        self.kept.end = range.end;
        Ok(())
    }

    #[inline]
    fn settle(&mut self) -> Result<()> {
        match std::mem::take(&mut self.kept) {
            kept if kept.is_empty() => {}
            kept if kept.end - kept.start < WORTH_A_PIECE => {
                self.tail.extend_from_slice(self.window.bytes(kept)?)
            }
            kept => self.push_piece(self.window.span().slice(kept)),
        }
        Ok(())
    }

    fn push_piece(&mut self, piece: Span) {
        self.pieces.extend([std::mem::take(&mut self.tail).into(), piece]);
    }

    /// Where new bytes go.
    pub fn out(&mut self) -> Result<&mut Vec<u8>> {
        self.settle()?;
        Ok(&mut self.tail)
    }

    /// Adds a message or bytes field.
    pub fn put(&mut self, number: u32, body: Span) -> Result<()> {
        wire::put_header(self.out()?, number, body.len());
        match body.len() < WORTH_A_PIECE {
            true => self.tail.extend(body.to_vec()?),
            false => self.push_piece(body),
        }
        Ok(())
    }

    /// Does with an old field what `step` says.
    pub fn take(&mut self, field: &Located, step: Step) -> Result<()> {
        match step {
            Step::Keep => self.keep(field.raw()),
            Step::Drop => Ok(()),
            Step::Body(body) => self.put(field.number, body),
        }
    }

    /// Adds the old NodeDef in `node` as field `number`, changed by `editor`. Of a large attr that
    /// holds a tensor, the editor sees only the key.
    pub fn put_node(&mut self, number: u32, node: Range<u64>, editor: &mut FieldEditor) -> Result<()> {
        self.settle()?;
        let malformed = WireError::Malformed(self.window.span().offset() + node.start);
        if node.end - node.start < WORTH_A_PIECE {
            let start = wire::open(&mut self.tail, number);
            for field in wire::fields(self.window.bytes(node)?) {
                let Ok(field) = field else { return Err(malformed.into()) };
                if editor(&field, &mut self.tail) {
                    self.tail.extend_from_slice(field.raw);
                }
            }
            wire::close(&mut self.tail, start);
            return Ok(());
        }
        let mut inner = Splice::new(self.window.span());
        let mut rest = node;
        while let Some(found) = inner.next(&mut rest)? {
            let is_large =
                found.delimited() == node_def::ATTR && found.body.end - found.body.start >= WORTH_A_PIECE;
            let shown = match is_large.then(|| inner.tensor_key(found.body.clone())).transpose()?.flatten() {
                Some(stand_in) => stand_in,
                None => inner.window.bytes(found.raw())?.to_vec(),
            };
            let Some(Ok(field)) = wire::fields(&shown).next() else { return Err(malformed.into()) };
            if editor(&field, inner.out()?) {
                inner.keep(found.raw())?;
            }
        }
        self.put(number, inner.finish()?)
    }

    /// An attr field with just the key of this entry, if its value is a tensor.
    fn tensor_key(&mut self, mut entry: Range<u64>) -> Result<Option<Vec<u8>>> {
        let mut stand_in = Vec::new();
        let mut is_tensor = false;
        while let Some(mut part) = self.next(&mut entry)? {
            match part.delimited() {
                map_entry::KEY => {
                    stand_in.clear();
                    wire::put_bytes(&mut stand_in, node_def::ATTR, self.window.bytes(part.raw())?);
                }
                map_entry::VALUE => {
                    is_tensor = self
                        .next(&mut part.body)?
                        .is_some_and(|value| value.delimited() == attr_value::TENSOR)
                }
                _ => {}
            }
        }
        Ok(Some(stand_in).filter(|stand_in| is_tensor && !stand_in.is_empty()))
    }

    pub fn finish(mut self) -> Result<Span> {
        self.settle()?;
        self.pieces.push(self.tail.into());
        Ok(Span::concat(self.pieces))
    }
}

/// What becomes of a message or bytes field.
pub(super) enum Step {
    Keep,
    Drop,
    Body(Span),
}

/// The message with each of its message and bytes fields passed through `step`, by number.
pub(super) fn map_fields(message: &Span, step: &mut dyn FnMut(u32, Span) -> Result<Step>) -> Result<Span> {
    let mut splice = Splice::new(message);
    let mut rest = 0..message.len();
    while let Some(field) = splice.next(&mut rest)? {
        splice.take(&field, step(field.delimited(), message.slice(field.body.clone()))?)?;
    }
    splice.finish()
}

/// The key of a node's field, if it is an attr.
#[inline]
pub(super) fn attr_key<'a>(field: &Field<'a>) -> Option<&'a [u8]> {
    (field.delimited() == node_def::ATTR)
        .then(|| wire::last_body(field.body, map_entry::KEY).unwrap_or_default())
}

/// Appends an attr to a node.
pub(super) fn put_attr(out: &mut Vec<u8>, key: &str, value: &crate::proto::AttrValue) {
    let entry = wire::open(out, node_def::ATTR);
    wire::put_bytes(out, map_entry::KEY, key.as_bytes());
    prost::encoding::message::encode(map_entry::VALUE, value, out);
    wire::close(out, entry);
}

/// A message of one field.
pub(super) fn wrapped(number: u32, body: Span) -> Span {
    let mut header = Vec::new();
    wire::put_header(&mut header, number, body.len());
    Span::concat([header.into(), body])
}
