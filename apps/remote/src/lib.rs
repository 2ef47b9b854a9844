//! A device in another process.
