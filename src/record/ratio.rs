//! A metric beside that of another revision or case, from attempts that were made in turns.

use serde::{Deserialize, Serialize};

use super::Status;

/// What `--against` found.
#[derive(Clone, Serialize, Deserialize)]
pub struct Against {
    pub commit: String,
    #[serde(flatten)]
    pub paired: Paired,
}

/// What a `[[compare]]` found.
#[derive(Clone, Serialize, Deserialize)]
pub struct Compared {
    /// Such as `schedule=base`.
    pub to: String,
    pub min: Option<f64>,
    #[serde(flatten)]
    pub paired: Paired,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Paired {
    /// Above 1 is better. `None` where values of zero, or of both signs, give no ratio.
    pub ratio: Option<f64>,
    /// The ends of its confidence interval, given enough pairs.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub pairs: usize,
    /// Passed, regressed or inconclusive.
    pub status: Status,
    /// The other side's summary, and its samples in the order of the pairs.
    pub value: f64,
    pub samples: Vec<f64>,
}
