//! What those who give a case its turns need to know of it.

use super::CaseRun;
use crate::judge::AllSeries;
use crate::plan::Demand;

impl<'m> CaseRun<'_, 'm> {
    /// What its next attempt needs.
    pub fn demand(&self) -> Demand {
        // A case that wants more cores than there are runs alone.
        let cores = if self.case.shares_files { usize::MAX } else { self.case.demand.cores };
        Demand { cores, ..self.case.demand }
    }

    pub fn series(&self) -> &AllSeries<'m> {
        &self.series
    }
}
