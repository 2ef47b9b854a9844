//! The losses of the latest batches, which stay on the device until they are asked for.

use anyhow::Result;
use xrun_engine::{Engine, Init, Tensor};
use xrun_mpi::World;

const KEPT: usize = 256;
const RING: &str = "losses/ring";

pub fn record(loss: Tensor) {
    let graph = loss.graph();
    let ring = graph.variable(RING, &[KEPT], Init::Fill(0.0));
    let slot = graph.variable("losses/slot", &[], Init::Fill(0.0));
    let is_due = graph.count_to(KEPT).equals(slot);
    ring.assign(ring.when(-is_due + 1.0) + loss.reshape(&[1]).when(is_due));
    slot.assign((slot + 1.0).when(-slot + (KEPT - 1) as f32));
}

/// The mean over all ranks and the last `count` of the batches `done`, as far as they are kept.
pub fn mean(engine: &mut Engine, world: &World, done: usize, count: usize) -> Result<f32> {
    let (ring, count) = (engine.read::<f32>(RING)?, count.clamp(1, KEPT));
    let mut sum = [(done - count..done).map(|batch| ring[batch % KEPT]).sum::<f32>()];
    world.all_reduce_sum(&mut sum)?;
    Ok(sum[0] / (count * world.size()) as f32)
}
