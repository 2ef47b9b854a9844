//! `after`: the manifests whose cases must have run first.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::params::Params;
use crate::manifest::tree::extends::{cycle, named_file};
use crate::manifest::tree::{Node, reference};
use crate::manifest::{Manifest, Place, Result};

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
    /// The manifests being loaded, each of which runs after the next.
    chain: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    manifests: Vec<Manifest>,
}

impl Loader<'_> {
    fn load(&mut self, path: &Path) -> Result<()> {
        if !self.seen.insert(path.to_owned()) {
            return Ok(());
        }
        let manifest = Manifest::load(path, self.reports)?;
        self.chain.push(path.to_owned());
        for after in manifest.specs().flat_map(|spec| &spec.after) {
            if let Some(cycle) = cycle(&self.chain, &after.path) {
                let error = after.place.error(format!("`after` forms a cycle: {cycle}"));
                return Err(error.help("one of them has to run first: take out its entry"));
            }
            self.load(&after.path)?;
        }
        self.chain.pop();
        self.manifests.push(manifest);
        Ok(())
    }
}
