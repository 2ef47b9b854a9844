//! What a manifest says once its parents and one profile are merged in.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytesize::ByteSize;
use indexmap::IndexMap;

use super::checks::{Agree, Expect, Golden};
use super::error::Result;
use super::expression::Expression;
use super::fields::{Fields, FromNode, Names, reference};
use super::metric::{self, Metric};
use super::node::Node;
use super::params::{self, Params};
use super::quantity::ExpectedExit;
use super::table::TableSpec;
use super::template::{Setting, Template};

/// The keys of a manifest. A profile may have all but the first two.
pub(super) const KEYS: [&str; 13] = [
    "extends",
    "profile",
    "description",
    "tags",
    "params",
    "exclude",
    "run",
    "needs",
    "expect",
    "metrics",
    "golden",
    "agree",
    "table",
];

pub struct Spec {
    pub profile: Option<String>,
    pub description: Option<String>,
    pub tags: Vec<String>,
    pub params: Params,
    pub exclude: Vec<Expression>,
    pub run: Run,
    pub needs: Needs,
    pub expect: Vec<Expect>,
    pub metrics: Vec<Metric>,
    pub golden: Option<Golden>,
    pub agree: Vec<Agree>,
    pub table: Option<TableSpec>,
}

impl Spec {
    pub(super) fn read(
        node: &Node,
        stem: &str,
        profile: Option<&String>,
        profiles: &[&String],
    ) -> Result<Self> {
        let params = node.table()?.get("params").map(params::read).transpose()?.unwrap_or_default();
        let names = params::visible_names(params.keys());
        let fields = Fields::open(node, &names, &KEYS)?;
        let metrics = metric::read_all(fields.node("metrics"), &names)?;
        let agree = fields.node("agree").map_or(&[][..], Node::items).iter();
        Ok(Self {
            profile: profile.cloned(),
            description: fields.optional("description")?,
            tags: fields.list("tags")?,
            exclude: fields.list("exclude")?,
            run: fields.optional("run")?.ok_or_else(|| {
                node.place
                    .error("this manifest has nothing to run")
                    .help(r#"add [run] with command = "…""#)
            })?,
            needs: fields
                .node("needs")
                .map(|node| Needs::read(node, &names, profiles))
                .transpose()?
                .unwrap_or_default(),
            expect: fields.list("expect")?,
            golden: fields.optional("golden")?,
            agree: agree.map(|node| Agree::read(node, &names, &params)).collect::<Result<_>>()?,
            table: fields
                .node("table")
                .map(|node| TableSpec::read(node, stem, &params, &metrics))
                .transpose()?,
            metrics,
            params,
        })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Program<Name = String> {
    /// A binary of the Cargo workspace.
    App(Name),
    Command(Name),
}

pub struct Run {
    pub program: Program<Template>,
    pub args: Vec<Template>,
    pub env: IndexMap<String, Template>,
    pub cwd: Option<Template>,
    pub timeout: Setting<Duration>,
    pub warmup: Setting<usize>,
    pub repeat: Setting<NonZeroUsize>,
    pub exit: Setting<ExpectedExit>,
    pub max_output: Setting<ByteSize>,
}

impl FromNode for Run {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        let keys = [
            "app",
            "command",
            "args",
            "env",
            "cwd",
            "timeout",
            "warmup",
            "repeat",
            "exit",
            "max_output",
        ];
        let fields = Fields::open(node, names, &keys)?;
        Ok(Self {
            program: match fields.one_of(&["app", "command"])? {
                Some("app") => Program::App(fields.required("app")?),
                Some(_) => Program::Command(fields.required("command")?),
                None => {
                    return Err(fields
                        .place
                        .error("[run] names no program")
                        .help("add `command` or `app`"));
                }
            },
            args: fields.words("args")?,
            env: fields.map("env")?,
            cwd: fields.optional("cwd")?,
            timeout: fields
                .optional("timeout")?
                .unwrap_or(Setting::Fixed(Duration::from_secs(3600))),
            warmup: fields.optional("warmup")?.unwrap_or(Setting::Fixed(0)),
            repeat: fields.optional("repeat")?.unwrap_or(Setting::Fixed(NonZeroUsize::MIN)),
            exit: fields.optional("exit")?.unwrap_or(Setting::Fixed(ExpectedExit::OneOf(vec![0]))),
            max_output: fields.optional("max_output")?.unwrap_or(Setting::Fixed(ByteSize::gib(4))),
        })
    }
}

#[derive(Default)]
pub struct Needs {
    pub gpus: Option<Setting<usize>>,
    pub cores: Option<Setting<NonZeroUsize>>,
    pub exclusive: Option<Setting<bool>>,
    pub programs: Vec<Template>,
    pub succeeds: Vec<Template>,
    pub files: Vec<Template>,
    pub otherwise: Option<String>,
}

impl Needs {
    fn read(node: &Node, names: &Names, profiles: &[&String]) -> Result<Self> {
        let keys = ["gpus", "cores", "exclusive", "programs", "succeeds", "files", "otherwise"];
        let fields = Fields::open(node, names, &keys)?;
        Ok(Self {
            gpus: fields.optional("gpus")?,
            cores: fields.optional("cores")?,
            exclusive: fields.optional("exclusive")?,
            programs: fields.list("programs")?,
            succeeds: fields.words("succeeds")?,
            files: fields.list("files")?,
            otherwise: fields
                .node("otherwise")
                .map(|node| reference(node, "profile", profiles))
                .transpose()?,
        })
    }
}
