//! Builds this crate a second time, as the library that clients preload, for the first build to
//! embed. `cargo install` installs only programs, so the program has to carry it.

use std::env::{var, var_os};
use std::path::PathBuf;
use std::process::Command;

/// Set for the second build.
const PRELOADED: &str = "XRUN_BUILDING_PRELOADED";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(preloaded)");
    for variable in [PRELOADED, "CLIPPY_ARGS"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    if var_os(PRELOADED).is_some() {
        println!("cargo::rustc-cfg=preloaded");
        // Once it is preloaded, this name makes it the answer to any request for the driver.
        println!("cargo::rustc-link-arg=-Wl,-soname,libcuda.so.1");
        return;
    }
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=../link/src");
    let out = PathBuf::from(var_os("OUT_DIR").unwrap());
    let system = ["CARGO_CFG_TARGET_OS", "CARGO_CFG_TARGET_ENV"].map(|name| var(name).unwrap());
    if system != ["linux", "gnu"] || var_os("CLIPPY_ARGS").is_some() {
        return std::fs::write(out.join("client.so"), "").unwrap();
    }
    let (target, profile) = (var("TARGET").unwrap(), var("PROFILE").unwrap());
    let status = Command::new(var_os("CARGO").unwrap())
        .args(["rustc", "--lib", "--crate-type=cdylib", "--target", &target, "--target-dir"])
        .arg(&out)
        .args((profile == "release").then_some("--release"))
        .args(["--", "-Cstrip=debuginfo"])
        .env(PRELOADED, "1")
        // The outer build holds the lock on any folder that the user's configuration names.
        .env("CARGO_BUILD_BUILD_DIR", &out)
        .status();
    assert!(status.unwrap().success(), "cannot build the library that clients preload");
    let built = out.join(target).join(profile).join("libxrun_cuda_forward.so");
    std::fs::copy(built, out.join("client.so")).unwrap();
}
