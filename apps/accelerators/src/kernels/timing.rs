//! How a figure is timed. `manifests/peers/torch_kernels.py` does the same for PyTorch.

use std::time::Duration;

use anyhow::Result;
use xrun_cli::{DeviceSpec, Hardware, Rounds, TimingLoop, median};
use xrun_mpi::World;

const ROUNDS: u32 = 3;
/// A GPU lowers its clock soon after heavy work begins. After this rest it starts at full speed again.
const GPU_REST: Duration = Duration::from_millis(40);

#[derive(clap::Args, Clone, Copy)]
pub struct Timing {
    /// About how long each figure is timed for, though never in fewer than three runs. The default gives a GPU's peak rate, and 1.5 the rate that it sustains
    #[arg(long, default_value = "0.06", value_parser = xrun_cli::seconds)]
    pub seconds: Duration,
    #[arg(long, default_value = "auto")]
    pub device: Hardware,
}

impl Timing {
    /// The time of one run: the median of three rounds. `work` makes so many runs back to back, on
    /// all ranks together if there is a `world`.
    pub fn time(
        self,
        world: Option<&World>,
        mut work: impl FnMut(usize) -> Result<()>,
    ) -> Result<Duration> {
        let mut time = |rounds: usize, runs, rest| -> Result<Duration> {
            let mut timing = TimingLoop::new(rounds * runs);
            (timing.rounds, timing.world) = (Rounds::Rested { runs, rest }, world);
            Ok(median(&mut timing.run(|round| work(round.runs))?.times))
        };
        let rest = if DeviceSpec::new(self.device).is_gpu() { GPU_REST } else { Duration::ZERO };
        let runs = (self.seconds / ROUNDS).div_duration_f64(time(1, 1, Duration::ZERO)?);
        time(ROUNDS as usize, runs.clamp(1.0, 1e7) as usize, rest)
    }
}
