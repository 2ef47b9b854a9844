//! `train` and `infer`, through the command line.

mod folder;
mod learning;
mod own_arrays;
mod ranks;
mod weights;
