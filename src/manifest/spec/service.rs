//! `[services.NAME]`.

use std::time::Duration;

use super::run::RunSpec;
use crate::manifest::tree::{Content, Fields, Node};
use crate::manifest::{Expression, PatternTemplate, Result, Setting, keys};

const LONGEST_NAME: usize = 100;

pub struct Service {
    pub name: String,
    pub run: RunSpec,
    /// It has `exit`, and so may end before the program does.
    pub may_exit: bool,
    pub when: Option<Expression>,
    pub ready: Option<PatternTemplate>,
    pub ready_timeout: Setting<Duration>,
}

impl Service {
    pub(super) fn read(name: &str, node: &Node, served: &Fields) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_plain) {
            let error = node.key_place.error(format!("`{name}` cannot name a service's log"));
            return Err(error.help(format!("use up to {LONGEST_NAME} letters, digits, _ and -")));
        } else if !matches!(node.content, Content::Table(_)) {
            let help = "each service has a table of its own, such as [services.server]";
            return Err(node.mismatch("a table").help(help));
        }
        let fields = Fields::open(node, served.names, keys::SERVICE)?;
        let run = RunSpec::read(&fields, &format!("services.{name}"), Some(served))?;
        if let (Some(timeout), None) = (fields.node("ready_timeout"), fields.node("ready")) {
            let error = timeout.key_place.error("there is nothing to wait for");
            return Err(error.help("add `ready`, a pattern that the service prints"));
        }
        Ok(Self {
            name: name.to_owned(),
            run,
            may_exit: fields.node("exit").is_some(),
            when: fields.optional("when")?,
            ready: fields.optional("ready")?,
            ready_timeout: fields.get("ready_timeout")?,
        })
    }

    /// The file in the attempt's folder that takes its stdout and stderr.
    pub fn log_name(&self) -> String {
        format!("{}.log", self.name)
    }
}
