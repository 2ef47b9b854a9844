//! What the cases of a run have in common, and their results depend on.

use std::path::PathBuf;

use super::hashes::Hashes;
use crate::execute::Apps;
use crate::manifest::{Program, Site};
use crate::plan::{Case, Recipe};
use crate::record::{Hardware, ProgramRecord};

pub struct Environment<'a> {
    pub hardware: Hardware,
    pub apps: Apps,
    pub site: Option<&'a Site>,
    pub hashes: Hashes,
}

impl<'a> Environment<'a> {
    pub fn new(hardware: Hardware, apps: Apps, site: Option<&'a Site>) -> Self {
        Self { hardware, apps, site, hashes: Hashes::default() }
    }

    /// Gives what to start for each of a case's programs, or why there is nothing.
    pub fn locator(&self, case: &Case) -> impl Fn(&Program) -> Result<PathBuf, String> {
        |program| self.apps.locate(case.manifest(), program)
    }

    /// The file that one of a case's recipes would run.
    pub fn program_of(&self, case: &Case, recipe: &Recipe) -> Option<ProgramRecord> {
        self.hashes.program(recipe, &self.apps.locate(case.manifest(), &recipe.program).ok()?)
    }
}
