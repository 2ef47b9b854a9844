//! Makes clients' calls, each client in a process of its own.
//!
//! So a fault on the GPU or a crash in a library ends that client alone, and the system frees all
//! that a client held. The process that listens never loads CUDA.

mod backend;
mod copies;
pub mod decode;
pub mod dispatch;
mod kernels;
pub mod libraries;
pub mod session;
mod worker;

use std::io::{Error, Result};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use xrun_link::greeting::GreetingError;
use xrun_link::{Config, Framed, LinkError, Listener, TOKEN_VARIABLE};

use crate::wire::PROTOCOL;
pub use worker::work;

/// Prints the folders of NVIDIA's wheels, without loading anything of theirs.
const FIND_WHEELS: &str = "import glob, nvidia
for root in nvidia.__path__: print(*sorted(glob.glob(glob.escape(root) + '/*/lib')), sep='\\n')";

/// A socket that clients can connect to.
pub struct Server {
    listener: Listener,
    worker_argument: String,
    library_path: std::ffi::OsString,
}

impl Server {
    /// Starts to listen. Given `worker_argument`, this program must do nothing but call [`work`].
    ///
    /// NVIDIA's libraries come from `folders` or, if there are none, from the wheels of the
    /// `python3` on the path. Any that are not there come from the system's loader.
    pub fn bind(config: &Config, worker_argument: &str, folders: &[PathBuf]) -> Result<Server> {
        let folders = if folders.is_empty() { wheels() } else { folders.to_vec() };
        Ok(Server {
            listener: Listener::bind(config).map_err(Error::other)?,
            worker_argument: worker_argument.into(),
            library_path: crate::preload::in_front_of("LD_LIBRARY_PATH", folders)?,
        })
    }

    /// Where it listens, in words.
    pub fn place(&self) -> String {
        self.listener.endpoint.to_string()
    }

    /// The names of the GPUs that it lends, or why it can lend none.
    pub fn devices(&self) -> Result<String> {
        let output = self.worker().output()?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        match text(&output.stderr).trim_start_matches("error: ") {
            _ if output.status.success() => Ok(text(&output.stdout)),
            "" => Err(Error::other(format!("CUDA's driver ended with {}", output.status))),
            problem => Err(Error::other(problem)),
        }
    }

    /// Serves clients for ever. `log` hears when one comes, and when it has gone and its memory is
    /// free.
    pub fn run(&self, log: impl Fn(&str) + Sync) -> ! {
        let visit = |channel: Framed, emulation| {
            let mut command = self.worker();
            worker::ask_for(emulation, &mut command);
            let status = channel.hand_over(&mut command).and_then(|mut child| child.wait());
            match status.map_err(LinkError::System)? {
                status if status.success() => Ok(()),
                status => Err(GreetingError::Refused(format!("its process ended with {status}"))),
            }
        };
        self.listener.serve(PROTOCOL, visit, log)
    }

    fn worker(&self) -> Command {
        // This name still means the same program after an upgrade has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0(std::env::args_os().next().unwrap_or_default()).arg(&self.worker_argument);
        command.env("LD_LIBRARY_PATH", &self.library_path).env_remove(TOKEN_VARIABLE);
        command.stdin(Stdio::null());
        // SAFETY: prctl may follow a fork. The thread that starts a worker waits for it.
        unsafe {
            command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) {
                0 => Ok(()),
                _ => Err(Error::last_os_error()),
            });
        }
        command
    }
}

fn wheels() -> Vec<PathBuf> {
    let output = Command::new("python3").args(["-c", FIND_WHEELS]).output();
    let text = output.ok().and_then(|output| String::from_utf8(output.stdout).ok());
    text.unwrap_or_default().lines().filter(|line| !line.is_empty()).map(PathBuf::from).collect()
}
