//! Work that runs beside the screen. The screen asks for what it wants and shows what it has.

use std::any::Any;
use std::marker::PhantomData;
use std::thread::JoinHandle;

use crate::task::{Progress, Task};

type AnyResult = Box<dyn Any + Send>;

/// `None` if no thread can be had. The types are erased so that the machinery of threads is compiled once.
fn spawn(work: Box<dyn FnOnce() -> AnyResult + Send>) -> Option<JoinHandle<AnyResult>> {
    std::thread::Builder::new().spawn(work).ok()
}

/// Frees something large without holding up a frame.
pub(super) fn discard(value: impl Send + 'static) {
    // If no thread can be had, it is freed here.
    spawn(Box::new(move || {
        drop(value);
        Box::new(())
    }));
}

struct Running<K> {
    key: K,
    task: Task,
    thread: Option<JoinHandle<AnyResult>>,
}

/// One piece of background work at a time, each known by a key that says what it is for.
pub(super) struct Job<K, T> {
    running: Option<Running<K>>,
    /// The key that was last finished or given up on.
    settled: Option<K>,
    has_died: bool,
    result: PhantomData<fn() -> T>,
}

impl<K, T> Default for Job<K, T> {
    fn default() -> Self {
        Self { running: None, settled: None, has_died: false, result: PhantomData }
    }
}

impl<K: PartialEq + Clone, T: Send + 'static> Job<K, T> {
    /// Starts the work for `key` unless it is done or under way. Work for another key is told to
    /// stop first, so a caller that keeps asking gets the newest, and skips those between.
    pub fn want<W>(&mut self, key: &K, prepare: impl FnOnce() -> W)
    where
        W: FnOnce(&Task) -> T + Send + 'static,
    {
        match &self.running {
            Some(running) if running.key != *key => running.task.cancel(),
            None if self.settled.as_ref() != Some(key) => self.start(key.clone(), prepare()),
            _ => {}
        }
    }

    /// Starts work at once, giving up on any that is under way.
    pub fn start(&mut self, key: K, work: impl FnOnce(&Task) -> T + Send + 'static) {
        self.abandon();
        let task = Task::default();
        let shared = task.clone();
        let thread = spawn(Box::new(move || Box::new(work(&shared))));
        self.running = Some(Running { key, task, thread });
    }

    /// The result, once, if the work has just ended and was not told to stop.
    pub fn poll(&mut self) -> Option<(K, T)> {
        let has_ended =
            |running: &mut Running<K>| running.thread.as_ref().is_none_or(JoinHandle::is_finished);
        let Running { key, task, thread } = self.running.take_if(has_ended)?;
        let result = thread.and_then(|thread| thread.join().ok()?.downcast::<T>().ok());
        self.has_died |= result.is_none();
        self.settled = (!task.is_cancelled()).then(|| key.clone());
        Some((key, *result.filter(|_| !task.is_cancelled())?))
    }
}

/// What the screen needs of any job.
pub(super) trait Background {
    fn is_running(&self) -> bool;
    fn progress(&self) -> Option<Progress>;
    /// Stops waiting for the work, which is not started again for the same key.
    fn abandon(&mut self);
    /// Whether some work has ended in a panic since this was last asked.
    fn take_death(&mut self) -> bool;
}

impl<K, T> Background for Job<K, T> {
    fn is_running(&self) -> bool {
        self.running.is_some()
    }

    fn progress(&self) -> Option<Progress> {
        self.running.as_ref()?.task.progress()
    }

    fn abandon(&mut self) {
        if let Some(Running { key, task, .. }) = self.running.take() {
            task.cancel();
            self.settled = Some(key);
        }
    }

    fn take_death(&mut self) -> bool {
        std::mem::take(&mut self.has_died)
    }
}

impl<K, T> Drop for Job<K, T> {
    fn drop(&mut self) {
        self.abandon();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_request_stops_the_older_and_is_met_once() {
        let mut job = Job::default();
        job.want(&1, || {
            |task: &Task| {
                while !task.is_cancelled() {
                    std::thread::yield_now();
                }
                "old"
            }
        });
        let result = loop {
            job.want(&2, || |_: &Task| "new");
            if let Some(result) = job.poll() {
                break result;
            }
        };
        assert_eq!(result, (2, "new"));
        job.want(&2, || |_: &Task| "again");
        assert!(!job.is_running());
    }
}
