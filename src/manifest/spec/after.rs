//! `after`: the manifests whose cases must have run first.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::params::Params;
use crate::manifest::tree::extends::{cycle, named_file};
use crate::manifest::tree::{Node, reference};
use crate::manifest::{Manifest, Place, Result};

/// How many manifests may have to run, one after the other, before another.
const LONGEST_CHAIN: usize = 1000;

pub struct After {
    /// What follows `after.` in templates.
    pub name: String,
    /// Canonical.
    pub path: PathBuf,
    pub place: Place,
}

pub(super) fn read(node: Option<&Node>, manifest: &Path) -> Result<Vec<After>> {
    let mut all = Vec::<After>::new();
    for item in node.into_iter().flat_map(Node::items) {
        let (written, path) =
            named_file(manifest, item, "`after` is relative to the manifest that is run")?;
        let name = written.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if all.iter().any(|earlier| earlier.name == name) {
            let error = item.place.error(format!("two entries of `after` are called `{name}`"));
            return Err(error.help("rename one of the files"));
        }
        all.push(After { name, path, place: item.place.clone() });
    }
    Ok(all)
}

/// The params that `after_match` lists, or all of them.
pub(super) fn read_match(
    node: Option<&Node>,
    after: &[After],
    params: &Params,
) -> Result<Vec<String>> {
    match node {
        None => Ok(params.keys().cloned().collect()),
        Some(node) if after.is_empty() => {
            node.place.refuse("`after_match` without `after`", "name the manifests that run first")
        }
        Some(node) => node.each(|item| reference(item, "param", params.keys())),
    }
}

/// The manifests at these canonical paths, each preceded by those that it runs after.
pub fn load_all(paths: &IndexSet<PathBuf>, reports: Option<&Path>) -> Result<Vec<Manifest>> {
    let mut loader = Loader { reports, ..Loader::default() };
    paths.iter().try_for_each(|path| loader.load(path))?;
    for manifest in &mut loader.manifests {
        manifest.is_named = paths.contains(&manifest.path);
    }
    Ok(loader.manifests)
}

#[derive(Default)]
struct Loader<'a> {
    reports: Option<&'a Path>,
    /// For each manifest, the steps of the longest chain that ends with it.
    depths: HashMap<PathBuf, usize>,
    manifests: Vec<Manifest>,
}

impl Loader<'_> {
    fn load(&mut self, path: &Path) -> Result<()> {
        if self.depths.contains_key(path) {
            return Ok(());
        }
        // Each of these runs after the next.
        let mut chain = vec![path.to_owned()];
        let mut unfinished = vec![Manifest::load(path, self.reports)?];
        while let Some(manifest) = unfinished.pop() {
            let entries = || manifest.specs().flat_map(|spec| &spec.after);
            let unread = entries().find(|after| !self.depths.contains_key(&after.path));
            if let Some(after) = unread {
                if let Some(cycle) = cycle(&chain, &after.path) {
                    let error = after.place.error(format!("`after` forms a cycle: {cycle}"));
                    return Err(error.help("one of them has to run first: take out its entry"));
                }
                after.within_limit(chain.len())?;
                chain.push(after.path.clone());
                let earlier = Manifest::load(&after.path, self.reports)?;
                unfinished.extend([manifest, earlier]);
                continue;
            }
            let depth = entries().try_fold(0, |depth, after| {
                after.within_limit(self.depths[&after.path] + 1).map(|steps| steps.max(depth))
            })?;
            self.depths.extend(chain.pop().map(|path| (path, depth)));
            self.manifests.push(manifest);
        }
        Ok(())
    }
}

impl After {
    fn within_limit(&self, steps: usize) -> Result<usize> {
        if steps > LONGEST_CHAIN {
            let problem = "this takes a chain of `after` past the limit of 1,000 steps";
            return self.place.refuse(problem, "let one manifest's program make several steps");
        }
        Ok(steps)
    }
}
