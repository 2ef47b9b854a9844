//! Presets: parts of manifests that read the output of well-known benchmark tools.
//!
//! Each starts with a line of comment that describes it. Its first `[[expect]]` is text by which
//! the tool is known, in a failed run too.

use super::{Error, Result};

/// What marks a preset in `extends`, and in the place of an error.
pub const PREFIX: &str = "xrun:";

pub struct Preset {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! presets {
    ($($name:literal)*) => {
        &[$(Preset { name: $name, text: include_str!(concat!($name, ".toml")) }),*]
    };
}

pub const ALL: &[Preset] = presets! {
    "cargo-bench" "criterion" "fio" "go-bench" "google-benchmark" "hf-trainer" "hpl" "hyperfine"
    "jmh" "mlperf-loadgen" "nccl-tests" "osu" "pytest-benchmark" "stream" "trtexec" "wrk"
};

/// The preset of this name, with or without the prefix.
pub fn find(name: &str) -> Result<&'static Preset> {
    let name = name.strip_prefix(PREFIX).unwrap_or(name);
    ALL.iter().find(|preset| preset.name == name).ok_or_else(|| {
        let error = Error::new(format!("there is no preset `{name}`"));
        error.suggest(name, ALL.iter().map(|preset| preset.name)).help("`xrun presets` lists them")
    })
}

impl Preset {
    pub fn description(&self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches("# ")
    }
}
