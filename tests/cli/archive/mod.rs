//! Stored runs: reports, comparison and history.
