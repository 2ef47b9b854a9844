//! A run's checkpoint: what goes into it, and what must be the same to resume from it.

use anyhow::{Context, Result, anyhow};
use xrun_cli::spelling;
use xrun_mpi::World;
use xrun_train::{Checkpoint, CheckpointError, Method, State};

use super::{Experiment, Place, Task};
use crate::arguments::Training;
use crate::rank::Rank;

const SAMPLES: &str = "samples";
const MINIBATCHES: &str = "minibatches";

pub struct Checkpointer<'w>(Checkpoint<'w>);

impl<'w> Checkpointer<'w> {
    pub fn new(world: &'w World, experiment: &Experiment, options: &Training) -> Result<Self> {
        let folder = &options.outputdir;
        if world.rank() == 0 {
            // Better now than after the first epoch.
            std::fs::create_dir_all(folder)
                .and_then(|()| tempfile::tempfile_in(folder))
                .with_context(|| format!("cannot write to -outputdir {}", folder.display()))?;
        }
        // Stored checkpoints hold these very words, so they cannot be changed.
        let mut settings = vec![
            ("model", experiment.model.clone()),
            ("data of checksum", format!("{:08x}", experiment.data_checksum)),
            ("-m", options.minibatch.to_string()),
            ("-e", experiment.epoch_size(options).to_string()),
            ("--optimiser", spelling(options.optimiser)),
            ("--rate", options.rate.to_string()),
            ("--seed", options.seed.to_string()),
        ];
        settings.extend(match options.method()? {
            Method::AllReduce => vec![("-q", "32".into())],
            Method::OneBit { after } => vec![("-q", "1".into()), ("-a", after.to_string())],
            Method::BlockMomentum { block } => vec![("-q", "32".into()), ("-b", block.to_string())],
        });
        let path = folder.join(experiment.name).with_extension("safetensors");
        Ok(Checkpointer(Checkpoint::new(world, &path, &settings)))
    }

    pub fn save(&self, rank: &mut Rank, task: &mut impl Task, place: Place) -> Result<()> {
        Ok(self.0.save(&state(rank, task, place)?)?)
    }

    /// Where training goes on: at the start, if there is no checkpoint.
    pub fn resume(&self, rank: &mut Rank, task: &mut impl Task) -> Result<Place> {
        let mut state = state(rank, task, Place::default())?;
        let fix = "Pass -r to start afresh and replace it, or choose another -outputdir.";
        let found = self.0.load(&mut state).map_err(|error| match error {
            CheckpointError::Refused(..) => anyhow!("{error}\n{fix}"),
            other => other.into(),
        })?;
        let place = Place { samples: state.count(SAMPLES), minibatches: state.count(MINIBATCHES) };
        if found {
            for learner in task.learners() {
                learner.restore(&mut rank.engine, &state)?;
            }
            task.restore(&mut rank.engine, &state, place)?;
            rank.say(format!("resumed: after {} samples", place.samples))?;
        }
        Ok(place)
    }
}

fn state(rank: &mut Rank, task: &mut impl Task, place: Place) -> Result<State> {
    let mut state = State::default();
    for learner in task.learners() {
        learner.save(&mut rank.engine, &mut state)?;
    }
    task.save(&mut rank.engine, &mut state)?;
    state.put_count(SAMPLES, place.samples);
    state.put_count(MINIBATCHES, place.minibatches);
    Ok(state)
}
