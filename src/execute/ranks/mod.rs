//! Keeping each rank's output apart. A launcher joins what its ranks print wherever a read happens to
//! end, and its own ways to label that lose text, split long lines or need a shared disk. So each rank
//! runs under an xrun that sends its output in frames, which are sorted here.

mod forward;
mod frame;
pub(super) mod shortcut;
mod sorter;

use std::ffi::OsString;

use super::pool::Lease;
use crate::plan::Job;

pub use forward::forward_rank;
pub(super) use sorter::Sorter;

/// The subcommand that calls [`forward_rank`].
pub const FORWARD_RANK: &str = "forward-rank";

/// Inside such a job, a launcher finds other hosts by itself.
const SCHEDULERS_VARIABLES: [&str; 4] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "PE_HOSTFILE"];

/// What goes before each rank's command. It is empty if the output is left to the launcher.
pub(super) fn forwarder(job: &Job, lease: &Lease) -> Vec<OsString> {
    let Some(launcher) = job.launch.as_ref().map(|launch| &launch.launcher) else {
        return Vec::new();
    };
    // One that has been replaced since it started is no longer found.
    let xrun = std::env::current_exe().ok().filter(|path| path.exists());
    let own_variables = Vec::from_iter(job.env.iter().map(|(name, _)| *name));
    let (Some(xrun), Some(rank_variables), false) =
        (xrun, launcher.kind.rank_variables(), launcher.shapes_output(&own_variables))
    else {
        return Vec::new();
    };
    let is_scheduled = SCHEDULERS_VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
    // A site's nodes all have xrun. Other hosts may not, and their ranks then start as they are.
    let may_lack_xrun = launcher.names_hosts() || (is_scheduled && !lease.is_from_slurm());
    let script = r#"test -x "$0" && exec "$0" "$@"; shift 3; exec "$@""#;
    let guard = may_lack_xrun.then_some(["/bin/sh", "-c", script]).into_iter().flatten();
    let arguments = [FORWARD_RANK, rank_variables, "--"].map(OsString::from);
    guard.map(OsString::from).chain([xrun.into()]).chain(arguments).collect()
}
