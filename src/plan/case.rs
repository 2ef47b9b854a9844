//! One point of a sweep.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::after::{Link, Target};
use super::container::{self, Container, Request, Runtime};
use super::launch::{Launch, Launcher};
use super::needs::Demand;
use super::recipe::Recipe;
use super::scope::{Surroundings, scope};
use super::search::Grid;
use super::sweep::{Axis, Sweep, sorted_text};
use crate::manifest::{Compare, Manifest, ParamValue, Ports, Result, Scope, Setting, Spec, label};

/// Stands for `dir` until an attempt has a folder.
pub const SOME_DIR: &str = "<dir>";

/// All of a case's params, as written.
pub type Identity = BTreeMap<String, Value>;

pub struct Case<'m> {
    pub name: String,
    pub sweep: Arc<Sweep<'m>>,
    index: usize,
    /// For each attempt of a round, which value of `repeat_over` it has.
    pub(super) turns: Vec<usize>,
    pub demand: Demand,
    pub is_pinned: bool,
    /// It must not run beside another case that writes one of its `files`.
    pub shares_files: bool,
    pub ranks: Option<NonZeroUsize>,
    /// What starts its ranks, if it has any and the machine has MPI.
    pub launcher: Option<Arc<Launcher>>,
    pub container: Option<Request>,
    /// What serves that request, once the needs have been decided.
    pub runtime: Option<Arc<Runtime>>,
    pub warmup: usize,
    /// How often it goes through its turns.
    pub repeat: usize,
    pub remeasure: usize,
    pub may_fail: usize,
    /// The values among which it searches.
    pub search: Option<Grid>,
    /// It has a performance metric.
    pub is_judged: bool,
    /// The files that its checks read outside `dir`, which other cases may write too.
    pub(super) files: Vec<PathBuf>,
    /// The names of the workspace binaries that it runs.
    pub apps: Vec<String>,
    /// For each turn, what each entry of `after` means.
    pub(super) links: Vec<Vec<Link>>,
    /// The unmet need because of which its profile was taken.
    pub fallback: Option<String>,
    /// The unmet need because of which it will not run.
    pub skip: Option<String>,
}

