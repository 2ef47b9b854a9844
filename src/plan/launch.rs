//! What a command line becomes when it is to run as several ranks.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use crate::manifest::Words;

#[derive(Clone, Copy, PartialEq)]
pub enum LauncherKind {
    OpenMpi,
    Mpich,
    Srun,
    /// It is given `-n`, which the MPI standard asks every mpiexec to take.
    Other,
}

/// A program that starts ranks.
pub struct Launcher {
    pub words: Words,
    /// Where it was found, which a case's own PATH does not change.
    pub path: PathBuf,
    pub kind: LauncherKind,
    pub version: Option<String>,
    pub is_root: bool,
}

/// The ranks of one case, and what starts them.
#[derive(Clone)]
pub struct Launch {
    pub launcher: Arc<Launcher>,
    pub ranks: usize,
    pub cores_per_rank: usize,
}

impl Launcher {
    /// Stands for one that has not been found, so that a command can still be shown.
    pub fn assumed(words: Words) -> Self {
        let is_srun = words.program.rsplit('/').next() == Some("srun");
        let kind = if is_srun { LauncherKind::Srun } else { LauncherKind::Other };
        Self { path: words.program.clone().into(), words, kind, version: None, is_root: false }
    }

    /// Whether the user's own flags have one of these options, with one dash or two.
    fn is_given(&self, options: &[&str]) -> bool {
        let flags = self.words.flags.iter().filter(|flag| flag.starts_with('-'));
        let mut names = flags.filter_map(|flag| flag.trim_start_matches('-').split('=').next());
        names.any(|name| options.contains(&name))
    }
}

impl Launch {
    /// The command line that runs `command` in every rank, with `variables` set on every node.
    /// Podman and Docker hand a rank none of the launcher's open files.
    pub fn wrap<'a>(
        &self,
        command: Vec<OsString>,
        variables: impl Iterator<Item = &'a str>,
        loses_open_files: bool,
    ) -> Vec<OsString> {
        let launcher = &self.launcher;
        let mut words = vec![launcher.words.program.clone()];
        words.extend(launcher.words.flags.iter().cloned());
        let mut unless_given = |options: &[&str], flags: &[&str]| {
            if !launcher.is_given(options) {
                words.extend(flags.iter().map(|flag| (*flag).to_owned()));
            }
        };
        match launcher.kind {
            LauncherKind::OpenMpi => {
                if launcher.is_root {
                    unless_given(&["allow-run-as-root"], &["--allow-run-as-root"]);
                }
                unless_given(&["oversubscribe", "nooversubscribe"], &["--oversubscribe"]);
                // Every job would bind to the cores from 0 on, and a rank's threads to one of them.
                let placing = ["bind-to", "map-by", "cpu-set", "cpu-list", "rankfile", "rf"];
                unless_given(&placing, &["--bind-to", "none"]);
                // The others pass the whole environment on.
                words.extend(variables.flat_map(|name| ["-x".to_owned(), name.to_owned()]));
            }
            LauncherKind::Srun => {
                // Otherwise the other ranks wait for one that has failed until the timeout.
                unless_given(&["kill-on-bad-exit", "K", "K0", "K1"], &["--kill-on-bad-exit=1"]);
                // Since Slurm 22.05 a step does not take this over from its job.
                let cores = format!("--cpus-per-task={}", self.cores_per_rank);
                unless_given(&["cpus-per-task", "c"], &[&cores]);
            }
            LauncherKind::Mpich if loses_open_files => unless_given(&["pmi-port"], &["-pmi-port"]),
            LauncherKind::Mpich | LauncherKind::Other => {}
        }
        words.extend(["-n".to_owned(), self.ranks.to_string()]);
        if launcher.kind == LauncherKind::Mpich {
            // It gives every rank but the first a stdin that never ends.
            words.extend(["/bin/sh", "-c", r#"exec "$0" "$@" </dev/null"#].map(str::to_owned));
        }
        words.into_iter().map(OsString::from).chain(command).collect()
    }

    /// Why the launcher would not hand these arguments to the ranks as they are.
    pub fn objection(&self, args: &[String]) -> Option<&'static str> {
        (self.launcher.kind != LauncherKind::Other && args.iter().any(|argument| argument == ":"))
            .then_some("the launcher would take the argument `:` for the start of another program; pass it from a script")
    }
}
