//! `[setup]`: the build steps, which run one at a time before any case is timed.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Context;
use crate::execute::{Attempt, Lease, Pool, Starter, TaskQueue, Timing, schedule, signals};
use crate::manifest;
use crate::measure::Measurement;
use crate::output::{say, warn};
use crate::paths::shown;
use crate::plan::{Case, Demand, Recipe, SOME_DIR};
use crate::record::{ProgramRecord, Status, Tail};
use crate::resume::Stamp;

/// Why a case cannot run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    pub command: String,
    pub dir: PathBuf,
    pub tail: Option<Tail>,
}

struct Step<'m> {
    recipe: Recipe<'m>,
    dir: PathBuf,
    /// The cases that need it, and in which of their turns.
    users: Vec<(usize, usize)>,
}

struct Steps<'a, 'm> {
    context: &'a Context<'a>,
    cases: &'a [Case<'m>],
    waiting: VecDeque<Step<'m>>,
    failures: HashMap<usize, Failure>,
    /// Each case's programs as its own setup left them, and the failure if one does not stay so.
    built: Vec<(usize, ProgramRecord, Failure)>,
}

/// Runs each distinct setup, and gives the failures by the places of the cases that they stop.
pub fn run_all<'a>(
    context: &'a Context,
    cases: &'a [Case],
    pool: impl FnOnce() -> Pool,
) -> manifest::Result<HashMap<usize, Failure>> {
    let waiting = distinct(context, cases)?;
    if waiting.is_empty() {
        return Ok(HashMap::new());
    }
    let mut steps = Steps { context, cases, waiting, failures: HashMap::new(), built: Vec::new() };
    schedule(&mut steps, pool(), |step, lease| run(context, cases, step, lease));
    for (index, program, failure) in steps.built {
        let path = Path::new(&program.path);
        let now = Stamp::of(path).and_then(|stamp| context.environment.hashes.of(path, stamp));
        if now != Some(program.sha256) {
            steps.failures.entry(index).or_insert(failure);
        }
    }
    Ok(steps.failures)
}

fn distinct<'m>(context: &Context, cases: &[Case<'m>]) -> manifest::Result<VecDeque<Step<'m>>> {
    let mut users = IndexMap::<_, Vec<_>>::new();
    for (index, case) in cases.iter().enumerate().filter(|(_, case)| case.skip.is_none()) {
        for turn in 0..case.turns() {
            if let Some(recipe) = case.setup(turn, Path::new(SOME_DIR))? {
                let key = (recipe.command_line(), crate::paths::resolved(&recipe.cwd));
                users.entry(key).or_default().push((index, turn));
            }
        }
    }
    let steps = users.into_values().enumerate().filter_map(|(number, users)| {
        let (dir, (index, turn)) = (context.folder.setup_dir(number), users[0]);
        let recipe = cases[index].setup(turn, &dir).transpose()?;
        Some(recipe.map(|recipe| Step { recipe, dir, users }))
    });
    steps.collect()
}

fn run<'m>(context: &Context, cases: &[Case], step: &Step<'m>, lease: &Lease) -> Measurement<'m> {
    let case = &cases[step.users[0].0];
    let locate = context.environment.locator(case);
    let echo_as = context.options.verbose.then(|| case.manifest().at_revision("setup"));
    let starter = Starter::new(&step.dir, lease, &locate, echo_as.as_deref());
    let attempt = Attempt::prepare(&step.recipe, &starter).run(Timing::Untimed);
    starter.finish(&attempt.ending);
    Measurement::of_warmup(&step.recipe, &attempt)
}

/// The files that a case would run in a turn.
pub fn programs_of(
    context: &Context,
    cases: &[Case],
    index: usize,
    turn: usize,
) -> Vec<ProgramRecord> {
    let recipe = cases[index].planned_recipe(turn, cases);
    let recipes = recipe.iter().flat_map(Recipe::all_programs);
    recipes.filter_map(|recipe| context.environment.program_of(&cases[index], recipe)).collect()
}

impl<'m> TaskQueue for Steps<'_, 'm> {
    type Task = Step<'m>;
    type Outcome = Measurement<'m>;

    fn peek(&mut self) -> Option<Demand> {
        // Two builds in one folder would trip over each other.
        let alone = Demand { cores: usize::MAX, gpus: 0, exclusive: false };
        (!self.waiting.is_empty() && !signals::interrupted()).then_some(alone)
    }

    fn pop(&mut self) -> Option<Step<'m>> {
        let mut step = self.waiting.pop_front()?;
        step.recipe.container.iter_mut().for_each(|it| it.drop_missing_sources(&step.dir));
        let name = self.cases[step.users[0].0].manifest().at_revision("setup");
        say(format_args!("{name}: {}", step.recipe.command_line()));
        Some(step)
    }

    fn ended(&mut self, step: Step<'m>, outcome: Measurement<'m>) {
        outcome.notes.iter().for_each(|note| warn(format_args!("[setup]: {note}")));
        let failure = |reason| Failure {
            reason,
            command: step.recipe.command_line(),
            dir: step.dir.clone(),
            tail: outcome.tail.clone(),
        };
        for &(index, turn) in &step.users {
            if outcome.status.is_failure() {
                let why = outcome.reasons.join("; ");
                let why = why.replace("(run.", "(setup.").replace(" run.", " setup.");
                let reason = format!("[setup] failed: {why}\n{}", step.recipe.command_line());
                self.failures.entry(index).or_insert_with(|| failure(reason));
            } else if outcome.status == Status::Passed {
                for program in programs_of(self.context, self.cases, index, turn) {
                    let path = shown(Path::new(&program.path));
                    let reason = format!(
                        "a later [setup] replaced {path}; all run before any case, so build each variant to a path of its own"
                    );
                    self.built.push((index, program, failure(reason)));
                }
            }
        }
    }
}
