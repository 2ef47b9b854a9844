//! Ctrl-C and its kin. They only set a flag, so that a run can stop in good order.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

static STOPPED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static HUNG_UP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn catch() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, STOPPED.clone())?;
    }
    // Under nohup, a hang-up is meant to change nothing.
    if !is_ignored(SIGHUP) {
        signal_hook::flag::register(SIGHUP, HUNG_UP.clone())?;
    }
    // Caught, it turns a write past `ulimit -f` into an error. Ignoring it would be inherited.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

pub fn interrupted() -> bool {
    STOPPED.load(Ordering::Relaxed) || HUNG_UP.load(Ordering::Relaxed)
}

/// The terminal has gone, but nobody has asked for the work to stop.
pub fn has_only_hung_up() -> bool {
    HUNG_UP.load(Ordering::Relaxed) && !STOPPED.load(Ordering::Relaxed)
}

pub fn name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), str::to_owned)
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
