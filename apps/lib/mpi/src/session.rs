//! The calls into an initialised MPI library.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use crate::Error;
use crate::abi::{Abi, Constants};
use crate::cores::Mask;
use crate::library::Library;

/// Of the empty message by which a rank says that it has failed.
const FAILURE_TAG: c_int = 1;

/// Larger than any ABI's `MPI_Status`.
type Status = [u64; 8];
type In = *const c_void;
type Out = *mut c_void;

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Functions<H> {
            $($name: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl<H> Functions<H> {
            fn load(library: &Library) -> Result<Self, Error> {
                // SAFETY: the signatures are the standard's, with the ABI's type of handle.
                unsafe { Ok(Self { $($name: library.symbol(stringify!($name))?,)* }) }
            }
        }
    };
}

functions! {
    MPI_Init_thread(Out, Out, c_int, &mut c_int);
    MPI_Finalize();
    MPI_Abort(H, c_int);
    MPI_Error_string(c_int, *mut u8, &mut c_int);
    MPI_Comm_set_errhandler(H, H);
    MPI_Comm_rank(H, &mut c_int);
    MPI_Comm_size(H, &mut c_int);
    MPI_Comm_split_type(H, c_int, c_int, H, &mut H);
    MPI_Comm_free(&mut H);
    MPI_Allreduce(In, Out, c_int, H, H, H);
    MPI_Ibarrier(H, &mut H);
    MPI_Iallreduce(In, Out, c_int, H, H, H, &mut H);
    MPI_Ibcast(Out, c_int, H, c_int, H, &mut H);
    MPI_Iallgather(In, c_int, H, Out, c_int, H, H, &mut H);
    MPI_Isend(In, c_int, H, c_int, c_int, H, &mut H);
    MPI_Iprobe(c_int, c_int, H, &mut c_int, &mut Status);
    MPI_Test(&mut H, &mut c_int, &mut Status);
}

/// An operation that all ranks enter together.
pub enum Collective<'a> {
    Barrier,
    SumF32(&'a mut [f32]),
    SumF64(&'a mut [f64]),
    Broadcast { root: usize, bytes: &'a mut [u8] },
    AllGather { mine: &'a [u8], all: &'a mut [u8] },
}

/// How a rank waits for a sum. All must choose alike, as MPI does not match one call with the other.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wait {
    /// `MPI_Allreduce`, which has an MPI's tuned algorithms, but may spin on its core.
    Block,
    /// `MPI_Iallreduce`.
    Poll,
}

/// A process's place among others.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub rank: usize,
    pub size: usize,
}

/// A running MPI, whatever its type of handle.
pub(crate) trait Session: Send + Sync {
    /// Among all ranks, and among those of this node, with the masks of those.
    fn places(&self, own: &Mask) -> Result<(Place, Place, Vec<Mask>), Error>;
    /// # Safety
    /// The buffers must have the lengths that the collective needs among the world's ranks.
    unsafe fn perform(&self, collective: Collective, wait: Wait) -> Result<(), Error>;
    /// Lets no more blocking calls start, and says whether MPI is free for this thread to call.
    fn stop_blocking(&self) -> bool;
    fn announce_failure_to(&self, rank: usize);
    fn has_announced_failure(&self, rank: usize) -> bool;
    fn abort(&self, status: c_int);
    fn finalize(&self) -> Result<(), Error>;
}

pub(crate) fn start(library: &Library, abi: Abi) -> Result<Box<dyn Session>, Error> {
    Ok(match abi {
        Abi::Pointers(constants) => Box::new(Running::start(library, constants)?),
        Abi::Integers(constants) => Box::new(Running::start(library, constants)?),
    })
}

struct Running<H> {
    /// One thread at a time may call MPI, and none after it is finalised, when this is `None`.
    functions: Mutex<Option<Functions<H>>>,
    constants: Constants<H>,
    is_ending: AtomicBool,
}

