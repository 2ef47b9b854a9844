//! Precisions on stand-ins for cards, which open and then fail at their first kernel.
#![cfg(target_os = "linux")]

use std::process::Command;

use xrun_testing::{CUDA_13, Nvidia, fail};

#[test]
fn a_card_older_than_ampere_refuses_tf32_and_bf16_before_anything_is_timed() {
    let nvidia = Nvidia::with(CUDA_13);
    for (card, words, message) in [
        (75, "gemm 1x8x8x8 --precision f32,tf32", "has no tf32; use --precision f32"),
        (75, "relu 1x8x8x8 --precision bf16", "has no bf16; use --precision f16"),
        (75, "train uno --precision tf32", "has no tf32"),
        (75, "infer uno --precision bf16", "has no bf16"),
        (75, "gemm 1x8x8x8 --precision f16", "NVRTC"),
        (80, "gemm 1x8x8x8 --precision bf16,tf32", "NVRTC"),
    ] {
        let mut app = Command::new(env!("CARGO_BIN_EXE_xrun-accelerators"));
        fail(nvidia.serve(card, app.args(words.split(' '))), &[1], &[message]);
    }
}
