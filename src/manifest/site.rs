//! `[site.NAME]` in `xrun.toml`: a Slurm cluster, and how to ask it for a job.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use super::error::Result;
use super::fields::{Fields, FromNode};
use super::node::Node;
use super::settings::Words;

const KEYS: [&str; 8] =
    ["partition", "account", "flags", "setup", "launcher", "max_jobs", "poll", "patience"];

/// The options of sbatch that a site may not give, each with its letter and the reason.
const RESERVED: [(&str, &str, &str); 8] = [
    ("--partition", "-p", "write it as the key `partition`"),
    ("--clusters", "-M", "set SLURM_CLUSTERS, which squeue and scancel read too"),
    ("--array", "-a", "xrun makes the arrays; `max_jobs` bounds them"),
    ("--job-name", "-J", "xrun knows its jobs by their names"),
    ("--output", "-o", "the logs go to the run's folder"),
    ("--error", "-e", "the logs go to the run's folder"),
    ("--wait", "-W", "xrun does the waiting"),
    ("--wrap", "--wrap", "xrun writes the job's script; `setup` adds lines to it"),
];

pub struct Site {
    pub name: String,
    pub partition: Option<String>,
    pub account: Option<String>,
    pub flags: Vec<String>,
    /// Lines of bash that start each job.
    pub setup: Vec<String>,
    pub launcher: Option<Words>,
    pub max_jobs: NonZeroUsize,
    /// The longest time between two looks at the queue.
    pub poll: Duration,
    /// How long a file system or a controller may keep us waiting.
    pub patience: Duration,
}

impl Site {
    pub(super) fn read(name: &str, node: &Node, root: &Path) -> Result<Self> {
        let fields = Fields::open(node, &[], &KEYS)?;
        let flags = fields.words("flags")?;
        fields.node("flags").map_or(&[][..], Node::items).iter().try_for_each(check_flag)?;
        Ok(Self {
            name: name.to_owned(),
            partition: fields.optional("partition")?,
            account: fields.optional("account")?,
            flags,
            setup: fields.list("setup")?,
            launcher: fields.optional::<Words>("launcher")?.map(|words| words.starting_in(root)),
            max_jobs: fields
                .optional("max_jobs")?
                .unwrap_or(NonZeroUsize::new(100).expect("not 0")),
            poll: fields.optional("poll")?.unwrap_or(Duration::from_secs(30)),
            patience: fields.optional("patience")?.unwrap_or(Duration::from_secs(120)),
        })
    }
}

fn check_flag(node: &Node) -> Result<()> {
    let flag = String::from_node(node, &[])?;
    let option = flag.split('=').next().unwrap_or_default();
    // sbatch would take a stray word for the job's script.
    if !flag.starts_with('-') || option.contains(' ') {
        let help = r#"write each option with its value as one item: "--qos=high""#;
        return Err(node.mismatch("one option of sbatch").help(help));
    }
    match RESERVED.iter().find(|(long, short, _)| option == *long || option.starts_with(short)) {
        Some((long, _, why)) => {
            Err(node.place.error(format!("a site cannot set {long}")).help(*why))
        }
        None => Ok(()),
    }
}
