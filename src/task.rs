//! Progress and cancellation for long work. The worker updates a [`Task`]; a front end polls it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::Scope;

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
    pub fn begin(&self, label: &'static str, total: u64) {
        self.set_stage(Some((label, total)));
    }

    /// Counts units as done, and fails if the work should stop.
    pub fn advance(&self, units: u64) -> Result<(), Cancelled> {
        self.0.done.fetch_add(units, Relaxed);
        if self.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    /// Ends the stage.
    pub fn end(&self) {
        self.set_stage(None);
    }

    /// The flag that [`Self::cancel`] sets, for a signal handler to set.
    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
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
    pub fn reset(&self) {
        self.set_stage(None);
        self.0.cancelled.store(false, Relaxed);
    }

    /// The current stage, if one has begun.
    pub fn progress(&self) -> Option<Progress> {
        let (label, total) = (*self.0.stage.lock().unwrap_or_else(PoisonError::into_inner))?;
        Some(Progress { label, done: self.0.done.load(Relaxed), total })
    }
}

/// Starts `work` on a core other than the caller's; `None` if no thread can be had.
///
/// On virtual machines, Linux takes an idle core for a busy one and leaves a new thread waiting
/// behind its parent for milliseconds, which is all the time that most commands take.
pub(crate) fn spawn_apart<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Option<impl FnOnce() -> T + 'scope> {
    #[cfg(target_os = "linux")]
    let work = {
        use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};
        let home = sched_getcpu();
        move || {
            // With no other core to go to, this fails and the thread stays.
            let _ = sched_getaffinity(None).and_then(|mut cores| {
                cores.unset(home % rustix::thread::CpuSet::MAX_CPU);
                sched_setaffinity(None, &cores)
            });
            work()
        }
    };
    let thread = std::thread::Builder::new().spawn_scoped(scope, work).ok()?;
    std::thread::yield_now();
    Some(move || thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}

/// Runs two pieces of work on a graph of this many nodes, on two threads if that pays.
pub(crate) fn side_by_side<A, B: Send>(
    nodes: usize,
    first: impl FnOnce() -> A,
    second: impl Fn() -> B + Sync,
) -> (A, B) {
    const WORTH_A_THREAD: usize = 4000;
    std::thread::scope(|scope| {
        let join = (nodes >= WORTH_A_THREAD).then(|| spawn_apart(scope, &second)).flatten();
        (first(), join.map_or_else(&second, |join| join()))
    })
}
