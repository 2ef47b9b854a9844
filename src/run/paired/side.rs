//! Today's manifests in the checkout of another revision.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::gates::with_old_side;
use super::shared;
use crate::error::Error;
use crate::execute::{Apps, Machine, Pool};
use crate::grouping::abridged;
use crate::manifest::{self, Manifest};
use crate::options::RunOptions;
use crate::paths::shown;
use crate::plan::{self, Case, Selection};
use crate::record::Status;
use crate::resume::Environment;
use crate::revision::Checkout;
use crate::run::{CaseRun, Context, planned_record, setup};
use crate::store::{BaselineCache, RunFolder};

/// The manifests as they are now, with their paths leading into the checkout.
pub fn manifests_in(selection: &Selection, checkout: &Checkout) -> Result<Vec<Manifest>, Error> {
    let mut manifests = selection.load()?;
    let variables = checkout.variables();
    for manifest in &mut manifests {
        for path in [&mut manifest.root, &mut manifest.folder] {
            *path = checkout.counterpart(path).unwrap_or_else(|| path.clone());
        }
        manifest.revision = Some(checkout.commit.short().to_owned());
        manifest.inherited.clone_from(&variables);
        // The manifest may be newer than the revision. If a file is in the way, its cases say so.
        let _ = std::fs::create_dir_all(&manifest.folder);
        manifest.specs_mut().for_each(|spec| spec.compare.clear());
    }
    Ok(manifests)
}

/// The cases of a checkout, with their apps built.
pub struct Side<'a, 'm> {
    pub context: Context<'a>,
    pub cases: Vec<Case<'m>>,
    pub(super) checkout: &'a Checkout,
}

impl<'a, 'm> Side<'a, 'm> {
    /// Their logs go to `folder`.
    pub fn new(
        options: &'a RunOptions,
        cases: Vec<Case<'m>>,
        checkout: &'a Checkout,
        folder: &Path,
        machine: &Machine,
    ) -> Result<Self, Error> {
        let apps = Apps::prepare_in(checkout.path(), &cases)?;
        let environment = Environment::new(options.hardware(machine), apps, None);
        let (folder, baselines) = (RunFolder::visit(folder), BaselineCache::default());
        let context =
            Context { options, environment, folder, baselines, has_attempted: false.into() };
        Ok(Self { context, cases, checkout })
    }

    pub fn run(&self, index: usize) -> CaseRun<'_, 'm> {
        let case = &self.cases[index];
        let record = planned_record(case, &self.context.folder.case_dir(index, &case.name));
        CaseRun::new(index, case, record, self.context.options.repeat)
    }

    /// The paths and hashes of a case's programs.
    fn programs(&self, index: usize) -> Vec<(String, String)> {
        let turns = 0..self.cases[index].turns();
        let all =
            turns.flat_map(|turn| setup::programs_of(&self.context, &self.cases, index, turn));
        all.map(|program| (program.path, program.sha256)).collect()
    }
}

/// What `--against` compares with.
pub struct OldSide<'a, 'm> {
    /// As it was typed.
    pub name: String,
    pub commit: String,
    /// Or why none of its cases can run.
    side: Result<Side<'a, 'm>, String>,
}

impl<'a, 'm> OldSide<'a, 'm> {
    /// For the cases of `today`, whose run has the folder `run`. `manifests` are in the checkout.
    pub fn new(
        options: &'a RunOptions,
        manifests: &'m mut [Manifest],
        checkout: &'a Checkout,
        (today, run): (&[Case], &Path),
        machine: &mut Machine,
    ) -> Self {
        manifests.iter_mut().flat_map(Manifest::specs_mut).for_each(manifest::Spec::drop_checks);
        let needed =
            HashSet::<_>::from_iter(with_old_side(today).iter().map(|&it| today[it].key()));
        let side = plan::plan(manifests, &options.selection, machine).map_err(Error::from);
        let side = side.and_then(|mut cases| {
            for case in cases.iter_mut().filter(|case| !needed.contains(&case.key())) {
                case.skip = Some("it is not compared".to_owned());
            }
            Side::new(options, cases, checkout, &run.join("old"), machine)
        });
        let first_line = |error: Error| error.to_string().lines().take(1).collect();
        let (name, commit) = (options.against.clone(), checkout.commit.hash.clone());
        Self { name: name.unwrap_or_default(), commit, side: side.map_err(first_line) }
    }
}

