//! Which ranks have the same GPU. Ordinals do not tell: Slurm may show each rank its own as GPU 0.

use anyhow::Result;
use xrun_engine::cuda::Cuda;
use xrun_mpi::World;

/// The UUID of each rank's GPU, if it has one.
pub struct RankGpus(Vec<Option<[u8; 16]>>);

impl RankGpus {
    /// All ranks must call this together.
    pub fn gather(ordinal: Option<usize>, world: &World) -> Result<RankGpus> {
        const NONE: [u8; 16] = [0; 16];
        let mut all = vec![NONE; world.size()];
        world.all_gather(&ordinal.and_then(Cuda::uuid).unwrap_or(NONE), all.as_flattened_mut())?;
        Ok(RankGpus(all.into_iter().map(|uuid| (uuid != NONE).then_some(uuid)).collect()))
    }

    /// The first rank with no GPU, if another has one.
    pub fn left_out(&self) -> Option<usize> {
        self.0.iter().position(Option::is_none).filter(|_| self.0.iter().any(Option::is_some))
    }

    /// Says who shares, if any do.
    pub fn sharing(&self) -> Option<String> {
        let ranks_on = |gpu| (0..self.0.len()).filter(move |&rank| self.0[rank] == gpu);
        let groups = self.0.iter().enumerate().filter_map(|(rank, &gpu)| {
            let ranks = Vec::from_iter(ranks_on(gpu));
            (gpu.is_some() && ranks.len() > 1 && ranks[0] == rank).then(|| {
                let ranks = Vec::from_iter(ranks.iter().map(usize::to_string));
                format!("ranks {} share one GPU", ranks.join(", "))
            })
        });
        Some(Vec::from_iter(groups).join("; ")).filter(|text| !text.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shared_gpu_is_named_once_and_cpus_are_not() {
        let on = |gpus: &[u8]| RankGpus(gpus.iter().map(|&n| (n > 0).then_some([n; 16])).collect());
        let said = "ranks 0, 3 share one GPU; ranks 1, 4, 5 share one GPU";
        assert_eq!(on(&[1, 2, 3, 1, 2, 2]).sharing().as_deref(), Some(said));
        assert_eq!((on(&[1, 2, 0, 0]).sharing(), on(&[1, 2, 0, 0]).left_out()), (None, Some(2)));
        assert_eq!((on(&[0, 0]).sharing(), on(&[0, 0]).left_out()), (None, None));
    }
}
