//! Objects, and stacks of them, that know which line of which file they came from.

use std::fmt;
use std::panic::Location;

/// A line of a script or of Rust source.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Frame {
    /// The file.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// How an origin was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Traced {
    /// It is the frame that was asked for.
    Exactly,
    /// There were too few frames, so it is the outermost one.
    Guessed,
}

/// An object with the place that made it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Traceable<T> {
    /// The object.
    pub object: T,
    /// The place.
    pub origin: Frame,
}

impl<T> Traceable<T> {
    /// Traces an object to the Rust caller. A helper marked `#[track_caller]` passes on its own caller.
    #[track_caller]
    pub fn new(object: T) -> Self {
        Self { object, origin: rust_caller() }
    }

    /// Traces it to the frame `offset` steps out from the innermost of `frames`, which are those of
    /// the running scripts, outermost first. With none, the Rust caller is the only frame.
    #[track_caller]
    pub fn trace(&mut self, frames: &[Frame], offset: usize) -> Traced {
        let caller = rust_caller();
        self.origin = frames.iter().rev().nth(offset).or(frames.first()).cloned().unwrap_or(caller);
        if offset < frames.len().max(1) { Traced::Exactly } else { Traced::Guessed }
    }
}

#[track_caller]
fn rust_caller() -> Frame {
    let caller = Location::caller();
    Frame { file: caller.file().into(), line: caller.line() }
}

/// A stack whose entries know what pushed them.
///
/// ```
/// let mut stack = tfscope::traceable::TraceableStack::default();
/// stack.push("first");
/// assert_eq!(stack.entries().next().unwrap().origin.line, line!() - 1);
/// assert_eq!(stack.pop(), Some("first"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TraceableStack<T>(Vec<Traceable<T>>);

impl<T> Default for TraceableStack<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> TraceableStack<T> {
    /// Pushes an object traced to the Rust caller.
    #[track_caller]
    pub fn push(&mut self, object: T) {
        self.0.push(Traceable::new(object));
    }

    /// Pushes an object traced as by [`Traceable::trace`].
    #[track_caller]
    pub fn push_from(&mut self, object: T, frames: &[Frame], offset: usize) -> Traced {
        let mut entry = Traceable::new(object);
        let traced = entry.trace(frames, offset);
        self.0.push(entry);
        traced
    }

    /// Takes the latest object off.
    pub fn pop(&mut self) -> Option<T> {
        self.0.pop().map(|entry| entry.object)
    }

    /// The objects, latest first.
    pub fn peek(&self) -> impl Iterator<Item = &T> {
        self.entries().map(|entry| &entry.object)
    }

    /// The objects with their origins, latest first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Traceable<T>> + ExactSizeIterator {
        self.0.iter().rev()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn last_in_is_first_out() {
        let mut stack = TraceableStack::default();
        (0..4).for_each(|number| stack.push(number));
        assert_eq!(stack.peek().copied().collect::<Vec<_>>(), [3, 2, 1, 0]);
        assert_eq!([(); 5].map(|()| stack.pop()), [Some(3), Some(2), Some(1), Some(0), None]);
    }

    #[test]
    fn rust_callers_are_recorded_through_helpers() {
        #[track_caller]
        fn helper(stack: &mut TraceableStack<u32>, line: u32) {
            stack.push(line);
        }
        let mut stack = TraceableStack::default();
        stack.push(line!());
        helper(&mut stack, line!());
        assert_eq!(stack.push_from(line!(), &[], 0), Traced::Exactly);
        assert_eq!(stack.push_from(line!(), &[], 300), Traced::Guessed);
        assert!(
            stack.entries().all(|entry| entry.origin == Frame { file: file!().into(), line: entry.object })
        );
    }

    #[test]
    fn an_offset_picks_an_outer_frame_or_guesses_the_outermost() {
        let frames =
            [("outer", 3), ("middle", 5), ("inner", 8)].map(|(file, line)| Frame { file: file.into(), line });
        let mut object = Traceable::new(());
        let found = [0, 1, 2, 300].map(|offset| (object.trace(&frames, offset), object.origin.line));
        assert_eq!(
            found,
            [(Traced::Exactly, 8), (Traced::Exactly, 5), (Traced::Exactly, 3), (Traced::Guessed, 3)]
        );
    }
}
