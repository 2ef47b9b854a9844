//! `[site.NAME]` in `xrun.toml`: a Slurm cluster, and how to ask it for a job.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use super::Words;
use crate::manifest::tree::{Fields, FromNode, Node};
use crate::manifest::{Result, keys};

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

/// `keys::SITE` says what each field means.
pub struct Site {
    pub name: String,
    pub partition: Option<String>,
    pub account: Option<String>,
    pub gpu_type: Option<String>,
    pub gpus_per_node: Option<NonZeroUsize>,
    pub flags: Vec<String>,
    pub setup: Vec<String>,
    pub launcher: Option<Words>,
    pub max_jobs: NonZeroUsize,
    pub poll: Duration,
    pub patience: Duration,
}

impl Site {
    pub(super) fn read(name: &str, node: &Node, root: &Path) -> Result<Self> {
        let fields = Fields::open(node, &[], keys::SITE)?;
        let flags = fields.list("flags")?;
        fields.items("flags").try_for_each(check_flag)?;
        fields.one_of(&["gpu_type", "gpus_per_node"])?;
        Ok(Self {
            name: name.to_owned(),
            partition: fields.optional("partition")?,
            account: fields.optional("account")?,
            gpu_type: fields.optional("gpu_type")?,
            gpus_per_node: fields.optional("gpus_per_node")?,
            flags,
            setup: fields.list("setup")?,
            launcher: fields.optional::<Words>("launcher")?.map(|words| words.starting_in(root)),
            max_jobs: fields.get("max_jobs")?,
            poll: fields.get("poll")?,
            patience: fields.get("patience")?,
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
        Some((long, _, why)) => node.place.refuse(format!("a site cannot set {long}"), *why),
        None => Ok(()),
    }
}
