//! The command as it was typed, and its one run.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use indexmap::{IndexMap, IndexSet};
use tempfile::TempDir;

use crate::error::Error;
use crate::execute::{Attempt, StartFailure, supervise_into};
use crate::measure::each_line;
use crate::paths::quoted;

pub struct TypedCommand<'a> {
    pub env: IndexMap<&'a str, &'a str>,
    pub program: &'a str,
    pub args: &'a [String],
}

pub struct TrialRun {
    pub attempt: Attempt,
    /// stdout and then stderr, as patterns will see them.
    pub output: String,
    /// The files that the command names and that it changed.
    pub written: Vec<PathBuf>,
    _folder: TempDir,
}

impl<'a> TypedCommand<'a> {
    pub fn parse(words: &'a [String]) -> Result<Self, Error> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let env = words.iter().map_while(|word| word.split_once('='));
        let env = Vec::from_iter(env.take_while(|(name, _)| is_name(name)));
        match &words[env.len()..] {
            [program, args @ ..] => Ok(Self { env: env.into_iter().collect(), program, args }),
            [] => Err(Error::Usage("the command sets variables but names no program".to_owned())),
        }
    }

    /// `train.toml` for `python3 train.py` and for `./train`.
    pub fn manifest_name(&self) -> String {
        let script = self.args.iter().map(Path::new).find(|path| {
            let is_script = |end| ["py", "sh", "jl", "js", "R", "rb", "pl", "lua"].contains(&end);
            path.extension().and_then(|end| end.to_str()).is_some_and(is_script)
        });
        let stem = script.unwrap_or(Path::new(self.program)).file_stem().unwrap_or_default();
        format!("{}.toml", stem.to_string_lossy())
    }

    /// Runs it as a case would be run, and shows its output on stderr.
    pub fn run(&self) -> Result<TrialRun, Error> {
        let earlier = self.named_files();
        let folder = tempfile::tempdir()?;
        let logs = Attempt::logs_in(folder.path());
        let mut command = Command::new(self.program);
        command.args(self.args).stdin(Stdio::null()).env("PYTHONUNBUFFERED", "1").envs(&self.env);
        logs.iter().try_for_each(|log| File::create(log).map(drop))?;

        let mut followed = [File::open(&logs[0])?, File::open(&logs[1])?];
        let mut echo = || {
            for log in &mut followed {
                let _ = io::copy(log, &mut io::stderr());
            }
            None
        };
        let (ending, usage) =
            supervise_into(command, &logs, &mut echo).map_err(|error| self.not_started(&error))?;
        echo();

        let mut output = String::new();
        for log in logs {
            each_line(BufReader::new(File::open(log)?), |line| output.extend([line, "\n"]))?;
        }
        let attempt =
            Attempt { dir: folder.path().to_owned(), ending, usage, ..Attempt::default() };
        let written = self.named_files().into_iter().filter(|file| !earlier.contains(file));
        let written = written.map(|(path, _)| path.to_owned()).collect();
        Ok(TrialRun { attempt, output, written, _folder: folder })
    }

    /// As in `--out FILE`, `--out=FILE` and a shell's `>FILE`, with when each last changed.
    fn named_files(&self) -> IndexSet<(&Path, SystemTime)> {
        let words = self.args.iter().flat_map(|arg| {
            let value = arg.split_once('=').map_or(&**arg, |(_, value)| value);
            [arg, value].into_iter().chain(arg.split([' ', '=', '>', ';']))
        });
        let files = words.map(Path::new).filter_map(|path| {
            Some((path, path.metadata().ok().filter(|it| it.is_file())?.modified().ok()?))
        });
        files.filter(|(path, _)| !path.starts_with("/dev")).collect()
    }

    fn not_started(&self, error: &io::Error) -> Error {
        let program = quoted(self.program);
        let path = Some(self.program).filter(|it| it.contains('/'));
        let path = path.and_then(|it| std::path::absolute(it).ok()).unwrap_or(self.program.into());
        let help = match StartFailure::of(&path, Path::new("."), error) {
            StartFailure::OnlyInCwd => {
                format!("it is not on PATH; write ./{program}, or put its interpreter before it")
            }
            _ if path.is_file() => {
                "put its interpreter before it, or check its mode and #! line".into()
            }
            _ if self.program.contains(' ') => {
                format!("leave out the quotes, or for a shell: xrun init -- sh -c {program}")
            }
            _ if path.is_absolute() => "check the path".to_owned(),
            _ => format!("it is not on PATH ({})", std::env::var("PATH").unwrap_or_default()),
        };
        Error::usage(format!("cannot run {program}: {error}"), help)
    }
}
