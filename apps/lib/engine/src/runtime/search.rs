//! Chooses a step's order by running it.

use std::time::Duration;

use super::{Bindings, Engine, Error, Result};
use crate::device::{Address, Command, Stream};
use crate::kernel::Math;
use crate::lower::Storage;
use crate::plan::{Budget, Plan};

/// A reordered step must take at most this fraction of the usual one's time to be worth its memory.
const WORTHWHILE: f64 = 0.99;
/// From generous to frugal: for how many critical kernels inputs stay alive, and how many streams.
const BUDGETS: [(usize, usize); 6] = [(usize::MAX, 3), (48, 3), (12, 3), (12, 1), (4, 1), (1, 1)];

/// A variable's place and its bytes.
type Saved = (Address, Vec<u8>);

impl Engine {
    /// The fastest plan that needs at most `memory_cap` times the usual order's memory. The search
    /// leaves the variables as they were.
    pub(super) fn profiled_plan(
        &mut self,
        usual: Plan,
        bindings: &Bindings,
        memory_cap: f64,
        math: Math,
    ) -> Result<Plan> {
        self.flush()?;
        let saved = self.save_assigned(&usual, bindings)?;
        let best = self.candidates(&usual, bindings, memory_cap).and_then(|candidates| {
            // With no way to tell which order is faster, the derived one is kept, to exercise it.
            if math.tuned && self.device.overlaps_streams() {
                self.fastest(usual, candidates, bindings)
            } else {
                Ok(candidates.into_iter().next().unwrap_or(usual))
            }
        });
        saved.iter().try_for_each(|(address, bytes)| self.device.write(*address, bytes))?;
        best
    }

    /// The most generous plan that fits the cap and, if it defers work, the same that does not.
    fn candidates(&mut self, usual: &Plan, bindings: &Bindings, cap: f64) -> Result<Vec<Plan>> {
        let seconds = self.kernel_seconds(usual, bindings)?;
        let cap = self.memory(usual, bindings) as f64 * cap;
        let mut candidates: Vec<Plan> = Vec::new();
        for may_defer in [true, false] {
            for (lag, streams) in BUDGETS {
                let budget = Budget { lag, streams, may_defer };
                let plan = Plan::profiled(usual.program.clone(), &seconds, budget)?;
                if self.memory(&plan, bindings) as f64 <= cap {
                    candidates.push(plan);
                    break;
                }
            }
            if candidates.last().is_none_or(|plan| plan.flush.is_empty()) {
                break;
            }
        }
        Ok(candidates)
    }

    fn fastest(&mut self, usual: Plan, candidates: Vec<Plan>, bindings: &Bindings) -> Result<Plan> {
        let mut best = (self.step_time(&usual, bindings)?.mul_f64(WORTHWHILE), usual);
        for plan in candidates {
            match self.step_time(&plan, bindings) {
                Ok(time) if time < best.0 => best = (time, plan),
                Ok(_) => {}
                Err(Error::Device(error)) if error.is_out_of_memory() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(best.1)
    }

    fn save_assigned(&mut self, plan: &Plan, bindings: &Bindings) -> Result<Vec<Saved>> {
        let (program, mut saved) = (&plan.program, Vec::new());
        for output in program.tasks.iter().flat_map(|task| task.outputs()) {
            let &Storage::Variable(index) = output else { continue };
            let address = Address { buffer: bindings.variables[index], offset: 0 };
            let mut bytes = vec![0; program.variables[index].bytes()];
            self.device.read(address, &mut bytes)?;
            saved.push((address, bytes));
        }
        Ok(saved)
    }

    /// Each task's time in its place in the usual order, and so with the caches as it finds them.
    fn kernel_seconds(&mut self, usual: &Plan, bindings: &Bindings) -> Result<Vec<f64>> {
        let spans = self.with_buffer(usual.arena.bytes, |engine, arena| {
            Ok(engine.device.trace(&bindings.bind(usual, &usual.body, arena))?)
        })?;
        Ok(spans.iter().map(|span| span.end.saturating_sub(span.start).as_secs_f64()).collect())
    }

    fn step_time(&mut self, plan: &Plan, bindings: &Bindings) -> Result<Duration> {
        self.with_buffer(plan.arena.bytes, |engine, arena| {
            engine.device.submit(&bindings.bind(plan, &plan.prologue, arena))?;
            engine.replay_time(&bindings.bind(plan, &plan.body, arena))
        })
    }

    /// Variables, temporaries, and each stream's workspace.
    fn memory(&self, plan: &Plan, bindings: &Bindings) -> usize {
        let mut workspaces = [0; Stream::COUNT];
        for command @ Command { stream, .. } in &plan.body {
            let needed =
                command.launch().map_or(0, |&task| self.device.workspace(bindings.kernels[task]));
            workspaces[stream.0] = workspaces[stream.0].max(needed);
        }
        let variables = plan.program.variables.iter().map(|variable| variable.bytes());
        plan.arena.bytes + variables.chain(workspaces).sum::<usize>()
    }
}
