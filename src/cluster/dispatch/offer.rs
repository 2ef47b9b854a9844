//! Offering the cases that are ready to Slurm, in arrays as large as it takes.

use super::Dispatcher;
use crate::cluster::{Cluster, resources};
use crate::error::Error;
use crate::execute::slurm::Resources;
use crate::execute::{TaskQueue, signals};
use crate::grouping::grouped;
use crate::plan::Case;
use crate::record::Status;
use crate::resume::{Snapshot, hash_of_text};
use crate::run::CaseRun;
use crate::store::jobs::{self, JobAddress, JobHandle, Task, Work};

impl<'a, 'm> Dispatcher<'a, 'm> {
    /// Waits for half of the places to be free, so that a long sweep goes in few, large arrays.
    pub(super) fn submit_more(&mut self) {
        let most = self.context.options.jobs.unwrap_or(self.cluster.site.max_jobs).get();
        let room = most.saturating_sub(self.submitted.len());
        let is_early = self.submitted.len() > most / 2 && self.queue.ready_count() > room;
        if is_early || self.submitter.room() == 0 {
            return;
        }
        let mut has_writer = self.submitted.iter().any(|it| it.run.case.shares_files);
        let runs = self
            .queue
            .take(room, |run| !run.case.shares_files || !std::mem::replace(&mut has_writer, true));
        let repeat = self.context.options.repeat;
        let array_of = |case: &Case<'m>| (&case.manifest().path, resources::of_case(case, repeat));
        let arrays = grouped(runs.into_iter().map(|run| (array_of(run.case), run)));
        for ((_, resources), mut runs) in arrays {
            while !runs.is_empty() && !signals::interrupted() && !self.queue.is_failing_fast() {
                let count = self.submitter.room().min(runs.len());
                if count == 0 {
                    break;
                }
                let refused = self.submit(runs.drain(..count).collect(), resources);
                runs.splice(..0, refused);
            }
            runs.into_iter().for_each(|run| self.queue.enqueue(Box::new(run)));
        }
    }

    /// Gives the cases back if they are to be offered again.
    fn submit(&mut self, runs: Vec<CaseRun<'a, 'm>>, resources: Resources) -> Vec<CaseRun<'a, 'm>> {
        if let Some(reason) = self.submitter.given_up.clone() {
            self.stop_all(runs, Status::Failed, &reason);
            return Vec::new();
        }
        let (context, manifest) = (self.context, runs[0].case.manifest());
        let first = Cluster::address(&manifest.stem, context.folder.path());
        let handles = runs.iter().enumerate().map(|(task, run)| JobHandle {
            site: self.cluster.site.name.clone(),
            address: JobAddress { task, ..first.clone() },
            inputs: run.snapshot(context).map(Snapshot::into_inputs),
        });
        let handles = Vec::from_iter(handles);
        let submitted = (|| {
            // Before the jobs exist, so that no kill leaves one that --resume would not know of.
            for (run, handle) in runs.iter().zip(&handles) {
                jobs::send(&self.handle_path(run), handle)?;
            }
            let work = Work::Cases(runs.iter().map(|run| self.task(run)).collect());
            let mut spec = self.cluster.spec(work, context.folder.path(), Some(context))?;
            spec.manifests = vec![manifest.path.clone()];
            let say = |message: &str| self.queue.say(message);
            self.cluster.submit(&mut self.submitter, &first, &spec, resources, say)
        })();
        match submitted {
            Ok(Some(ids)) => {
                let more = (ids.len() > 1).then(|| format!(" and {} more", ids.len() - 1));
                let more = more.unwrap_or_default();
                self.queue.say(&format!("submitted {}{more}: job {}", runs[0].case.name, ids[0]));
                for ((run, handle), id) in runs.into_iter().zip(handles).zip(ids) {
                    self.track(run, handle, id);
                }
            }
            Ok(None) => {
                runs.iter().for_each(|run| _ = std::fs::remove_file(self.handle_path(run)));
                return runs;
            }
            // The handles stay, as sbatch may have been heard.
            Err(Error::Interrupted) => {
                let reason = "interrupted: Slurm may have taken its job; --resume picks it up";
                self.stop_all(runs, Status::Interrupted, reason);
            }
            Err(error) => self.stop_all(runs, Status::Failed, &error.to_string()),
        }
        Vec::new()
    }

    fn stop_all(&mut self, runs: Vec<CaseRun<'a, 'm>>, status: Status, reason: &str) {
        for mut run in runs {
            run.stop(status, reason.to_owned());
            self.queue.finish(run);
        }
    }

    fn task(&self, run: &CaseRun) -> Task {
        let after = run.after.iter().map(|(index, dir)| (self.cases[*index].key(), dir.clone()));
        Task {
            key: run.case.key(),
            index: run.index,
            name: run.case.name.clone(),
            params: run.case.name[run.case.sweep.name.len()..].to_owned(),
            definition: hash_of_text(&run.case.spec().text),
            after: after.collect(),
            platforms: run.platforms(self.context).unwrap_or_default(),
            stock: run.stock().clone(),
        }
    }
}
