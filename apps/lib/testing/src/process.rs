//! Running a program, and reading what it printed.

use std::process::{Command, Output};

use crate::Folder;

/// Debian's two launchers, to be followed by `-n RANKS`.
pub const MPIS: [&str; 2] =
    ["mpiexec.openmpi --allow-run-as-root --oversubscribe", "mpiexec.mpich"];

/// Each of [`MPIS`], and the words that make a rank print its every `MPI_Allreduce` on stderr.
pub fn watched_mpis(folder: &Folder) -> [(&'static str, String); 2] {
    let source = r#"
        #include <stdio.h>
        int PMPI_Allreduce(void *, void *, int, void *, void *, void *);
        int MPI_Allreduce(void *from, void *to, int count, void *type, void *op, void *group) {
            fprintf(stderr, "MPI_Allreduce of %d\n", count);
            return PMPI_Allreduce(from, to, count, type, op, group);
        }"#;
    [(MPIS[0], "libmpi.so.40"), (MPIS[1], "libmpich.so.12")].map(|(mpi, library)| {
        let name = format!("watched-{library}");
        let path = folder.build_library(&name, source, library).path(&name);
        (mpi, format!("env XRUN_MPI_LIBRARY={}", path.display()))
    })
}

/// A launcher's words, if any, to which a program's are yet to be added. A job that hangs is ended.
pub fn launch(launcher: &str) -> Command {
    let mut command = Command::new("timeout");
    command.arg("300").args(launcher.split_whitespace());
    command
}

/// The exit status, stdout and stderr.
pub fn finish(command: &mut Command) -> (Option<i32>, String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

/// The stdout of a command that must succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let (status, stdout, stderr) = finish(command);
    assert_eq!(status, Some(0), "{command:?}\n{stdout}{stderr}");
    stdout
}

/// The stderr of a command that must end with one of `statuses`, and say all of `words` there.
#[track_caller]
pub fn fail(command: &mut Command, statuses: &[i32], words: &[&str]) -> String {
    let (status, _, stderr) = finish(command);
    assert!(status.is_some_and(|it| statuses.contains(&it)), "{status:?}: {command:?}\n{stderr}");
    assert!(words.iter().all(|word| stderr.contains(word)), "no {words:?}: {command:?}\n{stderr}");
    stderr
}

/// The number that follows the last `words` in `output`.
#[track_caller]
pub fn number_after(output: &str, words: &str) -> f64 {
    let (_, rest) = output.rsplit_once(words).unwrap_or_else(|| panic!("no `{words}` in {output}"));
    rest.split([' ', '%', ',', '}', '\n']).next().unwrap().parse().unwrap()
}
