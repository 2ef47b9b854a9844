//! `launch.container`.

use serde::{Deserialize, Serialize};

use crate::manifest::tree::{Content, Fields, FromNode, Names, Node};
use crate::manifest::value::template::Piece;
use crate::manifest::{Result, Scope, Setting, Template, keys};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum ContainerEngine {
    Apptainer,
    Singularity,
    Podman,
    Docker,
}

impl ContainerEngine {
    /// In the order in which they are preferred.
    pub const ALL: [Self; 4] = [Self::Apptainer, Self::Singularity, Self::Podman, Self::Docker];

    pub fn program(self) -> &'static str {
        self.into()
    }

    /// Whether it keeps images by name and runs containers apart from the command that asked for
    /// them. The others take an image by its path, and turn into the program.
    pub fn is_oci(self) -> bool {
        matches!(self, Self::Podman | Self::Docker)
    }
}

pub struct Container {
    pub image: Template,
    pub engine: Option<Setting<ContainerEngine>>,
    pub binds: Vec<Bind>,
    pub flags: Vec<Template>,
}

impl FromNode for Container {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        if !matches!(node.content, Content::Table(_)) {
            let image = Template::from_node(node, names)?;
            return Ok(Self { image, engine: None, binds: Vec::new(), flags: Vec::new() });
        }
        let fields = Fields::open(node, names, keys::CONTAINER)?;
        Ok(Self {
            engine: fields.optional("engine")?,
            image: fields.get("image")?,
            binds: fields.list("binds")?,
            flags: fields.list("flags")?,
        })
    }
}

const BIND_HELP: &str =
    "write SOURCE, SOURCE:/TARGET or SOURCE:/TARGET:ro, and {{ ':' }} for a colon in a path";

/// `SOURCE[:TARGET[:ro]]`.
pub struct Bind(Template);

impl FromNode for Bind {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        Template::from_node(node, names).map(Self)
    }
}

impl Bind {
    /// The source, any target, and whether it is read-only. Only the colons that are written out
    /// separate them, so `{{ root }}` may hold one.
    pub fn render(&self, scope: &Scope) -> Result<(String, Option<String>, bool)> {
        let (mut parts, mut last) = (Vec::new(), String::new());
        for piece in &self.0.pieces {
            match piece {
                Piece::Expression(it) => last += &it.as_text(it.evaluate(scope)?)?,
                Piece::Text(text) => text.chars().for_each(|c| match c {
                    ':' => parts.push(std::mem::take(&mut last)),
                    _ => last.push(c),
                }),
            }
        }
        parts.push(last);
        // A placeholder such as `<dir>` stands for a whole path.
        let is_whole = |target: &str| target.starts_with(['/', '<']);
        let is_mode = |mode: &[String]| mode.is_empty() || mode == ["ro"] || mode == ["rw"];
        match &parts[..] {
            [source] if !source.is_empty() => Ok((source.clone(), None, false)),
            [source, target, mode @ ..]
                if !source.is_empty() && is_whole(target) && is_mode(mode) =>
            {
                Ok((source.clone(), Some(target.clone()), mode == ["ro"]))
            }
            _ => self.0.place.refuse(format!("`{}` is not a bind", parts.join(":")), BIND_HELP),
        }
    }
}
