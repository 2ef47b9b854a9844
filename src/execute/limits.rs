//! Holding a program or a service to its limits. `supervise` keeps the time.

use std::fs::Metadata;

use crate::manifest::Limits;

/// What it has done to pass a limit, if anything. The message puts `table` before the key.
pub(super) fn exceeded(
    limits: &Limits,
    logs: impl IntoIterator<Item = Metadata>,
    table: &str,
) -> Option<String> {
    let printed: u64 = logs.into_iter().map(|log| log.len()).sum();
    (printed > limits.max_output.as_u64())
        .then(|| format!("printed more than {} ({table}max_output)", limits.max_output))
}
