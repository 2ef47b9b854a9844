//! From TOML files to types. Whatever is wrong is reported with its file and line.

mod after;
mod checks;
mod conditions;
mod container;
mod discover;
mod error;
mod expression;
mod extends;
mod fields;
mod files;
mod metric;
mod node;
mod params;
mod pattern;
mod ports;
mod power;
mod quantity;
mod run;
mod search;
mod service;
mod settings;
mod site;
mod slips;
mod spec;
mod table;
mod template;
pub mod units;

use std::path::{Path, PathBuf};

pub use after::{After, load_all};
pub use checks::{Agree, Expect, Golden, Input};
pub use container::Engine;
pub use discover::{discover, root};
pub use error::{Error, Result};
pub use expression::{Expression, Scope, in_dependency_order};
pub use metric::{Builtin, Metric, Origin};
pub use params::{ParamValue, label};
pub use pattern::{NUMBER, Pattern, value_before};
pub use ports::{Ports, SOME_PORT};
pub use power::PowerFigure;
pub use quantity::{Better, Decimal, ExpectedExit, Streams, Summary, Take, Tolerance};
pub use run::{Program, Run};
pub use search::Search;
pub use service::Service;
pub use settings::{Settings, Words};
pub use site::Site;
pub use spec::Spec;
pub use table::TableSpec;
pub use template::{Setting, Template};

pub struct Manifest {
    pub path: PathBuf,
    /// That file and those that it extends.
    pub sources: Vec<PathBuf>,
    /// What its relative paths start from.
    pub folder: PathBuf,
    pub root: PathBuf,
    /// Where its baselines and golden files are.
    pub reports: PathBuf,
    /// Its path from the root, by which it is known.
    pub id: String,
    /// The file name without `.toml`.
    pub stem: String,
    /// False if it is in the run only because another runs after it.
    pub is_named: bool,
    /// What it says with no profile.
    pub plain: Spec,
    pub profiles: Vec<Spec>,
    /// What is valid in it, but is likely not meant.
    pub slips: Vec<Error>,
    /// What the `xrun.toml` of its root says.
    pub settings: Settings,
}

impl Manifest {
    /// Reads and checks the manifest at a canonical `path`, with all its profiles.
    pub fn load(path: &Path, reports: Option<&Path>) -> Result<Self> {
        let (mut tree, sources) = extends::read(path)?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let overlays = tree.remove("profile");
        let overlays = Vec::from_iter(
            overlays.as_ref().map(node::Node::table).transpose()?.into_iter().flatten(),
        );
        let names = Vec::from_iter(overlays.iter().map(|(name, _)| *name));
        let plain = Spec::read(&tree, path, None, &names)?;
        let profiles = overlays.iter().map(|&(name, overlay)| {
            fields::Fields::open(overlay, &[], &spec::KEYS[2..])?;
            let mut tree = tree.clone();
            tree.merge(overlay.clone());
            Spec::read(&tree, path, Some(name), &names)
        });
        let profiles = profiles.collect::<Result<Vec<_>>>()?;
        let layers = Vec::from_iter([&tree].into_iter().chain(overlays.iter().map(|(_, it)| *it)));
        let slips = slips::find(&layers, &Vec::from_iter([&plain].into_iter().chain(&profiles)));

        let folder = path.parent().unwrap_or(path);
        let root = discover::root(folder);
        Ok(Self {
            path: path.to_owned(),
            sources,
            folder: folder.to_owned(),
            root: root.to_owned(),
            reports: reports.map_or_else(|| root.join("reports"), Path::to_owned),
            id: path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned(),
            stem,
            is_named: true,
            plain,
            profiles,
            slips,
            settings: Settings::load(root)?,
        })
    }

    pub fn profile(&self, name: &str) -> Option<&Spec> {
        self.profiles.iter().find(|spec| spec.profile.as_deref() == Some(name))
    }

    pub fn specs(&self) -> impl Iterator<Item = &Spec> {
        std::iter::once(&self.plain).chain(&self.profiles)
    }
}
