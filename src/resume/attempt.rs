//! What one attempt depends on, and whether a stored one still holds.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::environment::Environment;
use super::hashes::hash_of_text;
use super::watch::{Watch, differences, is_untouched_since};
use crate::manifest::Program;
use crate::paths::shown;
use crate::plan::{Case, Recipe};
use crate::record::{AttemptInputs, Platform, Slot, Stock, StoredAttempt};

/// A file's time stamp may lag the clock by this much.
const KERNEL_TICK: Duration = Duration::from_millis(10);

/// `recipe` and `setup` have placeholders for their own folder and their ports.
pub fn attempt_inputs(
    recipe: &Recipe,
    setup: Option<&Recipe>,
    after: &BTreeSet<PathBuf>,
    platform: Platform,
    watch: &Watch,
) -> AttemptInputs {
    let command = |recipe: &Recipe| {
        let (Program::App(program) | Program::Command(program)) = &recipe.program;
        let mut env = recipe.env.clone();
        env.sort();
        json!([program, recipe.args, env, recipe.cwd.to_string_lossy()])
    };
    let commands = Vec::from_iter(recipe.all_programs().chain(setup).map(command));
    let ready = recipe
        .services
        .iter()
        .map(|it| (&it.spec.name, it.ready.as_ref().map(|it| it.regex.as_str())));
    let after = Vec::from_iter(after.iter().map(|folder| folder.to_string_lossy()));
    AttemptInputs {
        time: SystemTime::now(),
        command: hash_of_text(&json!([commands, recipe.files, Vec::from_iter(ready)]).to_string()),
        after: if after.is_empty() { String::new() } else { hash_of_text(&after.join("\n")) },
        platform,
        globs: recipe.inputs.iter().map(|glob| glob.as_path().to_owned()).collect(),
        files: watch.files.clone(),
        outputs: BTreeSet::new(),
    }
}

impl Environment<'_> {
    pub fn platform(&self, case: &Case, recipe: &Recipe) -> Platform {
        let programs = recipe.all_programs().filter_map(|recipe| self.program_of(case, recipe));
        let is_wrapped = recipe.launch.is_some() || recipe.container.is_some();
        let machine = json!([
            self.hardware.cpu,
            self.hardware.gpus.first().filter(|_| case.demand.gpus > 0),
            self.site.map(|site| (&site.name, &site.partition, &site.setup)),
            (case.demand.cores, case.demand.gpus, case.is_pinned),
            case.runtime.as_ref().map(|runtime| &runtime.image_id),
            is_wrapped.then(|| recipe.identity()),
        ]);
        Platform {
            machine: hash_of_text(&machine.to_string()),
            programs: programs.map(|program| (program.path, program.sha256)).collect(),
        }
    }
}

/// A case's stored attempts, to be looked up.
#[derive(Default)]
pub struct Shelf {
    pub stock: Stock,
    by_slot: HashMap<Slot, Vec<usize>>,
    /// Each file that an attempt wrote, with the runs in which one did.
    outputs: HashMap<String, BTreeSet<String>>,
}

impl Shelf {
    pub fn new(stock: Stock) -> Self {
        let mut shelf = Self::default();
        for (index, attempt) in stock.attempts.iter().enumerate() {
            shelf.by_slot.entry(attempt.slot.clone()).or_default().push(index);
            for path in &attempt.inputs.outputs {
                shelf.outputs.entry(path.clone()).or_default().insert(attempt.run.clone());
            }
        }
        Self { stock, ..shelf }
    }

    /// The latest first.
    pub fn candidates(&self, slot: &Slot) -> impl Iterator<Item = &StoredAttempt> {
        self.by_slot.get(slot).into_iter().flatten().map(|index| &self.stock.attempts[*index])
    }

    /// The files that the case wrote in that run.
    pub fn outputs_in(&self, run: &str) -> impl Iterator<Item = &String> {
        self.outputs.iter().filter(move |(_, runs)| runs.contains(run)).map(|(path, _)| path)
    }

    /// The error says what has changed.
    pub fn check(
        &self,
        stored: &StoredAttempt,
        now: &AttemptInputs,
        watch: &Watch,
    ) -> Result<(), String> {
        let then = &stored.inputs;
        let parts = [
            (then.after == now.after, "what it runs after has changed"),
            (then.command == now.command, "its command, variables or [files] have changed"),
            (
                then.platform.machine == now.platform.machine,
                "its machine, needs, launcher or container have changed",
            ),
        ];
        if let Some((_, why)) = parts.iter().find(|(is_same, _)| !is_same) {
            return Err((*why).to_owned());
        }
        let is_output = |path: &String| {
            let writers = self.outputs.get(path);
            // One that came later may be from an attempt that was killed, or from a later run.
            let is_from_later = writers.is_some() || self.stock.cut_short.contains(&stored.run);
            watch.is_named(path)
                && (writers.is_some_and(|runs| runs.contains(&stored.run))
                    || (is_from_later && !then.files.contains_key(path)))
        };
        // An edit of `run.inputs` is itself no change.
        let is_redeclared = |path: &String| {
            then.globs != now.globs
                && match now.files.contains_key(path) {
                    true => {
                        !then.files.contains_key(path)
                            && is_untouched_since(path, then.time - KERNEL_TICK)
                    }
                    false => Path::new(path).is_file(),
                }
        };
        let files = differences(&then.files, &now.files);
        let files = files.filter(|path| !is_output(path) && !is_redeclared(path));
        match differences(&then.platform.programs, &now.platform.programs).chain(files).next() {
            Some(path) => Err(format!("{} has changed", shown(Path::new(path)))),
            None => Ok(()),
        }
    }
}
