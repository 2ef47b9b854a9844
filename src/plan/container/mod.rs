//! The container of a case: which image, under which engine, and what it sees of the machine.

mod command;
mod rank;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::command::{LABEL, Occasion};
pub(super) use self::rank::launcher_variable;
use super::sweep::Sweep;
use crate::manifest::{ContainerEngine, Result, Scope, Setting, Template};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Image {
    /// A file or a folder, for Apptainer and Singularity.
    Path(PathBuf),
    /// One in the store of Podman or Docker.
    Name(String),
}

impl Image {
    /// A path is taken from `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, &'static str> {
        let is_path = text.starts_with(['/', '.'])
            || ["/", ".sif", ".simg", ".sqsh"].iter().any(|end| text.ends_with(end));
        match text.strip_prefix("docker://").unwrap_or(text) {
            "" => Err("the image is empty"),
            name if name.starts_with('-') => Err("an image cannot start with a dash"),
            _ if is_path && !text.contains("://") => {
                Ok(Self::Path(folder.join(text).components().collect()))
            }
            name => Ok(Self::Name(name.to_owned())),
        }
    }

    /// Without what differs from one machine to the next.
    pub fn short_name(&self) -> String {
        match self {
            Self::Path(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Name(name) => name.clone(),
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Name(name) => f.write_str(name),
        }
    }
}

/// What the manifest and the command line ask for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub image: Image,
    pub engine: Option<ContainerEngine>,
}

impl Request {
    pub(super) fn render(sweep: &Sweep, scope: &Scope) -> Result<Option<Self>> {
        let (mut image, mut engine) = (sweep.image.clone(), sweep.engine);
        if let Some(container) = &sweep.spec.container {
            if image.is_none() {
                let text = container.image.optional_text(scope)?;
                let parsed = text.map(|text| Image::parse(&text, &sweep.manifest.folder));
                image = parsed.transpose().map_err(|problem| {
                    let help = "name an image, or give `none` to run without a container";
                    container.image.place.error(problem).help(help)
                })?;
            }
            if image.is_some() && engine.is_none() {
                engine = Setting::get_optional(&container.engine, scope)?;
            }
        }
        Ok(image.map(|image| Self { image, engine }))
    }

    /// The engines that could serve it, the preferred first.
    pub fn engines(&self) -> Vec<ContainerEngine> {
        let suits =
            |engine: &ContainerEngine| engine.is_oci() == matches!(self.image, Image::Name(_));
        self.engine
            .map_or_else(|| ContainerEngine::ALL.into_iter().filter(suits).collect(), |it| vec![it])
    }
}

/// An image, and the engine that has it.
pub struct Runtime {
    pub image: Image,
    pub engine: ContainerEngine,
    /// Differs whenever the image has been replaced.
    pub image_id: Option<String>,
    pub owner: Owner,
}

/// The ids that stand for the user inside a container. The default is root's.
#[derive(Default)]
pub struct Owner {
    pub user: u32,
    pub group: u32,
    pub other_groups: BTreeSet<u32>,
}

#[derive(Clone)]
pub struct Mount {
    pub source: PathBuf,
    target: PathBuf,
    is_read_only: bool,
}

impl Mount {
    fn in_place(path: impl Into<PathBuf>) -> Self {
        let source = path.into();
        Self { target: source.clone(), source, is_read_only: false }
    }
}

/// Where the programs of one attempt run.
#[derive(Clone)]
pub struct Container {
    pub runtime: Arc<Runtime>,
    pub root: PathBuf,
    pub mounts: Vec<Mount>,
    flags: Vec<String>,
    pub has_gpus: bool,
}

impl Container {
    /// It sees the root, the manifest's binds and these folders.
    pub(super) fn render(
        runtime: Arc<Runtime>,
        sweep: &Sweep,
        scope: &Scope,
        folders: impl IntoIterator<Item = PathBuf>,
        has_gpus: bool,
    ) -> Result<Self> {
        let root = sweep.manifest.root.clone();
        let (binds, flags) = binds_and_flags(sweep, scope)?;
        let own = std::iter::once(root.clone()).chain(folders).map(Mount::in_place);
        Ok(Self { runtime, root, mounts: own.chain(binds).collect(), flags, has_gpus })
    }

    /// For a setup or a probe, which may come before a folder that is bound has been made.
    /// `dir` is about to be.
    pub fn drop_missing_sources(&mut self, dir: &Path) {
        self.mounts.retain(|mount| mount.source == dir || mount.source.exists());
    }

    /// Whether the path means the same file inside as outside.
    pub fn shares(&self, path: &Path) -> bool {
        let around = self.mounts.iter().filter(|mount| path.starts_with(&mount.target));
        let nearest = around.max_by_key(|mount| mount.target.components().count());
        nearest.is_some_and(|mount| mount.source == mount.target)
    }
}

pub(super) fn binds_and_flags(sweep: &Sweep, scope: &Scope) -> Result<(Vec<Mount>, Vec<String>)> {
    let Some(container) = &sweep.spec.container else { return Ok(Default::default()) };
    let mut mounts = Vec::new();
    for bind in &container.binds {
        let (source, target, is_read_only) = bind.render(scope)?;
        let is_placeholder = source.starts_with('<');
        let folder = if is_placeholder { Path::new("") } else { &sweep.manifest.folder };
        let source = PathBuf::from_iter(folder.join(source).components());
        let target = target.map_or_else(|| source.clone(), PathBuf::from);
        mounts.push(Mount { source, target, is_read_only });
    }
    Ok((mounts, Template::words(&container.flags, scope)?))
}
