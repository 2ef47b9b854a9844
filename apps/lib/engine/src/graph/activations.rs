//! Activations that are made of element-wise ops, and fused like any other expression.

use std::f32::consts::FRAC_1_SQRT_2;

use super::Tensor;

impl Tensor<'_> {
    /// `max(x, 0)`
    pub fn relu(self) -> Self {
        self.clamp(0.0, f32::INFINITY)
    }

    /// `min(max(x, 0), 6)`
    pub fn relu6(self) -> Self {
        self.clamp(0.0, 6.0)
    }

    /// `x * sigmoid(x)`
    pub fn silu(self) -> Self {
        self * self.sigmoid()
    }

    /// `x` times the chance that a standard normal number is below it.
    pub fn gelu(self) -> Self {
        self * (((self * FRAC_1_SQRT_2).erf() + 1.0) * 0.5)
    }

    /// `relu6(x + 3) / 6`
    pub fn hard_sigmoid(self) -> Self {
        (self + 3.0).relu6() * (1.0 / 6.0)
    }

    /// `x * hard_sigmoid(x)`
    pub fn hard_swish(self) -> Self {
        self * self.hard_sigmoid()
    }
}
