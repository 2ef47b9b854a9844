//! Keeping `golden.path` in its folder, whatever the params hold.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::case::Case;
use super::scope::{Surroundings, adjusted_scope};
use crate::manifest::{ParamValue, Result, Template};
use crate::paths::shown;

/// Stands in a path for a value that may lead elsewhere. No real path holds it.
const MASK: &str = "\0";

impl Case<'_> {
    /// Refuses a value that leads `golden.path` out of the folder in which the value stands.
    /// To find that folder, the path is filled in again with such values masked.
    pub(super) fn check_golden_path(&self) -> Result<()> {
        let Some(path) = self.spec().golden.as_ref().and_then(|it| it.path.as_ref()) else {
            return Ok(());
        };
        let names = Vec::from_iter(path.expressions().flat_map(|it| it.names.clone()));
        let point = self.params().map(|(axis, value)| (axis.name, value)).collect();
        let used = ParamValue::reached(&point, &names);
        let params = Vec::from_iter(self.params().filter(|(axis, _)| used.contains(axis.name)));
        let given = params.iter().filter(|(axis, value)| axis.is_override(value));
        let given = Vec::from_iter(given.map(|(axis, _)| axis.name));
        let fixed = params.iter().filter(|(_, value)| value.uses.is_empty());
        let fixed = Vec::from_iter(fixed.map(|(axis, _)| axis.name));
        for &repeat in &self.turns {
            let fill_in = |masked: &[&str]| {
                let (params, surroundings) = (params.clone(), Surroundings::planned(self.spec()));
                let adjust = |name: &str, value: &mut Value| {
                    if masked.contains(&name) {
                        mask(value)
                    }
                };
                path.text(&adjusted_scope(
                    &self.sweep,
                    params,
                    repeat,
                    None,
                    surroundings,
                    &adjust,
                )?)
            };
            let Ok(real) = fill_in(&[]) else { continue };
            // A path that fails with a masked value only looks that value up.
            self.confine(path, &real, &fill_in(&given).unwrap_or_default())?;
            // A declared value that opens the path is its author's way to name a folder.
            let names_folder = |name: &&str| {
                opens_with_whole_part(path) && fill_in(&[name]).is_ok_and(|it| it.starts_with(MASK))
            };
            let others = Vec::from_iter(fixed.iter().copied().filter(|name| !names_folder(name)));
            self.confine(path, &real, &fill_in(&others).unwrap_or_default())?;
        }
        Ok(())
    }

    fn confine(&self, template: &Template, real: &str, masked: &str) -> Result<()> {
        let Some((before, _)) = masked.split_once(MASK) else { return Ok(()) };
        let absolute = |path: &str| without_dots(&self.manifest().folder.join(path));
        let folder = absolute(&before[..before.rfind('/').map_or(0, |slash| slash + 1)]);
        if absolute(real).starts_with(&folder) {
            return Ok(());
        }
        let (name, folder) = (&self.name, shown(&folder));
        let problem =
            format!("a param of {name} leads the golden file out of {folder}/, to {real}");
        let help = "write ../ in the path itself, or add `| replace('/', '_')` to the value";
        template.place.refuse(problem, help)
    }
}

/// Whether an expression gives all of the path, or all of its first folder.
fn opens_with_whole_part(path: &Template) -> bool {
    path.text_after_opening().is_some_and(|text| text.is_empty() || text.starts_with('/'))
}

/// Masks the start of each text that is empty or absolute or has `.` or `..`, and those dots.
fn mask(value: &mut Value) {
    match value {
        Value::String(text) => {
            let parts =
                text.split('/').map(|part| if matches!(part, "." | "..") { MASK } else { part });
            let masked = Vec::from_iter(parts).join("/");
            if text.is_empty() || text.starts_with('/') || masked != *text {
                *text = format!("{MASK}{masked}");
            }
        }
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(table) => table.values_mut().for_each(mask),
        _ => {}
    }
}

/// By its text alone, as a link is there by the author's choice.
fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut so_far, component| {
        match component {
            Component::ParentDir => drop(so_far.pop()),
            component => so_far.push(component),
        }
        so_far
    })
}
