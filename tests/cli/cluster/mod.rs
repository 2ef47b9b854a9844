//! `[launch]` and `--on`.

mod hosts;
mod launcher;
mod mpi;
mod output;
mod settings;
mod slurm;
mod speedup;
mod stand_ins;

use std::process::{Child, Command, Stdio};

use crate::project::Project;

/// What xrun says goes to the project's file `progress`.
fn start_logged(project: &Project, xrun: &mut Command) -> Child {
    let log = std::fs::File::create(project.path("progress")).unwrap();
    xrun.stdout(Stdio::piped()).stderr(log).spawn().unwrap()
}
