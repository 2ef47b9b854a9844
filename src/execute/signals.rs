//! Ctrl-C and its kin. They only set a flag, so that a run can stop in good order.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use libc::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ, c_int};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn catch() -> io::Result<()> {
    // Under nohup, a hang-up is meant to change nothing.
    let signals = [SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
    for signal in signals {
        signal_hook::flag::register(signal, INTERRUPTED.clone())?;
    }
    // Caught, it turns a write past `ulimit -f` into an error. Ignoring it would be inherited.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub fn name(signal: c_int) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), str::to_owned)
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
