//! Which nodes a job's ranks and GPUs go to. Asked only for so many of each, Slurm would share out the
//! ranks by the nodes' cores, and could give six of them four GPUs.

use super::{Partition, Resources};
use crate::manifest::Site;

/// The starts of the options by which a site lays out its jobs itself.
const PLACING: [&str; 5] = ["-N", "--nodes", "--ntasks-per-", "--gpus-per-", "--distribution"];

impl Resources {
    pub(super) fn placement(&self, site: &Site, partition: &Partition) -> Vec<String> {
        let mut flags = self.layout(site, partition);
        // Without GRES, only that keeps other jobs off its GPUs.
        let is_alone = self.has_whole_nodes || self.whole_gpu_nodes(site).is_some();
        flags.extend(is_alone.then(|| "--exclusive".to_owned()));
        flags
    }

    fn layout(&self, site: &Site, partition: &Partition) -> Vec<String> {
        let Self { tasks, gpus, .. } = *self;
        let is_placed = site.flags.iter().any(|flag| PLACING.iter().any(|it| flag.starts_with(it)));
        let one_node = "--nodes=1".to_owned();
        if gpus == 0 {
            let fits = partition.has_nodes(1, 0, tasks.saturating_mul(self.cores_per_task));
            return Vec::from_iter((self.wants_one_node && fits && !is_placed).then_some(one_node));
        }
        let on = |nodes: usize| {
            let spread = match tasks.div_ceil(nodes) {
                _ if nodes == 1 || is_placed => None,
                each if tasks.is_multiple_of(nodes) => Some(format!("--ntasks-per-node={each}")),
                // srun ignores a number of tasks per node that does not divide.
                most => Some(format!("--distribution=plane={most}")),
            };
            [format!("--nodes={nodes}")].into_iter().chain(spread)
        };
        if let Some(nodes) = self.whole_gpu_nodes(site) {
            return on(nodes).collect();
        }
        let typed = |count: usize| match &site.gpu_type {
            Some(kind) => format!("{kind}:{count}"),
            None => count.to_string(),
        };
        let most = if is_placed { 1 } else { tasks.min(gpus) };
        let even = |cores_per_task: usize| {
            let mut divisors =
                (1..=most).filter(|it| tasks.is_multiple_of(*it) && gpus.is_multiple_of(*it));
            divisors.find(|nodes| {
                let cores = (tasks / nodes).saturating_mul(cores_per_task);
                partition.has_nodes(*nodes, gpus / nodes, cores)
            })
        };
        let one = (gpus <= partition.gpus_per_node).then_some(1);
        match even(self.cores_per_task).or(one).or_else(|| even(0)) {
            Some(nodes) => {
                on(nodes).chain([format!("--gres=gpu:{}", typed(gpus / nodes))]).collect()
            }
            // Unbound, ranks can reach each other's GPUs. Slurm 22.05 then hides none of the node's
            // from them, so the node must be theirs.
            None if gpus.is_multiple_of(tasks) && !is_placed => vec![
                format!("--gpus-per-task={}", typed(gpus / tasks)),
                "--gpu-bind=none".to_owned(),
                "--exclusive".to_owned(),
            ],
            None => vec![format!("--gpus={}", typed(gpus))],
        }
    }

    /// How many nodes it takes, at a site where GPUs come only with their node.
    fn whole_gpu_nodes(&self, site: &Site) -> Option<usize> {
        Some(self.gpus.div_ceil(site.gpus_per_node?.get())).filter(|nodes| *nodes > 0)
    }

    /// The lines that start the job. Where Slurm does not choose its GPUs, the first line does.
    pub fn setup(&self, site: &Site) -> Vec<String> {
        let choice = self.whole_gpu_nodes(site).map(|nodes| {
            let gpus = Vec::from_iter((0..self.gpus.div_ceil(nodes)).map(|gpu| gpu.to_string()));
            format!("export CUDA_VISIBLE_DEVICES={}", gpus.join(","))
        });
        choice.into_iter().chain(site.setup.iter().cloned()).collect()
    }
}
