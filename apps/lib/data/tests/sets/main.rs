//! The readers, on files written here byte by byte, and the prepared sets.

mod arrays;
mod checks;
mod cifar;
mod htk;
mod idx;
mod npy;
mod prepared;
