//! What a site's partition, or its list of them, can give to one job.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{SlurmError, call};
use crate::manifest::Site;

/// For a job with no limit of its own, in a partition with none.
const YEAR: Duration = Duration::from_secs(365 * 86400);

#[derive(Clone, Default, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    /// By name. Only the login node needs them.
    #[serde(skip)]
    members: IndexMap<String, Member>,
    /// On its best node, of the site's type.
    pub gpus_per_node: usize,
    /// In its best member, as a job runs in one.
    pub gpus: usize,
    /// All that sinfo lists, if it knows the partition.
    #[serde(skip)]
    pub gpu_types: Option<BTreeSet<String>>,
}

#[derive(Clone, Default, Debug, PartialEq)]
struct Member {
    time_limit: Duration,
    nodes: Vec<Nodes>,
}

/// So many that are alike, and what each has.
#[derive(Clone, Debug, PartialEq)]
struct Nodes {
    count: usize,
    gpus: usize,
    cores: usize,
}

impl Member {
    fn count_with(&self, gpus: usize, cores: usize) -> usize {
        let enough = self.nodes.iter().filter(|nodes| nodes.gpus >= gpus && nodes.cores >= cores);
        enough.map(|nodes| nodes.count).sum()
    }
}

impl Partition {
    /// One that sinfo does not list has no limits, so that sbatch gets to say what is wrong.
    pub fn of(site: &Site) -> Result<Self, SlurmError> {
        let name = site.partition.clone().or_else(|| std::env::var("SBATCH_PARTITION").ok());
        let chosen = name.as_ref().map_or("--all".to_owned(), |name| format!("--partition={name}"));
        let options = ["--noheader", "--exact", "--format=%P|%l|%G|%D|%c", &chosen];
        let text = call("sinfo", &options.map(str::to_owned), "")?;
        // A star marks the default partition.
        let lines = Vec::from_iter(text.lines().filter(|it| name.is_some() || it.contains("*|")));
        if lines.is_empty() {
            return Ok(Self { gpus_per_node: usize::MAX, gpus: usize::MAX, ..Self::default() });
        }
        Ok(Self::parse(&lines, site.gpu_type.as_deref(), site.gpus_per_node.map(usize::from)))
    }

    /// Whether one job could get so many nodes, each with these GPUs and cores.
    pub(super) fn has_nodes(&self, count: usize, gpus: usize, cores: usize) -> bool {
        self.members.values().any(|member| member.count_with(gpus, cores) >= count)
    }

    /// The time to ask for, and the partitions that allow it unless all do. Few cases need all their
    /// time, so one that might outlast every partition still gets a try. Naming a shorter partition
    /// too would get the job refused under `EnforcePartLimits=ALL`.
    pub(super) fn fit(&self, wanted: Duration, wants_gpus: bool) -> (Duration, Option<String>) {
        let usable =
            self.members.values().filter(|member| member.count_with(wants_gpus.into(), 0) > 0);
        let time = wanted.min(usable.map(|member| member.time_limit).max().unwrap_or(YEAR));
        let fitting = self.members.iter().filter(|(_, member)| member.time_limit >= time);
        let names = Vec::from_iter(fitting.map(|(name, _)| name.as_str()));
        (time, (1..self.members.len()).contains(&names.len()).then(|| names.join(",")))
    }

    fn parse(lines: &[&str], gpu_type: Option<&str>, gpus_per_node: Option<usize>) -> Self {
        let (mut partition, mut types) = (Self::default(), BTreeSet::new());
        for line in lines {
            let [name, limit, resources, count, cores] = Vec::from_iter(line.split('|'))[..] else {
                continue;
            };
            types.extend(gpus_in(resources).filter_map(|(kind, _)| kind.map(str::to_owned)));
            let usable = gpus_in(resources).filter(|it| gpu_type.is_none() || it.0 == gpu_type);
            let gpus = gpus_per_node.unwrap_or_else(|| usable.map(|(_, count)| count).sum());
            let member = partition.members.entry(name.trim_end_matches('*').to_owned());
            let member = member.or_default();
            member.time_limit = duration(limit).unwrap_or(YEAR);
            let (count, cores) = (count.parse().unwrap_or(1), cores.parse().unwrap_or(0));
            member.nodes.push(Nodes { count, gpus, cores });
            let all = member.nodes.iter().map(|nodes| nodes.count.saturating_mul(nodes.gpus));
            partition.gpus_per_node = partition.gpus_per_node.max(gpus);
            partition.gpus = partition.gpus.max(all.fold(0, usize::saturating_add));
        }
        Self { gpu_types: Some(types), ..partition }
    }
}

/// Reads each type and its count from `gpu:a100:4(S:0,1),mps:400`.
fn gpus_in(resources: &str) -> impl Iterator<Item = (Option<&str>, usize)> {
    let gpus = resources.split(',').filter_map(|resource| resource.strip_prefix("gpu:"));
    gpus.filter_map(|gpu| {
        let gpu = gpu.split('(').next()?;
        Some((gpu.split_once(':').map(|(kind, _)| kind), gpu.rsplit(':').next()?.parse().ok()?))
    })
}

/// Reads `[[days-]hours:]minutes:seconds`, and not `infinite`.
fn duration(text: &str) -> Option<Duration> {
    let parts = text.rsplit([':', '-']).zip([1, 60, 3600, 86400]);
    let seconds = parts.map(|(part, unit)| Some(part.parse::<u64>().ok()? * unit));
    seconds.sum::<Option<u64>>().map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_is_the_sum_of_its_kinds_of_node() {
        let lines = [
            "a|2-01:00:00|gpu:a100:4(S:0,1),mps:400|3|64",
            "a|2-01:00:00|gpu:v100:1,gpu:t4:1|1|8",
            "b|1:30:00|(null)|9|8",
            "c|1:30:00|gpu:2|2|8",
        ];
        let partition = Partition::parse(&lines, None, None);
        assert_eq!((partition.gpus_per_node, partition.gpus), (4, 14));
        assert!(partition.has_nodes(4, 2, 8) && !partition.has_nodes(5, 2, 8));
        assert_eq!(Partition::parse(&lines, Some("t4"), None).gpus, 1);
        assert_eq!(duration("2-01:00:00"), Some(Duration::from_secs(49 * 3600)));
    }

    #[test]
    fn a_job_gets_the_longest_limit_among_the_partitions_that_have_what_it_needs() {
        let lines = ["gpu|1:00:00|gpu:2|1|8", "cpu*|infinite|(null)|1|8"];
        let partition = Partition::parse(&lines, None, None);
        let hours = |count: u64| Duration::from_secs(count * 3600);
        assert_eq!(partition.fit(hours(1), false), (hours(1), None));
        assert_eq!(partition.fit(hours(9), false), (hours(9), Some("cpu".to_owned())));
        assert_eq!(partition.fit(hours(9), true), (hours(1), None));
    }
}
