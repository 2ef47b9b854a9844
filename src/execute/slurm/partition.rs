//! What a site's partition, or its list of them, can give to one job.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Resources, SlurmError, call};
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

    fn total(&self, each: impl Fn(&Nodes) -> usize) -> usize {
        let sums = self.nodes.iter().map(|nodes| nodes.count.saturating_mul(each(nodes)));
        sums.fold(0, usize::saturating_add)
    }

    /// Whether it has the cores and the GPUs for the job.
    fn holds(&self, job: &Resources) -> bool {
        self.total(|nodes| nodes.cores / job.cores_per_task.max(1)) >= job.tasks
            && self.total(|nodes| nodes.gpus) >= job.gpus
            && self.count_with(job.gpus.div_ceil(job.tasks), 0) > 0
    }
}

impl Partition {
    /// One that sinfo does not list has no limits, so that sbatch gets to say what is wrong.
    pub fn of(site: &Site) -> Result<Self, SlurmError> {
        let name = chosen(site);
        let which = name.as_ref().map_or("--all".to_owned(), |name| format!("--partition={name}"));
        let options = ["--noheader", "--exact", "--format=%P|%l|%G|%D|%c", &which];
        let text = call("sinfo", &options.map(str::to_owned), "")?;
        // A star marks the default partition.
        let mut lines = Vec::from_iter(text.lines());
        lines.retain(|line| line.contains(if name.is_some() { "|" } else { "*|" }));
        // A site's wrapper may show more than was asked for, and no job may stray there.
        let names = Vec::from_iter(name.iter().flat_map(|names| names.split(',')));
        let is_named =
            |line: &&str| line.split(['*', '|']).next().is_some_and(|it| names.contains(&it));
        if lines.iter().any(is_named) {
            lines.retain(is_named);
        }
        if lines.is_empty() {
            return Ok(Self { gpus_per_node: usize::MAX, gpus: usize::MAX, ..Self::default() });
        }
        Ok(Self::parse(&lines, site.gpu_type.as_deref(), site.gpus_per_node.map(usize::from)))
    }

    /// Whether one job could get so many nodes, each with these GPUs and cores.
    pub(super) fn has_nodes(&self, count: usize, gpus: usize, cores: usize) -> bool {
        self.members.values().any(|member| member.count_with(gpus, cores) >= count)
    }

    /// The longest that the job could run. If no member has room for it, Slurm gets to say so.
    pub(super) fn longest_for(&self, job: &Resources) -> Duration {
        let longest = |has_room: &dyn Fn(&Member) -> bool| {
            self.members.values().filter(|it| has_room(it)).map(|it| it.time_limit).max()
        };
        longest(&|member| member.holds(job)).or_else(|| longest(&|_| true)).unwrap_or(YEAR)
    }

    /// The members that allow so much time, unless all do or none does.
    pub(super) fn allowing(&self, time: Duration) -> Option<Self> {
        let mut members = self.members.clone();
        members.retain(|_, member| member.time_limit >= time);
        (1..self.members.len()).contains(&members.len()).then(|| Self::from_members(members))
    }

    pub(super) fn names(&self) -> String {
        Vec::from_iter(self.members.keys().map(String::as_str)).join(",")
    }

    /// Whether sinfo shows that this member is too small for the job, or its time limit too low.
    pub(super) fn rules_out(&self, name: &str, job: &Resources, time: Duration) -> bool {
        self.members.get(name).is_some_and(|it| it.time_limit < time || !it.holds(job))
    }

    fn from_members(members: IndexMap<String, Member>) -> Self {
        let all_gpus = |member: &Member| member.total(|nodes| nodes.gpus);
        let gpus = members.values().map(all_gpus).max().unwrap_or(0);
        let nodes = members.values().flat_map(|member| &member.nodes);
        let gpus_per_node = nodes.map(|nodes| nodes.gpus).max().unwrap_or(0);
        Self { members, gpus_per_node, gpus, gpu_types: None }
    }

    fn parse(lines: &[&str], gpu_type: Option<&str>, gpus_per_node: Option<usize>) -> Self {
        let (mut members, mut types) = (IndexMap::<_, Member>::new(), BTreeSet::new());
        for line in lines {
            let fields = Vec::from_iter(line.split('|'));
            let [name, limit, resources, count, ..] = fields[..] else { continue };
            types.extend(gpus_in(resources).filter_map(|(kind, _)| kind.map(str::to_owned)));
            let usable = gpus_in(resources).filter(|it| gpu_type.is_none() || it.0 == gpu_type);
            let gpus = gpus_per_node.unwrap_or_else(|| usable.map(|(_, count)| count).sum());
            let member = members.entry(name.trim_end_matches('*').to_owned()).or_default();
            member.time_limit = duration(limit).unwrap_or(YEAR);
            // What is not known rules nothing out.
            let cores = fields.get(4).and_then(|cores| cores.parse().ok()).unwrap_or(usize::MAX);
            member.nodes.push(Nodes { count: count.parse().unwrap_or(1), gpus, cores });
        }
        Self { gpu_types: Some(types), ..Self::from_members(members) }
    }
}

/// The partition, or the list of them, that sbatch is to use in the place of the default.
pub(super) fn chosen(site: &Site) -> Option<String> {
    site.partition.clone().or_else(|| std::env::var("SBATCH_PARTITION").ok())
}

/// Reads each type and its count from `gpu:a100:4(S:0,1),mps:400`.
fn gpus_in(resources: &str) -> impl Iterator<Item = (Option<&str>, usize)> {
    let gpus = resources.split(',').filter_map(|resource| resource.strip_prefix("gpu:"));
    gpus.filter_map(|gpu| {
        let gpu = gpu.split('(').next()?;
        Some((gpu.split_once(':').map(|(kind, _)| kind), gpu.rsplit(':').next()?.parse().ok()?))
    })
}

/// Reads a time in any of Slurm's forms, and not `infinite`.
pub(super) fn duration(text: &str) -> Option<Duration> {
    let units: &[u64] = match (text.contains('-'), text.matches(':').count()) {
        (true, _) => &[86400, 3600, 60, 1],
        (false, 2) => &[3600, 60, 1],
        (false, _) => &[60, 1],
    };
    let parts = text.split([':', '-']).zip(units);
    let seconds = parts.map(|(part, unit)| Some(u64::from(part.parse::<u32>().ok()?) * unit));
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
    }

    #[test]
    fn times_are_read_in_each_of_slurms_forms() {
        let times = ["90", "90:00", "1:30:00", "0-1:30", "0-01:30:00"];
        assert_eq!(times.map(duration), [Some(Duration::from_secs(5400)); 5]);
        assert_eq!(duration("2-1"), Some(Duration::from_secs(49 * 3600)));
    }
}
