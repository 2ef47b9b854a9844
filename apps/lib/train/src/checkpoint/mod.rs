//! One file that holds the state of all ranks. Only rank 0 touches it, so the others need not share
//! a file system with it.

mod format;
mod state;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use xrun_mpi::World;

pub use state::{Replication, State};

/// Names and values, of which the first to differ is reported.
type Settings = Vec<(String, String)>;

/// Why a checkpoint could not be written or resumed from.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// The file is not whole, or is of another run. The text says how.
    #[error("the checkpoint {0} {1}")]
    Refused(PathBuf, String),
    /// The file could not be read.
    #[error("cannot read the checkpoint {0}: {1}")]
    Read(PathBuf, io::Error),
    /// The file could not be written.
    #[error("cannot write the checkpoint {0}: {1}")]
    Write(PathBuf, io::Error),
    /// MPI failed.
    #[error(transparent)]
    Mpi(#[from] xrun_mpi::Error),
}

/// Where a run keeps its state. All ranks must make the same calls.
pub struct Checkpoint<'w> {
    world: &'w World,
    path: PathBuf,
    settings: Settings,
}

impl<'w> Checkpoint<'w> {
    /// A run can resume only from one with as many ranks and the same `settings`.
    pub fn new(world: &'w World, path: &Path, settings: &[(&str, String)]) -> Checkpoint<'w> {
        let ranks = [("ranks", world.size().to_string())];
        let owned = |(name, value): &(&str, String)| (name.to_string(), value.clone());
        let settings = ranks.iter().chain(settings).map(owned).collect();
        Checkpoint { world, path: path.into(), settings }
    }

    /// Replaces the file in one step, so that a run killed at any moment leaves a whole one.
    pub fn save(&self, state: &State) -> Result<(), CheckpointError> {
        let own = state.tensors.values().filter(|entry| entry.replication == Replication::EachRank);
        let own =
            own.map(|entry| bytemuck::cast_slice(&entry.values)).collect::<Vec<&[u8]>>().concat();
        let mut all = vec![0; own.len() * self.world.size()];
        self.world.all_gather(&own, &mut all)?;
        if self.world.rank() > 0 {
            return Ok(());
        }
        format::encode(&self.settings, state, &all[own.len()..])
            .map_err(io::Error::other)
            .and_then(|file| replace(&self.path, &file))
            .map_err(|error| CheckpointError::Write(self.path.clone(), error))
    }

    /// Replaces every value in `state` with the stored one. Says whether there was a file.
    pub fn load(&self, state: &mut State) -> Result<bool, CheckpointError> {
        let Some(file) = self.fetch()? else { return Ok(false) };
        format::decode(&file, &self.settings, self.world.rank(), state)
            .map_err(|flaw| CheckpointError::Refused(self.path.clone(), flaw.to_string()))?;
        Ok(true)
    }

    /// The file that rank 0 sees.
    fn fetch(&self) -> Result<Option<Vec<u8>>, CheckpointError> {
        const MISSING: usize = usize::MAX;
        let file = match (self.world.rank() == 0).then(|| fs::read(&self.path)).transpose() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => read.map_err(|error| CheckpointError::Read(self.path.clone(), error))?,
        };
        let mut length = file.as_ref().map_or(MISSING, Vec::len);
        self.world.broadcast(0, bytemuck::bytes_of_mut(&mut length))?;
        if length == MISSING {
            return Ok(None);
        }
        let mut file = file.unwrap_or_else(|| vec![0; length]);
        self.world.broadcast(0, &mut file)?;
        Ok(Some(file))
    }
}

/// The draft always has one name, so that killed runs do not pile up drafts.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("partial");
    let mut file = File::create(&draft)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(draft, path)
}
