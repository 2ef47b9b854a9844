//! Finding the launcher of MPI jobs, and telling which MPI it belongs to.

use std::io::Seek;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::process::supervise;
use crate::manifest::Words;
use crate::plan::{Launcher, LauncherKind};

const USUAL_NAMES: [&str; 2] = ["mpiexec", "mpirun"];
const INSTALL: &str = "`sudo apt install openmpi-bin` or `conda install -c conda-forge openmpi`";
const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

/// The launcher that the user chose, or else the usual one. The error is the unmet need.
pub fn find_launcher(chosen: Option<&Words>) -> Result<Launcher, String> {
    let Some(words @ Words { program, .. }) = chosen else {
        let usual = |name: &str| identify(Words { program: name.to_owned(), flags: Vec::new() });
        let found = USUAL_NAMES.into_iter().find_map(usual);
        return found.ok_or_else(|| format!("no MPI found; install it with {INSTALL}"));
    };
    identify(words.clone()).ok_or_else(|| {
        format!(
            "the launcher {program} was not found; choose another, or install MPI with {INSTALL}"
        )
    })
}

fn identify(words: Words) -> Option<Launcher> {
    let path = std::path::absolute(which::which(&words.program).ok()?).ok()?;
    let said = version_text(&path).unwrap_or_default();
    let kind = if said.contains("Open MPI") || said.contains("OpenRTE") {
        LauncherKind::OpenMpi
    } else if said.contains("HYDRA") {
        LauncherKind::Mpich
    } else if said.starts_with("slurm") {
        LauncherKind::Srun
    } else {
        LauncherKind::Other
    };
    let version = said.split_whitespace().find(|word| word.starts_with(char::is_numeric));
    let is_root = rustix::process::geteuid().is_root();
    Some(Launcher { words, path, kind, version: version.map(str::to_owned), is_root })
}

fn version_text(launcher: &Path) -> std::io::Result<String> {
    let mut output = tempfile::tempfile()?;
    let mut command = Command::new(launcher);
    command.arg("--version").stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null());
    supervise(&mut command, VERSION_TIMEOUT, || None)?;
    output.rewind()?;
    std::io::read_to_string(output)
}
