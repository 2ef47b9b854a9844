//! Blessing the text that `[golden]` selects.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::has_passed;
use crate::grouping::grouped;
use crate::judge::{Finished, GoldenText, golden};
use crate::measure::clipped;
use crate::paths::{resolved, shown};
use crate::plain_text::holds_nan;
use crate::plan::{Case, declared_golden_paths};
use crate::store;

pub(super) struct File {
    pub path: PathBuf,
    pub text: String,
}

impl File {
    pub fn warning(&self) -> Option<String> {
        let line = self.text.lines().find(|line| holds_nan(line))?;
        Some(format!("{} now expects a NaN: {}", shown(&self.path), clipped(line)))
    }
}

/// The files to write, by the path of the manifest. Fails the cases whose file is refused.
pub(super) fn choose(finished: &mut [Finished]) -> store::Result<IndexMap<PathBuf, Vec<File>>> {
    let passed = finished.iter().enumerate().filter(|(_, one)| has_passed(one));
    let files = grouped(passed.flat_map(|(index, one)| {
        one.golden_texts().map(move |text| (resolved(text.path), (index, text)))
    }));
    let (mut chosen, mut refused) = (Vec::new(), IndexMap::new());
    let mut declared = HashMap::new();
    for (path, sharing) in files {
        let cases = sharing.iter().map(|(index, _)| finished[*index].case);
        let belongs_to_others = cases.clone().all(|case| !case.overridden().is_empty())
            && cases.map(Case::manifest).any(|manifest| {
                let paths = declared.entry(&manifest.path);
                paths.or_insert_with(|| declared_golden_paths(manifest)).contains(&path)
            });
        if belongs_to_others && let Some(stored) = store::read(&path)? {
            let stored = golden::parse(&stored);
            refused.extend(sharing.iter().filter_map(|(index, seen)| {
                let difference = GoldenText { path: &path, ..*seen }.compare(&stored).err()?;
                let why = "it is also that of a case without -p; delete it first to replace it";
                Some((*index, format!("the golden file was not blessed: {why}\n{difference}")))
            }));
            continue;
        }
        match common_text(&path, &sharing, finished) {
            Ok(text) => chosen
                .push((finished[sharing[0].0].case.manifest().path.clone(), File { path, text })),
            Err(reason) => {
                refused.extend(sharing.iter().map(|(index, _)| (*index, reason.clone())))
            }
        }
    }
    refused.into_iter().for_each(|(index, reason)| finished[index].fail(reason));
    Ok(grouped(chosen.into_iter()))
}

/// The first text, if all the others would pass against it.
fn common_text(
    path: &Path,
    sharing: &[(usize, GoldenText)],
    finished: &[Finished],
) -> Result<String, String> {
    let (first, expected) = (sharing[0].0, sharing[0].1.blessed());
    for (other, seen) in sharing {
        seen.compare(expected).map_err(|reason| {
            let diff = reason.split_once('\n').map_or("", |(_, diff)| diff);
            let parties = match (&finished[first].case.name, &finished[*other].case.name) {
                (first, other) if first == other => format!("the repeats of {first}"),
                (first, other) => format!("{first} (-) and {other} (+) share it but"),
            };
            format!("{} was not blessed: {parties} differ\n{diff}", shown(path))
        })?;
    }
    Ok(expected.iter().flat_map(|line| [line, "\n"]).collect())
}
