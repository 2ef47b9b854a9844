//! What a case's result depends on, so that `--resume` can tell whether it still holds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::regex;
use serde_json::json;

use super::environment::Environment;
use super::hashes::{Hashes, Stamp, hash_of_text};
use crate::plan::{Case, Job};
use crate::record::{Inputs, Planned};

/// A larger file, such as a model, is known by its size and time instead.
const LARGEST_HASHED: u64 = 16 << 20;

/// A case's inputs just before it runs.
pub struct Snapshot {
    inputs: Inputs,
    /// The paths in its arguments, any of which may turn out to be an output.
    named: BTreeMap<PathBuf, Option<Stamp>>,
}

impl Snapshot {
    /// There is a job for each turn, and `after` has the folders of the cases that it runs after.
    pub fn take<'a>(
        Environment { hardware, apps, site, hashes }: &Environment,
        case: &Case,
        planned: &Planned,
        jobs: &[Job],
        round_size: usize,
        after: impl Iterator<Item = &'a PathBuf>,
    ) -> Self {
        let (mut commands, mut files, mut named) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        for job in jobs.iter().flat_map(Job::all_programs) {
            commands.extend(job.files.iter().map(|(path, content)| [text(path), content.clone()]));
            commands.push([job.command_line(), text(&job.cwd)]);
            let started = apps.locate(case.manifest(), &job.program).ok();
            let program = started.as_ref().and_then(|program| hashes.program(job, program));
            files.extend(program.map(|program| (program.path, program.sha256)));
            // An interpreter's script that changes under it has been edited, not written.
            let script = job.args.first().filter(|_| started.is_some_and(|it| it.is_relative()));
            let script = script.map(|script| job.cwd.join(script));
            for path in paths_in(job) {
                let stamp = Stamp::of(&path);
                files.extend(stamp.map(|stamp| (text(&path), mark(hashes, &path, stamp))));
                if stamp.is_none() || Some(&path) != script.as_ref() {
                    named.insert(path, stamp);
                }
            }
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
        Self { inputs: Inputs { definition, files, outputs: Vec::new() }, named }
    }

    /// To be called when the case has ended.
    pub fn into_inputs(self) -> Inputs {
        let written = self.named.iter().filter(|(path, before)| Stamp::of(path) != **before);
        self.inputs.without(written.map(|(path, _)| text(path)).collect())
    }

    /// For a case that is still running, and may be writing any file that it names.
    pub fn matches_unfinished(self, earlier: &Inputs) -> bool {
        let named = self.named.keys().map(|path| text(path)).collect();
        self.matches(&earlier.clone().without(named))
    }

    pub fn matches(self, earlier: &Inputs) -> bool {
        let now = self.inputs.without(earlier.outputs.clone());
        now.definition == earlier.definition && now.files == earlier.files
    }
}

impl From<Inputs> for Snapshot {
    fn from(inputs: Inputs) -> Self {
        Self { inputs, named: BTreeMap::new() }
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

/// Each argument, what follows its `=`, and its words, as it may be a script for a shell.
fn paths_in<'a>(job: &'a Job) -> impl Iterator<Item = PathBuf> + 'a {
    let words = job.args.iter().flat_map(|argument| {
        let value = argument.split_once('=').map(|(_, value)| value);
        let words = argument.split(|c: char| c.is_whitespace() || "=,;|&<>()'\"".contains(c));
        let words = words.filter(|word| word.len() < argument.len());
        std::iter::once(argument.as_str()).chain(value).chain(words)
    });
    words.filter(|word| !word.is_empty()).map(|word| job.cwd.join(word))
}

fn mark(hashes: &Hashes, path: &Path, stamp: Stamp) -> String {
    // The files of /proc have no size, and reading some of them never ends.
    if stamp.size == 0 {
        return "empty".to_owned();
    }
    let hash = (stamp.size <= LARGEST_HASHED).then(|| hashes.of(path, stamp)).flatten();
    let (seconds, nanoseconds) = stamp.modified;
    hash.unwrap_or_else(|| format!("{} bytes at {seconds}.{nanoseconds:09}", stamp.size))
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
