//! Running tasks side by side, as far as the pool allows.

use std::sync::Mutex;
use std::thread::{self, Scope};
use std::time::Duration;

use super::pool::{Busy, Lease, Pool};
use crate::plan::Demand;

/// How often GPUs that another xrun holds are asked for again.
const RETRY: Duration = Duration::from_millis(100);

/// Decides what runs next, in the light of what has ended. One thread calls it at a time.
pub trait TaskQueue: Send {
    type Task: Send;
    type Outcome;

    /// What the next task needs, if there is one now.
    fn peek(&mut self) -> Option<Demand>;
    fn pop(&mut self) -> Option<Self::Task>;
    fn ended(&mut self, task: Self::Task, outcome: Self::Outcome);

    /// Tells the user why nothing starts.
    fn say(&mut self, message: &str) {
        crate::output::say(message);
    }
}

/// Starts tasks strictly in the queue's order, so that small ones never starve a large one.
/// Returns when none is running and the queue has no more.
pub fn schedule<Q: TaskQueue>(
    queue: &mut Q,
    pool: Pool,
    work: impl Fn(&Q::Task, &Lease) -> Q::Outcome + Sync,
) {
    let state = Mutex::new(State { queue, pool, awaited: None, is_polled: false });
    // Not on the main thread, whose children are taken for orphans.
    thread::scope(|threads| drop(threads.spawn(|| serve(threads, &state, &work, None))));
}

struct State<'q, Q> {
    queue: &'q mut Q,
    pool: Pool,
    /// The GPUs that the user was last told to be waiting for.
    awaited: Option<String>,
    /// Whether a thread is going to ask for them again.
    is_polled: bool,
}

impl<Q: TaskQueue> State<'_, Q> {
    /// The tasks that can start now, and whether the next waits for another xrun.
    fn startable(&mut self) -> (Vec<(Q::Task, Lease)>, bool) {
        let mut tasks = Vec::new();
        while let Some(demand) = self.queue.peek() {
            match self.pool.acquire(demand) {
                Ok(lease) => match self.queue.pop() {
                    Some(task) => tasks.push((task, lease)),
                    None => {
                        self.pool.release(lease);
                        break;
                    }
                },
                Err(Busy::Here) => break,
                Err(Busy::Elsewhere(gpus)) => {
                    if self.awaited.as_ref() != Some(&gpus) {
                        self.queue.say(&format!("waiting for {gpus}"));
                    }
                    self.awaited = Some(gpus);
                    return (tasks, true);
                }
            }
        }
        (tasks, false)
    }
}

/// The thread that ends a task starts the next, as waking another costs much of what a short
/// program does. It gives further tasks to new threads, and ends when it finds none.
fn serve<'s, Q: TaskQueue>(
    threads: &'s Scope<'s, '_>,
    shared: &'s Mutex<State<Q>>,
    work: &'s (impl Fn(&Q::Task, &Lease) -> Q::Outcome + Sync),
    mut own: Option<(Q::Task, Lease)>,
) {
    let mut polls = false;
    loop {
        let ended = own.take().map(|(task, lease)| (work(&task, &lease), task, lease));
        let mut state = shared.lock().expect("no other task has panicked");
        if let Some((outcome, task, lease)) = ended {
            state.pool.release(lease);
            state.queue.ended(task, outcome);
        }
        let (mut tasks, has_to_wait) = state.startable();
        let another_polls = state.is_polled && !polls;
        polls = has_to_wait && !another_polls;
        state.is_polled = polls || another_polls;
        drop(state);

        own = if polls { None } else { tasks.pop() };
        for task in tasks {
            threads.spawn(move || serve(threads, shared, work, Some(task)));
        }
        if polls {
            thread::sleep(RETRY);
        } else if own.is_none() {
            return;
        }
    }
}
