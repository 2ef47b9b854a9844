//! From what a case needs to a call of sbatch.

use std::path::Path;
use std::time::Duration;

use super::partition::{self, Partition};
use super::{SlurmError, call};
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
        let (time, narrowed) = (self.time_limit(partition), self.narrowed(site, partition));
        flags.extend(self.placement(site, narrowed.as_ref().unwrap_or(partition)));
        flags.push(format!("--time={}", time.as_secs().div_ceil(60)));
        let names = narrowed.map(|it| it.names()).or_else(|| site.partition.clone());
        flags.extend(names.map(|names| format!("--partition={names}")));
        flags.extend(site.account.iter().map(|name| format!("--account={name}")));
        flags.extend(site.flags.iter().cloned());
        flags
    }

    /// Few cases need all their time, so one that might outlast every partition still gets a try.
    fn time_limit(&self, partition: &Partition) -> Duration {
        self.time.saturating_add(SPARE_TIME).min(partition.longest_for(self))
    }

    /// Naming a partition with a lower limit would get the job refused under `EnforcePartLimits=ALL`.
    fn narrowed(&self, site: &Site, partition: &Partition) -> Option<Partition> {
        partition.allowing(self.time_limit(partition)).filter(|_| own_time(site).is_none())
    }

    /// Whether, as far as sinfo tells, a job that one partition turns away may start in another.
    /// `None` if the site names no list, though Slurm may make one.
    pub fn has_second_chance(&self, site: &Site, partition: &Partition) -> Option<bool> {
        let names = partition::chosen(site).filter(|names| names.contains(','))?;
        let time = match own_time(site) {
            Some(time) => partition::duration(time).unwrap_or_default(),
            None => self.time_limit(partition),
        };
        let names = self.narrowed(site, partition).map_or(names, |it| it.names());
        let may_fit = |name| !partition.rules_out(name, self, time);
        Some(names.contains(',') && names.split(',').any(may_fit))
    }
}

/// The least time that the site's own flags ask for, if they set it.
fn own_time(site: &Site) -> Option<&str> {
    let value = |options: &[&str]| {
        let mut flags = site.flags.iter().rev();
        flags.find_map(|flag| options.iter().find_map(|option| flag.strip_prefix(option)))
    };
    value(&["--time=", "-t"]).map(|time| value(&["--time-min="]).unwrap_or(time))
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

        // A site's wrapper may print more, or drop `--parsable`.
        let said = call("sbatch", &arguments, &script)?;
        let id = said.lines().rev().find_map(|line| {
            let line = line.trim().trim_start_matches("Submitted batch job ");
            line.split(" on cluster ").next()?.split(';').next()?.parse::<u64>().ok()
        });
        let id =
            id.ok_or_else(|| SlurmError::Refused("sbatch", format!("it gave no job id: {said}")))?;
        let id_of = |task| if is_array { format!("{id}_{task}") } else { id.to_string() };
        Ok((0..self.count).map(id_of).collect())
    }
}
