//! What stands between the launcher and one rank. It ends as the rank does.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, exit};
use std::ptr::null_mut;
use std::sync::OnceLock;

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self as sys, Pid, Resource, Rlimit, Signal, WaitOptions};

use super::{frame, shortcut};

/// Launchers send these to a rank's whole process group, and what they do is for the rank to say.
const RANKS_SIGNALS: [i32; 7] = [SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
/// So many reads empty the fullest pipe or terminal.
const LAST_READS: usize = 64;

static RANK: OnceLock<Pid> = OnceLock::new();

/// Runs `words` as the rank that one of `rank_variables` names. Call it before starting any thread.
pub fn forward_rank(rank_variables: &str, words: &[OsString]) -> ! {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    let rank = rank_variables.split(',').find_map(|name| std::env::var(name).ok()?.parse().ok());
    let way_out = shortcut::take(&mut command).or_else(launchers_pipe);
    let error = match rank.zip(way_out).map(|(rank, way_out)| run(rank, way_out, &mut command)) {
        Some(Ok(status)) => end_as(status),
        Some(Err(error)) => error,
        None => command.exec(),
    };
    crate::output::say(format_args!("xrun: cannot run {}: {error}", words[0].display()));
    exit(127)
}

/// Only a pipe keeps frames whole, and stdout may be a terminal.
fn launchers_pipe() -> Option<File> {
    let stderr = File::from(io::stderr().as_fd().try_clone_to_owned().ok()?);
    stderr.metadata().ok()?.file_type().is_fifo().then_some(stderr)
}

fn run(rank: u32, way_out: File, command: &mut Command) -> io::Result<ExitStatus> {
    for signal in RANKS_SIGNALS {
        // SAFETY: the handler takes no lock, and makes only a system call.
        unsafe { signal_hook::low_level::register(signal, move || signal_own_group(signal)) }?;
    }
    // Open MPI gives a rank a terminal, on which C and Python print each line at once.
    let (stdout, ranks_stdout) = if io::stdout().is_terminal() { terminal()? } else { pipe()? };
    let (stderr, ranks_stderr) = pipe()?;
    let (mut copier, parent) = UnixStream::pair()?;
    // SAFETY: this process has one thread.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {
            drop((ranks_stdout, ranks_stderr, copier));
            let mut streams = Streams { rank, way_out, open: vec![(0, stdout), (1, stderr)] };
            exit(streams.copy(parent).is_err().into())
        }
        // An abort kills the rank's group at once, and its last words matter most.
        pid => _ = sys::setpgid(Pid::from_raw(pid), Pid::from_raw(pid)),
    }
    drop((stdout, stderr, parent, way_out));
    let child = command.stdout(ranks_stdout).stderr(ranks_stderr).spawn();
    // The command holds the streams open.
    *command = Command::new("");
    let mut child = child?;
    let _ = RANK.set(Pid::from_child(&child));
    let _ = copier.write_all(&child.id().to_ne_bytes());
    let status = child.wait()?;
    // Slurm kills what is left once this process ends, so the copier has to catch up first.
    let _ = copier.write_all(&[0]);
    if copier.read_exact(&mut [0]).is_err() {
        sys::wait(WaitOptions::empty())?;
    }
    Ok(status)
}

/// A rank such as `timeout` makes a process group of its own, which the launcher does not know of.
fn signal_own_group(signal: i32) {
    if let Some((rank, signal)) = RANK.get().zip(Signal::from_named_raw(signal)) {
        let _ = sys::kill_process_group(*rank, signal);
    }
}

struct Streams {
    rank: u32,
    way_out: File,
    open: Vec<(usize, File)>,
}

impl Streams {
    /// Until they are closed. `parent` sends the rank's pid, and a byte once it has ended. If something
    /// then holds them open, a byte in reply says that all of the rank's own output has been sent.
    fn copy(&mut self, mut parent: UnixStream) -> io::Result<()> {
        let mut pid = [0; 4];
        let rank = parent.read_exact(&mut pid).ok().and(Pid::from_raw(i32::from_ne_bytes(pid)));
        while !self.open.is_empty() && !self.wait(Some(&parent)) {
            self.send_what_is_there()?;
        }
        if let Some(rank) = rank
            && !self.open.is_empty()
            && parent.read_exact(&mut [0]).is_err()
        {
            // The launcher has killed the parent, which it takes for the rank.
            let _ = sys::kill_process_group(rank, Signal::KILL);
            let _ = sys::kill_process(rank, Signal::KILL);
        }
        for _ in 0..LAST_READS {
            self.send_what_is_there()?;
        }
        if !self.open.is_empty() {
            let _ = parent.write_all(&[0]);
        }
        while !self.open.is_empty() {
            self.wait(None);
            self.send_what_is_there()?;
        }
        Ok(())
    }

    /// For any news. True if it is from `parent`.
    fn wait(&self, parent: Option<&UnixStream>) -> bool {
        let mut polled = Vec::from_iter(parent.map(|it| PollFd::new(it, PollFlags::IN)));
        polled.extend(self.open.iter().map(|(_, file)| PollFd::new(file, PollFlags::IN)));
        let _ = poll(&mut polled, None);
        parent.is_some() && !polled[0].revents().is_empty()
    }

    fn send_what_is_there(&mut self) -> io::Result<()> {
        let (mut buffer, mut frames) = ([0; 64 << 10], String::new());
        self.open.retain_mut(|(stream, file)| {
            let at_once = Some(&Timespec::default());
            if poll(&mut [PollFd::new(&*file, PollFlags::IN)], at_once) != Ok(1) {
                return true;
            }
            // A terminal ends with an error.
            let read = file.read(&mut buffer).unwrap_or(0);
            frames += &frame::encode(self.rank, *stream, &buffer[..read]);
            read > 0
        });
        // Other ranks may write to the same pipe, and a write of this size is never divided.
        frames.as_bytes().chunks(libc::PIPE_BUF).try_for_each(|some| self.way_out.write_all(some))
    }
}

fn pipe() -> io::Result<(File, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (OwnedFd::from(reader).into(), writer.into()))
}

/// Set up as the one on stdout is.
fn terminal() -> io::Result<(File, OwnedFd)> {
    let (mut master, mut slave, mut settings) = (0, 0, MaybeUninit::uninit());
    // SAFETY: the first call fills in the settings, and the second opens two files that nothing owns.
    let (master, slave) = unsafe {
        let settings = settings.as_mut_ptr();
        if libc::tcgetattr(libc::STDOUT_FILENO, settings) != 0
            || libc::openpty(&mut master, &mut slave, null_mut(), settings, null_mut()) != 0
        {
            return Err(io::Error::last_os_error());
        }
        (File::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
    };
    // Unlike these two, their copies are not inherited.
    Ok((master.try_clone()?, slave.try_clone()?))
}

fn end_as(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // Our core file would replace the rank's.
        let _ = sys::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        // SAFETY: neither call touches memory.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    exit(status.code().unwrap_or(1))
}
