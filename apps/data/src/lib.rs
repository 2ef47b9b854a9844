//! Data sets for the suites.

pub mod digits;
