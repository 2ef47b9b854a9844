//! The readers, on files written here byte by byte, and the prepared sets.

mod cifar;
mod folder;
mod htk;
mod idx;
mod prepared;
