//! The calls that only Linux has. Elsewhere there is no /proc, so each of them finds nothing,
//! and a case's processes are known by their group alone.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::{Pid, getpid, getsid};

/// Bytes per unit of `ru_maxrss`.
pub const MAXRSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

pub struct Process {
    pub pid: Pid,
    pub name: String,
    /// `None` outside our PID namespace, as is the group.
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub is_zombie: bool,
    session: Option<Pid>,
    /// What stopped it, if it is stopped and its parent has not asked.
    stop_signal: Option<i32>,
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
    // The name in brackets may hold anything. What follows starts with field 3 of proc(5).
    let stat = String::from_utf8_lossy(&stat);
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
    let mut fields = fields.split_whitespace();
    let state = fields.next()?;
    Some(Process {
        pid,
        name: name.to_owned(),
        is_zombie: state == "Z",
        parent: parse_pid(fields.next()?),
        group: parse_pid(fields.next()?),
        session: parse_pid(fields.next()?),
        stop_signal: fields.nth(52 - 7).filter(|_| state == "T").and_then(|it| it.parse().ok()),
    })
}

/// The signals that have stopped those descendants of a process which share our terminal. It
/// follows main threads only, which is cheap enough to do beside a measurement.
pub fn stop_signals_below(root: Pid) -> Vec<i32> {
    let (mut waiting, mut signals, session) = (vec![root], Vec::new(), getsid(None).ok());
    while let Some(pid) = waiting.pop() {
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
        let children = children.unwrap_or_default();
        let children = children.split_whitespace().filter_map(|child| process(parse_pid(child)?));
        for child in children.filter(|child| child.session == session) {
            signals.extend(child.stop_signal);
            waiting.push(child.pid);
        }
    }
    signals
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

/// The inode numbers of the pipes, if any, that the stdout and the stderr of a process go to.
pub fn output_pipes(pid: Pid) -> impl Iterator<Item = u64> {
    outputs(pid).filter_map(|output| pipe_at(&output))
}

/// Becomes a reader of those of its outputs that are among `pipes`.
pub fn reopen_outputs(pid: Pid, pipes: &HashSet<u64>) -> impl Iterator<Item = File> {
    let wanted = outputs(pid).filter(|it| pipe_at(it).is_some_and(|pipe| pipes.contains(&pipe)));
    wanted.flat_map(File::open)
}

fn outputs(pid: Pid) -> impl Iterator<Item = String> {
    [1, 2].into_iter().map(move |fd| format!("/proc/{pid}/fd/{fd}"))
}

fn pipe_at(link: &str) -> Option<u64> {
    fs::read_link(link).ok()?.to_str()?.strip_prefix("pipe:[")?.strip_suffix(']')?.parse().ok()
}

/// Differs between machines, and after each restart.
pub fn boot_id() -> Option<&'static str> {
    static ID: LazyLock<Option<String>> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").ok());
    ID.as_deref().map(str::trim)
}

/// Those that end a process only on Linux.
pub fn fatal_signals() -> Vec<i32> {
    #[cfg(target_os = "linux")]
    return [libc::SIGIO, libc::SIGPWR, libc::SIGSTKFLT]
        .into_iter()
        .chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
        .collect();
    #[cfg(not(target_os = "linux"))]
    Vec::new()
}

#[cfg(target_os = "linux")]
pub fn enlarge(pipe: &PipeReader, bytes: u64) -> bool {
    rustix::pipe::fcntl_setpipe_size(pipe, bytes as usize).is_ok()
}

#[cfg(target_os = "linux")]
pub fn splice(from: &PipeReader, to: &PipeWriter, bytes: u64) -> io::Result<u64> {
    let flags = rustix::pipe::SpliceFlags::empty();
    let splice = || rustix::pipe::splice(from, None, to, None, bytes as usize, flags);
    Ok(rustix::io::retry_on_intr(splice)? as u64)
}

