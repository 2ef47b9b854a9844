//! Each piece of work, written out for xrun, for the shell and for lit.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use crate::timing::{Contender, SCRATCH};
use crate::{inputs, stored};

const LOG_BYTES: usize = 200_000_000;
/// `seq` prints 500 MB up to here.
const LAST_NUMBER: usize = 56_790_123;
const RESULT: &str = "finished at 812.5 images/sec";
const GREP: &str = "grep -E 'finished at [0-9.]+ images/sec'";
const CHECKS: &str = "
[[expect]]
regex = 'finished at \\S+'

[metrics.throughput]
regex = '{{ number }} images/sec'
";

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Run(usize),
    List(usize),
    /// One case prints a training log, which must not hold this many further patterns.
    Log {
        forbidden: usize,
    },
    /// One case prints as much again, with no line end.
    Line,
    /// One case prints 500 MB and has no checks. In the shell, the program writes to a file.
    Flood(Printer),
    JsonLines,
    Golden {
        is_within: bool,
    },
    AllToAll(usize),
    /// So many cases share 10,000 attempts of `true`, which are stored or else have to be made.
    Attempts {
        cases: usize,
        are_stored: bool,
    },
    /// These arguments over 50 runs of 10,000 cases, and text that they must print.
    Stored(&'static [&'static str], &'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Printer {
    /// It works out what it prints, as most programs do, only faster.
    Seq,
    /// It does nothing but write.
    Dd,
}

pub struct Field {
    pub xrun: Contender,
    pub shell: Option<Contender>,
    pub lit: Option<Contender>,
}

impl Work {
    pub fn tenth(self) -> Self {
        match self {
            Self::Run(cases) => Self::Run(cases / 10),
            Self::List(cases) => Self::List(cases / 10),
            Self::AllToAll(cases) => Self::AllToAll(cases / 10),
            _ => self,
        }
    }

    pub fn afresh(self) -> Option<Self> {
        let Self::Attempts { cases, .. } = self else { return None };
        Some(Self::Attempts { cases, are_stored: false })
    }

    pub fn prepare(self, folder: &Path) -> Field {
        fs::write(folder.join("xrun.toml"), "").unwrap();
        let alone = |xrun| Field { xrun, shell: None, lit: None };
        match self {
            Self::Run(cases) => {
                write_echoes(folder, cases);
                let pipeline = format!("seq {cases} | xargs -P2 -n1 echo {RESULT} | {GREP}");
                Field {
                    xrun: xrun(folder, &["m.toml", "-j2"], format!("{cases} passed")),
                    shell: Some(script(folder, &pipeline, format!("{RESULT} {cases}\n"))),
                    lit: Some(lit(folder, &["-j2"], format!("Passed: {cases} "))),
                }
            }
            Self::List(cases) => {
                write_echoes(folder, cases);
                Field {
                    xrun: xrun(folder, &["list", "m.toml"], format!("{RESULT}' {cases}")),
                    shell: None,
                    lit: Some(lit(folder, &["--show-tests"], format!(" {cases}.test"))),
                }
            }
            Self::Log { forbidden } => printing(folder, '\n', forbidden),
            // grep takes many seconds over one long line from a pipe, which makes it no fair peer.
            Self::Line => alone(printing(folder, ' ', 0).xrun),
            Self::Flood(printer) => flood(folder, printer),
            Self::Stored(arguments, proof) => alone(stored::reading(folder, arguments, proof)),
            Self::Attempts { cases, are_stored } => {
                alone(stored::attempts(folder, cases, are_stored))
            }
            Self::JsonLines => alone(inputs::json_lines(folder)),
            Self::Golden { is_within } => alone(inputs::golden(folder, is_within)),
            Self::AllToAll(cases) => alone(inputs::all_to_all(folder, cases)),
        }
    }
}

fn write_echoes(folder: &Path, cases: usize) {
    let numbers = Vec::from_iter(1..=cases);
    let run = format!("[run]\ncommand = 'echo'\nargs = ['{RESULT}', '{{{{ n }}}}']");
    fs::write(folder.join("m.toml"), format!("params.n = {numbers:?}\n{run}{CHECKS}")).unwrap();
    write_lit_suite(folder, numbers.iter().map(|n| format!("/bin/echo {RESULT} {n} | {GREP}")));
}

