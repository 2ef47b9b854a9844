//! Finding the program of a case, and building it first if it is an `app`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ending::Ending;
use super::process::supervise;
use crate::manifest::{Manifest, Program};
use crate::paths::shown;
use crate::plan::Case;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("cannot run cargo: {0}")]
    Cargo(#[from] io::Error),
    #[error(
        "cargo could not build {apps} in {workspace}\n  help: see its messages above; --no-build takes apps from beside xrun or from PATH"
    )]
    Failed { apps: String, workspace: String },
}

/// The binaries for the apps of a run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Apps(Vec<App>);

#[derive(Clone, Serialize, Deserialize)]
struct App {
    /// That of the manifest which names it.
    folder: PathBuf,
    name: String,
    path: PathBuf,
}

impl Apps {
    /// Builds the apps of all cases that will run, with one call of cargo for each workspace.
    pub fn prepare(cases: &[Case], may_build: bool) -> Result<Self, BuildError> {
        Self::find(cases, may_build, None)
    }

    /// The same for cases in a checkout, which shares no workspace or build with the working tree.
    pub fn prepare_in(checkout: &Path, cases: &[Case]) -> Result<Self, BuildError> {
        Self::find(cases, true, Some(checkout))
    }

    fn find(cases: &[Case], may_build: bool, checkout: Option<&Path>) -> Result<Self, BuildError> {
        let running = cases.iter().filter(|case| case.skip.is_none());
        let wanted = BTreeSet::from_iter(
            running.flat_map(|case| case.apps.iter().map(|app| (&*case.manifest().folder, &**app))),
        );
        let cargo = if may_build && !wanted.is_empty() { which::which("cargo").ok() } else { None };

        let app =
            |(dir, name): (&Path, &str), path| App { folder: dir.into(), name: name.into(), path };
        let mut found = Vec::new();
        let mut builds = BTreeMap::<_, Vec<_>>::new();
        for key @ (folder, name) in wanted {
            match cargo.as_ref().zip(workspace_above(folder, checkout)) {
                Some(build) => builds.entry(build).or_default().push(key),
                // The installed one may be today's.
                None if checkout.is_some() => {}
                None => found.extend(installed(name).map(|path| app(key, path))),
            }
        }
        for ((cargo, workspace), keys) in builds {
            let inherited = || std::env::var_os("CARGO_TARGET_DIR").filter(|it| !it.is_empty());
            let target =
                checkout.map(|_| workspace.join("target")).or_else(|| inherited().map(Into::into));
            let built =
                build(cargo, workspace, target, keys.iter().map(|(_, app)| *app).collect())?;
            found.extend(keys.iter().filter_map(|&key| Some(app(key, built.get(key.1)?.clone()))));
        }
        Ok(Self(found))
    }

    /// What to start, or why there is nothing.
    pub fn locate(&self, manifest: &Manifest, program: &Program) -> Result<PathBuf, String> {
        let name = match program {
            Program::Command(command) => return Ok(command.into()),
            Program::App(name) => name,
        };
        let app = self.0.iter().find(|app| app.name == *name && app.folder == manifest.folder);
        let absent =
            || format!("the app {name} was not built, and is neither beside xrun nor on PATH");
        app.map(|app| app.path.clone()).ok_or_else(absent)
    }
}

/// The nearest folder whose Cargo.toml declares a workspace, else the nearest with a package.
fn workspace_above<'a>(folder: &'a Path, top: Option<&Path>) -> Option<&'a Path> {
    let folders = folder.ancestors().filter(|folder| top.is_none_or(|top| folder.starts_with(top)));
    let mut packages = folders.filter(|folder| folder.join("Cargo.toml").is_file());
    let is_workspace = |folder: &&Path| {
        let text = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
        text.parse::<toml::Table>().is_ok_and(|cargo| cargo.contains_key("workspace"))
    };
    packages.clone().find(is_workspace).or_else(|| packages.next())
}

/// The app as it is found without cargo.
pub fn installed(app: &str) -> Option<PathBuf> {
    let beside_xrun = std::env::current_exe().ok().map(|xrun| xrun.with_file_name(app));
    let on_path = || std::path::absolute(which::which(app).ok()?).ok();
    beside_xrun.filter(|path| path.is_file()).or_else(on_path)
}

/// The part of a line of cargo's JSON that names a finished binary.
#[derive(Deserialize)]
struct Artifact {
    target: Target,
    executable: PathBuf,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

fn build(
    cargo: &Path,
    workspace: &Path,
    target: Option<PathBuf>,
    apps: BTreeSet<&str>,
) -> Result<HashMap<String, PathBuf>, BuildError> {
    let mut messages = tempfile::tempfile()?;
    let mut command = Command::new(cargo);
    command.args(["build", "--release", "--workspace", "--message-format=json-render-diagnostics"]);
    command.args(apps.iter().map(|app| format!("--bin={app}")));
    // In the workspace, its own toolchain file and cargo settings apply.
    command.current_dir(workspace).stdin(Stdio::null()).stdout(messages.try_clone()?);
    if let Some(target) = target {
        command.env("CARGO_TARGET_DIR", std::path::absolute(target)?);
    }
    let (ending, _) = supervise(&mut command, Duration::MAX, || None)?;
    if !matches!(ending, Ending::Exited(0) | Ending::Interrupted) {
        let apps = Vec::from_iter(apps).join(", ");
        return Err(BuildError::Failed { apps, workspace: shown(workspace) });
    }
    messages.rewind()?;
    let lines = BufReader::new(messages).lines().map_while(Result::ok);
    let artifacts = lines.filter_map(|line| serde_json::from_str::<Artifact>(&line).ok());
    Ok(artifacts.map(|artifact| (artifact.target.name, artifact.executable)).collect())
}
