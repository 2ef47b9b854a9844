//! A temporary folder of manifests, and what xrun says when it is run there.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// The Slurm that `.ci/slurm start` runs.
pub const SLURM_CONF: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/slurm/slurm.conf");

pub struct Project {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { root: folder.path().canonicalize().unwrap(), _folder: folder }
            .and("xrun.toml", "# the root\n")
    }

    /// With one manifest, `m.toml`.
    pub fn with(manifest: &str) -> Self {
        Self::new().and("m.toml", manifest)
    }

    /// With `m.toml`, which says `rest` and runs `script` in sh.
    pub fn running(script: &str, rest: &str) -> Self {
        Self::with(&sh(script, rest))
    }

    /// With `m.toml`, which says `rest` and prints the file `output`.
    pub fn printing(output: impl AsRef<[u8]>, rest: &str) -> Self {
        Self::running("cat output", rest).and("output", output)
    }

    /// With one more file.
    pub fn and(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(path, contents);
        self
    }

    /// With more keys in the `[run]` that ends `m.toml`.
    pub fn and_run(self, keys: &str) -> Self {
        self.write("m.toml", self.read("m.toml") + keys);
        self
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    /// Another process writes it: a file that this one has open for writing while a test beside
    /// it forks cannot be executed.
    pub fn write_program(&self, path: &str, script: &str) {
        self.write("program.txt", format!("#!/bin/sh\n{script}\n"));
        self.copy(self.path("program.txt"), path);
    }

    pub fn copy(&self, program: PathBuf, path: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        assert!(Command::new("cp").arg(program).arg(self.path(path)).status().unwrap().success());
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn read_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    /// The words that programs have added to the file `log` since this was last asked.
    pub fn take_log(&self) -> String {
        let log = if self.has("log") { self.read("log") } else { String::new() };
        self.write("log", "");
        Vec::from_iter(log.split_whitespace()).join(" ")
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        assert!(self.read(path).contains(old), "{}", self.read(path));
        self.write(path, self.read(path).replace(old, new));
    }

    /// xrun with these arguments, split as a shell would, on a machine without GPUs.
    pub fn command(&self, arguments: &str) -> Command {
        // A `.` or an empty entry would put the project's own files on PATH.
        let path = std::env::var_os("PATH").unwrap();
        let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        let mut command = Command::new(env!("CARGO_BIN_EXE_xrun"));
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(&self.root)
            .env("PATH", std::env::join_paths(folders).unwrap())
            .env("CUDA_VISIBLE_DEVICES", "")
            .env_remove("XRUN_LAUNCHER");
        command
    }

    pub fn xrun(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// With nothing on PATH but this folder of the project.
    pub fn xrun_on_path(&self, arguments: &str, folder: &str) -> Run {
        Run::of(self.command(arguments).env("PATH", self.path(folder)))
    }

    /// Starts xrun, and returns once one of its programs has made `file`.
    #[track_caller]
    pub fn start_until(&self, arguments: &str, file: &str) -> Child {
        let xrun = start(&mut self.command(arguments));
        wait_until(|| self.has(file));
        xrun
    }

    /// Runs a script in the root, where `$0` is xrun.
    pub fn shell(&self, script: &str) -> Run {
        let mut sh = Command::new("sh");
        sh.args(["-c", script, env!("CARGO_BIN_EXE_xrun")]).current_dir(&self.root);
        Run::of(sh.env("CUDA_VISIBLE_DEVICES", "").env("GIT_CONFIG_GLOBAL", "/dev/null"))
    }

    pub fn run(&self) -> Run {
        self.xrun("m.toml")
    }

    /// The `cases` of the JSON report.
    pub fn cases(&self, arguments: &str) -> Vec<Value> {
        self.xrun(&format!("{arguments} --format json")).cases()
    }

    /// One field of every case.
    pub fn each(&self, arguments: &str, field: &str) -> Vec<Value> {
        self.xrun(&format!("{arguments} --format json")).each(field)
    }

    /// What each case printed.
    pub fn outputs(&self, arguments: &str) -> Vec<String> {
        self.xrun(&format!("{arguments} --format json")).outputs()
    }
}

/// A manifest that says `rest` and runs `script` in sh. `[run]` comes last, so keys can be added to it.
pub fn sh(script: &str, rest: &str) -> String {
    format!("{rest}\n[run]\ncommand = 'sh'\nargs = ['-c', '''{script}\n''']\n")
}

pub fn stdout_of(case: &Value) -> String {
    fs::read_to_string(format!("{}/stdout", case["dir"].as_str().unwrap())).unwrap()
}

pub fn value(case: &Value, metric: &str) -> Option<f64> {
    case["metrics"][metric]["value"].as_f64()
}

/// Builds a Rust file as a `bin` or a `cdylib`.
pub fn compile(source: impl AsRef<Path>, kind: &str, output: &Path) {
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type", kind, "-o"]).arg(output).arg(source.as_ref());
    Run::of(&mut rustc).exits(0);
}

pub fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn end(child: Child) -> Run {
    Run::from_output(child.wait_with_output().unwrap())
}

pub fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[track_caller]
pub fn signal(child: &Child, name: &str) {
    Run::of(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())])).exits(0);
}

#[track_caller]
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came about");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        Self::from_output(command.output().unwrap())
    }

    fn from_output(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stderr, self.stdout);
        self
    }

    /// The report holds `text`.
    #[track_caller]
    pub fn reports(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }

    /// stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn fails_with(self, report: &str) -> Self {
        self.exits(1).reports(report)
    }

    #[track_caller]
    pub fn refuses(self, error: &str) -> Self {
        self.exits(2).says(error)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn cases(&self) -> Vec<Value> {
        self.json()["cases"].as_array().unwrap().clone()
    }

    pub fn each(&self, field: &str) -> Vec<Value> {
        self.cases().iter().map(|case| case[field].clone()).collect()
    }

    pub fn outputs(&self) -> Vec<String> {
        self.cases().iter().map(stdout_of).collect()
    }
}