#[cfg(not(target_os = "linux"))]
pub fn enlarge(_: &PipeReader, _: u64) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub fn splice(_: &PipeReader, _: &PipeWriter, _: u64) -> io::Result<u64> {
    Err(io::ErrorKind::Unsupported.into())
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

/// The numbers of the cores in xrun's affinity mask.
#[cfg(target_os = "linux")]
pub fn allowed_cpus() -> Vec<usize> {
    // SAFETY: all zeros is an empty set, which a failed call leaves as it is. The size is the
    // set's, and so is the range of the numbers.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..8 * size_of_val(&set)).filter(|cpu| libc::CPU_ISSET(*cpu, &set)).collect()
    }
}

/// Keeps the program, and all that it starts, on these of the `allowed_cpus`.
#[cfg(target_os = "linux")]
pub fn pin(command: &mut Command, cpus: &[usize]) {
    use std::os::unix::process::CommandExt;
    // SAFETY: all zeros is an empty set, and the forked child makes only a system call.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        cpus.iter().for_each(|cpu| libc::CPU_SET(*cpu, &mut set));
        command.pre_exec(move || match libc::sched_setaffinity(0, size_of_val(&set), &set) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        });
    }
}

#[cfg(not(target_os = "linux"))]
pub fn allowed_cpus() -> Vec<usize> {
    Vec::new()
}

#[cfg(not(target_os = "linux"))]
pub fn pin(_: &mut Command, _: &[usize]) {}

/// The seconds for which these cores have been idle. Some sandboxes list other cores, or zeros.
pub fn idle_time(cpus: &[usize]) -> Option<f64> {
    let lines = BufReader::new(File::open("/proc/stat").ok()?).lines().map_while(Result::ok);
    // A line reads `cpu3 user nice system idle iowait …`, in hundredths of a second.
    let idle = |line: String| {
        let (cpu, times) = line.strip_prefix("cpu")?.split_once(' ')?;
        let times = times.split(' ').skip(3).take(2).map(|time| time.parse::<f64>().ok());
        cpus.contains(&cpu.parse().ok()?).then(|| times.sum::<Option<f64>>())?
    };
    let each = Vec::from_iter(lines.take_while(|line| line.starts_with("cpu")).filter_map(idle));
    Some(each.iter().sum::<f64>() / 100.0).filter(|sum| *sum > 0.0 && each.len() == cpus.len())
}

/// The cores' worth of time that our container may use, under cgroup v2.
pub fn cpu_quota() -> Option<f64> {
    let limit = fs::read_to_string("/sys/fs/cgroup/cpu.max").ok()?;
    let (quota, period) = limit.trim().split_once(' ')?;
    Some(quota.parse::<f64>().ok()? / period.parse::<f64>().ok()?)
}

/// The seconds of it that have been used.
pub fn cpu_used() -> Option<f64> {
    let counters = fs::read_to_string("/sys/fs/cgroup/cpu.stat").ok()?;
    let used = counters.lines().find_map(|line| line.strip_prefix("usage_usec "))?;
    Some(used.parse::<f64>().ok()? / 1e6)
}

/// The version of the loaded driver, which is read without waking it.
pub fn nvidia_driver() -> Option<String> {
    Some(fs::read_to_string("/sys/module/nvidia/version").ok()?.trim().to_owned())
}

/// Whether the PCI bus has a GPU of NVIDIA's, whatever became of its driver.
pub fn has_nvidia_card() -> bool {
    const NVIDIA: &str = "0x10de";
    const DISPLAY_CONTROLLER: &str = "0x03";
    let bus = std::env::var_os("XRUN_PCI_DIR").unwrap_or_else(|| "/sys/bus/pci/devices".into());
    fs::read_dir(bus).into_iter().flatten().flatten().any(|device| {
        let read = |name| fs::read_to_string(device.path().join(name)).unwrap_or_default();
        read("vendor").starts_with(NVIDIA) && read("class").starts_with(DISPLAY_CONTROLLER)
    })
}

pub fn cpu_model() -> Option<String> {
    let mut lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    let line = lines.find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned()).filter(|model| model != "unknown")
}
