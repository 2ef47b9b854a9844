//! Reading what is stored: many runs, or many attempts.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::timing::{Contender, SCRATCH};
use crate::work::{script, xrun, xrun_on};

const RUNS: usize = 50;
const ATTEMPTS: usize = 10_000;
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

/// Stored attempts were made before the manifest had its check.
pub fn attempts(folder: &Path, cases: usize, are_stored: bool) -> Contender {
    let (numbers, repeat) = (Vec::from_iter(1..=cases), ATTEMPTS / cases);
    let first = format!("params.n = {numbers:?}\nrun = {{ command = 'true', repeat = {repeat} }}");
    let edited = format!("{first}\nexpect = [{{ text = 'error', count = 0 }}]");
    if !are_stored {
        return xrun_on(folder, &edited, &format!("{cases} passed"));
    }
    fs::write(folder.join("m.toml"), first).unwrap();
    let mut run = xrun(folder, &["m.toml"], String::new()).command;
    assert!(run.current_dir(folder).output().unwrap().status.success());
    fs::write(folder.join("m.toml"), edited).unwrap();
    // Each round resumes that run, and not the round before.
    let resume = format!(
        r#"mkdir -p {SCRATCH}/runs && ln -s "$PWD"/reports/runs/* {SCRATCH}/runs &&
        exec "$0" m.toml --resume --reports {SCRATCH} 2>&1"#
    );
    let mut contender = script(folder, &resume, format!("nothing left to do; {cases} kept"));
    contender.command.arg(env!("CARGO_BIN_EXE_xrun"));
    contender
}
