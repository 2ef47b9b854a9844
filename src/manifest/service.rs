//! `[services.NAME]`.

use std::time::Duration;

use super::error::Result;
use super::expression::Expression;
use super::fields::{Fields, FromNode, Names};
use super::node::{Content, Node};
use super::pattern::PatternTemplate;
use super::run::Run;
use super::template::Setting;

const RUN_KEYS: [&str; 7] = ["app", "command", "args", "env", "cwd", "exit", "max_output"];
const OWN_KEYS: [&str; 3] = ["when", "ready", "ready_timeout"];
const LONGEST_NAME: usize = 100;

pub struct Service {
    pub name: String,
    pub run: Run,
    /// It has `exit`, and so may end before the program does.
    pub may_exit: bool,
    /// Otherwise the limit of `[run]` is its own too.
    pub has_max_output: bool,
    pub when: Option<Expression>,
    pub ready: Option<PatternTemplate>,
    pub ready_timeout: Setting<Duration>,
}

/// In the order in which they start.
pub(super) fn read_all(node: Option<&Node>, names: &Names) -> Result<Vec<Service>> {
    let entries = node.map(Node::table).transpose()?.into_iter().flatten();
    entries.map(|(name, node)| Service::read(name, node, names)).collect()
}

impl Service {
    fn read(name: &str, node: &Node, names: &Names) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_plain) {
            let error = node.key_place.error(format!("`{name}` cannot name a service's log"));
            return Err(error.help(format!("use up to {LONGEST_NAME} letters, digits, _ and -")));
        } else if !matches!(node.content, Content::Table(_)) {
            let help = "each service has a table of its own, such as [services.server]";
            return Err(node.mismatch("a table").help(help));
        }
        let fields = Fields::open(node, names, &[&RUN_KEYS[..], &OWN_KEYS].concat())?;
        if fields.one_of(&["app", "command"])?.is_none() {
            let error = node.place.error(format!("[services.{name}] names no program"));
            return Err(error.help("add `command` or `app`"));
        }
        if let (Some(timeout), None) = (fields.node("ready_timeout"), fields.node("ready")) {
            let error = timeout.key_place.error("there is nothing to wait for");
            return Err(error.help("add `ready`, a pattern that the service prints"));
        }
        let mut run = node.clone();
        OWN_KEYS.iter().for_each(|key| drop(run.remove(key)));
        Ok(Self {
            name: name.to_owned(),
            run: Run::from_node(&run, names)?,
            may_exit: fields.node("exit").is_some(),
            has_max_output: fields.node("max_output").is_some(),
            when: fields.optional("when")?,
            ready: fields.optional("ready")?,
            ready_timeout: fields
                .optional("ready_timeout")?
                .unwrap_or(Setting::Fixed(Duration::from_secs(30))),
        })
    }

    /// The file in the attempt's folder that takes its stdout and stderr.
    pub fn log_name(&self) -> String {
        format!("{}.log", self.name)
    }
}
