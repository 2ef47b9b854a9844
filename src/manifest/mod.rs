//! From TOML files to types. Whatever is wrong is reported with its file and line.

mod discover;
mod error;
// One key to a line, however long its help.
#[rustfmt::skip]
mod keys;
mod lints;
pub mod presets;
mod schema;
mod settings;
mod spec;
mod tree;
mod value;

use std::path::{Path, PathBuf};

pub use discover::{discover, is_root, root};
pub use error::{Error, Result};
pub use schema::schema;
pub use settings::site::Site;
pub use settings::{Settings, Words};
pub use spec::Spec;
pub use spec::after::{After, load_all};
pub use spec::checks::{Agree, Expect, Golden, Input};
pub use spec::compare::Compare;
pub use spec::container::ContainerEngine;
pub use spec::generated::Column;
pub use spec::metric::{Builtin, Metric, Origin};
pub use spec::params::{MOST_CASES, ParamValue, label};
pub use spec::plot::PlotSpec;
pub use spec::power::PowerFigure;
pub use spec::run::{Limits, Program, RunSpec};
pub use spec::search::Search;
pub use spec::service::Service;
pub use spec::table::{Best, Spread, Style, TableSpec};
pub use value::expression::{Expression, Scope, in_dependency_order};
pub use value::pattern::{NUMBER, Pattern, value_before};
pub use value::ports::{Ports, SOME_PORT};
pub use value::quantity::{Better, Decimal, ExpectedExit, Streams, Summary, Take, Tolerance};
pub use value::template::{Setting, Template};
pub use value::units;

use error::Place;
use tree::{Fields, Node};
use value::pattern::PatternTemplate;

pub struct Manifest {
    pub path: PathBuf,
    /// That file and those that it extends.
    pub sources: Vec<PathBuf>,
    pub presets: Vec<&'static presets::Preset>,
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
    pub lints: Vec<Error>,
    /// What the `xrun.toml` of its root says.
    pub settings: Settings,
    /// The abbreviated commit, if its paths lead into a checkout of another revision.
    pub revision: Option<String>,
    /// What its programs inherit in place of xrun's own values of these variables.
    pub inherited: Vec<(&'static str, String)>,
}

impl Manifest {
    /// Reads and checks the manifest at a canonical `path`, with all its profiles.
    pub fn load(path: &Path, reports: Option<&Path>) -> Result<Self> {
        let (mut tree, sources, presets) = tree::extends::read(path)?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let overlays = tree.remove("profile");
        let overlays =
            Vec::from_iter(overlays.as_ref().map(Node::table).transpose()?.into_iter().flatten());
        let names = Vec::from_iter(overlays.iter().map(|(name, _)| *name));
        let plain = Spec::read(&tree, path, None, &names)?;
        let profiles = overlays.iter().map(|&(name, overlay)| {
            Fields::open(overlay, &[], keys::PROFILE)?;
            let mut tree = tree.clone();
            tree.merge(overlay.clone());
            Spec::read(&tree, path, Some(name), &names)
        });
        let profiles = profiles.collect::<Result<Vec<_>>>()?;
        let layers = Vec::from_iter([&tree].into_iter().chain(overlays.iter().map(|(_, it)| *it)));
        let lints = lints::find(&layers, &Vec::from_iter([&plain].into_iter().chain(&profiles)));

        let folder = path.parent().unwrap_or(path);
        let root = discover::root(folder);
        Ok(Self {
            path: path.to_owned(),
            sources,
            presets,
            folder: folder.to_owned(),
            root: root.to_owned(),
            reports: reports.map_or_else(|| root.join("reports"), Path::to_owned),
            id: path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned(),
            stem,
            is_named: true,
            plain,
            profiles,
            lints,
            settings: Settings::load(root)?,
            revision: None,
            inherited: Vec::new(),
        })
    }

    pub fn profile(&self, name: &str) -> Option<&Spec> {
        self.profiles.iter().find(|spec| spec.profile.as_deref() == Some(name))
    }

    /// What to call one of its cases or steps, so that two revisions can be told apart.
    pub fn at_revision(&self, name: &str) -> String {
        self.revision.iter().fold(name.to_owned(), |name, commit| format!("{name}@{commit}"))
    }

    pub fn specs_mut(&mut self) -> impl Iterator<Item = &mut Spec> {
        std::iter::once(&mut self.plain).chain(&mut self.profiles)
    }

    pub fn specs(&self) -> impl Iterator<Item = &Spec> {
        std::iter::once(&self.plain).chain(&self.profiles)
    }
}
