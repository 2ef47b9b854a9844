//! Dynamic loss scaling, with the defaults of PyTorch's `GradScaler`.

use xrun_engine::Tensor;

pub(super) const FIRST: f32 = 65536.0;
const UPDATES_TO_DOUBLE: f32 = 2000.0;

/// What loss scaling has come to.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LossScale {
    /// The factor on the loss.
    pub scale: f32,
    /// The updates left out because their gradients were not finite.
    pub skipped: u64,
}

/// Moves the scale on, and the counts of good updates in a row and of skipped ones.
pub(super) fn adjust<'g>(
    scale: Tensor<'g>,
    [streak, skipped]: [Tensor<'g>; 2],
    is_finite: Tensor<'g>,
) {
    let longer = (streak + 1.0) * is_finite;
    let doubles = longer.equals(scale.graph().constant(UPDATES_TO_DOUBLE));
    streak.assign(longer - doubles * UPDATES_TO_DOUBLE);
    scale.assign(scale * ((is_finite + 1.0) * 0.5 + doubles));
    skipped.assign(skipped + 1.0 - is_finite);
}
