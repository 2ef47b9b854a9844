//! `[run]`, whose keys a setup and a service have too.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytesize::ByteSize;
use indexmap::IndexMap;

use super::error::Result;
use super::fields::{Fields, FromNode, Names};
use super::node::Node;
use super::quantity::ExpectedExit;
use super::template::{Setting, Template};

pub(super) const KEYS: [&str; 12] = [
    "app",
    "command",
    "args",
    "env",
    "cwd",
    "timeout",
    "warmup",
    "repeat",
    "repeat_over",
    "remeasure",
    "exit",
    "max_output",
];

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
    /// The most further rounds of repeats that a suspected regression gets.
    pub remeasure: Setting<usize>,
    pub exit: Setting<ExpectedExit>,
    pub max_output: Setting<ByteSize>,
}

impl FromNode for Run {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        let fields = Fields::open(node, names, &KEYS)?;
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
            remeasure: fields.optional("remeasure")?.unwrap_or(Setting::Fixed(3)),
            exit: fields.optional("exit")?.unwrap_or(Setting::Fixed(ExpectedExit::OneOf(vec![0]))),
            max_output: fields.optional("max_output")?.unwrap_or(Setting::Fixed(ByteSize::gib(4))),
        })
    }
}
