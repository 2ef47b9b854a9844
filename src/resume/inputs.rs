//! What a case's result as a whole depends on. It decides where attempts cannot be read again:
//! for a pruned run, for one of the first release, and for a job that is still under way.

use std::path::PathBuf;
use std::time::SystemTime;

use regex::regex;
use serde_json::json;

use super::environment::Environment;
use super::hashes::hash_of_text;
use super::watch::{Watch, differences, is_untouched_since, text};
use crate::plan::{Case, Recipe};
use crate::record::{Inputs, Planned};

/// A case's inputs just before it runs.
pub struct Snapshot {
    inputs: Inputs,
    watch: Watch,
}

impl Snapshot {
    /// There is a recipe for each turn, and `after` has the folders of the cases that it runs after.
    pub fn take<'a>(
        Environment { hardware, apps, site, hashes }: &Environment,
        case: &Case,
        planned: &Planned,
        recipes: &[Recipe],
        round_size: usize,
        after: impl Iterator<Item = &'a PathBuf>,
    ) -> Self {
        let mut watch = Watch::of(hashes, case, recipes);
        let (mut commands, mut files) = (Vec::new(), std::mem::take(&mut watch.files));
        for recipe in recipes.iter().flat_map(Recipe::all_programs) {
            commands
                .extend(recipe.files.iter().map(|(path, content)| [text(path), content.clone()]));
            commands.push([recipe.identity(), text(&recipe.cwd)]);
            let started = apps.locate(case.manifest(), &recipe.program).ok();
            let program = started.as_ref().and_then(|program| hashes.program(recipe, program));
            files.extend(program.map(|program| (program.path, program.sha256)));
        }
        let mut after = Vec::from_iter(after.map(|folder| text(folder)));
        after.sort();
        let gpu = hardware.gpus.first().filter(|_| case.demand.gpus > 0);
        let definition = json!([
            case.spec().text,
            planned.params,
            commands,
            planned.setup,
            round_size,
            after,
            hardware.cpu,
            gpu,
        ]);
        let variables = variables_in(&case.spec().text);
        let site = site.map_or_else(String::new, |site| {
            json!([site.name, site.partition, site.setup]).to_string()
        });
        let image = case.runtime.as_ref().and_then(|it| it.image_id.as_deref()).unwrap_or_default();
        let definition = hash_of_text(&format!("{definition}{variables}{site}{image}"));
        Self { inputs: Inputs { definition, files, outputs: Vec::new() }, watch }
    }

    /// Files that the attempts which it keeps have written.
    pub fn add_outputs<'a>(&mut self, outputs: impl Iterator<Item = &'a String>) {
        for path in outputs.filter(|path| self.watch.is_named(path)) {
            if !self.inputs.outputs.contains(path) {
                self.inputs.files.remove(path);
                self.inputs.outputs.push(path.clone());
            }
        }
    }

    /// To be called when the case has ended.
    pub fn into_inputs(mut self) -> Inputs {
        self.add_outputs(Vec::from_iter(self.watch.outputs()).iter());
        self.inputs
    }

    /// For a case that is still running, and may be writing any file that it names.
    pub fn matches_unfinished(self, earlier: &Inputs) -> bool {
        let named = self.watch.named.keys().map(|path| text(path)).collect();
        self.matches(&earlier.clone().without(named), None)
    }

    /// The first release watched fewer files. Given the `time` of its result, the others must be older.
    pub fn matches(self, earlier: &Inputs, time: Option<SystemTime>) -> bool {
        let now = self.inputs.without(earlier.outputs.clone());
        let is_older = |path: &String| {
            !earlier.files.contains_key(path) && time.is_some_and(|it| is_untouched_since(path, it))
        };
        now.definition == earlier.definition
            && differences(&earlier.files, &now.files).all(is_older)
    }
}

impl From<Inputs> for Snapshot {
    fn from(inputs: Inputs) -> Self {
        Self { inputs, watch: Watch::default() }
    }
}

/// The variables that the manifest's templates read, which bounds and patterns may depend on.
fn variables_in(manifest: &str) -> String {
    if !manifest.contains("env") {
        return String::new();
    }
    let names = regex!(r"(?-u)\benv[.\[][\\'\x22 ]*(\w+)").captures_iter(manifest);
    names.map(|name| format!("\n{:?}", std::env::var_os(&name[1]))).collect()
}
