//! All that only Unix has. A port to another system replaces this module and no other.

mod files;
pub(crate) mod signals;

pub(crate) use files::{
    FileId, Readers, STANDARD_INPUT, default_permissions, exchange, is_link_to_stream, is_pipe,
    private_folder, read_exact_at, symlink,
};

/// Gives what a new thread calls to move off this thread's core.
///
/// On virtual machines, Linux takes an idle core for a busy one and leaves a new thread waiting
/// behind its parent for milliseconds, which is all the time that most commands take.
#[cfg(target_os = "linux")]
pub(crate) fn core_leaver() -> impl Fn() + Sync {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
    let home = sched_getcpu();
    move || {
        if let (true, Ok(all)) = (home == sched_getcpu() && home < CpuSet::MAX_CPU, sched_getaffinity(None)) {
            let mut others = all;
            others.unset(home);
            // With no other core this fails, and the thread stays. Once moved it may go anywhere again.
            let _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &all));
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn core_leaver() -> impl Fn() + Sync {
    || ()
}
