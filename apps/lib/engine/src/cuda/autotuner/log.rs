//! Records each candidate's time, for whoever works on the kernels.

use std::fs::File;
use std::io::Write;

use super::candidates::{Candidate, Candidates};

/// Names a file, which gains a line for each kernel that is tuned, and one for each of its candidates.
const VARIABLE: &str = "XRUN_TUNER_LOG";

/// The times are in milliseconds.
pub fn record(candidates: &Candidates, times: impl Iterator<Item = (Candidate, f32)>) {
    let Some(path) = std::env::var_os(VARIABLE) else { return };
    let kernel = candidates.kernel;
    let shapes = Vec::from_iter(kernel.inputs.iter().map(|view| &view.shape));
    let (kind, bytes, operations) = (kernel.kind(), kernel.bytes(), kernel.operations());
    let mut text = format!("{kind} of {shapes:?}: {bytes} bytes, {operations} operations\n");
    for (candidate, milliseconds) in times {
        let own = candidates.specs(candidate).into_iter().find(|_| candidate.is_ours());
        let launch = own.map(ToString::to_string).unwrap_or_default();
        text += &format!("  {:9.2} µs {candidate:?} {launch}\n", milliseconds * 1e3);
    }
    let file = File::options().append(true).create(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
        eprintln!("warning: cannot write to {VARIABLE}'s {}: {error}", path.display());
    }
}
