//! Layers: the methods of [`Scope`] that make parameters and apply them.

mod activation;
mod attention;
mod conv;
mod linear;
mod lstm;
mod norm;
mod normaliser;

use super::weights::Layout;
use super::{Initialiser, Scope};
pub use activation::Activation;
pub use linear::{Bias, split};
pub use norm::{Norm, Variance};
pub use normaliser::Normaliser;
