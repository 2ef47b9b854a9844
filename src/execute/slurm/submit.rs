//! From what a case needs to a call of sbatch.

use std::path::Path;
use std::time::Duration;

use super::{Partition, SlurmError, call};
use crate::manifest::Site;
use crate::paths::command_line;

/// For the site's set-up lines and for checking the output, so that `run.timeout` strikes first.
const SPARE_TIME: Duration = Duration::from_secs(120);

/// Slurm and NVML number a node's GPUs by their place on the bus, and CUDA by default by their speed.
const DEVICE_ORDER: &str = "export CUDA_DEVICE_ORDER=PCI_BUS_ID";

/// What one job asks for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Resources {
    pub tasks: usize,
    pub cores_per_task: usize,
    pub gpus: usize,
    pub has_whole_nodes: bool,
    /// Some of what it runs or measures is only on its first node.
    pub wants_one_node: bool,
    pub time: Duration,
}

impl Resources {
    /// The site's own flags come last, and so win.
    pub fn flags(&self, site: &Site, partition: &Partition) -> Vec<String> {
        let mut flags = vec![
            format!("--ntasks={}", self.tasks),
            format!("--cpus-per-task={}", self.cores_per_task),
        ];
        flags.extend(self.placement(site, partition));
        let (time, fitting) = partition.fit(self.time.saturating_add(SPARE_TIME), self.gpus > 0);
        flags.push(format!("--time={}", time.as_secs().div_ceil(60)));
        let is_overridden = |flag: &String| flag.starts_with("--time=") || flag.starts_with("-t");
        let fitting = fitting.filter(|_| !site.flags.iter().any(is_overridden));
        let names = fitting.or_else(|| site.partition.clone());
        flags.extend(names.map(|names| format!("--partition={names}")));
        flags.extend(site.account.iter().map(|name| format!("--account={name}")));
        flags.extend(site.flags.iter().cloned());
        flags
    }
}

/// One job, or an array of them.
pub struct Submission<'a> {
    pub name: &'a str,
    pub flags: Vec<String>,
    pub count: usize,
    /// Where each job's output goes, as `<place in the array>.log`.
    pub folder: &'a Path,
    pub setup: &'a [String],
    /// The job's place in the array is added as a last argument.
    pub command: &'a [String],
}

impl Submission<'_> {
    /// Gives the id of each job.
    pub fn submit(&self) -> Result<Vec<String>, SlurmError> {
        let is_array = self.count > 1;
        let (log, place) = if is_array { ("%a", r#""$SLURM_ARRAY_TASK_ID""#) } else { ("0", "0") };
        let folder = self.folder.to_string_lossy().replace('%', "%%");
        // A job that Slurm started again would write over the logs of its first try.
        let mut arguments = vec!["--parsable".to_owned(), "--no-requeue".to_owned()];
        arguments.extend(self.flags.iter().cloned());
        arguments
            .extend([format!("--job-name={}", self.name), format!("--output={folder}/{log}.log")]);
        arguments.extend(is_array.then(|| format!("--array=0-{}", self.count - 1)));
        let command = command_line(self.command);
        let setup = self.setup.join("\n");
        let script =
            format!("#!/bin/bash\nset -e\n{DEVICE_ORDER}\n{setup}\nexec {command} {place}\n");

        // A site's wrapper may print more, before the id.
        let said = call("sbatch", &arguments, &script)?;
        let id = said.lines().last().and_then(|line| line.split(';').next()?.parse::<u64>().ok());
        let id =
            id.ok_or_else(|| SlurmError::Refused("sbatch", format!("it gave no job id: {said}")))?;
        let id_of = |task| if is_array { format!("{id}_{task}") } else { id.to_string() };
        Ok((0..self.count).map(id_of).collect())
    }
}
