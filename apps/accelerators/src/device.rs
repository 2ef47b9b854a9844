//! Each rank's device.

use anyhow::{Result, ensure};
use xrun_cli::{Hardware, cpu_for_rank, open_gpu};
use xrun_engine::cuda::{Cuda, Rendezvous};
use xrun_engine::device::Device;
use xrun_mpi::World;

use crate::precision::Precision;

/// Whether a rank's GPU is joined to the others' through NCCL.
#[derive(Clone, Copy, PartialEq)]
pub enum Team {
    Alone,
    Joined,
}

/// With `Team::Joined`, all ranks must call this together.
pub fn open(hardware: Hardware, world: &World, team: Team) -> Result<Box<dyn Device>> {
    let Some(ordinal) = hardware.gpu_for(world.local_rank()) else {
        return Ok(Box::new(cpu_for_rank(world.local_size())));
    };
    let mut gpu = open_gpu(ordinal, "--device cpu")?;
    if team == Team::Joined {
        let (ranks, gpus) = (world.local_size(), Cuda::count());
        // Slurm may show each rank only its own GPU.
        let is_bound = gpus == 1 && std::env::var_os("SLURM_JOB_ID").is_some();
        ensure!(
            ranks <= gpus || is_bound,
            "{ranks} ranks need a GPU each, and this node has {gpus}"
        );
        let mut rendezvous =
            if world.rank() == 0 { Rendezvous::new()? } else { Rendezvous([0; 128]) };
        world.broadcast(0, &mut rendezvous.0)?;
        gpu.join(rendezvous, world.rank(), world.size())?;
    }
    Ok(Box::new(gpu))
}

/// Refuses a precision under a name that the device would not live up to.
pub fn check_precision(hardware: Hardware, precision: Precision) -> Result<()> {
    let is_on_cpu = hardware.gpu_for(0).is_none();
    ensure!(!(is_on_cpu && precision == Precision::Tf32), "a CPU has no TF32; use --precision f32");
    Ok(())
}
