//! A back end's recordings, each of which lasts only as long as the buffers that it uses.

use std::collections::HashSet;

use super::{Buffer, Command, DeviceError, Recording, Result};

pub struct Recordings<T>(Vec<Option<(T, HashSet<Buffer>)>>);

impl<T> Default for Recordings<T> {
    fn default() -> Self {
        Recordings(Vec::new())
    }
}

impl<T> Recordings<T> {
    pub fn add(&mut self, commands: &[Command], recorded: T) -> Recording {
        let arguments =
            commands.iter().filter_map(Command::launch).flat_map(|launch| &launch.arguments);
        self.0.push(Some((recorded, arguments.map(|address| address.buffer).collect())));
        Recording(self.0.len() - 1)
    }

    pub fn get(&self, recording: Recording) -> Result<&T> {
        match self.0.get(recording.0) {
            Some(Some((recorded, _))) => Ok(recorded),
            _ => Err(DeviceError::Invalid(format!("there is no {recording:?}"))),
        }
    }

    /// Drops those that use a buffer.
    pub fn forget(&mut self, buffer: Buffer) {
        for entry in &mut self.0 {
            entry.take_if(|(_, buffers)| buffers.contains(&buffer));
        }
    }
}
