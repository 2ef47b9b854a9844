//! How a figure is timed. `manifests/peers/torch_kernels.py` does the same for PyTorch.

use std::time::Duration;

use anyhow::Result;
use xrun_cli::median;

const ROUNDS: u32 = 3;
/// A GPU lowers its clock soon after heavy work begins. After this rest it starts at full speed again.
const GPU_REST: Duration = Duration::from_millis(40);

#[derive(Clone, Copy)]
pub struct Pace {
    /// The time of all rounds together.
    pub budget: Duration,
    pub is_on_gpu: bool,
}

impl Pace {
    /// The time of one run: the median of three rounds of runs back to back, which `round` makes and times.
    pub fn time(self, mut round: impl FnMut(u32) -> Result<Duration>) -> Result<Duration> {
        let runs = (self.budget / ROUNDS).div_duration_f64(round(1)?).clamp(1.0, 1e7) as u32;
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            if self.is_on_gpu {
                std::thread::sleep(GPU_REST);
            }
            times.push(round(runs)? / runs);
        }
        Ok(median(&mut times))
    }
}
