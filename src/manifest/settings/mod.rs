//! `xrun.toml`: how a project's cases are launched, as opposed to what they are.

pub mod site;

use std::path::Path;

use serde::{Deserialize, Serialize};

use self::site::Site;
use crate::manifest::tree::extends::read_file;
use crate::manifest::tree::{Content, Fields, FromNode, Names, Node};
use crate::manifest::{Error, Result, keys};
use crate::paths::program_from;

/// Takes the place of every `launcher` in `xrun.toml`.
const LAUNCHER_VARIABLE: &str = "XRUN_LAUNCHER";

#[derive(Default)]
pub struct Settings {
    /// What starts ranks on this machine.
    pub launcher: Option<Words>,
    pub sites: Vec<Site>,
}

/// A program and its first arguments.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Words {
    pub program: String,
    pub flags: Vec<String>,
}

impl Settings {
    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join("xrun.toml");
        let mut settings =
            if path.is_file() { Self::read(&read_file(&path)?, root)? } else { Self::default() };
        if let Some(launcher) = launcher_from_environment()? {
            settings.sites.iter_mut().for_each(|site| site.launcher = Some(launcher.clone()));
            settings.launcher = Some(launcher);
        }
        Ok(settings)
    }

    fn read(node: &Node, root: &Path) -> Result<Self> {
        let fields = Fields::open(node, &[], keys::SETTINGS)?;
        let launcher = fields.optional::<Words>("launcher")?.map(|words| words.starting_in(root));
        let sites = fields.entries("site")?.into_iter();
        let sites = sites.map(|(name, node)| Site::read(name, node, root));
        Ok(Self { launcher, sites: sites.collect::<Result<_>>()? })
    }
}

fn launcher_from_environment() -> Result<Option<Words>> {
    let text = std::env::var_os(LAUNCHER_VARIABLE).unwrap_or_default();
    let words = shlex::split(&text.to_string_lossy()).ok_or_else(|| {
        Error::new(format!("{LAUNCHER_VARIABLE} has a quote that is never closed"))
    })?;
    let here = std::env::current_dir().unwrap_or_default();
    Ok(Words::new(words).map(|words| words.starting_in(&here)))
}

impl Words {
    fn new(words: Vec<String>) -> Option<Self> {
        let mut words = words.into_iter();
        Some(Self { program: words.next()?, flags: words.collect() })
    }

    pub(super) fn starting_in(self, folder: &Path) -> Self {
        Self { program: program_from(folder, self.program), ..self }
    }
}

impl FromNode for Words {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        let words = Self::new(node.each(|item| String::from_node(item, names))?);
        let is_bare = matches!(node.content, Content::Scalar(_));
        let help = r#"write one item for each word: ["mpiexec", "--bind-to", "core"]"#;
        match words.filter(|words| !words.program.is_empty()) {
            None => node.place.refuse("this names no program", help),
            Some(it) if is_bare && it.program.contains(" -") => {
                Err(node.mismatch("a list").help(help))
            }
            Some(words) => Ok(words),
        }
    }
}
