//! The readers, on files written here byte by byte, and the prepared sets.

mod arrays;
mod cifar;
mod folder;
mod htk;
mod idx;
mod prepared;
