//! A device as one client sees it: through handles of its own, each of which is checked.

use xrun_engine::device::{
    Action, Address, Buffer, Command, Device, DeviceError, KernelId, KernelLaunch, Recording,
    Result,
};
use xrun_engine::kernel::Kernel;

use crate::message::{Answer, Query};

pub struct VirtualDevice {
    pub inner: Box<dyn Device>,
    /// With their sizes.
    buffers: Handles<(Buffer, usize)>,
    kernels: Handles<KernelId>,
    recordings: Handles<Recording>,
}

/// What each of a client's numbers stands for, unless it could not be made or has been freed.
struct Handles<T> {
    kind: &'static str,
    entries: Vec<Option<T>>,
}

impl<T: Copy> Handles<T> {
    fn new(kind: &'static str) -> Handles<T> {
        Handles { kind, entries: Vec::new() }
    }

    /// Uses up `count` numbers, whatever came of the call, and gives the first.
    fn add(&mut self, count: usize, made: Result<impl IntoIterator<Item = T>>) -> Result<usize> {
        let first = self.entries.len();
        self.entries.resize(first + count, None);
        self.entries[first..].iter_mut().zip(made?).for_each(|(entry, made)| *entry = Some(made));
        Ok(first)
    }

    fn get(&self, number: usize) -> Result<T> {
        let entry = self.entries.get(number).copied().flatten();
        entry.ok_or_else(|| DeviceError::Invalid(format!("there is no {} {number}", self.kind)))
    }
}

impl VirtualDevice {
    pub fn new(inner: Box<dyn Device>) -> VirtualDevice {
        VirtualDevice {
            inner,
            buffers: Handles::new("buffer"),
            kernels: Handles::new("kernel"),
            recordings: Handles::new("recording"),
        }
    }

    pub fn allocate(&mut self, bytes: usize) -> Result<usize> {
        let made = self.allocate_zeros(bytes).map(|buffer| [(buffer, bytes)]);
        self.buffers.add(1, made)
    }

    /// A GPU hands out memory as its last user left it.
    fn allocate_zeros(&mut self, bytes: usize) -> Result<Buffer> {
        let buffer = self.inner.allocate(bytes)?;
        let (floats, rest) = (bytes / size_of::<f32>(), bytes % size_of::<f32>());
        self.inner.fill(Address { buffer, offset: 0 }, floats, 0.0)?;
        if rest > 0 {
            self.inner.write(Address { buffer, offset: bytes - rest }, &[0; 3][..rest])?;
        }
        Ok(buffer)
    }

    pub fn free(&mut self, Buffer(number): Buffer) -> Result<()> {
        let (buffer, _) = self.buffers.get(number)?;
        self.buffers.entries[number] = None;
        self.inner.free(buffer)
    }

    /// The device's own address for some bytes, if they lie in one of the client's buffers.
    pub fn locate(&self, Address { buffer, offset }: Address, length: usize) -> Result<Address> {
        let (own, size) = self.buffers.get(buffer.0)?;
        if offset.saturating_add(length) > size {
            return Err(DeviceError::Invalid(format!(
                "{length} bytes at offset {offset} pass the end of buffer {}, which has {size}",
                buffer.0
            )));
        }
        Ok(Address { buffer: own, offset })
    }

    pub fn prepare(&mut self, kernels: Vec<Kernel>) -> Result<usize> {
        let valid = kernels.iter().try_for_each(Kernel::validate);
        self.kernels.add(kernels.len(), valid.and_then(|()| self.inner.prepare_kernels(&kernels)))
    }

    pub fn capture(&mut self, commands: Vec<Command>) -> Result<usize> {
        let made = self.translate_all(commands).and_then(|own| self.inner.capture(&own));
        self.recordings.add(1, made.map(|recording| [recording]))
    }

    pub fn replay(&mut self, Recording(number): Recording) -> Result<()> {
        self.inner.replay(self.recordings.get(number)?)
    }

    /// Puts the device's handles in place of the client's. The device checks that the kernel's views
    /// fit the buffers.
    pub fn translate(&self, launch: &mut KernelLaunch) -> Result<()> {
        launch.kernel = self.kernels.get(launch.kernel.0)?;
        for address in &mut launch.arguments {
            address.buffer = self.buffers.get(address.buffer.0)?.0;
        }
        Ok(())
    }

    pub fn translate_all(&self, mut commands: Vec<Command>) -> Result<Vec<Command>> {
        for command in &mut commands {
            if let Action::Launch(launch) = &mut command.action {
                self.translate(launch)?;
            }
        }
        Ok(commands)
    }

    pub fn answer(&self, query: Query) -> Answer {
        match query {
            Query::Name => Answer::Name(self.inner.name()),
            Query::OverlapsStreams => Answer::Flag(self.inner.overlaps_streams()),
            Query::Workspace(KernelId(number)) => {
                Answer::Number(self.kernels.get(number).map_or(0, |own| self.inner.workspace(own)))
            }
            Query::RunsWhole(recurrence) => Answer::Flag(self.inner.runs_whole(recurrence)),
            Query::PeakMemory => Answer::Number(self.inner.peak_memory()),
        }
    }
}
