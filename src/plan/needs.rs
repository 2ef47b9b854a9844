//! What a case asks of the machine, and whether the machine has it.

use std::num::NonZeroUsize;
use std::path::Path;

use super::case::{Case, SOME_DIR};
use super::job::locate;
use crate::manifest::{Result, Scope, Setting, Spec, Template};
use crate::paths::{quoted, shown};

/// The questions that planning asks of the machine.
pub trait Host {
    fn gpu_count(&mut self) -> Result<usize>;
    fn has_program(&mut self, program: &str) -> bool;
    fn succeeds(&mut self, command: &[String], cwd: &Path) -> bool;
}

#[derive(Clone, Copy)]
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
        Ok(Self {
            cores: Setting::get_optional(&needs.cores, scope)?.map_or(1, NonZeroUsize::get),
            gpus: Setting::get_optional(&needs.gpus, scope)?.unwrap_or(0),
            exclusive: Setting::get_optional(&needs.exclusive, scope)?.unwrap_or(is_timed),
        })
    }
}

/// The first need of the case that is not met, in words.
pub(super) fn unmet(case: &Case, host: &mut dyn Host) -> Result<Option<String>> {
    let (manifest, needs, wanted) = (case.manifest(), &case.spec().needs, case.demand.gpus);
    if wanted > 0 {
        match host.gpu_count()? {
            0 => return Ok(Some("no GPU found".to_owned())),
            found if found < wanted => {
                return Ok(Some(format!("{wanted} GPUs needed, {found} found")));
            }
            _ => {}
        }
    }
    let scope = case.scope(Path::new(SOME_DIR))?;
    for program in Template::words(&needs.programs, &scope)? {
        if !host.has_program(&locate(manifest, program.clone())) {
            return Ok(Some(format!("program {program} not found")));
        }
    }
    for file in Template::words(&needs.files, &scope)? {
        let path = manifest.folder.join(file);
        if !path.exists() {
            return Ok(Some(format!(
                "file {} not found",
                shown(path.strip_prefix(&manifest.root).unwrap_or(&path))
            )));
        }
    }
    let mut command = Template::words(&needs.succeeds, &scope)?;
    let typed = Vec::from_iter(command.iter().map(|word| quoted(word))).join(" ");
    let Some(program) = command.first_mut() else {
        return Ok(None);
    };
    *program = locate(manifest, program.clone());
    Ok((!host.succeeds(&command, &manifest.folder)).then(|| format!("`{typed}` did not succeed")))
}
