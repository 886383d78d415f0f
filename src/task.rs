//! Progress and cancellation for long work. The worker updates a [`Task`]; a front end polls it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// The work was stopped on request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("interrupted")]
pub struct Cancelled;

/// How far a stage of work has come.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    /// What is being done, such as "reading weights".
    pub label: &'static str,
    /// Units done.
    pub done: u64,
    /// Units in all; 0 if unknown.
    pub total: u64,
}

#[derive(Debug, Default)]
struct State {
    cancelled: Arc<AtomicBool>,
    done: AtomicU64,
    stage: Mutex<Option<(&'static str, u64)>>,
}

/// A shared handle on a piece of work. The default one is watched by nobody.
#[derive(Debug, Clone, Default)]
pub struct Task(Arc<State>);

impl Task {
    fn set_stage(&self, stage: Option<(&'static str, u64)>) {
        self.0.done.store(0, Relaxed);
        *self.0.stage.lock().unwrap_or_else(PoisonError::into_inner) = stage;
    }

    /// Starts a stage of `total` units.
    pub(crate) fn begin(&self, label: &'static str, total: u64) {
        self.set_stage(Some((label, total)));
    }

    /// Counts units as done, and fails if the work should stop.
    pub(crate) fn advance(&self, units: u64) -> Result<(), Cancelled> {
        self.0.done.fetch_add(units, Relaxed);
        if self.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    /// Ends the stage.
    pub(crate) fn end(&self) {
        self.set_stage(None);
    }

    /// The flag that [`Self::cancel`] sets, for a signal handler to set.
    pub(crate) fn cancel_flag(&self) -> Arc<AtomicBool> {
        self.0.cancelled.clone()
    }

    /// Asks the work to stop.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    /// Whether the work has been asked to stop.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Relaxed)
    }

    /// Makes it ready for the next piece of work.
    pub(crate) fn reset(&self) {
        self.set_stage(None);
        self.0.cancelled.store(false, Relaxed);
    }

    /// The current stage, if one has begun.
    pub fn progress(&self) -> Option<Progress> {
        let (label, total) = (*self.0.stage.lock().unwrap_or_else(PoisonError::into_inner))?;
        Some(Progress { label, done: self.0.done.load(Relaxed), total })
    }
}

/// Runs two pieces of work on a graph of this many nodes, on two threads if that pays.
pub(crate) fn side_by_side<A, B: Send>(
    nodes: usize,
    first: impl FnOnce() -> A,
    second: impl Fn() -> B + Sync,
) -> (A, B) {
    const WORTH_A_THREAD: usize = 4000;
    if nodes < WORTH_A_THREAD {
        return (first(), second());
    }
    let mut first = Some(first);
    let mut here = None;
    let there = Mutex::new(None);
    on_two_threads(&mut || here = first.take().map(|work| work()), &|| {
        let result = second();
        *there.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
    });
    here.zip(there.into_inner().unwrap_or_else(PoisonError::into_inner)).expect("both have run")
}

/// Not generic, so that the machinery of threads is compiled once.
fn on_two_threads(first: &mut dyn FnMut(), second: &(dyn Fn() + Sync)) {
    let leave = crate::unix::core_leaver();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || {
            leave();
            second();
        });
        std::thread::yield_now();
        first();
        match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => second(),
        }
    });
}
