//! A pipe by which the ranks on xrun's own machine bypass the launcher. That one may be gone before
//! their last words have reached it: MPICH's exits as soon as it hears of an abort.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::process::Command;

/// Holds the pipe's inode number and a path to it.
const VARIABLE: &str = "XRUN_RANK_PIPE";

/// The launcher's ranks can use it for as long as the writer is kept.
pub fn offer(launcher: &mut Command) -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    let (inode, file) = (rustix::fs::fstat(&writer)?.st_ino, writer.as_raw_fd());
    launcher.env(VARIABLE, format!("{inode} /proc/{}/fd/{file}", std::process::id()));
    Ok((reader, writer))
}

/// On another machine the path leads nowhere, or to something else.
pub fn take(rank: &mut Command) -> Option<File> {
    rank.env_remove(VARIABLE);
    let offered = std::env::var(VARIABLE).ok()?;
    let (inode, path) = offered.split_once(' ')?;
    let found = std::fs::metadata(path).ok()?;
    let is_it = found.file_type().is_fifo() && inode.parse() == Ok(found.ino());
    is_it.then(|| File::options().write(true).open(path).ok())?
}