fn printing(folder: &Path, separator: char, forbidden: usize) -> Field {
    let mut log = BufWriter::new(File::create(folder.join("log")).unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let (mut step, mut written) = (0, 0);
    while written < LOG_BYTES {
        let (loss, time) = (random.f64(), 40.0 + random.f64());
        let line = format!("step {step}: loss {loss:.6}, lr 1e-3, took {time:.2} ms{separator}");
        log.write_all(line.as_bytes()).unwrap();
        (step, written) = (step + 1, written + line.len());
    }
    writeln!(log, "{RESULT}").unwrap();
    log.into_inner().unwrap().sync_all().unwrap();

    let faults = [
        "Traceback",
        "out of memory",
        "loss nan",
        r"rank \d+ died",
        "(?i)warning",
        "NCCL|CUDA",
        "Killed",
        r"\bError\b",
    ];
    let faults = faults[..forbidden].iter();
    let faults = String::from_iter(
        faults.map(|fault| format!("[[expect]]\nregex = '{fault}'\ncount = 0\n")),
    );
    let manifest = format!("[run]\ncommand = 'cat'\nargs = ['log']{CHECKS}{faults}");
    let pipeline = format!("cat log | {GREP} -c");
    write_lit_suite(folder, [pipeline.clone()]);
    Field {
        xrun: xrun_on(folder, &manifest, "812.5"),
        shell: Some(script(folder, &pipeline, "1\n".to_owned())),
        lit: Some(lit(folder, &[], "Passed: 1 ".to_owned())),
    }
}

fn flood(folder: &Path, printer: Printer) -> Field {
    let program = match printer {
        Printer::Seq => format!("seq {LAST_NUMBER}"),
        Printer::Dd => "dd if=/dev/zero bs=131072 count=3815".to_owned(),
    };
    let manifest = format!("run = {{ command = 'sh', args = ['-c', '{program}'] }}");
    let direct = format!("mkdir {SCRATCH} && {program} > {SCRATCH}/stdout && echo written");
    Field {
        xrun: xrun_on(folder, &manifest, "1 passed"),
        shell: Some(script(folder, &direct, "written".to_owned())),
        lit: None,
    }
}

fn write_lit_suite(folder: &Path, commands: impl IntoIterator<Item = String>) {
    let suite = folder.join("suite");
    fs::create_dir(&suite).unwrap();
    let config = format!(
        "import lit.formats
config.name = 'speed'
config.suffixes = ['.test']
config.test_format = lit.formats.ShTest()
config.test_exec_root = {folder:?}
"
    );
    fs::write(suite.join("lit.cfg"), config).unwrap();
    for (index, command) in commands.into_iter().enumerate() {
        fs::write(suite.join(format!("{}.test", index + 1)), format!("RUN: {command}\n")).unwrap();
    }
}

/// Runs this manifest, and keeps nothing of the run.
pub fn xrun_on(folder: &Path, manifest: &str, proof: &str) -> Contender {
    fs::write(folder.join("m.toml"), manifest).unwrap();
    xrun(folder, &["m.toml", "--reports", SCRATCH], proof.to_owned())
}

pub fn xrun(folder: &Path, arguments: &[&str], proof: String) -> Contender {
    contender(folder, env!("CARGO_BIN_EXE_xrun"), arguments, proof)
}

pub fn script(folder: &Path, script: &str, proof: String) -> Contender {
    contender(folder, "sh", &["-c", script], proof)
}

fn lit(folder: &Path, arguments: &[&str], proof: String) -> Contender {
    contender(folder, "lit", &[arguments, &["suite"]].concat(), proof)
}

fn contender(folder: &Path, program: &str, arguments: &[&str], proof: String) -> Contender {
    let mut command = Command::new(program);
    // Cargo's library path would slow the start of every program.
    command.args(arguments).env_remove("LD_LIBRARY_PATH");
    Contender { command, folder: folder.to_owned(), proof, code: 0 }
}
