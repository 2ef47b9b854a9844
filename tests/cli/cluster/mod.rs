//! `[launch]` and `--on`.

mod launcher;
mod mpi;
mod settings;
mod slurm;
mod speedup;
