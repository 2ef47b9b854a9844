//! The calls that only Linux has. Elsewhere there is no /proc, so each of them finds nothing,
//! and a case's processes are known by their group alone.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::process::{Pid, getpid};

/// Bytes per unit of `ru_maxrss`.
pub const MAXRSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

pub struct Process {
    pub pid: Pid,
    /// `None` outside our PID namespace, as is the group.
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub is_zombie: bool,
}

impl Process {
    pub fn is_our_child(&self) -> bool {
        self.parent == Some(getpid())
    }
}

/// Makes descendants whose parent has died our children instead of init's.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

/// Adopted processes go to the main thread, which starts no cases. This is far cheaper than
/// listing all processes.
pub fn has_adopted() -> bool {
    let children = fs::read(format!("/proc/self/task/{}/children", std::process::id()));
    children.is_ok_and(|children| !children.is_empty())
}

pub fn processes() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| process(parse_pid(entry.file_name().to_str()?)?)).collect()
}

fn process(pid: Pid) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name in brackets may hold anything; the state, parent and group follow it.
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some(Process {
        pid,
        is_zombie: fields.next()? == "Z",
        parent: parse_pid(fields.next()?),
        group: parse_pid(fields.next()?),
    })
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|pid| *pid > 0)?)
}

/// The value that a variable had when the process started.
pub fn variable(pid: Pid, name: &str) -> Option<OsString> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut entries = environment.split(|byte| *byte == 0);
    let value =
        entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(OsStr::from_bytes(value).to_owned())
}

/// Where the stdout and the stderr of a process go.
pub fn outputs(pid: Pid) -> impl Iterator<Item = PathBuf> {
    [1, 2].into_iter().filter_map(move |fd| fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok())
}

/// The processes that hold a lock on the file with this inode.
pub fn lock_holders(inode: u64) -> BTreeSet<u32> {
    // A line reads `1: FLOCK ADVISORY WRITE pid major:minor:inode 0 EOF`.
    let holder = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [_, "FLOCK", _, _, pid, file, ..] if file.ends_with(&format!(":{inode}")) => {
            pid.parse().ok()
        }
        _ => None,
    };
    fs::read_to_string("/proc/locks").unwrap_or_default().lines().filter_map(holder).collect()
}

/// The version of the loaded driver, which is read without waking it.
pub fn nvidia_driver() -> Option<String> {
    Some(fs::read_to_string("/sys/module/nvidia/version").ok()?.trim().to_owned())
}

pub fn cpu_model() -> Option<String> {
    let mut lines =
        BufReader::new(fs::File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    let line = lines.find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned()).filter(|model| model != "unknown")
}
