//! Other processes that load all cores in random bursts.

use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Does `work` while bursts and pauses take turns, each of 0.2 to 2 s. A burst is one busy process
/// for each core.
pub fn in_bursts<T>(seed: u64, work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    let load = move || {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut wait = || {
            let time = Duration::from_millis(random.u64(200..2000));
            ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout)
        };
        while wait() {
            let cores = std::thread::available_parallelism().unwrap().get();
            // It ends by itself if the benchmark is killed.
            let mut busy = Command::new("sh");
            busy.args(["-c", "while kill -0 $PPID; do :; done"]).stderr(Stdio::null());
            let burst = Vec::from_iter((0..cores).map(|_| busy.spawn().unwrap()));
            wait();
            for mut process in burst {
                process.kill().unwrap();
                process.wait().unwrap();
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(load);
        let _working = working;
        work()
    })
}
