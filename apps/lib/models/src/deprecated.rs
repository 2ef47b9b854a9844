//! Earlier names, each for the very same item as its new one.

// rustdoc's JSON does not follow a re-export into another crate, so cargo-semver-checks would take
// these items for missing. rustdoc alone is given their source files, and so their real signatures.
#[cfg(all(doc, not(doctest)))]
#[path = "../../nn/src/lib.rs"]
mod nn;
#[cfg(not(all(doc, not(doctest))))]
use xrun_nn as nn;

#[deprecated = "use `BertLogits`"]
pub use crate::BertLogits as BertGuesses;
#[deprecated = "use `xrun_nn::WeightsWriter`"]
pub use nn::WeightsWriter as Destination;
#[deprecated = "use the same name in `xrun_nn`"]
pub use nn::{Activation, Norm, Parameter, Scope, Weights, WeightsError};
