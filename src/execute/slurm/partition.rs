//! What a site's partition can give to one job.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{SlurmError, call};
use crate::manifest::Site;

#[derive(Clone, Copy, Default, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub time_limit: Option<Duration>,
    /// On its best node.
    pub gpus_per_node: usize,
    pub gpus: usize,
}

impl Partition {
    /// One that sinfo does not list has no limits, so that sbatch gets to say what is wrong.
    pub fn of(site: &Site) -> Result<Self, SlurmError> {
        let name = site.partition.clone().or_else(|| std::env::var("SBATCH_PARTITION").ok());
        let chosen = name.as_ref().map_or("--all".to_owned(), |name| format!("--partition={name}"));
        let text =
            call("sinfo", &["--noheader".into(), "--format=%P|%l|%G|%D".into(), chosen], "")?;
        // A star marks the default partition.
        let lines = Vec::from_iter(text.lines().filter(|it| name.is_some() || it.contains("*|")));
        if lines.is_empty() {
            return Ok(Self { time_limit: None, gpus_per_node: usize::MAX, gpus: usize::MAX });
        }
        Ok(Self::parse(&lines))
    }

    fn parse(lines: &[&str]) -> Self {
        let mut partition = Self::default();
        for line in lines {
            let [_, limit, resources, nodes] = Vec::from_iter(line.split('|'))[..] else {
                continue;
            };
            let gpus = gpus_in(resources);
            partition.time_limit = partition.time_limit.into_iter().chain(duration(limit)).min();
            partition.gpus_per_node = partition.gpus_per_node.max(gpus);
            partition.gpus += gpus * nodes.parse().unwrap_or(1);
        }
        partition
    }
}

/// Reads `gpu:a100:4(S:0,1),mps:400`.
fn gpus_in(resources: &str) -> usize {
    let gpus = resources.split(',').filter_map(|resource| resource.strip_prefix("gpu:"));
    gpus.filter_map(|gpu| gpu.split('(').next()?.rsplit(':').next()?.parse::<usize>().ok()).sum()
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
            "a|2-01:00:00|gpu:a100:4(S:0,1),mps:400|3",
            "a|infinite|gpu:v100:1,gpu:t4:1|1",
            "b|1:30:00|(null)|9",
        ];
        let time_limit = Some(Duration::from_secs(5400));
        assert_eq!(Partition::parse(&lines), Partition { time_limit, gpus_per_node: 4, gpus: 14 });
        assert_eq!(duration("2-01:00:00"), Some(Duration::from_secs(49 * 3600)));
    }
}
