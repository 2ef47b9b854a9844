//! Finding the launcher of MPI jobs, and telling which MPI it belongs to.

use std::collections::HashSet;
use std::ffi::CStr;
use std::io::Seek;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::process::supervise;
use crate::manifest::Words;
use crate::plan::{HOST_FILES, HOST_LISTS, Launcher, LauncherKind};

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
    } else if said.contains("Intel(R) MPI") {
        LauncherKind::Intel
    } else if said.contains("HYDRA") {
        LauncherKind::Mpich
    } else if said.starts_with("slurm") {
        LauncherKind::Srun
    } else {
        LauncherKind::Other
    };
    let version = said.split_whitespace().find(|word| word.starts_with(char::is_numeric));
    let is_root = rustix::process::geteuid().is_root();
    let hosts = hosts(&words.flags).filter(|_| kind != LauncherKind::Srun);
    Some(Launcher { words, path, kind, version: version.map(str::to_owned), is_root, hosts })
}

/// Reads `a:4,b:4`, and files with lines such as `a:4` and `a slots=4`.
fn hosts(flags: &[String]) -> Option<usize> {
    let mut entries = String::new();
    for (index, flag) in flags.iter().enumerate() {
        let Some(option) = flag.strip_prefix('-').map(|it| it.trim_start_matches('-')) else {
            continue;
        };
        let next = flags.get(index + 1).map_or("", String::as_str);
        let (option, value) = option.split_once('=').unwrap_or((option, next));
        if HOST_LISTS.contains(&option) {
            entries += &value.replace(',', "\n");
        } else if HOST_FILES.contains(&option) {
            entries += &std::fs::read_to_string(value).unwrap_or_default();
        }
        entries.push('\n');
    }
    let names = entries.lines().filter_map(|line| line.trim().split([' ', '\t', ':', '#']).next());
    let names = HashSet::<_>::from_iter(names.filter(|name| !name.is_empty()));
    let own = host_name();
    let is_here = |name: &&str| {
        ["localhost", "127.0.0.1"].contains(name) || name.split('.').next() == own.split('.').next()
    };
    (!names.iter().all(is_here)).then_some(names.len())
}

fn host_name() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: the buffer is longer than it is said to be.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

fn version_text(launcher: &Path) -> std::io::Result<String> {
    let mut output = tempfile::tempfile()?;
    let mut command = Command::new(launcher);
    command.arg("--version").stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null());
    supervise(&mut command, VERSION_TIMEOUT, || None)?;
    output.rewind()?;
    std::io::read_to_string(output)
}
