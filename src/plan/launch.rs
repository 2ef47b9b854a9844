//! What a command line becomes when it is to run as several ranks.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use crate::manifest::Words;

#[derive(Clone, Copy, PartialEq)]
pub enum LauncherKind {
    OpenMpi,
    Mpich,
    Intel,
    Srun,
    /// It is given `-n`, which the MPI standard asks every mpiexec to take.
    Other,
}

impl LauncherKind {
    /// Intel's launcher descends from Hydra, which is MPICH's.
    pub fn is_hydra(self) -> bool {
        matches!(self, Self::Mpich | Self::Intel)
    }

    /// The variables, between commas, of which one holds a rank's number.
    pub fn rank_variables(self) -> Option<&'static str> {
        match self {
            Self::OpenMpi => Some("OMPI_COMM_WORLD_RANK"),
            Self::Mpich | Self::Intel => Some("PMI_RANK,PMI_ID"),
            Self::Srun => Some("SLURM_PROCID"),
            Self::Other => None,
        }
    }
}

/// The options of an mpiexec that list hosts, and those that name a file of them.
pub const HOST_LISTS: [&str; 4] = ["H", "host", "hosts", "hostlist"];
pub const HOST_FILES: [&str; 4] = ["f", "hostfile", "machinefile", "default-hostfile"];

/// The options by which a launcher labels or redirects its ranks' output.
const OUTPUT_OPTIONS: &str = "l label tag-output timestamp-output prepend-rank prepend-pattern \
    prepend-timestamp xml xml-file o output output-filename output-directory outfile-pattern e error \
    errfile-pattern merge-stderr-to-stdout xterm pty gdb multi-prog";
/// The options by which it copies the first word of the ranks' command to the nodes.
const COPYING_OPTIONS: [&str; 2] = ["bcast", "preload-binary"];
/// The variables that do the same.
const OUTPUT_VARIABLES: [&str; 6] = [
    "OMPI_MCA_orte_tag_output",
    "OMPI_MCA_orte_timestamp_output",
    "OMPI_MCA_orte_output_filename",
    "SLURM_LABELIO",
    "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE",
];

/// A program that starts ranks.
pub struct Launcher {
    pub words: Words,
    /// Where it was found, which a case's own PATH does not change.
    pub path: PathBuf,
    pub kind: LauncherKind,
    pub version: Option<String>,
    pub is_root: bool,
    /// How many hosts its flags name, if any of them is not this machine.
    pub hosts: Option<usize>,
}

/// The ranks of one case, and what starts them.
#[derive(Clone)]
pub struct Launch {
    pub launcher: Arc<Launcher>,
    pub ranks: usize,
    pub cores_per_rank: usize,
}

/// What a command line is made for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// With what goes between the launcher and each rank.
    Run {
        forwarder: &'a [OsString],
    },
    Show,
    /// Telling whether a stored result still holds. Its hash was taken without the flags that only
    /// carry xrun's environment to the ranks, as the first release had none.
    Identify,
}

impl Launcher {
    /// Stands for one that has not been found, so that a command can still be shown.
    pub fn assumed(words: Words) -> Self {
        let is_srun = words.program.rsplit('/').next() == Some("srun");
        let kind = if is_srun { LauncherKind::Srun } else { LauncherKind::Other };
        let path = words.program.clone().into();
        Self { path, words, kind, version: None, is_root: false, hosts: None }
    }

    fn names_hosts(&self) -> bool {
        self.is_given(&HOST_LISTS) || self.is_given(&HOST_FILES)
    }

    /// Whether the user's settings leave no place for a forwarder. `variables` are the case's.
    pub fn needs_bare_ranks(&self, variables: &[&str]) -> bool {
        let is_set = |name| variables.contains(name) || std::env::var_os(name).is_some();
        self.is_given(&Vec::from_iter(OUTPUT_OPTIONS.split(' ')))
            || self.is_given(&COPYING_OPTIONS)
            || OUTPUT_VARIABLES.iter().any(is_set)
    }

