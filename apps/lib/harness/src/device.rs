//! `--device`, and the opening of what it names.

use anyhow::{Result, bail, ensure};
use xrun_engine::cpu::Cpu;
use xrun_engine::cuda::{Cuda, Rendezvous};
use xrun_engine::device::{self, Device, DeviceError};
use xrun_mpi::World;

use crate::Precision;
use crate::sharing::RankGpus;

/// The values of `--device`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Hardware {
    /// A GPU if there is one, else the CPU
    Auto,
    /// An NVIDIA GPU. Also cuda
    #[value(alias = "cuda")]
    Gpu,
    /// The host's cores
    Cpu,
}

impl Hardware {
    /// The GPU for a node's rank of this number; none for the CPU. Ranks take the GPUs in turn.
    pub fn gpu_for(self, local_rank: usize) -> Option<usize> {
        match self {
            Hardware::Auto => local_rank.checked_rem(Cuda::count()),
            Hardware::Gpu => Some(local_rank % Cuda::count().max(1)),
            Hardware::Cpu => None,
        }
    }
}

/// Which of this machine's devices to open, and how.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DeviceSpec {
    /// The GPU's ordinal; none for the CPU.
    pub gpu: Option<usize>,
    /// The CPU's threads. With 0 there is one for each core, or as many as `RAYON_NUM_THREADS` says.
    pub threads: usize,
    /// Whether a GPU keeps to kernels that sum in a fixed order, so that processes get equal bits.
    pub is_repeatable: bool,
    /// Which of its own kernels a GPU runs whatever their speed; see [`Cuda::with_variant`].
    pub variant: Option<usize>,
    /// How the program asks for the CPU, which the error for a missing GPU offers.
    pub cpu_flag: &'static str,
}

impl DeviceSpec {
    /// The first GPU, or the whole CPU.
    pub fn new(hardware: Hardware) -> DeviceSpec {
        let (gpu, cpu_flag) = (hardware.gpu_for(0), "--device cpu");
        DeviceSpec { gpu, threads: 0, is_repeatable: false, variant: None, cpu_flag }
    }

    /// This rank's part of its node: one of the GPUs, or some of the cores.
    pub fn for_rank(hardware: Hardware, world: &World) -> DeviceSpec {
        let (gpu, threads) = (hardware.gpu_for(world.local_rank()), world.cores());
        DeviceSpec { gpu, threads, ..DeviceSpec::new(hardware) }
    }

    /// Whether it is a GPU rather than the CPU.
    pub fn is_gpu(self) -> bool {
        self.gpu.is_some()
    }

    /// Whether the device computes in this precision. A GPU that cannot be opened is taken to.
    pub fn has(self, precision: Precision) -> bool {
        match (self.gpu, precision) {
            (None, Precision::Tf32) => false,
            (Some(gpu), Precision::Tf32 | Precision::Bf16) => !Cuda::predates_ampere(gpu),
            _ => true,
        }
    }

    /// Refuses a precision under a name that the device would not live up to.
    pub fn check(self, precision: Precision) -> Result<()> {
        let has_it = self.has(precision);
        ensure!(has_it || self.is_gpu(), "a CPU has no TF32; use --precision f32");
        let instead = if precision.dtype().is_half() { Precision::F16 } else { Precision::F32 };
        ensure!(
            has_it,
            "this GPU is older than Ampere, and has no {precision}; use --precision {instead}"
        );
        Ok(())
    }

    /// Opens the device for this process alone.
    pub fn open(self) -> device::Result<Box<dyn Device>> {
        Ok(match self.gpu {
            Some(ordinal) => Box::new(self.cuda(ordinal)?),
            None => Box::new(Cpu::with_threads(self.threads)),
        })
    }

    /// Says on stderr if ranks share a GPU. All ranks must call this together.
    pub fn warn_if_shared(self, world: &World) -> Result<()> {
        if let (Some(sharing), 0) = (RankGpus::gather(self.gpu, world)?.sharing(), world.rank()) {
            // In one write, so that no other rank's output lands inside it.
            let line = format!("warning: {sharing}, so their speed is not that of a GPU each\n");
            eprint!("{line}");
        }
        Ok(())
    }

    /// Opens the device and, if it is a GPU, joins it to those of the other ranks through NCCL. All
    /// ranks must call this together.
    pub fn open_joined(self, world: &World) -> Result<Box<dyn Device>> {
        let gpus = RankGpus::gather(self.gpu, world)?;
        if let Some(sharing) = gpus.sharing() {
            bail!(
                "{sharing}, but NCCL needs one for each; start no more ranks on a node than it has GPUs"
            );
        }
        if let Some(rank) = gpus.left_out() {
            bail!(
                "rank {rank} has no GPU, while others do; give it one, or pass {}",
                self.cpu_flag
            );
        }
        let Some(ordinal) = self.gpu else { return Ok(self.open()?) };
        let mut gpu = self.cuda(ordinal)?;
        let mut rendezvous =
            if world.rank() == 0 { Rendezvous::new()? } else { Rendezvous([0; 128]) };
        world.broadcast(0, &mut rendezvous.0)?;
        gpu.join(rendezvous, world.rank(), world.size())?;
        Ok(Box::new(gpu))
    }

    fn cuda(self, ordinal: usize) -> device::Result<Cuda> {
        let gpu = open_gpu(ordinal, self.cpu_flag)?.strict();
        let gpu = self.variant.into_iter().fold(gpu, Cuda::with_variant);
        Ok(if self.is_repeatable { gpu.repeatable() } else { gpu })
    }
}

pub fn open_gpu(ordinal: usize, cpu_flag: &str) -> device::Result<Cuda> {
    Cuda::open(ordinal).map_err(|error| match error {
        DeviceError::Unavailable(reason) => {
            DeviceError::Unavailable(format!("{reason}\nTo run without a GPU, pass {cpu_flag}."))
        }
        other => other,
    })
}
