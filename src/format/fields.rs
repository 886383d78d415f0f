//! Finds fields in messages that stay on disk.

use crate::proto::wire::{self, WireError};
use crate::source::{Span, Window};

/// The bodies of all the fields reached by following these field numbers down from `message`.
pub(super) fn all(message: &Span, path: &[u32]) -> Result<Vec<Span>, WireError> {
    let mut window = Window::new(message);
    let mut found = vec![0..message.len(); 1];
    for &number in path {
        for mut rest in std::mem::take(&mut found) {
            while let Some(field) = wire::next(&mut window, &mut rest)? {
                found.extend((field.delimited() == number).then_some(field.body));
            }
        }
    }
    Ok(found.into_iter().map(|range| message.slice(range)).collect())
}

/// The value of a singular message field: [`all`] as one.
pub(super) fn merged(message: &Span, path: &[u32]) -> Result<Option<Span>, WireError> {
    Ok(Some(all(message, path)?).filter(|parts| !parts.is_empty()).map(Span::concat))
}

/// The last of [`all`].
pub(super) fn at(message: &Span, path: &[u32]) -> Result<Option<Span>, WireError> {
    Ok(all(message, path)?.pop())
}

/// The text of a string field; empty if there is none.
pub(super) fn text(message: &Span, path: &[u32]) -> Result<String, WireError> {
    const LONGEST: u64 = 16 << 10;
    Ok(String::from_utf8_lossy(&at(message, path)?.unwrap_or_default().slice(0..LONGEST).to_vec()?).into())
}
