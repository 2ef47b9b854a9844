//! The trainer, through its command line: as one rank, under both MPIs, and on a GPU.

mod bad_input;
mod checkpoints;
mod learners;
mod models;
mod placement;
mod workspace;
