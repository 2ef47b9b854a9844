//! Keeping each rank's output apart. A launcher joins what its ranks print wherever a read happens to
//! end, and its own ways to label that lose text, split long lines or need a shared disk. So each rank
//! runs under an xrun that sends its output in frames, which are sorted here.

mod forward;
mod frame;
pub(super) mod shortcut;
mod sorter;

use std::ffi::OsString;
use std::path::Path;

use crate::plan::Recipe;

pub use forward::forward_rank;
pub(super) use sorter::Sorter;

/// The subcommand that calls [`forward_rank`].
pub const FORWARD_RANK: &str = "forward-rank";

/// What goes before each rank's command. It is empty if the output is left to the launcher.
pub(super) fn forwarder(recipe: &Recipe) -> Vec<OsString> {
    let Some(launcher) = recipe.launch.as_ref().map(|launch| &launch.launcher) else {
        return Vec::new();
    };
    // One that has been replaced since it started is no longer found.
    let xrun = std::env::current_exe().ok().filter(|path| path.exists());
    let own_variables = Vec::from_iter(recipe.env.iter().map(|(name, _)| *name));
    let (Some(xrun), Some(rank_variables), false) =
        (xrun, launcher.kind.rank_variables(), launcher.needs_bare_ranks(&own_variables))
    else {
        return Vec::new();
    };
    // Ranks on a host, or in a container of the launcher's, that lacks xrun start as they are.
    let script = r#"test -x "$0" && exec "$0" "$@"; shift 3; exec "$@""#;
    let guard = shell(&own_variables).iter().copied().chain([script]).map(OsString::from);
    let arguments = [FORWARD_RANK, rank_variables, "--"].map(OsString::from);
    guard.chain([xrun.into()]).chain(arguments).collect()
}

/// Debian's sh drops variables with odd names, such as the one that exports the function `module`.
fn shell(own_variables: &[&str]) -> &'static [&'static str] {
    let is_odd = |name: &str| name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let has_odd = own_variables.iter().any(|name| is_odd(name))
        || std::env::vars_os().any(|(name, _)| is_odd(&name.to_string_lossy()));
    if has_odd && Path::new("/bin/bash").exists() {
        // With these options it reads no start-up file.
        &["/bin/bash", "--norc", "-pc"]
    } else {
        &["/bin/sh", "-c"]
    }
}
