//! Launches that have arrived, for the device to take together.

use xrun_engine::device::{Action, Command, KernelId, KernelLaunch, Result, Stream};

/// The most launches that are queued before the device gets any.
const MOST: usize = 4096;

/// Old entries are overwritten, since allocating would cost more than all else that a launch needs.
#[derive(Default)]
pub struct LaunchQueue {
    commands: Vec<Command>,
    count: usize,
}

impl LaunchQueue {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn is_full(&self) -> bool {
        self.count == MOST
    }

    /// Adds a launch, unless `fill` fails to make one of whatever it is given.
    pub fn push(&mut self, fill: impl FnOnce(&mut KernelLaunch) -> Result<()>) -> Result<()> {
        if self.count == self.commands.len() {
            let blank = KernelLaunch { kernel: KernelId(0), arguments: Vec::new() };
            self.commands.push(Command { stream: Stream::MAIN, action: Action::Launch(blank) });
        }
        if let Action::Launch(launch) = &mut self.commands[self.count].action {
            fill(launch)?;
            self.count += 1;
        }
        Ok(())
    }

    pub fn take(&mut self) -> &[Command] {
        &self.commands[..std::mem::take(&mut self.count)]
    }
}
