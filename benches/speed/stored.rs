//! Reports over many stored runs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::timing::Contender;
use crate::work::xrun;

const RUNS: usize = 50;
const CASES: usize = 10_000;

/// The runs are one that is made here and links to it, as copies would take 10 GB.
pub fn reading(folder: &Path, arguments: &[&str], proof: &str) -> Contender {
    let manifest = format!(
        "params.n = {:?}
        run = {{ command = 'echo', args = ['{{{{ n }}}}'] }}
        metrics.speed.regex = '{{{{ number }}}}'",
        Vec::from_iter(1..=CASES)
    );
    fs::write(folder.join("m.toml"), manifest).unwrap();
    let mut run = xrun(folder, &["m.toml"], String::new()).command;
    assert!(run.current_dir(folder).output().unwrap().status.success());
    let runs = folder.join("reports/runs");
    let mut entries = fs::read_dir(&runs).unwrap().map(|entry| entry.unwrap().path());
    let made = entries.find(|path| path.is_dir()).unwrap();
    for second in 1..RUNS {
        symlink(&made, runs.join(format!("2000-01-01T00-00-{second:02}"))).unwrap();
    }
    xrun(folder, arguments, proof.to_owned())
}
