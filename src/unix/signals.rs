//! Signals. One thread receives all those that end the process, and tidies up first.

use std::ffi::c_int;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use signal_hook::consts::{SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGXFSZ};

/// What Ctrl-C does.
#[derive(Debug, Clone)]
pub(crate) enum Interrupt {
    /// It ends the process.
    End,
    /// It sets this flag.
    Cancel(Arc<AtomicBool>),
    /// It sets this flag, and ends the process if that was already set.
    CancelThenEnd(Arc<AtomicBool>),
}

static INTERRUPT: Mutex<Interrupt> = Mutex::new(Interrupt::End);
static IS_ABORTING: AtomicBool = AtomicBool::new(false);
static CLEANUPS: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Chooses what Ctrl-C does from now on, and gives what it did before.
pub(crate) fn set_interrupt(action: Interrupt) -> Interrupt {
    listen();
    std::mem::replace(&mut lock(&INTERRUPT), action)
}

/// Has `cleanup` run on another thread before a signal ends the process, after those given earlier.
pub(crate) fn before_ending(cleanup: fn()) {
    listen();
    lock(&CLEANUPS).push(cleanup);
}

/// A thread does this, since reading from a terminal that has hung up may never return. It stays for
/// good: a handler that was removed would leave its signal ignored.
fn listen() {
    static LISTENER: Once = Once::new();
    LISTENER.call_once(|| {
        let hang_up = (!is_hang_up_ignored()).then_some(SIGHUP);
        let caught = [SIGINT, SIGTERM, SIGQUIT].into_iter().chain(hang_up);
        // With no handler, a signal ends the process as it always would.
        let Ok(mut signals) = signal_hook::iterator::Signals::new([0; 0]) else { return };
        let handle = signals.handle();
        let thread = std::thread::Builder::new().stack_size(256 << 10);
        if thread.spawn(move || signals.forever().for_each(receive)).is_ok() {
            caught.for_each(|signal| _ = handle.add_signal(signal));
        }
    });
}

fn receive(signal: c_int) {
    if signal == SIGINT {
        match &*lock(&INTERRUPT) {
            Interrupt::Cancel(flag) => return flag.store(true, Relaxed),
            Interrupt::CancelThenEnd(flag) if !flag.swap(true, Relaxed) => return,
            Interrupt::CancelThenEnd(_) | Interrupt::End => {}
        }
    }
    lock(&CLEANUPS).iter().for_each(|cleanup| cleanup());
    if IS_ABORTING.load(Relaxed) {
        // What Rust said may have gone with the explorer's screen.
        let _ = io::Write::write_all(&mut io::stderr(), b"error: stopped, most likely for lack of memory\n");
        signal_hook::low_level::exit(2);
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Whether the process was started by `nohup` or its like, which a handler would undo.
fn is_hang_up_ignored() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()) {
        Some(ignored) => ignored & (1 << (SIGHUP - 1)) != 0,
        // Where the system does not say: `nohup` never leaves the output on a terminal.
        None => !io::stdout().is_terminal(),
    }
}

/// Makes the system's limits end in an error, not in a signal. Rust aborts once it has said that
/// memory has run out, and a write past `ulimit -f` fails plainly if its signal is caught.
pub(crate) fn catch_limits() {
    listen();
    // An abort ends the process as soon as its handler returns, so this one waits for the listener.
    let wait_for_cleanups = || {
        IS_ABORTING.store(true, Relaxed);
        let _ = signal_hook::low_level::raise(SIGTERM);
        std::thread::sleep(std::time::Duration::from_secs(2));
        signal_hook::low_level::exit(2);
    };
    // SAFETY: a handler may store to an atomic, and call `raise`, `nanosleep` and `_exit`.
    #[expect(unsafe_code, reason = "no safe handler can wait")]
    let _ = unsafe { signal_hook::low_level::register(SIGABRT, wait_for_cleanups) };
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
}

/// Standard output without its lock, if the process is aborting: the thread that aborted may hold that for good.
pub(crate) fn output_while_aborting() -> Option<std::fs::File> {
    let copy = || std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().ok();
    IS_ABORTING.load(Relaxed).then(copy)?.map(Into::into)
}

/// Stops the process as Ctrl-Z does in a shell, and returns when it is continued.
pub(crate) fn suspend() -> io::Result<()> {
    signal_hook::low_level::raise(SIGTSTP)
}
