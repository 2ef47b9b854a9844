//! What a case asks of the machine, and whether the machine has it.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use super::case::{Case, SOME_DIR};
use super::job::locate;
use super::launch::Launcher;
use crate::manifest::{Manifest, Result, Scope, Setting, Spec, Template};
use crate::paths::{quoted, shown};

/// The questions that planning asks of the machine.
pub trait Host {
    fn gpu_count(&mut self) -> Result<usize>;
    fn has_program(&mut self, program: &str) -> bool;
    fn succeeds(&mut self, command: &[String], cwd: &Path) -> bool;
    /// What starts the ranks of this manifest, or else the unmet need.
    fn launcher(&mut self, manifest: &Manifest) -> std::result::Result<Arc<Launcher>, String>;
}

/// Where cases are to run, which need not be where they are planned.
pub trait Venue {
    /// The first need of the case that is not met, in words.
    fn unmet(&mut self, case: &Case) -> Result<Option<String>>;
    fn launcher_for(&mut self, manifest: &Manifest) -> Option<Arc<Launcher>>;
}

impl<H: Host> Venue for H {
    fn unmet(&mut self, case: &Case) -> Result<Option<String>> {
        Ok(all_unmet(case, self, Probe::IfAllElseIsMet)?.into_iter().next())
    }

    fn launcher_for(&mut self, manifest: &Manifest) -> Option<Arc<Launcher>> {
        self.launcher(manifest).ok()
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
        let ranks = Setting::get_optional(&spec.ranks, scope)?;
        Ok(Self {
            cores: Setting::get_optional(&needs.cores, scope)?
                .or(ranks)
                .map_or(1, NonZeroUsize::get),
            gpus: Setting::get_optional(&needs.gpus, scope)?.unwrap_or(0),
            exclusive: Setting::get_optional(&needs.exclusive, scope)?
                .unwrap_or(is_timed || spec.power.is_some() || spec.search.is_some()),
        })
    }
}

/// When `needs.succeeds` is tried, which may be slow.
#[derive(PartialEq)]
pub(super) enum Probe {
    Always,
    IfAllElseIsMet,
}

pub(super) fn all_unmet(case: &Case, host: &mut dyn Host, probe: Probe) -> Result<Vec<String>> {
    let (manifest, needs, wanted) = (case.manifest(), &case.spec().needs, case.demand.gpus);
    let mut unmet = Vec::new();
    if wanted > 0 {
        match host.gpu_count()? {
            0 => unmet.push("no GPU found".to_owned()),
            found if found < wanted => unmet.push(format!("{wanted} GPUs needed, {found} found")),
            _ => {}
        }
    }
    unmet.extend(case.ranks.and_then(|_| host.launcher(manifest).err()));
    let scope = case.scope(Path::new(SOME_DIR))?;
    for program in Template::words(&needs.programs, &scope)? {
        if !host.has_program(&locate(manifest, program.clone())) {
            unmet.push(format!("program {program} not found"));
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
    if !command.is_empty() && (probe == Probe::Always || unmet.is_empty()) {
        let typed = Vec::from_iter(command.iter().map(|word| quoted(word))).join(" ");
        command[0] = locate(manifest, command[0].clone());
        if !host.succeeds(&command, &manifest.folder) {
            unmet.push(format!("`{typed}` did not succeed"));
        }
    }
    Ok(unmet)
}
