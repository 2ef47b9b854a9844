//! Flushes denormal numbers to zero while a kernel computes. Arithmetic on them can be 100 times
//! slower, and a network whose gradients vanish is full of them.
//!
//! Rust calls any change of the floating-point mode undefined behaviour, since the compiler assumes
//! the default one, and it offers no other way to flush. So the mode is changed for kernels alone.
//! There a wrong assumption can only leave a value denormal rather than zero: kernels clamp every
//! address and length that depends on a float.

/// Runs `work` in the flushing mode, and restores this thread's own even after a panic.
pub fn flushing_denormals(work: impl FnOnce()) {
    struct Restore(u64);

    impl Drop for Restore {
        fn drop(&mut self) {
            swap_mode(self.0);
        }
    }

    // The default MXCSR with its two flush bits, or the default FPCR with its one.
    let _restore = Restore(swap_mode(if cfg!(target_arch = "x86_64") { 0x9fc0 } else { 1 << 24 }));
    work();
}

/// The compiler must assume that this touches memory, so no kernel's loads or stores move past it.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn swap_mode(new: u64) -> u64 {
    let mut old = 0_u64;
    // SAFETY: the mode is a valid one and only `old` is written; for the rest, see above.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", inout(reg) old, in(reg) new);
    }
    old
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn swap_mode(new: u64) -> u64 {
    new
}
