//! Threads that are used again. Starting one costs a tenth of what starting a program does.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};

type Work = Box<dyn FnOnce() + Send>;

/// Runs `work` at once, on a thread that has nothing else to do.
pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let found = idle().pop();
    let thread = found.map_or_else(start, Ok)?;
    thread.send(Box::new(work)).map_err(|_| io::Error::other("an idle thread has ended"))
}

fn start() -> io::Result<Sender<Work>> {
    let (thread, orders) = mpsc::channel::<Work>();
    let itself = thread.clone();
    std::thread::Builder::new().spawn(move || {
        for work in orders {
            work();
            idle().push(itself.clone());
        }
    })?;
    Ok(thread)
}

fn idle() -> MutexGuard<'static, Vec<Sender<Work>>> {
    static IDLE: Mutex<Vec<Sender<Work>>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}
