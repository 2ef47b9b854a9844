//! Ctrl-C and its kin. The first only sets a flag, so that a run can stop in good order.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::signal::*;
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

use super::clock::WATCH_INTERVAL;
use super::{linux, tree};
use crate::output;

/// The others that would end xrun, apart from SIGHUP and those of a crash.
const FATAL: [i32; 9] =
    [SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGSYS];
/// `timeout` and `sudo` may deliver one signal twice. A second that comes so soon may be that.
const DOUBLE: Duration = Duration::from_millis(100);
/// How long xrun still has to stop in good order after such a one,
const AFTER_DOUBLE: Duration = Duration::from_secs(3);
/// and after a true second.
const AFTER_SECOND: Duration = Duration::from_millis(500);

static STOPPED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static HUNG_UP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static IS_TOO_LATE: AtomicBool = AtomicBool::new(false);
static HURRIED: AtomicBool = AtomicBool::new(false);
static CONTINUATIONS: AtomicUsize = AtomicUsize::new(0);

/// The exit status after any of them.
pub const INTERRUPTED: u8 = 130;

pub fn catch() -> io::Result<()> {
    // One that is ignored, as SIGHUP is under nohup, is meant to change nothing. But a script
    // ignores SIGINT in all that it starts with `&`, and may well send it later.
    let others = FATAL.into_iter().chain(linux::fatal_signals());
    let others = others.filter(|signal| handler(*signal) == libc::SIG_DFL);
    let caught = Vec::from_iter([SIGINT, SIGTERM].into_iter().chain(others));
    for signal in &caught {
        flag::register(*signal, STOPPED.clone())?;
    }
    if handler(SIGHUP) == libc::SIG_DFL {
        flag::register(SIGHUP, HUNG_UP.clone())?;
    }
    // Caught, it turns a write past `ulimit -f` into an error. Ignoring it would be inherited.
    flag::register(SIGXFSZ, Arc::default())?;
    let count = || _ = CONTINUATIONS.fetch_add(1, Ordering::SeqCst);
    // SAFETY: the handler only adds to an atomic.
    unsafe { low_level::register(SIGCONT, count) }?;

    output::be_impatient_when(is_signalled);
    let requests = caught.iter().filter(|signal| matches!(**signal, SIGINT | SIGTERM | SIGQUIT));
    let requests = Signals::new(requests)?;
    std::thread::Builder::new().spawn(|| exit_at_second(requests))?;
    Ok(())
}

fn exit_at_second(mut requests: Signals) {
    let mut times = requests.forever().map(|_| Instant::now());
    let Some(first) = times.next() else { return };
    for time in times {
        if time - first >= DOUBLE {
            exit_soon();
        }
        std::thread::spawn(|| {
            std::thread::sleep(AFTER_DOUBLE);
            exit_soon()
        });
    }
}

/// Whatever the other threads are doing. They get a moment to kill their programs and report.
fn exit_soon() -> ! {
    HURRIED.store(true, Ordering::Relaxed);
    std::thread::sleep(AFTER_SECOND);
    tree::kill_all();
    low_level::exit(INTERRUPTED.into())
}

pub fn interrupted() -> bool {
    is_signalled() && !IS_TOO_LATE.load(Ordering::Relaxed)
}

/// Comes before a last step that cannot be undone. False if xrun has been interrupted; otherwise
/// a first signal no longer counts, and the exit status tells what was done.
pub fn see_through() -> bool {
    IS_TOO_LATE.store(!interrupted(), Ordering::Relaxed);
    IS_TOO_LATE.load(Ordering::Relaxed)
}

fn is_signalled() -> bool {
    STOPPED.load(Ordering::Relaxed) || HUNG_UP.load(Ordering::Relaxed)
}

/// The terminal has gone, but nobody has asked for the work to stop.
pub fn has_only_hung_up() -> bool {
    HUNG_UP.load(Ordering::Relaxed) && !STOPPED.load(Ordering::Relaxed)
}

/// A second Ctrl-C has come, so processes get no more time to end by themselves.
pub(super) fn is_hurried() -> bool {
    HURRIED.load(Ordering::Relaxed)
}

/// How often xrun has been sent SIGCONT.
pub(super) fn continuations() -> usize {
    CONTINUATIONS.load(Ordering::SeqCst)
}

/// Waits for this long, or until xrun is interrupted.
pub fn sleep(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time && !interrupted() {
        std::thread::sleep(WATCH_INTERVAL.min(time.saturating_sub(start.elapsed())));
    }
}

pub fn name(signal: i32) -> String {
    low_level::signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned)
}

/// Whether it is one by which a terminal stops a process that uses it from the background.
pub(super) fn is_from_terminal(signal: i32) -> bool {
    matches!(signal, SIGTTIN | SIGTTOU)
}

/// What to say of a program that such a signal has stopped.
pub fn terminal_stop(signal: i32) -> String {
    format!(
        "was stopped by {} for using the terminal, which it cannot have under xrun; run it so that it does not prompt",
        name(signal)
    )
}

fn handler(signal: i32) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        let is_known = libc::sigaction(signal, std::ptr::null(), &mut current) == 0;
        if is_known { current.sa_sigaction } else { libc::SIG_ERR }
    }
}