    /// Whether the user has told Intel MPI where to pin ranks, in any of its many ways.
    fn is_told_to_pin(&self, variables: &[&str]) -> bool {
        let inherited = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
        let own = variables.iter().map(|name| (*name).to_owned());
        let mut words = inherited.chain(own).chain(self.words.flags.iter().cloned());
        words.any(|word| word.starts_with("I_MPI_PIN")) || self.is_given(&["binding", "cpu-bind"])
    }

    /// Whether the user's own flags have one of these options, with one dash or two.
    fn is_given(&self, options: &[&str]) -> bool {
        let mut names =
            self.words.flags.iter().filter_map(|flag| match flag.strip_prefix('-')? {
                // srun joins a letter to its value, as in `-c4`.
                short if self.kind == LauncherKind::Srun && !short.starts_with('-') => {
                    short.get(..1)
                }
                long => long.trim_start_matches('-').split('=').next(),
            });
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
        purpose: Purpose,
    ) -> Vec<OsString> {
        let (launcher, mut variables) = (&self.launcher, Vec::from_iter(variables));
        let carries_environment = !matches!(purpose, Purpose::Identify);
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
                // The others pass the whole environment on. Over ssh, CUDA's libraries need this one.
                let libraries = "LD_LIBRARY_PATH";
                let is_wanted = launcher.names_hosts() && std::env::var_os(libraries).is_some();
                if carries_environment && is_wanted && !variables.contains(&libraries) {
                    variables.push(libraries);
                }
                words.extend(variables.iter().flat_map(|name| ["-x", name].map(str::to_owned)));
            }
            LauncherKind::Srun => {
                // Otherwise the other ranks wait for one that has failed until the timeout.
                unless_given(&["kill-on-bad-exit", "K"], &["--kill-on-bad-exit=1"]);
                // It would otherwise take over sbatch's `--export=NONE`, and drop `run.env`.
                if carries_environment {
                    unless_given(&["export"], &["--export=ALL"]);
                }
                // Since Slurm 22.05 a step does not take this over from its job.
                let cores = format!("--cpus-per-task={}", self.cores_per_rank);
                unless_given(&["cpus-per-task", "c"], &[&cores]);
            }
            LauncherKind::Mpich if loses_open_files => unless_given(&["pmi-port"], &["-pmi-port"]),
            // Like Open MPI, it would put every job on the same cores.
            LauncherKind::Intel if !launcher.is_told_to_pin(&variables) => {
                words.extend(["-genv", "I_MPI_PIN", "off"].map(str::to_owned));
            }
            LauncherKind::Mpich | LauncherKind::Intel | LauncherKind::Other => {}
        }
        words.extend(["-n".to_owned(), self.ranks.to_string()]);
        let mut words = Vec::from_iter(words.into_iter().map(OsString::from));
        if let Purpose::Run { forwarder } = purpose {
            words.extend_from_slice(forwarder);
        }
        if launcher.kind.is_hydra() {
            // It gives every rank but the first a stdin that never ends.
            words.extend(["/bin/sh", "-c", r#"exec "$0" "$@" </dev/null"#].map(OsString::from));
        }
        words.into_iter().chain(command).collect()
    }

    /// Why the launcher would not hand these arguments to the ranks as they are.
    pub fn objection(&self, args: &[String]) -> Option<&'static str> {
        (self.launcher.kind != LauncherKind::Other && args.iter().any(|argument| argument == ":"))
            .then_some("the launcher would take the argument `:` for the start of another program; pass it from a script")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Else `--resume` would cancel that release's jobs, and make its results again.
    #[test]
    fn srun_is_identified_by_the_words_of_the_first_release() {
        let launcher = Launcher::assumed(Words { program: "srun".to_owned(), flags: Vec::new() });
        let launch = Launch { launcher: Arc::new(launcher), ranks: 2, cores_per_rank: 3 };
        let words = launch.wrap(vec!["train".into()], [].into_iter(), false, Purpose::Identify);
        assert_eq!(
            words,
            ["srun", "--kill-on-bad-exit=1", "--cpus-per-task=3", "-n", "2", "train"]
        );
    }
}
