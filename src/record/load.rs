//! How busy the machine was with other work.

use serde::{Deserialize, Serialize};

/// The rise in `busy` that is worth a remark.
const MUCH: f64 = 0.2;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Load {
    /// The share of the cores that other work took, from 0 to 1.
    pub busy: f64,
    /// How long that was measured for.
    pub seconds: f64,
}

impl Load {
    /// The load over both times.
    pub fn joined(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        a.into_iter().chain(b).reduce(|a, b| {
            let seconds = a.seconds + b.seconds;
            Self { busy: (a.busy * a.seconds + b.busy * b.seconds) / seconds, seconds }
        })
    }

    /// In words, if it is much above an `earlier` share, or above nothing if that is not known.
    pub fn rise_from(self, earlier: Option<f64>) -> Option<String> {
        let from = earlier.map(|busy| format!(", up from {:.0}%", 100.0 * busy));
        let (percent, from) = (100.0 * self.busy, from.unwrap_or_default());
        (self.busy - earlier.unwrap_or(0.0) >= MUCH)
            .then(|| format!("other work took {percent:.0}% of its cores{from}"))
    }
}
