//! The ranks of a job, and what they do together.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::abi::{self, Abi};
use crate::launch::Launch;
use crate::library::{Library, VARIABLE};
use crate::session::{self, Collective, Place, Session, Wait};
use crate::{Error, cores, failure};

/// In bytes. A smaller sum gains less from a tuned algorithm than one lost time slice costs.
const LARGE_SUM: usize = 1 << 20;

/// All ranks of the job. Each must call the same collectives in the same order, with buffers of the same length.
pub struct World {
    place: Place,
    on_node: Place,
    cores: usize,
    /// Whether ranks outnumber their cores on any node.
    is_crowded: bool,
    pub(crate) session: Option<Box<dyn Session>>,
    library: Option<String>,
    bytes_sent: AtomicU64,
}

/// A number that ranks can add up: `f32` or `f64`.
pub trait Summable: Sized {
    #[doc(hidden)]
    fn sum_of(values: &mut [Self]) -> Collective<'_>;
}

impl Summable for f32 {
    fn sum_of(values: &mut [Self]) -> Collective<'_> {
        Collective::SumF32(values)
    }
}

impl Summable for f64 {
    fn sum_of(values: &mut [Self]) -> Collective<'_> {
        Collective::SumF64(values)
    }
}

impl World {
    /// A world of one rank, which needs no MPI.
    pub fn alone() -> Self {
        let place = Place { rank: 0, size: 1 };
        Self {
            place,
            on_node: place,
            cores: cores::available(),
            is_crowded: false,
            session: None,
            library: None,
            bytes_sent: AtomicU64::new(0),
        }
    }

    pub(crate) fn join(launch: &Launch) -> Result<Self, Error> {
        let library = Library::find(launch.launcher)?;
        let version = abi::version(&library)?;
        let session = session::start(&library, Abi::of(&library, &version)?)?;
        // Only now, since an MPI may bind a rank as it starts.
        let mask = cores::own_mask();
        let (place, on_node, masks) = session.places(&mask)?;
        if let Some(started) = launch.size.filter(|&started| started != place.size) {
            session.finalize()?;
            return Err(Error(format!(
                "{} started {started} ranks, but {version} ({}) sees {}, so the two do not belong \
                 together; use that MPI's own mpiexec (with srun, --mpi=pmix for Open MPI and \
                 --mpi=pmi2 for MPICH), or set {VARIABLE} to the launcher's library",
                launch.launcher,
                library.path.display(),
                place.size,
            )));
        }
        let share = cores::share(cores::available(), &mask, &masks);
        let mut crowded = [f32::from(share == 0)];
        // SAFETY: every rank gives one value.
        unsafe { session.perform(Collective::SumF32(&mut crowded), Wait::Poll) }?;
        Ok(Self {
            place,
            on_node,
            cores: share.max(1),
            is_crowded: crowded[0] > 0.0,
            session: Some(session),
            library: Some(version),
            bytes_sent: AtomicU64::new(0),
        })
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.place.rank
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.place.size
    }

    /// This rank's number among those on its node, by which to choose a GPU.
    pub fn local_rank(&self) -> usize {
        self.on_node.rank
    }

    /// How many ranks share this node.
    pub fn local_size(&self) -> usize {
        self.on_node.size
    }

    /// How many threads this rank has cores for, at least 1: those that it is bound to, divided
    /// among the ranks that are bound to them too.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// The name and version of the MPI in use, if there is one.
    pub fn library(&self) -> Option<&str> {
        self.library.as_deref()
    }

    /// The size of all send buffers that this rank has handed to MPI. What crosses the wire is up to MPI's algorithms.
    pub fn bytes_sent(&self) -> u64 {
        self.bytes_sent.load(Ordering::Relaxed)
    }

    /// Waits until every rank is here.
    pub fn barrier(&self) -> Result<(), Error> {
        self.perform(Collective::Barrier, Wait::Poll)
    }

    /// Replaces each value with its sum over the ranks.
    ///
    /// From 1 MiB on this is `MPI_Allreduce`, unless ranks outnumber cores. Otherwise it is
    /// `MPI_Iallreduce`, during which a rank gives its core to others.
    pub fn all_reduce_sum<T: Summable>(&self, values: &mut [T]) -> Result<(), Error> {
        let blocks = size_of_val(values) >= LARGE_SUM && !self.is_crowded;
        self.perform(T::sum_of(values), if blocks { Wait::Block } else { Wait::Poll })
    }

    /// The same sum, always by `MPI_Allreduce`, which is the call that benchmarks quote.
    pub fn all_reduce_sum_blocking<T: Summable>(&self, values: &mut [T]) -> Result<(), Error> {
        self.perform(T::sum_of(values), Wait::Block)
    }

    /// Gives every rank the bytes of `root`.
    pub fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Result<(), Error> {
        self.perform(Collective::Broadcast { root, bytes }, Wait::Poll)
    }

    /// Fills `all` with each rank's `mine`, in the order of the ranks.
    pub fn all_gather(&self, mine: &[u8], all: &mut [u8]) -> Result<(), Error> {
        self.perform(Collective::AllGather { mine, all }, Wait::Poll)
    }

    /// Prints `message` as an error, and ends every rank with status 1.
    pub fn abort(&self, message: impl Display) -> ! {
        failure::end_job(self, &message, 1)
    }

    pub(crate) fn finalize(&self) -> Result<(), Error> {
        // Ranks that are done wait here, where one that fails later can still end them cleanly.
        self.barrier()?;
        self.session.as_ref().map_or(Ok(()), |session| session.finalize())
    }

    fn perform(&self, collective: Collective, wait: Wait) -> Result<(), Error> {
        self.check(&collective)?;
        let sent = match &collective {
            Collective::Barrier => 0,
            Collective::SumF32(values) => size_of_val(*values),
            Collective::SumF64(values) => size_of_val(*values),
            Collective::Broadcast { root, bytes } if *root == self.rank() => bytes.len(),
            Collective::Broadcast { .. } => 0,
            Collective::AllGather { mine, .. } => mine.len(),
        };
        match (&self.session, collective) {
            // An empty slice of bytes has the address 1, which Open MPI takes for MPI_IN_PLACE.
            (_, Collective::Broadcast { bytes: [], .. })
            | (_, Collective::AllGather { mine: [], .. }) => {}
            (Some(session), collective) => {
                // SAFETY: the lengths were checked against the world's size.
                unsafe { session.perform(collective, wait) }?;
                self.bytes_sent.fetch_add(sent as u64, Ordering::Relaxed);
            }
            (None, Collective::AllGather { mine, all }) => all.copy_from_slice(mine),
            (None, _) => {}
        }
        Ok(())
    }

    fn check(&self, collective: &Collective) -> Result<(), Error> {
        let size = self.size();
        let mistake = match collective {
            Collective::Broadcast { root, .. } if *root >= size => {
                format!("cannot broadcast from rank {root}")
            }
            Collective::AllGather { mine, all }
                if mine.len().checked_mul(size) != Some(all.len()) =>
            {
                format!("cannot gather {} bytes a rank into {}", mine.len(), all.len())
            }
            _ => return Ok(()),
        };
        Err(Error(format!("{mistake} in a world of {size}")))
    }
}
