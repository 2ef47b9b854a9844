//! The process's one client, and what becomes of it at a fork and at exit.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use super::{Client, Error, Outcome, devices};
use crate::call::Library;

type Shared = Mutex<Option<Client>>;

/// Behind a pointer, so that a forked child can leave it behind with whichever thread had its lock.
static SHARED: AtomicPtr<Shared> = AtomicPtr::new(null_mut());
pub static SOCKET: AtomicI32 = AtomicI32::new(-1);
pub static HAS_OPENED_DEVICE: AtomicBool = AtomicBool::new(false);
static IS_FORKED: AtomicBool = AtomicBool::new(false);

fn shared() -> &'static Shared {
    let mut shared = SHARED.load(Acquire);
    if shared.is_null() {
        let new = Box::into_raw(Box::default());
        shared = SHARED.compare_exchange(shared, new, AcqRel, Acquire).err().unwrap_or(new);
    }
    // SAFETY: it is never freed.
    unsafe { &*shared }
}

/// The client, if the program has made any call.
pub fn lock() -> MutexGuard<'static, Option<Client>> {
    shared().lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn with_client<T>(
    library: Library,
    work: impl FnOnce(&mut Client) -> Outcome<T>,
) -> Outcome<T> {
    if library != Library::Nvml && IS_FORKED.load(Relaxed) {
        return Err(Error::Forked);
    }
    let mut client = lock();
    let client = client.get_or_insert_with(connect);
    if library != Library::Nvml {
        client.start_cuda()?;
    }
    work(client)
}

#[cold]
fn connect() -> Client {
    static HOOKS: Once = Once::new();
    // SAFETY: this library is never unloaded.
    HOOKS.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(after_fork));
        libc::atexit(at_exit);
    });
    Client::connect()
}

/// As with CUDA itself, a child cannot use a device that its parent has opened. Any other child may
/// make a connection of its own.
extern "C" fn after_fork() {
    // SAFETY: nothing in this process uses the socket again. Left open, it would keep the parent's
    // memory on the server after the parent's death.
    unsafe { libc::close(SOCKET.swap(-1, Relaxed)) };
    SHARED.store(null_mut(), Release);
    IS_FORKED.store(HAS_OPENED_DEVICE.load(Relaxed), Relaxed);
    devices::IS_ANSWERED_LOCALLY.store(false, Relaxed);
}

extern "C" fn at_exit() {
    if std::env::var_os(crate::TRAFFIC_VARIABLE).is_some_and(|value| !value.is_empty())
        && let Some(client) = &*lock()
    {
        super::refusal::say(&client.connection.traffic);
    }
}
