//! A scratch git repository, whose commits differ in how much work one program does.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::Instant;

const SECONDS: f64 = 0.2;

pub struct Project {
    folder: tempfile::TempDir,
    /// Those that take `SECONDS`.
    steps: f64,
}

impl Project {
    pub fn new() -> Self {
        let mut project = Self { folder: tempfile::tempdir().unwrap(), steps: 2e7 };
        let program = project.folder.path().join("program");
        project.write("program.rs", include_str!("program.rs"));
        project.succeed(Command::new("rustc").args(["-O", "-Cstrip=symbols", "program.rs"]));
        project.set_work(1.0);
        let time = |_| {
            let start = Instant::now();
            project.succeed(&mut Command::new(&program));
            start.elapsed().as_secs_f64()
        };
        project.steps *= SECONDS / (0..9).map(time).fold(f64::MAX, f64::min);
        let manifest = "run.command = './program'\nmetrics.wall_time.better = 'lower'\n";
        project.write("bench.toml", manifest);
        project.git(&["init"]);
        project.commit(1.0, "start");
        project.git(&["tag", "start"]);
        project
    }

    pub fn set_work(&self, factor: f64) {
        self.write("steps", &format!("{:.0}", self.steps * factor));
    }

    pub fn commit(&self, factor: f64, subject: &str) {
        self.set_work(factor);
        self.git(&["add", "."]);
        self.git(&["commit", "--allow-empty", "-m", subject]);
    }

    pub fn git(&self, args: &[&str]) {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=xrun", "-c", "user.email=xrun@example.org"]);
        self.succeed(git.args(args).env("GIT_CONFIG_GLOBAL", "/dev/null"));
    }

    pub fn xrun(&self, args: &[&str]) -> Output {
        let built = || PathBuf::from(env!("CARGO_BIN_EXE_xrun"));
        let xrun = std::env::var_os("XRUN").map_or_else(built, PathBuf::from);
        let mut xrun = Command::new(std::path::absolute(xrun).unwrap());
        xrun.args(args).current_dir(&self.folder).output().unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn succeed(&self, command: &mut Command) {
        let ended = command.current_dir(&self.folder).output().unwrap();
        assert!(ended.status.success(), "{command:?}: {ended:?}");
    }
}