impl<H: Copy + Default> Running<H> {
    fn start(library: &Library, constants: Constants<H>) -> Result<Self, Error> {
        let Constants { world, errors_return, thread_serialized, .. } = constants;
        let functions = Mutex::new(Some(Functions::load(library)?));
        let running = Self { functions, constants, is_ending: AtomicBool::new(false) };
        let mut provided = 0;
        // SAFETY: the program's arguments may be null.
        running.call("MPI_Init_thread", |mpi| unsafe {
            (mpi.MPI_Init_thread)(null_mut(), null_mut(), thread_serialized, &mut provided)
        })?;
        if provided < thread_serialized {
            let path = library.path.display();
            return Err(Error(format!("{path} lacks MPI_THREAD_SERIALIZED; use a build with it")));
        }
        // SAFETY: both handles are predefined.
        running.call("MPI_Comm_set_errhandler", |mpi| unsafe {
            (mpi.MPI_Comm_set_errhandler)(world, errors_return)
        })?;
        Ok(running)
    }

    fn lock(&self) -> MutexGuard<'_, Option<Functions<H>>> {
        self.functions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn call(&self, what: &str, call: impl FnOnce(&Functions<H>) -> c_int) -> Result<(), Error> {
        let guard = self.lock();
        let mpi = guard.as_ref().ok_or_else(|| Error(format!("{what} after MPI_Finalize")))?;
        let code = call(mpi);
        if code == 0 {
            return Ok(());
        }
        let (mut text, mut length) = ([0; 1024], 0);
        // SAFETY: no ABI's MPI_MAX_ERROR_STRING is above 512.
        unsafe { (mpi.MPI_Error_string)(code, text.as_mut_ptr(), &mut length) };
        let text = String::from_utf8_lossy(&text);
        Err(Error(format!("{what} failed: {}", text.trim_end_matches('\0'))))
    }

    fn place_in(&self, group: H) -> Result<Place, Error> {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: the group is a live communicator.
        unsafe {
            self.call("MPI_Comm_rank", |mpi| (mpi.MPI_Comm_rank)(group, &mut rank))?;
            self.call("MPI_Comm_size", |mpi| (mpi.MPI_Comm_size)(group, &mut size))?;
        }
        Ok(Place { rank: rank as usize, size: size as usize })
    }

    /// # Safety
    /// `values` must point to `count` numbers of this `kind`.
    unsafe fn sum(&self, values: Out, count: c_int, kind: H, wait: Wait) -> Result<(), Error> {
        let Constants { world, sum, in_place, .. } = self.constants;
        let mut request = H::default();
        let name = if wait == Wait::Block { "MPI_Allreduce" } else { "MPI_Iallreduce" };
        let mut is_done = false;
        // SAFETY: the caller vouches for the values, which are borrowed until the wait is over.
        self.call(name, |mpi| unsafe {
            match wait {
                Wait::Poll => (mpi.MPI_Iallreduce)(
                    in_place as In,
                    values,
                    count,
                    kind,
                    sum,
                    world,
                    &mut request,
                ),
                // Read under the lock, so that a thread which has found MPI free is never shut out.
                Wait::Block if self.is_ending.load(Ordering::SeqCst) => 0,
                Wait::Block => {
                    is_done = true;
                    (mpi.MPI_Allreduce)(in_place as In, values, count, kind, sum, world)
                }
            }
        })?;
        match wait {
            Wait::Poll => self.wait(request),
            Wait::Block if is_done => Ok(()),
            Wait::Block => Err(Error("another thread is ending the job".into())),
        }
    }

    /// An MPI's own waiting may never give up the core, which starves the awaited rank when the two
    /// share one. Polling also lets another thread in to end the job.
    fn wait(&self, mut request: H) -> Result<(), Error> {
        let mut done = 0;
        loop {
            // SAFETY: the request is live until the call says that it is done.
            self.call("a collective", |mpi| unsafe {
                (mpi.MPI_Test)(&mut request, &mut done, &mut Status::default())
            })?;
            if done != 0 {
                return Ok(());
            }
            std::thread::yield_now();
        }
    }
}

fn count(length: usize) -> Result<c_int, Error> {
    c_int::try_from(length).map_err(|_| {
        Error(format!("MPI takes at most {} values at once, not {length}; send parts", c_int::MAX))
    })
}

