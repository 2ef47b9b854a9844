//! Which CUDA libraries the trainer takes, against stand-ins for drivers and cards.
#![cfg(target_os = "linux")]

use std::process::Command;

use xrun_testing::{CUDA_13, Nvidia, finish};

/// All that it prints, with the stand-ins' folder left out of the paths. They run no kernel, so it fails.
fn train(nvidia: &Nvidia, card: usize) -> String {
    let mut app = Command::new(env!("CARGO_BIN_EXE_xrun-single-gpu"));
    app.args("densenet --growth 4 --image 32 --batch 1 --schedule base --device gpu".split(' '));
    let (status, stdout, stderr) = finish(nvidia.serve(card, &mut app));
    assert_eq!(status, Some(1), "{stderr}");
    (stdout + &stderr).replace(&format!("{}/", nvidia.folder.root().display()), "")
}

fn sorted<'a>(files: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    std::collections::BTreeSet::from_iter(files).into_iter().collect()
}

const CUDA_12: &str = "driver/libcuda.so.13.0 wheels/libcublasLt.so.12.9 wheels/libnvrtc.so.12.9 \
    wheels/libcudnn.so.9.10.12";

#[test]
fn the_first_libraries_that_suit_the_driver_and_the_card_do_the_work() {
    let old = "toolkit/libcublasLt.so.12.0 toolkit/libnvrtc.so.12.0 toolkit/libcudnn.so.8.9.12";
    let new = "toolkit/libcublasLt.so.13.0 toolkit/libnvrtc.so.13.0";
    let driver_12 = CUDA_12.replace("libcuda.so.13.0", "libcuda.so.12.8");
    // The card, the files that must win, and others before and after them on the loader's path.
    for (card, winners, before, after) in [
        (90, CUDA_13, "", ""),
        (90, CUDA_12, "", ""),
        (90, CUDA_13, old, ""),
        (90, CUDA_13, "", old),
        (90, CUDA_12, "", old),
        (90, CUDA_12, "", new),
        (90, &driver_12, new, ""),
        (70, CUDA_12, new, ""),
        (90, CUDA_13, "stubs/libcuda.so.12.9", ""),
        (90, &CUDA_13.replace("wheels", "stubs"), "", ""),
    ] {
        let output = train(&Nvidia::with(&format!("{before} {winners} {after}")), card);
        // cuDNN asks for cuBLAS and NVRTC by their sonames, and would get a loser that stayed loaded.
        for label in ["at work: ", "loaded: "] {
            let files = output.lines().filter_map(|line| line.strip_prefix(label));
            assert_eq!(sorted(files), sorted(winners.split(' ')), "{before} | {after}\n{output}");
        }
    }
}

#[test]
fn a_library_that_will_not_do_is_named_with_packages_that_will() {
    let driver_12 = CUDA_13.replace("libcuda.so.13.0", "libcuda.so.12.9");
    let old_driver = CUDA_12.replace("libcuda.so.13.0", "libcuda.so.12.2");
    let old_cudnn = CUDA_12.replace("9.10.12", "9.5.12");
    for (card, files, fault, advice) in [
        (90, &*driver_12, "13.1 (wheels/libcublasLt.so.13) is for CUDA 13", "nvidia-cudnn-cu12\n"),
        (70, CUDA_13, "(wheels/libcudnn.so.9) does not support", "'nvidia-cudnn-cu12<9.11'"),
        (103, CUDA_12, "(wheels/libnvrtc.so.12) does not support", "nvidia-cudnn-cu13"),
        (100, &old_cudnn, "9.5 (wheels/libcudnn.so.9) does not support", "nvidia-cudnn-cu13"),
        (90, &old_driver, "12.2 (driver/libcuda.so) is too old", "release 570 or later"),
        (0, CUDA_13, "GPU 0 cannot be opened", "pass --device cpu"),
    ] {
        let output = train(&Nvidia::with(files), card);
        assert!(output.contains(fault) && output.contains(advice), "{output}");
    }
}

#[test]
#[ignore = "needs NVRTC 13"]
fn the_real_nvrtc_wins_over_an_old_toolkit_s_and_knows_its_cards() {
    let files = CUDA_13.replace("wheels/libnvrtc.so.13.0", "toolkit/libnvrtc.so.12.0");
    let nvidia = Nvidia::with(&files).and(std::env::var("LD_LIBRARY_PATH").unwrap());
    // The stand-in for the driver is the first to fail, at loading what has been compiled.
    let output = train(&nvidia, 75);
    assert!(output.contains("CUDA_ERROR_INVALID_IMAGE"), "{output}");
    let output = train(&nvidia, 70);
    assert!(output.contains("libnvrtc.so.13) does not support compute capability 7.0"), "{output}");
}
