//! Earlier names, each for the very same item as its new one.

// rustdoc's JSON does not follow a re-export into another crate, so cargo-semver-checks would take
// these items for missing. rustdoc alone is given their source files, and so their real signatures.
#[cfg(doc)]
#[path = "../../nn/src/loss.rs"]
mod loss;
#[cfg(not(doc))]
use xrun_nn as loss;

#[deprecated = "use the same name in `xrun_nn`"]
pub use loss::{
    Mixup, cross_entropy, dice_loss, mean_squared_error, one_hot, pretraining_loss,
    smoothed_cross_entropy,
};
#[deprecated = "use `SampleMetrics` and `sample_metrics` in `xrun_nn`"]
pub use loss::{SampleMetrics as Marks, sample_metrics as mark};
