//! `[[expect]]`, `[golden]` and `[[agree]]`.

use super::Axes;
use crate::manifest::tree::{Fields, FromNode, Names, Node};
use crate::manifest::{
    Expression, PatternTemplate, Place, Result, Setting, Streams, Template, Tolerance, keys,
};

/// Where a check finds its text.
pub enum Input {
    Streams(Streams),
    File(Template),
    Files(Template),
}

impl Input {
    pub(super) fn read(fields: &Fields, default: Streams) -> Result<Self> {
        Ok(match fields.one_of(&["from", "file", "files"])? {
            Some("file") => Self::File(fields.get("file")?),
            Some("files") => Self::Files(fields.get("files")?),
            _ => Self::Streams(fields.optional("from")?.unwrap_or(default)),
        })
    }
}

pub struct Expect {
    pub pattern: PatternTemplate,
    pub input: Input,
    pub count: Option<Setting<usize>>,
    pub min: Option<Setting<usize>>,
    pub max: Option<Setting<usize>>,
    pub captures: Option<Vec<Template>>,
    pub when: Option<Expression>,
}

impl FromNode for Expect {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        let fields = Fields::open(node, names, keys::EXPECT)?;
        fields.one_of(&["count", "min"])?;
        fields.one_of(&["count", "max"])?;
        if fields.one_of(&["regex", "text"])?.is_none() {
            return fields.place.refuse("nothing is expected here", "add `regex` or `text`");
        }
        Ok(Self {
            pattern: match fields.node("text") {
                Some(text) => PatternTemplate::read(text, names, true)?,
                None => fields.get("regex")?,
            },
            input: Input::read(&fields, Streams::Both)?,
            count: fields.optional("count")?,
            min: fields.optional("min")?,
            max: fields.optional("max")?,
            captures: fields.node("captures").map(|_| fields.list("captures")).transpose()?,
            when: fields.optional("when")?,
        })
    }
}

pub struct Golden {
    pub place: Place,
    pub input: Input,
    pub keep: Option<PatternTemplate>,
    pub redact: Vec<PatternTemplate>,
    pub tolerance: Option<Tolerance>,
    pub unordered: bool,
    pub path: Option<Template>,
}

impl FromNode for Golden {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        let fields = Fields::open(node, names, keys::GOLDEN)?;
        Ok(Self {
            place: fields.place.clone(),
            input: Input::read(&fields, Streams::Stdout)?,
            keep: fields.optional("keep")?,
            redact: fields.list("redact")?,
            tolerance: fields.optional("tolerance")?,
            unordered: fields.get("unordered")?,
            path: fields.optional("path")?,
        })
    }
}

pub struct Agree {
    pub place: Place,
    pub across: String,
    pub pattern: PatternTemplate,
    pub input: Input,
    pub tolerance: Option<Tolerance>,
    pub when: Option<Expression>,
}

impl Agree {
    pub(super) fn read(node: &Node, names: &Names, axes: &Axes) -> Result<Self> {
        let fields = Fields::open(node, names, keys::AGREE)?;
        let help = "name the param whose values must give the same results";
        let across = fields.node("across").ok_or_else(|| fields.missing("across").help(help))?;
        Ok(Self {
            place: fields.place.clone(),
            across: axes.reference(across, &[])?,
            pattern: fields.get::<PatternTemplate>("regex")?.with_one_value()?,
            input: Input::read(&fields, Streams::Both)?,
            tolerance: fields.optional("tolerance")?,
            when: fields.optional("when")?,
        })
    }
}
