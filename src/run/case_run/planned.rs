//! The record of a case before it has run.

use std::path::Path;

use crate::plan::{Case, SOME_DIR};
use crate::record::{CaseRecord, ContainerRecord, Measured, Planned, Status, Verdict};

/// What to report of a case if it never ends.
pub fn planned_record(case: &Case, dir: &Path) -> CaseRecord {
    let manifest = case.manifest();
    // Planning has rendered these once already.
    let scope = case.scope().unwrap_or_default();
    let setup = case.setup(0, Path::new(SOME_DIR)).ok().flatten();
    let searched = case.sweep.search().map(|search| &search.param);
    let params = case.params().filter_map(|(axis, value)| {
        let is_repeats = case.spec().repeat_over.as_deref() == Some(axis.name);
        let is_searched = searched.is_some_and(|it| it == axis.name || value.uses.contains(it));
        let value =
            if is_repeats || is_searched { &value.written } else { scope.get(axis.name)? };
        Some((axis.name.to_owned(), value.clone()))
    });
    let planned = Planned {
        name: case.name.clone(),
        manifest: manifest.id.clone(),
        root: manifest.root.to_string_lossy().into_owned(),
        profile: case.spec().profile.clone(),
        fallback: case.fallback.clone(),
        params: params.collect(),
        setup: setup.map(|recipe| recipe.command_line()),
        table: case.spec().table.clone(),
        plots: Some(case.spec().plots.clone()).filter(|plots| !plots.is_empty()),
    };
    let container = case.runtime.as_ref().map(|runtime| ContainerRecord {
        image: runtime.image.short_name(),
        id: runtime.image_id.clone(),
        engine: runtime.engine,
    });
    let dir = dir.to_string_lossy().into_owned();
    let status = if case.skip.is_some() { Status::Skipped } else { Status::Interrupted };
    let reasons = Vec::from_iter(case.skip.clone());
    CaseRecord {
        planned,
        measured: Measured { dir, container, ..Measured::default() },
        verdict: Verdict { status, reasons, ..Verdict::default() },
    }
}
