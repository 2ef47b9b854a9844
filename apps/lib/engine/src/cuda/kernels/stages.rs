//! A kernel run as several, which hand their results on through the workspace.

use super::spec::LaunchSpec;
use crate::cuda::driver::{LaunchContext, Routine};
use crate::device::{ALIGNMENT, Result, View};
use crate::kernel::Kernel;

#[derive(Clone, Copy, Hash)]
pub enum Place {
    /// One of the whole kernel's.
    Operand(usize),
    /// So many bytes into the part of the workspace that the stages share.
    Staged(usize),
}

#[derive(Hash)]
pub enum Work {
    Own(LaunchSpec),
    /// It is tuned like any other kernel.
    Library(Kernel),
}

#[derive(Default, Hash)]
pub struct Stages {
    pub list: Vec<(Work, Vec<Place>)>,
    pub bytes: usize,
}

impl Stages {
    /// A new place for a result.
    pub fn room(&mut self, view: &View) -> Place {
        let start = self.bytes;
        self.bytes += view.byte_range().end.next_multiple_of(ALIGNMENT);
        Place::Staged(start)
    }

    pub fn add(&mut self, work: Work, operands: &[Place]) {
        self.list.push((work, operands.into()));
    }

    pub fn specs(&self) -> impl Iterator<Item = &LaunchSpec> {
        let works = self.list.iter().map(|(work, _)| work);
        works.filter_map(|work| if let Work::Own(spec) = work { Some(spec) } else { None })
    }
}

/// Stages that are ready to run. Each may use the start of the workspace, before the staged results.
pub struct Sequence {
    pub list: Vec<(Box<dyn Routine>, Vec<Place>)>,
    pub staged_bytes: usize,
}

impl Sequence {
    fn staged_from(&self) -> usize {
        let own = self.list.iter().map(|(routine, _)| routine.workspace_bytes());
        own.fold(0, usize::max).next_multiple_of(ALIGNMENT)
    }
}

impl Routine for Sequence {
    fn workspace_bytes(&self) -> usize {
        self.staged_from() + self.staged_bytes
    }

    unsafe fn launch(&self, launch: LaunchContext) -> Result<()> {
        let staged = launch.workspace.start + self.staged_from() as u64;
        let address = |place: &Place| match *place {
            Place::Operand(operand) => launch.operands[operand],
            Place::Staged(offset) => staged + offset as u64,
        };
        self.list.iter().try_for_each(|(routine, places)| {
            let operands: Vec<_> = places.iter().map(address).collect();
            // SAFETY: the caller vouches for the operands, and for a workspace that holds the rest.
            unsafe { routine.launch(LaunchContext { operands: &operands, ..launch }) }
        })
    }
}
