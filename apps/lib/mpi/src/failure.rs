//! Ends a job with one message, however many of its ranks fail.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::session::Session;
use crate::{Error, World};

/// For MPI to take in notices that have already arrived.
const CATCH_UP: Duration = Duration::from_millis(20);
/// For notices that were sent at the same moment to cross.
const CROSSING: Duration = Duration::from_millis(200);
/// For the launcher to pass a message on. An abort makes it drop what it has not read.
const FORWARDING: Duration = Duration::from_millis(250);
/// For another rank to speak, before this one does after all.
const PATIENCE: Duration = Duration::from_secs(10);
/// For another thread to come back from a blocking call.
const BLOCKED: Duration = Duration::from_secs(2);
/// For the first rank of a node to say why MPI does not start.
const HEAD_START: Duration = Duration::from_secs(2);

pub(crate) fn end_job(world: &World, message: &dyn Display, status: i32) -> ! {
    // Other threads that fail wait here for the end.
    static ENDING: Mutex<()> = Mutex::new(());
    let _first = ENDING.lock();
    let Some(session) = world.session.as_deref() else {
        print_error(message);
        std::process::exit(status)
    };
    let is_free = comes_free(session);
    if world.size() == 1 {
        print_error(message);
    } else {
        if is_free && !is_speaker(session, world.rank(), world.size()) {
            sleep(PATIENCE);
        }
        print_error(&format_args!("rank {}: {message}", world.rank()));
    }
    sleep(FORWARDING);
    if is_free {
        session.abort(status);
    }
    // The launcher ends a job that has lost a rank.
    // SAFETY: it has no conditions. `exit` would take MPI apart under a thread that is still in it.
    unsafe { libc::_exit(status) }
}

/// Whether this thread can call MPI, in which another may be waiting for a rank that never comes.
fn comes_free(session: &dyn Session) -> bool {
    let start = Instant::now();
    while !session.stop_blocking() {
        if start.elapsed() > BLOCKED {
            return false;
        }
        sleep(Duration::from_millis(1));
    }
    true
}

/// The first rank to fail speaks; of several at once, the lowest. Ranks that go on working take no part.
fn is_speaker(session: &dyn Session, rank: usize, size: usize) -> bool {
    let hears_from_below = |limit: usize, time: Duration| {
        let start = Instant::now();
        loop {
            // The clock is read first, so that a rank that lost its core listens once more.
            let last = start.elapsed() > time;
            let heard = (0..limit).any(|other| session.has_announced_failure(other));
            if heard || last {
                return heard;
            }
            sleep(Duration::from_millis(1));
        }
    };
    if hears_from_below(size, CATCH_UP) {
        return false;
    }
    (0..size).filter(|&other| other != rank).for_each(|other| session.announce_failure_to(other));
    // Probing for itself finds nothing, but keeps rank 0's notices moving too.
    !hears_from_below(rank + 1, CROSSING)
}

/// Without MPI the ranks cannot agree on a speaker, so each node has one.
pub(crate) fn report_failed_start(local_rank: usize, error: &Error) {
    // A launcher may kill all ranks as soon as one exits.
    if local_rank == 0 { print_error(error) } else { sleep(HEAD_START) }
}

pub(crate) fn end_job_on_panic(world: Arc<World>) {
    if world.session.is_none() {
        return;
    }
    std::panic::set_hook(Box::new(move |panic| {
        let backtrace = Backtrace::capture();
        match backtrace.status() {
            BacktraceStatus::Captured => {
                end_job(&world, &format_args!("{panic}\n{backtrace}"), 101)
            }
            _ => end_job(&world, panic, 101),
        }
    }));
}

/// In one write, so that no other rank's output lands inside it.
fn print_error(message: &dyn Display) {
    let _ = io::stderr().write_all(format!("error: {message}\n").as_bytes());
}
