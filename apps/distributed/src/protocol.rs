//! The two tests that are about how ranks work together, and need no data.

use anyhow::{Result, bail, ensure};
use xrun_cli::say;
use xrun_engine::{Axis, DType, Graph, StepId};
use xrun_mpi::World;
use xrun_nn::{Norm, Optimiser, Scope};
use xrun_train::{BatchSize, Gradients, Learner, Method};

use crate::arguments::Placement;
use crate::rank::Rank;

pub fn finalize_with_exception(world: &World, placement: &Placement) -> Result<()> {
    Trainer::new(world, placement)?.step()?;
    if world.rank() == 0 {
        say("Completed with exception.")?;
        bail!("this test fails on purpose, while the other ranks wait in a barrier");
    }
    world.barrier()?;
    say("Completed successfully.")
}

pub fn sample_count(world: &World, placement: &Placement) -> Result<()> {
    let mut trainer = Trainer::new(world, placement)?;
    for step in 1..=2 {
        trainer.step()?;
        let counts @ [first, second] = trainer.learners.each_ref().map(Learner::samples);
        let expected = step * world.size() as u64;
        say(format!("after step {step} the learners have counted {first} and {second} samples"))?;
        ensure!(counts == [expected; 2], "each learner should have counted {expected} samples");
    }
    say("Completed successfully.")
}

/// Two layers with a learner each, of two kinds, which fit one sample on each rank.
struct Trainer<'w> {
    rank: Rank<'w>,
    backward: StepId,
    learners: [Learner; 2],
}

impl<'w> Trainer<'w> {
    fn new(world: &'w World, placement: &Placement) -> Result<Trainer<'w>> {
        let graph = Graph::new();
        let [mut first, mut second] = [(); 2].map(|()| Scope::new(&graph, Norm::Frozen));
        let hidden = first.linear("first", graph.input("x", DType::F32, &[1, 2]), 4).tanh();
        let miss = second.linear("second", hidden, 1) - 1.0;
        let loss = (miss * miss).sum(&[Axis::BATCH]);
        let first = Gradients::of("first", loss, first.parameters());
        let second = Gradients::of("second", loss, second.parameters());

        let mut rank = Rank::start(world, placement, 1)?;
        let backward = rank.compile(&graph)?;
        rank.engine.write("x", &[1.0, world.rank() as f32])?;
        let optimiser = (Optimiser::momentum(0.9), 0.01);
        let learners = [
            rank.learner(first, optimiser, Method::AllReduce)?,
            rank.learner(second, optimiser, Method::OneBit { after: 0 })?,
        ];
        Ok(Trainer { rank, backward, learners })
    }

    fn step(&mut self) -> Result<()> {
        let Rank { world, engine, .. } = &mut self.rank;
        engine.run(self.backward)?;
        for learner in &mut self.learners {
            learner.update(engine, world, BatchSize { own: 1, all: world.size() })?;
        }
        Ok(())
    }
}
