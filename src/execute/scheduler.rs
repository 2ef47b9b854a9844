//! Running tasks side by side, as far as the pool allows.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::time::Duration;

use super::pool::{Busy, Lease, Pool};
use crate::plan::Demand;

/// How often GPUs that another xrun holds are asked for again.
const RETRY: Duration = Duration::from_millis(100);

/// Decides what runs next, in the light of what has ended. Only one thread calls it.
pub trait TaskQueue {
    type Task: Send;
    type Outcome: Send;

    /// What the next task needs, if there is one now.
    fn peek(&mut self) -> Option<Demand>;
    fn pop(&mut self) -> Option<Self::Task>;
    fn ended(&mut self, task: Self::Task, outcome: Self::Outcome);

    /// Tells the user why nothing starts.
    fn say(&mut self, message: &str) {
        crate::output::say(message);
    }
}

/// A task on its way to a thread and back. The thread ends when its sender is dropped.
struct Assignment<T> {
    task: T,
    lease: Lease,
    worker: mpsc::Sender<Self>,
}

/// Starts tasks strictly in the queue's order, so that small ones never starve a large one.
/// Returns when none is running and the queue has no more.
pub fn schedule<Q: TaskQueue>(
    queue: &mut Q,
    mut pool: Pool,
    work: impl Fn(&Q::Task, &Lease) -> Q::Outcome + Sync,
) {
    std::thread::scope(|threads| {
        // Inside the scope, so that a panic drops the workers' senders before it waits for them.
        let (sender, ended) = mpsc::channel();
        let start_worker = || {
            let ((worker, tasks), sender, work) = (mpsc::channel(), sender.clone(), &work);
            threads.spawn(move || {
                for Assignment { task, lease, worker } in tasks {
                    // A bug in `work` must not leave the scheduler waiting for ever.
                    let outcome = catch_unwind(AssertUnwindSafe(|| work(&task, &lease)));
                    sender.send((Assignment { task, lease, worker }, outcome)).ok();
                }
            });
            worker
        };
        let (mut running, mut idle, mut last_awaited) = (0, Vec::new(), None);
        loop {
            let mut timeout = Duration::MAX;
            while let Some(demand) = queue.peek() {
                let lease = match pool.acquire(demand) {
                    Ok(lease) => lease,
                    Err(Busy::Here) => break,
                    Err(Busy::Elsewhere(gpus)) => {
                        if last_awaited.as_ref() != Some(&gpus) {
                            queue.say(&format!("waiting for {gpus}"));
                        }
                        (timeout, last_awaited) = (RETRY, Some(gpus));
                        break;
                    }
                };
                let Some(task) = queue.pop() else {
                    pool.release(lease);
                    break;
                };
                let worker = idle.pop().unwrap_or_else(start_worker);
                worker.clone().send(Assignment { task, lease, worker }).ok();
                running += 1;
            }
            if running == 0 && timeout != RETRY {
                return;
            }
            let Ok((Assignment { task, lease, worker }, outcome)) = ended.recv_timeout(timeout)
            else {
                continue;
            };
            running -= 1;
            idle.push(worker);
            pool.release(lease);
            queue.ended(task, outcome.unwrap_or_else(|panic| resume_unwind(panic)));
        }
    });
}
