//! Proves that a plan computes what its program does, however the streams interleave. It looks at
//! the finished commands and byte ranges alone, so it holds whatever the scheduler did.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::{Commands, Plan};
use crate::device::{Action, Stream};
use crate::lower::{Access, Storage};

/// A plan that could give a wrong result, which is a fault in the engine.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// Two tasks use the same bytes, one writing, and no event orders them.
    #[error("tasks {0} and {1} race on {2}")]
    Race(usize, usize, String),
    /// A task runs after one that should have seen its effect.
    #[error("task {0} comes too late: task {1} has already used {2}")]
    Late(usize, usize, String),
    /// A temporary's bytes were given to another while it was still needed.
    #[error("task {0} reads {1} after its memory was reused")]
    Overwritten(usize, String),
    /// A task is missing or repeated.
    #[error("task {0} does not run once per step")]
    Miscounted(usize),
    /// A stream is not tied to the main one at both ends, or waits for an event never recorded.
    #[error("stream {0} is not ordered with the main stream")]
    Detached(usize),
}

pub(super) fn check(plan: &Plan) -> Result<(), PlanError> {
    let Plan { prologue, body, flush, .. } = plan;
    [prologue, body, flush].into_iter().try_for_each(|commands| check_races(plan, commands))?;
    // With no races, each list acts as if run in the order of issue. These cover every pair of
    // lists that can follow each other.
    check_order(plan, &[prologue, flush, prologue, body, body, flush], 4)
}

/// How many commands of each stream are known to have finished.
type Clock = [usize; Stream::COUNT];

fn check_races(plan: &Plan, commands: &Commands) -> Result<(), PlanError> {
    let mut clocks: [Clock; Stream::COUNT] = Default::default();
    let mut events = HashMap::new();
    let mut history: [Vec<(usize, usize, Access)>; Stream::COUNT] = Default::default();
    for command in commands {
        let stream = command.stream.0;
        let clock = &mut clocks[stream];
        clock[stream] += 1;
        match command.action {
            Action::Record(event) => drop(events.insert(event, *clock)),
            Action::Wait(event) => {
                let other: &Clock = events.get(&event).ok_or(PlanError::Detached(stream))?;
                *clock = std::array::from_fn(|index| clock[index].max(other[index]));
            }
            Action::Launch(_) if clock[Stream::MAIN.0] == 0 => {
                return Err(PlanError::Detached(stream));
            }
            Action::Launch(task) => {
                for access in plan.program.tasks[task].accesses() {
                    let physical = plan.arena.physical(&access);
                    let mut running = history.iter().zip(*clock).flat_map(|(earlier, finished)| {
                        earlier.iter().rev().take_while(move |(time, ..)| *time > finished)
                    });
                    let conflict = running.find(|(.., other)| other.conflicts_with(&physical));
                    if let Some(&(_, other, _)) = conflict {
                        return Err(PlanError::Race(
                            other,
                            task,
                            plan.program.name(access.storage),
                        ));
                    }
                    history[stream].push((clock[stream], task, physical));
                }
            }
        }
    }
    let unjoined =
        (0..Stream::COUNT).find(|&stream| clocks[Stream::MAIN.0][stream] < clocks[stream][stream]);
    unjoined.map_or(Ok(()), |stream| Err(PlanError::Detached(stream)))
}

fn check_order(plan: &Plan, lists: &[&Commands], steps: usize) -> Result<(), PlanError> {
    let program = &plan.program;
    let mut runs = vec![0; program.tasks.len()];
    let mut history: HashMap<Storage, Vec<(usize, usize, Access)>> = HashMap::new();
    let mut contents = Contents::new(plan);
    for command in lists.iter().copied().flatten() {
        let Action::Launch(task) = command.action else { continue };
        let step = runs[task];
        runs[task] += 1;
        for access in program.tasks[task].accesses() {
            let earlier = history.entry(access.storage).or_default();
            let overtook = |(its_step, its_task, other): &&(usize, usize, Access)| {
                (*its_step, *its_task) > (step, task) && other.conflicts_with(&access)
            };
            if let Some(&(_, other, _)) = earlier.iter().find(overtook) {
                return Err(PlanError::Late(task, other, program.name(access.storage)));
            }
            if !contents.apply(&access, step) {
                return Err(PlanError::Overwritten(task, program.name(access.storage)));
            }
            earlier.push((step, task, access));
        }
    }
    let miscounted = runs.iter().position(|&runs| runs != steps);
    miscounted.map_or(Ok(()), |task| Err(PlanError::Miscounted(task)))
}

/// Which temporaries still hold what was written to them.
struct Contents {
    /// Each temporary's bytes in the arena.
    extents: Vec<Range<usize>>,
    /// The step in which each was last written.
    written_in: Vec<Option<usize>>,
    /// Those that are intact, by their first byte. No two of them overlap.
    intact: BTreeMap<usize, usize>,
}

impl Contents {
    fn new(plan: &Plan) -> Contents {
        let sizes = &plan.program.temporaries;
        let extent = |(&offset, &size): (&usize, &usize)| offset..offset + size;
        Contents {
            extents: plan.arena.offsets.iter().zip(sizes).map(extent).collect(),
            written_in: vec![None; sizes.len()],
            intact: BTreeMap::new(),
        }
    }

    /// Follows one access, and says whether it found what it should.
    fn apply(&mut self, access: &Access, step: usize) -> bool {
        let Storage::Temporary(index) = access.storage else { return true };
        let Range { start, end } = self.extents[index];
        let is_intact = self.intact.get(&start) == Some(&index);
        if !access.writes {
            return is_intact && self.written_in[index] == Some(step);
        }
        while let Some((&first, &other)) = self.intact.range(..end).next_back()
            && self.extents[other].end > start
        {
            self.intact.remove(&first);
        }
        if self.written_in[index].replace(step) != Some(step) || is_intact {
            self.intact.insert(start, index);
        }
        true
    }
}
