//! What a case asks of the machine, and whether the machine has it.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use super::case::Case;
use super::container::{Container, Occasion, Request, Runtime};
use super::launch::Launcher;
use super::recipe::Invocation;
use crate::manifest::{Manifest, Result, Scope, Setting, Spec, Template};
use crate::paths::{command_line, program_from, shown};

/// The questions that planning asks of the machine.
pub trait Host {
    fn gpu_count(&mut self) -> Result<usize>;
    /// That of the first GPU that `gpu_count` has found, such as 7.5, if the driver says.
    fn compute_capability(&self) -> Option<f64>;
    fn has_program(&mut self, program: &str) -> bool;
    fn succeeds(&mut self, command: &Invocation, cwd: &Path) -> bool;
    /// The UUIDs of the GPUs that `gpu_count` has found.
    fn gpu_uuids(&self) -> Vec<String>;
    /// What runs the image, and the unmet need if that is only assumed.
    fn runtime(&mut self, request: &Request) -> (Arc<Runtime>, Option<String>);
    /// What starts the ranks of this manifest, or else the unmet need.
    fn launcher(&mut self, manifest: &Manifest) -> Result<Arc<Launcher>, String>;
}

/// Where cases are to run, which need not be where they are planned.
pub trait Platform {
    /// The first need of the case that is not met, in words.
    fn unmet(&mut self, case: &Case) -> Result<Option<String>>;
    /// Why the GPU is too old for a case whose other needs are met. A site does not list its cards.
    fn outdated_gpu(&self, _: &Case) -> Result<Option<String>> {
        Ok(None)
    }
    fn launcher_for(&mut self, manifest: &Manifest) -> Option<Arc<Launcher>>;
    fn runtime_for(&mut self, request: &Request) -> Arc<Runtime>;
}

impl<H: Host> Platform for H {
    fn unmet(&mut self, case: &Case) -> Result<Option<String>> {
        Ok(all_unmet(case, self, Probing::IfAllElseIsMet)?.into_iter().next())
    }

    fn outdated_gpu(&self, case: &Case) -> Result<Option<String>> {
        let (needs, found) = (&case.spec().needs, self.compute_capability());
        let (Some(wanted), Some(found), 1..) = (&needs.compute_capability, found, case.demand.gpus)
        else {
            return Ok(None);
        };
        let wanted = wanted.get(&case.scope()?)?;
        Ok((found < wanted)
            .then(|| format!("compute capability {wanted:.1} needed, {found:.1} found")))
    }

    fn launcher_for(&mut self, manifest: &Manifest) -> Option<Arc<Launcher>> {
        self.launcher(manifest).ok()
    }

    fn runtime_for(&mut self, request: &Request) -> Arc<Runtime> {
        self.runtime(request).0
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Demand {
    pub cores: usize,
    pub gpus: usize,
    /// It shares its GPUs with no other case, or the machine if it uses no GPU.
    pub exclusive: bool,
}

impl Demand {
    pub(super) fn render(spec: &Spec, scope: &Scope, is_timed: bool) -> Result<Self> {
        let needs = &spec.needs;
        for templates in [&needs.programs, &needs.files, &needs.succeeds] {
            Template::words(templates, scope)?;
        }
        Setting::get_optional(&needs.compute_capability, scope)?;
        let is_timed = is_timed || !spec.compare.is_empty();
        let ranks = Setting::get_optional(&spec.ranks, scope)?;
        let cores = Setting::get_optional(&needs.cores, scope)?.or(ranks);
        Ok(Self {
            cores: cores.map_or(1, NonZeroUsize::get),
            gpus: needs.gpus.get(scope)?,
            exclusive: Setting::get_optional(&needs.exclusive, scope)?
                .unwrap_or(is_timed || spec.power.is_some() || spec.search.is_some()),
        })
    }
}

/// When `needs.succeeds` is tried, which may be slow.
#[derive(PartialEq)]
pub(super) enum Probing {
    Always,
    IfAllElseIsMet,
}

pub(super) fn all_unmet(case: &Case, host: &mut dyn Host, probe: Probing) -> Result<Vec<String>> {
    let (manifest, needs, wanted) = (case.manifest(), &case.spec().needs, case.demand.gpus);
    let mut unmet = Vec::new();
    if wanted > 0 {
        // The launcher's other hosts are taken to be like this one.
        let hosts = case.ranks.and_then(|_| host.launcher(manifest).ok()?.hosts);
        match host.gpu_count()?.saturating_mul(hosts.unwrap_or(1)) {
            0 => unmet.push("no GPU found".to_owned()),
            found if found < wanted => unmet.push(format!("{wanted} GPUs needed, {found} found")),
            _ => {}
        }
    }
    unmet.extend(case.ranks.and_then(|_| host.launcher(manifest).err()));
    let scope = case.scope()?;
    let mut container = None;
    if let Some(request) = &case.container {
        let (runtime, problem) = host.runtime(request);
        if let Some(problem) = problem {
            // The other needs are those of the image.
            unmet.push(problem);
            return Ok(unmet);
        }
        let has_gpus = wanted > 0 && !host.gpu_uuids().is_empty();
        let mut rendered = Container::render(runtime, &case.sweep, &scope, [], has_gpus)?;
        rendered.drop_missing_sources(&manifest.root);
        container = Some(rendered);
    }
    let inside = case.container.as_ref().map(|it| format!(" in {}", it.image.short_name()));
    let inside = inside.unwrap_or_default();
    let succeeds = |host: &mut dyn Host, words: &[&str]| {
        let words = words.iter().map(Into::into).collect();
        let mut command = Invocation { env: Vec::new(), words };
        if let Some(container) = &container {
            let occasion = Occasion { gpus: host.gpu_uuids(), label: Occasion::probe_label() };
            command = container.wrap(command, &manifest.folder, None, false, &occasion);
        }
        host.succeeds(&command, &manifest.folder)
    };
    for program in Template::words(&needs.programs, &scope)? {
        let path = program_from(&manifest.folder, program.clone());
        let is_there = match container {
            Some(_) => succeeds(host, &["/bin/sh", "-c", r#"command -v "$0""#, &path]),
            None => host.has_program(&path),
        };
        if !is_there {
            unmet.push(format!("program {program} not found{inside}"));
        }
    }
    for file in Template::words(&needs.files, &scope)? {
        let path = manifest.folder.join(file);
        if !path.exists() {
            let path = shown(path.strip_prefix(&manifest.root).unwrap_or(&path));
            unmet.push(format!("file {path} not found"));
        }
    }
    let mut command = Template::words(&needs.succeeds, &scope)?;
    if !command.is_empty() && (probe == Probing::Always || unmet.is_empty()) {
        let typed = command_line(&command);
        command[0] = program_from(&manifest.folder, command[0].clone());
        if !succeeds(host, &Vec::from_iter(command.iter().map(String::as_str))) {
            unmet.push(format!("`{typed}` did not succeed{inside}"));
        }
    }
    Ok(unmet)
}
