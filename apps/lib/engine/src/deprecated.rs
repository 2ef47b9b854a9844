//! Earlier names of public items, which [`crate::device`] still exports.

#[deprecated(note = "renamed to `FusedEpilogue`")]
pub use crate::device::FusedEpilogue as Pair;
#[deprecated(note = "renamed to `Matmul`")]
pub use crate::device::Matmul as Product;
