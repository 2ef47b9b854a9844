//! Which file holds the golden output of a case.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::case::{Case, describe, tells_apart, written};
use super::scope::{Surroundings, scope};
use super::sweep::Sweep;
use crate::manifest::{MOST_CASES, Manifest, Result};
use crate::paths::{file_name, resolved};

impl Case<'_> {
    /// Where the golden output of a turn is kept if the manifest names no path.
    pub fn default_golden_path(&self, turn: usize) -> PathBuf {
        self.golden_path_by(turn, &|_, is_telling| is_telling)
    }

    /// The file that stood in place of `missing` before the sweep of a param began or ended.
    pub fn former_golden_path(&self, missing: &Path) -> Option<PathBuf> {
        let turn = (0..self.turns()).find(|turn| self.default_golden_path(*turn) == missing)?;
        let one_changed = self.params().map(|(axis, _)| {
            self.golden_path_by(turn, &|name, is_telling| is_telling != (name == axis.name))
        });
        one_changed.chain([self.golden_path_by(turn, &|_, _| false)]).find(|path| path.exists())
    }

    /// `is_in_name` gets each param's name, and whether its value sets this case apart.
    fn golden_path_by(&self, turn: usize, is_in_name: &dyn Fn(&str, bool) -> bool) -> PathBuf {
        let manifest = self.manifest();
        let repeat = self.repeat_value(turn);
        let params = self.params().filter(|(axis, value)| {
            let is_searched = self.spec().search.as_ref().is_some_and(|it| it.param == axis.name);
            is_in_name(axis.name, tells_apart(axis, value))
                && !is_searched
                && repeat.is_none_or(|(name, _)| name != axis.name)
        });
        let params = describe(params.map(written).chain(repeat));
        let mut name = file_name(if params.is_empty() { "output" } else { &params });
        // A folder for the profile could be another manifest's, and `file_name` gives no `~`.
        name.extend(self.spec().profile.iter().map(|profile| format!("~{}", file_name(profile))));
        let folder = Path::new(&manifest.id).with_extension("");
        manifest.reports.join("golden").join(folder).join(name + ".txt")
    }
}

/// The files that `golden.path` gives without `-p`, in any profile.
pub fn declared_golden_paths(manifest: &Manifest) -> HashSet<PathBuf> {
    let mut paths = HashSet::new();
    for spec in manifest.specs() {
        let Some(path) = spec.golden.as_ref().and_then(|it| it.path.as_ref()) else { continue };
        let Ok(sweep) = Sweep::declared(manifest, spec) else { continue };
        let render = |index, repeat| -> Result<String> {
            let params = sweep.point(index).collect();
            path.text(&scope(&sweep, params, repeat, None, Surroundings::planned(spec))?)
        };
        for index in 0..sweep.size().min(MOST_CASES) {
            let repeats = 0..sweep.repeats(index).map_or(1, <[Value]>::len);
            paths.extend(repeats.flat_map(|repeat| render(index, repeat)));
        }
    }
    paths.iter().map(|path| resolved(&manifest.folder.join(path))).collect()
}
