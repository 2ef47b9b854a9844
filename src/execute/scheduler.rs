//! Running tasks side by side, as far as the pool allows.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;

use super::pool::{Lease, Pool};
use crate::plan::Demand;

/// Decides what runs next, in the light of what has ended. Only one thread calls it.
pub trait Source {
    type Task: Send;
    type Outcome: Send;

    /// What the next task needs, if there is one now.
    fn peek(&mut self) -> Option<Demand>;
    fn pop(&mut self) -> Option<Self::Task>;
    fn ended(&mut self, task: Self::Task, outcome: Self::Outcome);
}

/// Starts tasks strictly in the source's order, so that small ones never starve a large one.
/// Returns when none is running and the source has no more.
pub fn schedule<S: Source>(
    source: &mut S,
    mut pool: Pool,
    work: impl Fn(&S::Task, &Lease) -> S::Outcome + Sync,
) {
    let (sender, ended) = mpsc::channel();
    std::thread::scope(|threads| {
        let mut running = 0;
        loop {
            while let Some(lease) = source.peek().and_then(|demand| pool.take(demand))
                && let Some(task) = source.pop()
            {
                let (sender, work) = (sender.clone(), &work);
                running += 1;
                threads.spawn(move || {
                    // A bug in `work` must not leave the scheduler waiting for ever.
                    let outcome = catch_unwind(AssertUnwindSafe(|| work(&task, &lease)));
                    sender.send((task, lease, outcome)).ok();
                });
            }
            let Some((task, lease, outcome)) = (running > 0).then(|| ended.recv().ok()).flatten()
            else {
                return;
            };
            running -= 1;
            pool.give_back(lease);
            source.ended(task, outcome.unwrap_or_else(|panic| resume_unwind(panic)));
        }
    });
}
