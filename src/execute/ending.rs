//! How a program ends, and hearing of it from the system.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use rustix::process::Pid;

use super::linux;
use crate::record::Load;

#[derive(Clone, Default, PartialEq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// Says why its logs lack some of its output.
    OutputLost(String),
    #[default]
    Interrupted,
    /// It or xrun was stopped for a while, so its times are worthless.
    Suspended,
    /// By this signal, for using the terminal.
    Stopped(i32),
    NotStarted(String),
    /// It was never started, as `run.prepare` ended thus.
    NotPrepared(Box<Ending>),
    /// It was stopped, or never started, because of one of its services.
    ServiceFailed,
}

impl Ending {
    /// Whether it failed before it had a chance to.
    pub fn is_false_start(&self) -> bool {
        matches!(self, Self::NotStarted(_) | Self::NotPrepared(_))
    }
}

/// What a program used, with the children that it waited for.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub start: Option<Instant>,
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub peak_memory: ByteSize,
    /// What others used meanwhile.
    pub load: Option<Load>,
}

pub(super) enum Change {
    Stopped(i32),
    Continued,
    Ended(Ending, Usage),
}

/// For a thread that does nothing else, so that the time of the exit is true.
pub(super) fn report_changes(pid: Pid, start: Instant, changes: &Sender<Change>) {
    loop {
        let change = match next_change(pid, start) {
            Ok(change) => change,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => {
                let ending = Ending::NotStarted(format!("cannot wait for the program: {error}"));
                Change::Ended(ending, Usage::default())
            }
        };
        let is_last = matches!(change, Change::Ended(..));
        let _ = changes.send(change);
        if is_last {
            return;
        }
    }
}

/// Only `wait4` gives the resource usage, and neither std nor rustix has it.
fn next_change(pid: Pid, start: Instant) -> io::Result<Change> {
    let (mut status, options) = (0, libc::WUNTRACED | libc::WCONTINUED);
    // SAFETY: `rusage` is plain integers, for which all zeros is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to locals that outlive the call.
    if unsafe { libc::wait4(pid.as_raw_pid(), &mut status, options, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let usage = Usage {
        start: Some(start),
        wall_time: start.elapsed(),
        cpu_time: time(usage.ru_utime) + time(usage.ru_stime),
        peak_memory: ByteSize(usage.ru_maxrss as u64 * linux::MAXRSS_UNIT),
        load: None,
    };
    let status = ExitStatus::from_raw(status);
    Ok(match (status.code(), status.signal(), status.stopped_signal()) {
        (Some(code), ..) => Change::Ended(Ending::Exited(code), usage),
        (_, Some(signal), _) => Change::Ended(Ending::Signalled(signal), usage),
        (.., Some(signal)) => Change::Stopped(signal),
        _ => Change::Continued,
    })
}
