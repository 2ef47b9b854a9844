//! What those who give a case its turns need to know of it.

use super::CaseRun;
use crate::judge::AllSeries;
use crate::plan::Demand;

impl<'m> CaseRun<'_, 'm> {
    /// What its next attempt needs.
    pub fn demand(&self) -> Demand {
        // A case that wants more cores than there are runs alone.
        let cores = if self.case.shares_files { usize::MAX } else { self.case.demand.cores };
        // Ranks on several hosts are not told which GPUs to use, so they may use any of this one's.
        let has_hosts = self.case.launcher.as_ref().is_some_and(|it| it.hosts.is_some());
        let gpus = self.case.demand.gpus;
        let gpus = if has_hosts && gpus > 0 { usize::MAX } else { gpus };
        Demand { cores, gpus, ..self.case.demand }
    }

    pub fn series(&self) -> &AllSeries<'m> {
        &self.series
    }
}
