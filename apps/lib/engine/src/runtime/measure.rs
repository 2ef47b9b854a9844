//! Where a step's time goes, and how little it could take.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Engine, Result, StepId};
use crate::device::{Action, Address, Buffer, Command, DType, KernelLaunch, Stream, View};
use crate::kernel::{Kernel, Map, Math, Matmul, Operation};
use crate::random::noise;

/// A ceiling is measured on ever larger operands until one launch takes this long.
const LONG_ENOUGH: Duration = Duration::from_millis(4);
/// The side of the largest square operands.
const LARGEST_SIDE: usize = 8192;
const REPLAYS: usize = 4;

/// One kernel of a traced step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelSpan {
    /// What ran.
    pub kernel: Kernel,
    /// Where it ran.
    pub stream: Stream,
    /// When it ran, from the start of the step.
    pub time: Range<Duration>,
}

/// The best that a device was seen to do.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[doc(alias = "roofline")]
pub struct Ceilings {
    /// Bytes read and written per second, by a large copy.
    pub bandwidth: f64,
    /// Operations per second, by a large matmul.
    pub rate: f64,
}

impl Engine {
    /// Runs a step and times each of its kernels, which slows it a little. A step that defers work
    /// must have run just before, for there to be any in the trace.
    pub fn timeline(&mut self, id: StepId) -> Result<Vec<KernelSpan>> {
        let continues = self.before(id)?;
        let step = &self.steps[id.0];
        let bound = if continues { &step.body } else { &step.prologue };
        let planned = if continues { &step.plan.body } else { &step.plan.prologue };
        let times = self.device.trace(bound)?;
        let kernel = |&task: &usize| step.plan.program.tasks[task].kernel.clone();
        let launches = planned.iter().filter_map(|it| Some((kernel(it.launch()?), it.stream)));
        let span = |((kernel, stream), time)| KernelSpan { kernel, stream, time };
        let spans = launches.zip(times).map(span).collect();
        self.after(id);
        Ok(spans)
    }

    /// Measures the device. This borrows up to 768 MiB of its memory.
    pub fn ceilings(&mut self, math: Math) -> Result<Ceilings> {
        self.ceilings_in(DType::F32, math)
    }

    /// [`Engine::ceilings`] with matmuls of another float type.
    pub fn ceilings_in(&mut self, dtype: DType, math: Math) -> Result<Ceilings> {
        let square = |side: usize| View::dense(dtype, &[side, side]);
        let copy = |side: usize| {
            let flat = vec![View::dense(DType::F32, &[side * side])];
            Kernel { operation: Operation::Map(Map::copy()), inputs: flat.clone(), outputs: flat }
        };
        let matmul = |side, axes: &[usize]| Kernel {
            operation: Operation::Product(Matmul::plain(Math { tuned: false, ..math })),
            inputs: vec![square(side), square(side).permute(axes)],
            outputs: vec![square(side)],
        };
        // A smaller copy would measure the cache.
        let bandwidth = self.ceiling(LARGEST_SIDE / 2, copy, Kernel::bytes)?;
        // Devices differ in which layout of the second factor they prefer, a CPU by a factor of two.
        let mut rate = |axes: &[usize]| {
            self.ceiling(LARGEST_SIDE / 16, |side| matmul(side, axes), Kernel::operations)
        };
        Ok(Ceilings { bandwidth, rate: rate(&[1, 0])?.max(rate(&[0, 1])?) })
    }

    /// Work per second, at the first side from `side` upwards that takes long enough.
    fn ceiling(
        &mut self,
        side: usize,
        build: impl Fn(usize) -> Kernel,
        work: fn(&Kernel) -> usize,
    ) -> Result<f64> {
        let kernel = build(side);
        let time = self.time_alone(&kernel)?;
        if time < LONG_ENOUGH && side < LARGEST_SIDE {
            return self.ceiling(2 * side, build, work);
        }
        Ok(work(&kernel) as f64 / time.as_secs_f64())
    }

    /// Lends `work` a buffer, which is freed whatever the outcome.
    pub(super) fn with_buffer<T>(
        &mut self,
        bytes: usize,
        work: impl FnOnce(&mut Engine, Buffer) -> Result<T>,
    ) -> Result<T> {
        let buffer = self.device.allocate(bytes)?;
        let outcome = work(self, buffer);
        self.device.free(buffer)?;
        outcome
    }

    /// The best of a few replays, each until the device is idle.
    pub(super) fn replay_time(&mut self, commands: &[Command]) -> Result<Duration> {
        let recording = self.device.capture(commands)?;
        let mut best = Duration::MAX;
        for _ in 0..REPLAYS {
            let start = Instant::now();
            self.device.replay(recording)?;
            self.device.synchronize()?;
            best = best.min(start.elapsed());
        }
        Ok(best)
    }

    /// The best time for a kernel whose operands are all dense and of one size.
    fn time_alone(&mut self, kernel: &Kernel) -> Result<Duration> {
        const LAUNCHES: u32 = 4;
        let id = self.device.prepare_kernels(std::slice::from_ref(kernel))?[0];
        let (bytes, count) = (kernel.outputs[0].byte_range().end, kernel.inputs.len() + 1);
        self.with_buffer(bytes * count, |engine, buffer| {
            let words = bytes.min(4 << 20) / 4;
            let block = noise(kernel.outputs[0].dtype, words);
            for offset in (0..bytes * kernel.inputs.len()).step_by(4 * block.len()) {
                engine.device.write(Address { buffer, offset }, bytemuck::cast_slice(&block))?;
            }
            let arguments =
                (0..count).map(|operand| Address { buffer, offset: operand * bytes }).collect();
            let action = Action::Launch(KernelLaunch { kernel: id, arguments });
            let launch = Command { stream: Stream::MAIN, action };
            // Several launches at once hide the cost of starting and waiting, which only a GPU has.
            let launches = if engine.device.overlaps_streams() { LAUNCHES } else { 1 };
            Ok(engine.replay_time(&vec![launch; launches as usize])? / launches)
        })
    }
}