impl<'m> Case<'m> {
    /// The case at a point of the sweep, unless that is excluded. Renders all its templates once,
    /// so that none fails after something has run.
    pub(super) fn new(sweep: &Arc<Sweep<'m>>, index: usize) -> Result<Option<Self>> {
        let spec = sweep.spec;
        let (mut turns, mut recipes) = (Vec::new(), Vec::new());
        'repeats: for repeat in 0..sweep.repeats(index).map_or(1, <[Value]>::len) {
            let params = sweep.point(index).collect();
            let scope = scope(sweep, params, repeat, None, Surroundings::planned(spec))?;
            for condition in &spec.exclude {
                if condition.holds(&scope)? {
                    continue 'repeats;
                }
            }
            turns.push(repeat);
            recipes.push(Recipe::render(sweep.manifest, spec, scope)?);
        }
        let Some(Recipe { scope, .. }) = recipes.first() else { return Ok(None) };
        let is_named = |(axis, value): &(&Axis, &ParamValue)| {
            axis.values().len() > 1 || tells_apart(axis, value)
        };
        let name = match describe(sweep.point(index).filter(is_named).map(written)) {
            params if params.is_empty() => sweep.name.clone(),
            params => format!("{}[{params}]", sweep.name),
        };
        let metrics = recipes.iter().flat_map(|recipe| &recipe.checks.metrics);
        let mut judged = metrics.filter(|metric| metric.spec.better.is_some()).peekable();
        let files = recipes.iter().flat_map(|recipe| recipe.checks.files());
        let files = files.filter(|path| !path.to_string_lossy().contains(SOME_DIR));
        let apps = recipes.iter().flat_map(Recipe::all_programs).filter_map(Recipe::app);
        let mut apps = Vec::from_iter(apps.map(str::to_owned));
        for recipe in &recipes {
            let setup = Recipe::render_setup(sweep.manifest, spec, &recipe.scope)?;
            apps.extend(setup.as_ref().and_then(Recipe::app).map(str::to_owned));
        }
        let ranks = Setting::get_optional(&spec.ranks, scope)?;
        if let Some(Setting::Computed(template)) = &spec.ranks {
            for recipe in &recipes[1..] {
                if Setting::get_optional(&spec.ranks, &recipe.scope)? != ranks {
                    let problem = "the repeats of one case must have the same number of ranks";
                    return Err(template.place.error(problem).help("drop run.repeat_over"));
                }
            }
        }
        let container = Request::render(sweep, scope)?;
        if let Some(declared) = &spec.container {
            for recipe in &recipes {
                container::binds_and_flags(sweep, &recipe.scope)?;
                if Request::render(sweep, &recipe.scope)? != container {
                    let problem = "the repeats of one case must have the same image and engine";
                    return Err(declared.image.place.error(problem).help("drop run.repeat_over"));
                }
            }
        }
        let case = Self {
            name,
            sweep: sweep.clone(),
            index,
            turns,
            is_judged: judged.peek().is_some(),
            demand: Demand::render(spec, scope, judged.any(|metric| !metric.spec.portable))?,
            is_pinned: spec.run.pin.get(scope)?,
            shares_files: false,
            ranks,
            launcher: None,
            container,
            runtime: None,
            warmup: spec.run.warmup.get(scope)?,
            repeat: spec.run.repeat.get(scope)?.get(),
            may_fail: spec.run.may_fail.get(scope)?,
            remeasure: spec.run.remeasure.get(scope)?,
            search: sweep.search().map(|search| Grid::render(search, scope)).transpose()?,
            files: files.map(Path::to_owned).collect(),
            apps,
            links: Vec::new(),
            fallback: None,
            skip: None,
        };
        case.check_search()?;
        Ok(Some(case))
    }

    /// How many attempts it takes to give each value of `repeat_over` its turn.
    pub fn turns(&self) -> usize {
        self.turns.len()
    }

    /// The value of `repeat_over` in a turn, as written.
    pub fn repeat_value(&self, turn: usize) -> Option<(&'m str, &Value)> {
        Some((
            self.spec().repeat_over.as_deref()?,
            &self.sweep.repeats(self.index)?[self.turns[turn]],
        ))
    }

    /// The places in the plan of the cases that it runs after, all of which are before its own.
    pub fn prerequisites(&self) -> BTreeSet<usize> {
        self.links.iter().flatten().flatten().map(|target| target.case).collect()
    }

    pub fn manifest(&self) -> &'m Manifest {
        self.sweep.manifest
    }

    pub fn spec(&self) -> &'m Spec {
        self.sweep.spec
    }

    pub fn params(&self) -> impl Iterator<Item = (&Axis<'m>, &ParamValue)> {
        self.sweep.point(self.index)
    }

    /// The same for a case in every run, whatever else is run beside it.
    pub fn key(&self) -> String {
        let path = self.manifest().path.to_string_lossy();
        sorted_text(serde_json::json!([path, self.spec().profile, self.identity()]))
    }

    pub fn identity(&self) -> Identity {
        self.params().map(|(axis, value)| (axis.name.to_owned(), value.written.clone())).collect()
    }

    /// Whether it has the value that the rule compares the others with.
    pub fn is_reference_of(&self, rule: &Compare) -> bool {
        self.params().any(|(axis, it)| axis.name == rule.across && label(&it.written) == rule.to)
    }

    /// The params to which `-p` gave a value that the manifest does not have.
    pub fn overridden(&self) -> Vec<String> {
        let overridden = self.params().filter(|(axis, value)| axis.is_override(value));
        overridden.map(|(axis, _)| axis.name.to_owned()).collect()
    }

    /// What templates see in the first turn, before any folder is known.
    pub fn scope(&self) -> Result<Scope<'m>> {
        self.scope_in(0, None, Surroundings::planned(self.spec()))
    }

    pub(super) fn scope_in(
        &self,
        turn: usize,
        tried: Option<usize>,
        surroundings: Surroundings,
    ) -> Result<Scope<'m>> {
        scope(&self.sweep, self.params().collect(), self.turns[turn], tried, surroundings)
    }

    /// What to run and check in an attempt whose folder is `dir`, given those of earlier cases.
    /// `tried` is a value of its search. Without `ports`, each has a placeholder.
    pub fn recipe(
        &self,
        turn: usize,
        tried: Option<usize>,
        dir: &Path,
        ports: Option<Arc<dyn Ports>>,
        folder: &dyn Fn(Target) -> String,
    ) -> Result<Recipe<'m>> {
        let folders = |link: &Link| match link[..] {
            [only] => Value::from(folder(only)),
            _ => link.iter().map(|target| folder(*target)).collect(),
        };
        let names = self.spec().after.iter().map(|after| &after.name);
        let after = match self.links.get(turn) {
            Some(links) => names.zip(links.iter().map(folders)).collect(),
            None => Surroundings::planned(self.spec()).after,
        };
        let scope = self.scope_in(turn, tried, Surroundings { dir, after, ports })?;
        let mut recipe = Recipe::render(self.manifest(), self.spec(), scope)?;
        let earlier = self.links.get(turn).into_iter().flatten().flatten();
        let seen = earlier.map(|target| folder(*target).into()).chain([dir.to_owned()]);
        recipe.container = self.container_in(&recipe.scope, seen, self.demand.gpus > 0)?;
        recipe.pinned_cores = self.is_pinned.then_some(self.demand.cores);
        let services = recipe.services.iter_mut().map(|service| &mut service.recipe);
        for helper in services.chain(recipe.prepare.as_deref_mut()) {
            (helper.container, helper.pinned_cores) =
                (recipe.container.clone(), recipe.pinned_cores);
        }
        let launch = self.launcher.clone().zip(self.ranks).map(|(launcher, ranks)| Launch {
            launcher,
            ranks: ranks.get(),
            cores_per_rank: self.cores_per_rank(),
        });
        Ok(Recipe { launch, tried, ..recipe })
    }

    fn container_in(
        &self,
        scope: &Scope,
        folders: impl IntoIterator<Item = PathBuf>,
        has_gpus: bool,
    ) -> Result<Option<Container>> {
        let render = |runtime| Container::render(runtime, &self.sweep, scope, folders, has_gpus);
        self.runtime.clone().map(render).transpose()
    }

    /// The measured attempts of one round, given any `--repeat`.
    pub fn round_size(&self, repeat: Option<NonZeroUsize>) -> usize {
        repeat.map_or(self.repeat, NonZeroUsize::get).saturating_mul(self.turns())
    }

    /// A bound on its attempts, with warm-ups, further rounds and all the values of a search.
    pub fn most_attempts(&self, repeat: Option<NonZeroUsize>) -> usize {
        let (round, further) =
            (self.round_size(repeat), if self.is_judged { self.remeasure } else { 0 });
        let points = self.search.map_or(1, Grid::most_points);
        let first_rounds = round.saturating_add(self.warmup).saturating_mul(points);
        first_rounds.saturating_add(round.saturating_mul(further))
    }

    pub fn cores_per_rank(&self) -> usize {
        self.demand.cores.div_ceil(self.ranks.map_or(1, NonZeroUsize::get))
    }

    /// The recipe with words in place of its folders. `plan` holds the cases that it runs after.
    pub fn planned_recipe(&self, turn: usize, plan: &[Case]) -> Result<Recipe<'m>> {
        let folder = |target: Target| format!("<{}>", plan[target.case].name);
        self.recipe(turn, None, Path::new(SOME_DIR), None, &folder)
    }

    pub fn setup(&self, turn: usize, dir: &Path) -> Result<Option<Recipe<'m>>> {
        if self.spec().setup.is_none() {
            return Ok(None);
        }
        let scope =
            self.scope_in(turn, None, Surroundings { dir, ..Surroundings::planned(self.spec()) })?;
        let container = self.container_in(&scope, [dir.to_owned()], false)?;
        let recipe = Recipe::render_setup(self.manifest(), self.spec(), &scope)?;
        Ok(recipe.map(|recipe| Recipe { container, ..recipe }))
    }
}

/// Whether the value sets a case apart from others that the manifest declares.
pub fn tells_apart(axis: &Axis, value: &ParamValue) -> bool {
    axis.declared.len() > 1 || axis.is_override(value)
}

pub(super) fn written<'a>((axis, value): (&'a Axis<'a>, &'a ParamValue)) -> (&'a str, &'a Value) {
    (axis.name, &value.written)
}

pub(super) fn describe<'a>(params: impl Iterator<Item = (&'a str, &'a Value)>) -> String {
    Vec::from_iter(params.map(|(name, value)| format!("{name}={}", label(value)))).join(",")
}
