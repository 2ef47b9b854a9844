//! `train` and `infer`, through the command line.

mod learning;
mod own_arrays;
mod program;
mod ranks;
mod trace;
mod weights;
