//! A site as the login node sees it, and the jobs that come before the cases.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::platform::SitePlatform;
use super::poll::{JobResult, Poller, SubmittedJob};
use super::resources;
use super::submitter::Submitter;
use crate::error::Error;
use crate::execute::signals;
use crate::execute::slurm::{self, Partition, Resources, Submission};
use crate::manifest::{self, Manifest, Site};
use crate::output::{say, warn};
use crate::paths::{file_name, shown};
use crate::plan::{self, Case, Selection};
use crate::record::Hardware;
use crate::run::{Context, setup};
use crate::store;
use crate::store::jobs::{self, JOB_SPEC, JobAddress, JobSpec, SiteInfo, Work};

pub struct Cluster<'m> {
    pub site: &'m Site,
    site_info: SiteInfo,
    manifests: &'m [Manifest],
    reports: &'m Path,
    /// Noted early: once the file has been replaced, Linux adds ` (deleted)` to its name.
    xrun: PathBuf,
}

impl<'m> Cluster<'m> {
    /// The site of `--on`, as the root of the first manifest describes it.
    pub fn open(selection: &Selection, manifests: &'m [Manifest]) -> Result<Option<Self>, Error> {
        let Some(name) = &selection.site else { return Ok(None) };
        let first = manifests.iter().find(|manifest| manifest.is_named).ok_or(Error::NoCases)?;
        let sites = &first.settings.sites;
        let site = sites.iter().find(|site| site.name == *name).ok_or_else(|| {
            let file = shown(&first.root.join("xrun.toml"));
            let error = manifest::Error::new(format!("--on: {file} has no site `{name}`"));
            match sites[..] {
                [] => error
                    .help(format!("add [site.{name}] there, with its `partition` and `account`")),
                _ => error.suggest(name, sites.iter().map(|site| &site.name)),
            }
        })?;
        let xrun = std::env::current_exe()?;
        let site_info = SiteInfo {
            site: name.clone(),
            partition: slurm::patiently(site, |it| say(it), || Partition::of(site))?,
            launcher: site.launcher.clone(),
            unmet: BTreeMap::new(),
        };
        if let (Some(wanted), Some(types)) = (&site.gpu_type, &site_info.partition.gpu_types)
            && !types.contains(wanted)
        {
            let help = match Vec::from_iter(types.iter().map(String::as_str)).join(", ") {
                types if types.is_empty() => "sinfo lists no types, so drop `gpu_type`".to_owned(),
                types => format!("set `gpu_type` in xrun.toml to one of: {types}"),
            };
            return Err(Error::usage(format!("site {name} has no GPU of type `{wanted}`"), help));
        }
        Ok(Some(Self { site, site_info, manifests, reports: &first.reports, xrun }))
    }

