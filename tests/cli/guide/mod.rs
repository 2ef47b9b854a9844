//! The first five minutes.
