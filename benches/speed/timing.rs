//! Timing commands side by side.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Instant;

const ROUNDS: usize = 5;
/// Removed after each run. Gigabytes of old logs would slow the writing of new ones.
pub const SCRATCH: &str = "scratch";
const MAXRSS_PER_MIB: f64 = if cfg!(target_os = "macos") { 1048576.0 } else { 1024.0 };

/// A command, and text in its stdout which shows that it did the work.
pub struct Contender {
    pub command: Command,
    pub folder: PathBuf,
    pub proof: String,
    /// The exit code that it must end with.
    pub code: i32,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// Runs the contenders in turn, round after round, so that a busy spell hits them alike. Times
/// are medians and memory is the maximum. The first round only warms the caches.
pub fn race<const N: usize>(mut contenders: [Option<Contender>; N]) -> [Option<Cost>; N] {
    let mut costs = [const { Vec::new() }; N];
    for round in 0..=ROUNDS {
        for (contender, costs) in contenders.iter_mut().zip(&mut costs) {
            costs.extend(contender.as_mut().map(time).filter(|_| round > 0));
        }
    }
    let summary = |costs: &Vec<Cost>| {
        let sorted = |part: fn(&Cost) -> f64| {
            let mut values = Vec::from_iter(costs.iter().map(part));
            values.sort_by(f64::total_cmp);
            values
        };
        Cost {
            seconds: sorted(|cost| cost.seconds)[ROUNDS / 2],
            cpu_seconds: sorted(|cost| cost.cpu_seconds)[ROUNDS / 2],
            peak_mib: sorted(|cost| cost.peak_mib)[ROUNDS - 1],
        }
    };
    costs.map(|costs| (!costs.is_empty()).then(|| summary(&costs)))
}

fn time(Contender { command, folder, proof, code }: &mut Contender) -> Cost {
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.join(name));
    command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
    let start = Instant::now();
    let pid = command.current_dir(&folder).spawn().unwrap().id() as libc::pid_t;
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, and both pointers are to locals that outlive the call.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        assert_eq!(libc::wait4(pid, &mut status, 0, &mut usage), pid);
        usage
    };
    let seconds = start.elapsed().as_secs_f64();
    let _ = fs::remove_dir_all(folder.join(SCRATCH));

    let printed = fs::read_to_string(stdout).unwrap();
    assert!(
        ExitStatus::from_raw(status).code() == Some(*code) && printed.contains(&*proof),
        "{command:?} did not exit with {code} and print {proof:?}:\n{printed}{}",
        fs::read_to_string(stderr).unwrap()
    );
    let in_seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        seconds,
        cpu_seconds: in_seconds(usage.ru_utime) + in_seconds(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 / MAXRSS_PER_MIB,
    }
}