    /// Takes all needs but GPUs as met.
    pub fn plan_unprobed(&self, selection: &Selection) -> Result<Vec<Case<'m>>, Error> {
        Ok(plan::plan(self.manifests, selection, &mut SitePlatform::new(&self.site_info))?)
    }

    /// Has a node decide the needs, if there are any that only a node can.
    pub fn plan(&mut self, selection: &Selection) -> Result<Vec<Case<'m>>, Error> {
        let mut platform = SitePlatform::new(&self.site_info);
        let cases = plan::plan(self.manifests, selection, &mut platform)?;
        if !platform.has_questions {
            return Ok(cases);
        }
        let (resources, scratch) =
            (resources::of_probe(platform.probes_need_gpu), store::scratch(self.reports)?);
        let spec = self.spec(Work::Probe, scratch.path(), None)?;
        self.site_info.unmet =
            self.run_job("needs", "checking needs on a node", &spec, resources)?;
        self.plan_unprobed(selection)
    }

    /// Stands for the nodes until a case has run on one.
    pub fn hardware(&self, name: Option<&str>) -> Hardware {
        let name = name.unwrap_or(&self.site.name).to_owned();
        Hardware { name, cpu: "unknown".to_owned(), gpus: Vec::new(), driver: None }
    }

    /// The options of sbatch that the case's job would get.
    pub fn flags(&self, case: &Case) -> Vec<String> {
        resources::of_case(case, None).flags(self.site, &self.site_info.partition)
    }

    /// Runs all setups in one job, and gives the failures by the places of the cases that they stop.
    pub(super) fn run_setups(
        &self,
        context: &Context,
        cases: &[Case],
    ) -> Result<HashMap<usize, setup::Failure>, Error> {
        let has_setup = |case: &Case| case.skip.is_none() && case.spec().setup.is_some();
        let users = Vec::from_iter(cases.iter().filter(|case| has_setup(case)));
        if users.is_empty() || signals::interrupted() {
            return Ok(HashMap::new());
        }
        let spec = self.spec(Work::Setups, context.folder.path(), Some(context))?;
        let resources = resources::of_setups(&users)?;
        let reply: Result<HashMap<String, setup::Failure>, _> =
            self.run_job("setup", "running [setup] on a node", &spec, resources);
        let failure = |case: &Case| match &reply {
            Ok(failures) => failures.get(&case.key()).cloned(),
            Err(Error::Interrupted) => None,
            Err(error) => Some(setup::Failure {
                reason: format!("[setup] failed: {error}"),
                command: "sbatch".to_owned(),
                dir: context.folder.path().join("jobs"),
                tail: None,
            }),
        };
        let users = cases.iter().enumerate().filter(|(_, case)| has_setup(case));
        Ok(users.filter_map(|(index, case)| Some((index, failure(case)?))).collect())
    }

    pub(super) fn spec(
        &self,
        work: Work,
        run: &Path,
        context: Option<&Context>,
    ) -> Result<JobSpec, Error> {
        let named = self.manifests.iter().filter(|manifest| manifest.is_named);
        Ok(JobSpec {
            arguments: std::env::args_os().collect(),
            cwd: std::env::current_dir()?,
            manifests: named.map(|manifest| manifest.path.clone()).collect(),
            site_info: self.site_info.clone(),
            apps: context.map(|context| context.environment.apps.clone()).unwrap_or_default(),
            run: run.to_owned(),
            work,
        })
    }

    /// The address of the first job of a new submission.
    pub(super) fn address(label: &str, run: &Path) -> JobAddress {
        let random = std::hash::RandomState::new().hash_one(label) >> 16;
        let name = format!("xrun-{}-{random:012x}", file_name(label));
        JobAddress { folder: run.join("jobs").join(&name), name, task: 0 }
    }

    /// Gives the ids of the jobs, or `None` if they are to be offered again at a new address.
    pub(super) fn submit(
        &self,
        submitter: &mut Submitter,
        address: &JobAddress,
        spec: &JobSpec,
        resources: Resources,
        say: impl FnMut(&str),
    ) -> Result<Option<Vec<String>>, Error> {
        let JobAddress { name, folder, .. } = address;
        if folder.to_string_lossy().contains('\\') {
            let folder = shown(folder);
            let problem =
                format!("Slurm cannot write logs to {folder}, as the path holds a backslash");
            return Err(Error::usage(problem, "choose another with --reports"));
        }
        jobs::send(&folder.join(JOB_SPEC), spec)?;
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let patience = humantime::format_duration(self.site.patience).to_string();
        let submission = Submission {
            name,
            flags: resources.flags(self.site, &self.site_info.partition),
            count: if let Work::Cases(tasks) = &spec.work { tasks.len() } else { 1 },
            folder,
            setup: &resources.setup(self.site),
            command: &[text(self.xrun.clone()), "job".to_owned(), text(folder.clone()), patience],
        };
        submitter.submit(&submission, say)
    }

    pub(super) fn follow<T>(
        &self,
        address: JobAddress,
        id: String,
        resources: Resources,
    ) -> SubmittedJob<T> {
        SubmittedJob::new(
            address,
            id,
            resources.has_second_chance(self.site, &self.site_info.partition),
        )
    }

    /// Submits one job and waits for its reply. No later run would pick it up, so any signal cancels it.
    fn run_job<T: DeserializeOwned>(
        &self,
        label: &str,
        purpose: &str,
        spec: &JobSpec,
        resources: Resources,
    ) -> Result<T, Error> {
        let mut submitter = Submitter::new(self.site);
        let (address, id) = loop {
            submitter.await_room();
            if signals::interrupted() {
                return Err(Error::Interrupted);
            }
            let address = Self::address(label, &spec.run);
            let ids = self.submit(&mut submitter, &address, spec, resources, |it| say(it))?;
            if let Some(mut ids) = ids {
                break (address, ids.remove(0));
            }
        };
        say(format_args!("{purpose}: job {id}"));
        let (mut job, mut poller) = (self.follow(address, id, resources), Poller::new(self.site));
        while !signals::interrupted() {
            poller.next_round();
            let result = poller.check(&mut job, |_| true);
            poller.messages.drain(..).for_each(say);
            match result {
                Some(JobResult { reply: Some(reply), .. }) => return Ok(reply),
                Some(JobResult { failure: Some(failure), .. }) => {
                    return Err(Error::Usage(failure.reason));
                }
                _ => {}
            }
        }
        let ids = [job.id];
        slurm::insistently(self.site, |it| say(it), || slurm::cancel(&ids)).unwrap_or_else(warn);
        Err(Error::Interrupted)
    }
}
