//! What clap does not read by itself.

use std::ffi::OsString;
use std::time::Duration;

/// The command line, with a second dash on those long flags that an original program spells with one.
pub fn with_two_dashes(flags: &[&str]) -> impl Iterator<Item = OsString> {
    std::env::args_os().map(|word| {
        let flag = word.as_encoded_bytes().split(|&byte| byte == b'=').next();
        let has_one_dash = flags.iter().any(|known| flag == Some(known.as_bytes()));
        if has_one_dash { OsString::from_iter(["-".into(), word]) } else { word }
    })
}

/// Reads a time in seconds.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, such as 0 or 2.5")
}