/// Gives each of today's cases its old self.
pub struct Twins<'a, 'm> {
    side: Result<&'a Side<'a, 'm>, &'a String>,
    /// The places of the old cases, by their keys.
    places: HashMap<String, usize>,
    setup_failures: HashMap<usize, setup::Failure>,
    /// The programs of each as its setup left them.
    built: HashMap<usize, Vec<(String, String)>>,
    /// The last folders of those that have passed.
    folders: HashMap<usize, PathBuf>,
}

impl<'a, 'm> Twins<'a, 'm> {
    /// Runs the old setups. Today's must follow, so that a file which both write is left as today's.
    pub fn set_up(old: &'a OldSide<'a, 'm>, pool: impl FnOnce() -> Pool) -> manifest::Result<Self> {
        let (places, setup_failures, built, folders) = Default::default();
        let mut twins = Self { side: old.side.as_ref(), places, setup_failures, built, folders };
        let Ok(side @ Side { context, cases, .. }) = twins.side else { return Ok(twins) };
        twins.places = cases.iter().map(Case::key).zip(0..).collect();
        let has_setup = |it: &usize| cases[*it].skip.is_none() && cases[*it].spec().setup.is_some();
        twins.setup_failures = setup::run_all(context, cases, pool)?;
        twins.built =
            (0..cases.len()).filter(has_setup).map(|index| (index, side.programs(index))).collect();
        Ok(twins)
    }

    /// The old self of a case whose prerequisites have ended, or why it cannot run.
    pub fn take(&mut self, case: &Case) -> Result<(&'a Context<'a>, CaseRun<'a, 'm>), String> {
        let side = self.side?;
        let index = *self.places.get(&case.key()).ok_or("there it has other needs or params")?;
        let mut run = side.run(index);
        if let Some(need) = &run.case.skip {
            return Err(need.clone());
        }
        if let Some(failure) = self.setup_failures.remove(&index) {
            run.stop_for(failure);
            return Ok((&side.context, run));
        }
        let (built, now) = (self.built.remove(&index).unwrap_or_default(), side.programs(index));
        if let Some((path, _)) = built.iter().find(|program| !now.contains(program)) {
            let path = shown(Path::new(path));
            return Err(format!("both revisions build {path}; build to a path below the root"));
        }
        if let Some(path) = shared::programs(side, index).first() {
            return Err(format!("it would run today's {}; {}", shown(path), shared::HELP));
        }
        for earlier in run.case.prerequisites() {
            let failed =
                || format!("it runs after {}, which did not pass there", side.cases[earlier].name);
            run.after.insert(earlier, self.folders.get(&earlier).ok_or_else(failed)?.clone());
        }
        Ok((&side.context, run))
    }

    /// Tells today's cases of the changed files that their old selves take from the working tree.
    pub fn note_shared_files(&self, runs: &mut [CaseRun]) {
        let Ok(side) = self.side else { return };
        for run in runs.iter_mut().filter(|run| run.case.is_judged) {
            let Some(&index) = self.places.get(&run.case.key()) else { continue };
            let files = abridged(shared::inputs(side, index).iter().map(|path| shown(path)));
            if !files.is_empty() {
                run.record.add_note(format!("both sides use today's {files}; {}", shared::HELP));
            }
        }
    }

    pub fn ended(&mut self, run: &CaseRun) {
        if run.record.verdict.status == Status::Passed {
            self.folders.insert(run.index, run.record.measured.dir.clone().into());
        }
    }
}
