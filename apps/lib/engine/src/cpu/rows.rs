//! Vector loops over rows, which may be only a vector or two long. The compiler's own loops take
//! longer to start than such a row takes to compute, so these use blocks of constant widths.

/// Runs `work` as compiled for the widest vectors that this processor has. That holds only for
/// code inlined into it, so the closure and what it calls must be `#[inline(always)]`.
pub fn vectorized(work: impl FnMut()) {
    // pulp also takes closures, but calls them through a `FnOnce` shim that may not be inlined.
    struct Work<F>(F);

    impl<F: FnMut()> pulp::WithSimd for Work<F> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(mut self, _: S) {
            (self.0)();
        }
    }

    pulp::Arch::new().dispatch(Work(work));
}

/// Covers `0..$length` with blocks that fit in vector registers, widest first. `$body` sees a
/// block's start and its width, which is a constant.
macro_rules! for_blocks {
    ($length:expr, |$start:ident, $width:ident| $body:block) => {
        let mut $start = 0;
        for_blocks!($length, $start, $width, $body, 32 16 8 4 1);
    };
    ($length:expr, $start:ident, $width:ident, $body:block, $($size:literal)*) => {$(
        while $length - $start >= $size {
            const $width: usize = $size;
            $body
            $start += $width;
        }
    )*};
}
pub(super) use for_blocks;

/// A copy of `WIDTH` values, which the compiler can keep in registers.
#[inline(always)]
pub fn block<T: Copy, const WIDTH: usize>(values: &[T], start: usize) -> [T; WIDTH] {
    *values[start..].first_chunk().expect("the block lies in the row")
}

/// Sets each of `targets` to a function of itself and the value in the same place.
#[inline(always)]
pub fn update<U: Copy, T: Copy>(targets: &mut [U], values: &[T], function: impl Fn(U, T) -> U) {
    let values = &values[..targets.len()];
    for_blocks!(targets.len(), |start, WIDTH| {
        let values = block::<T, WIDTH>(values, start);
        let targets = &mut targets[start..][..WIDTH];
        for lane in 0..WIDTH {
            targets[lane] = function(targets[lane], values[lane]);
        }
    });
}

#[inline(always)]
pub fn add(totals: &mut [f32], values: &[f32]) {
    update(totals, values, |total, value| total + value);
}