impl<H: Copy + Default + Send + Sync> Session for Running<H> {
    fn places(&self, own: &Mask) -> Result<(Place, Place, Vec<Mask>), Error> {
        let Constants { world, byte, type_shared, info_null, .. } = self.constants;
        let mut node = H::default();
        // SAFETY: the handles are predefined.
        self.call("MPI_Comm_split_type", |mpi| unsafe {
            (mpi.MPI_Comm_split_type)(world, type_shared, 0, info_null, &mut node)
        })?;
        let (place, on_node) = (self.place_in(world)?, self.place_in(node)?);
        let (mut masks, mut request) = (vec![*own; on_node.size], H::default());
        let (from, to, part) = (own.as_ptr().cast(), masks.as_mut_ptr().cast(), count(own.len())?);
        // SAFETY: there is room for a mask from each rank of the node, until the wait is over.
        self.call("MPI_Iallgather", |mpi| unsafe {
            (mpi.MPI_Iallgather)(from, part, byte, to, part, byte, node, &mut request)
        })?;
        self.wait(request)?;
        // SAFETY: the communicator was made above, and is not used again.
        self.call("MPI_Comm_free", |mpi| unsafe { (mpi.MPI_Comm_free)(&mut node) })?;
        Ok((place, on_node, masks))
    }

    unsafe fn perform(&self, collective: Collective, wait: Wait) -> Result<(), Error> {
        let Constants { world, byte, float, double, .. } = self.constants;
        let mut request = H::default();
        let started = &mut request;
        // SAFETY: the caller vouches for the lengths, and the buffers are borrowed until the wait is over.
        unsafe {
            match collective {
                Collective::Barrier => {
                    self.call("MPI_Ibarrier", |mpi| (mpi.MPI_Ibarrier)(world, started))
                }
                Collective::SumF32(values) => {
                    return self.sum(values.as_mut_ptr().cast(), count(values.len())?, float, wait);
                }
                Collective::SumF64(values) => {
                    return self.sum(
                        values.as_mut_ptr().cast(),
                        count(values.len())?,
                        double,
                        wait,
                    );
                }
                Collective::Broadcast { root, bytes } => {
                    let (count, bytes) = (count(bytes.len())?, bytes.as_mut_ptr().cast());
                    self.call("MPI_Ibcast", |mpi| {
                        (mpi.MPI_Ibcast)(bytes, count, byte, root as c_int, world, started)
                    })
                }
                Collective::AllGather { mine, all } => {
                    let part = count(mine.len())?;
                    let (from, to) = (mine.as_ptr().cast(), all.as_mut_ptr().cast());
                    self.call("MPI_Iallgather", |mpi| {
                        (mpi.MPI_Iallgather)(from, part, byte, to, part, byte, world, started)
                    })
                }
            }?;
        }
        self.wait(request)
    }

    fn stop_blocking(&self) -> bool {
        self.is_ending.store(true, Ordering::SeqCst);
        !matches!(self.functions.try_lock(), Err(TryLockError::WouldBlock))
    }

    fn announce_failure_to(&self, rank: usize) {
        let Constants { world, byte, .. } = self.constants;
        let nothing = c"".as_ptr().cast();
        // SAFETY: no byte is read. The request is left open, as the job is about to end.
        let _ = self.call("MPI_Isend", |mpi| unsafe {
            (mpi.MPI_Isend)(nothing, 0, byte, rank as c_int, FAILURE_TAG, world, &mut H::default())
        });
    }

    fn has_announced_failure(&self, rank: usize) -> bool {
        let (world, mut found) = (self.constants.world, 0);
        // SAFETY: the status has room for any ABI's.
        let probed = self.call("MPI_Iprobe", |mpi| unsafe {
            (mpi.MPI_Iprobe)(rank as c_int, FAILURE_TAG, world, &mut found, &mut Status::default())
        });
        probed.is_ok() && found != 0
    }

    fn abort(&self, status: c_int) {
        let world = self.constants.world;
        // SAFETY: the handle is predefined.
        let _ = self.call("MPI_Abort", |mpi| unsafe { (mpi.MPI_Abort)(world, status) });
    }

    fn finalize(&self) -> Result<(), Error> {
        // SAFETY: taking the functions makes this the last call.
        match self.lock().take().map(|mpi| unsafe { (mpi.MPI_Finalize)() }) {
            None | Some(0) => Ok(()),
            Some(code) => Err(Error(format!("MPI_Finalize failed with code {code}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_count_that_would_wrap_is_refused() {
        assert_eq!(super::count((1 << 31) - 1).unwrap(), i32::MAX);
        assert!(super::count(1 << 31).unwrap_err().to_string().contains("not 2147483648"));
    }
}
