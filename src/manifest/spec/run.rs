//! `[run]`, whose keys a setup, a service and `run.prepare` have too.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytesize::ByteSize;
use indexmap::IndexMap;
use serde_json::Value;

use crate::manifest::tree::Fields;
use crate::manifest::value::quantity::Quantity;
use crate::manifest::{ExpectedExit, Result, Scope, Setting, Template, keys};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Program<Name = String> {
    /// A binary of the Cargo workspace.
    App(Name),
    Command(Name),
}

pub struct RunSpec {
    pub program: Program<Template>,
    pub args: Vec<Template>,
    pub env: IndexMap<String, Template>,
    pub cwd: Option<Template>,
    pub warmup: Setting<usize>,
    pub repeat: Setting<NonZeroUsize>,
    /// The most pairs of a comparison.
    pub max_repeat: Setting<NonZeroUsize>,
    /// The most further rounds of repeats that a suspected regression gets.
    pub remeasure: Setting<usize>,
    pub may_fail: Setting<usize>,
    pub inputs: Vec<Template>,
    pub prepare: Option<Box<RunSpec>>,
    pub pause: Setting<Pause>,
    pub pin: Setting<bool>,
    pub exit: Setting<ExpectedExit>,
    timeout: Setting<Duration>,
    max_output: Setting<ByteSize>,
}

/// The one duration that may be zero.
#[derive(Clone)]
pub struct Pause(pub Duration);

impl Quantity for Pause {
    const EXPECTED: &str = r#"a duration such as "500ms" or "2s""#;

    fn from_value(value: &Value) -> Option<Self> {
        humantime::parse_duration(value.as_str()?).ok().map(Self)
    }
}

/// What a program is stopped for passing. They go whole from here to `execute`.
pub struct Limits {
    pub timeout: Duration,
    pub max_output: ByteSize,
}

impl RunSpec {
    /// `table` is its header. A service takes the limits that it does not set from `served`.
    pub(super) fn read(fields: &Fields, table: &str, served: Option<&Fields>) -> Result<Self> {
        let fields = &fields.read_as(keys::RUN);
        let source = |key| served.filter(|_| fields.node(key).is_none()).unwrap_or(fields);
        let program = match fields.one_of(&["app", "command"])? {
            Some("app") => Program::App(fields.get("app")?),
            Some(_) => Program::Command(fields.get("command")?),
            None => {
                let problem = format!("[{table}] names no program");
                return fields.place.refuse(problem, "add `command` or `app`");
            }
        };
        let prepare = fields.node("prepare").map(|node| {
            Self::read(&Fields::open(node, fields.names, keys::SETUP)?, "run.prepare", None)
        });
        Ok(Self {
            program,
            args: fields.list("args")?,
            env: fields.map("env")?,
            cwd: fields.optional("cwd")?,
            timeout: fields.get("timeout")?,
            warmup: fields.get("warmup")?,
            repeat: fields.get("repeat")?,
            max_repeat: fields.get("max_repeat")?,
            remeasure: fields.get("remeasure")?,
            may_fail: fields.get("may_fail")?,
            inputs: fields.list("inputs")?,
            prepare: prepare.transpose()?.map(Box::new),
            pause: fields.get("pause")?,
            pin: fields.get("pin")?,
            exit: fields.get("exit")?,
            max_output: source("max_output").get("max_output")?,
        })
    }

    pub fn limits(&self, scope: &Scope) -> Result<Limits> {
        Ok(Limits { timeout: self.timeout.get(scope)?, max_output: self.max_output.get(scope)? })
    }
}
