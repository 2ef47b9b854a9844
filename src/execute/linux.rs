//! The calls that only Linux has. Elsewhere there is no /proc, so each of them finds nothing,
//! and a case's processes are known by their group alone.

use std::fs;

use libc::pid_t;

/// Bytes per unit of `ru_maxrss`.
pub const MAXRSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

pub struct Process {
    pub pid: pid_t,
    pub parent: pid_t,
    pub group: pid_t,
    pub is_zombie: bool,
}

/// Makes descendants whose parent has died our children instead of init's.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    // SAFETY: this option takes one integer and touches no memory.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong);
    }
}

/// Adopted processes go to the main thread, which starts no cases. This is far cheaper than
/// listing all processes.
pub fn has_adopted() -> bool {
    let children = fs::read(format!("/proc/self/task/{}/children", std::process::id()));
    children.is_ok_and(|children| !children.is_empty())
}

pub fn processes() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| process(entry.file_name().to_str()?.parse().ok()?)).collect()
}

fn process(pid: pid_t) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name in brackets may hold anything; the state, parent and group follow it.
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some(Process {
        pid,
        is_zombie: fields.next()? == "Z",
        parent: fields.next()?.parse().ok()?,
        group: fields.next()?.parse().ok()?,
    })
}

/// Whether the process was started with this `NAME=value`.
pub fn has_variable(pid: pid_t, variable: &[u8]) -> bool {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|entry| entry == variable)
}

pub fn cpu_model() -> Option<String> {
    use std::io::BufRead;
    let mut lines = std::io::BufReader::new(fs::File::open("/proc/cpuinfo").ok()?)
        .lines()
        .map_while(Result::ok);
    let line = lines.find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned()).filter(|model| model != "unknown")
}
