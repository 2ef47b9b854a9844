//! Cases that wait for those that they run after.
//!
//! Cases with the same matches wait at one gate, so that memory grows with the cases and not with
//! their pairs.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::PathBuf;

use super::case_run::CaseRun;
use crate::record::{CaseRecord, Status};

#[derive(Default)]
pub struct Waiting<'a, 'm> {
    /// Each with the number of its gates that are still shut.
    held: HashMap<usize, (usize, Box<CaseRun<'a, 'm>>)>,
    /// By the number of their link.
    gates: HashMap<usize, Gate>,
    /// For each case that others run after, the gates that it keeps shut.
    awaited: HashMap<usize, Vec<usize>>,
    /// The last folders of those that have ended.
    folders: HashMap<usize, PathBuf>,
    released: VecDeque<Released<'a, 'm>>,
}

struct Gate {
    /// How many of the earlier cases have yet to end.
    left: usize,
    followers: Vec<usize>,
}

pub enum Released<'a, 'm> {
    Ready(Box<CaseRun<'a, 'm>>),
    /// A case that it runs after did not pass.
    Stopped(Box<CaseRun<'a, 'm>>),
}

impl<'a, 'm> Waiting<'a, 'm> {
    /// All cases must be added before any ends.
    pub fn add(&mut self, run: Box<CaseRun<'a, 'm>>) {
        let mut shut = 0;
        for link in run.case.links() {
            let gate = self.gates.entry(link.number).or_insert_with(|| {
                let earlier = BTreeSet::from_iter(link.iter().map(|target| target.case));
                for &case in &earlier {
                    self.awaited.entry(case).or_default().push(link.number);
                }
                Gate { left: earlier.len(), followers: Vec::new() }
            });
            gate.followers.push(run.index);
            shut += 1;
        }
        match shut {
            0 => self.released.push_back(Released::Ready(run)),
            _ => drop(self.held.insert(run.index, (shut, run))),
        }
    }

    pub fn is_awaited(&self, index: usize) -> bool {
        self.awaited.contains_key(&index)
    }

    /// Releases the cases for which this one was the last to wait for, or all if it did not pass.
    pub fn ended(&mut self, index: usize, record: &CaseRecord) {
        let Some(gates) = self.awaited.get(&index) else { return };
        self.folders.insert(index, record.measured.dir.clone().into());
        let status = record.verdict.status;
        for number in gates {
            let Some(gate) = self.gates.get_mut(number) else { continue };
            gate.left -= 1;
            if gate.left > 0 && status.is_sound() {
                continue;
            }
            for follower in std::mem::take(&mut gate.followers) {
                let Some((shut, mut run)) = self.held.remove(&follower) else { continue };
                if !status.is_sound() {
                    let fate = if status == Status::Interrupted { status } else { Status::Skipped };
                    run.stop(fate, format!("runs after {} ({status})", record.planned.name));
                    self.released.push_back(Released::Stopped(run));
                } else if shut == 1 {
                    self.released.push_back(Released::Ready(run));
                } else {
                    self.held.insert(follower, (shut - 1, run));
                }
            }
        }
    }

    pub fn next_released(&mut self) -> Option<Released<'a, 'm>> {
        self.released.pop_front()
    }

    /// Tells a case the folders that it runs after. It holds them only while out of the queue.
    pub fn lend_folders(&self, run: &mut CaseRun) {
        if run.after.is_empty() {
            let earlier = run.case.links().flatten().map(|target| target.case);
            let folders = earlier.filter_map(|case| Some((case, self.folders.get(&case)?.clone())));
            run.after = folders.collect();
        }
    }
}
