//! Making a recipe into a process, and saying why that could not be done.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::pool::Lease;
use super::program::{StartFailure, find_on_path, has_bad_shebang};
use super::{containers, linux, locks};
use crate::paths::shown;
use crate::plan::{Invocation, Occasion, Recipe};

/// Runs `program` for the attempt whose folder is `dir`, with the variable that marks its processes.
pub(super) fn of(
    recipe: &Recipe,
    program: &Path,
    forwarder: &[OsString],
    lease: &Lease,
    dir: &Path,
    (mark, place): (&str, &Path),
) -> io::Result<Command> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut added = vec![(mark.to_owned(), text(place))];
    if recipe.env.iter().all(|(name, _)| *name != "PYTHONUNBUFFERED") {
        added.push(("PYTHONUNBUFFERED".to_owned(), "1".to_owned()));
    }
    // A container inherits nothing, so it has to be told what Slurm has chosen.
    let gpus = match &recipe.container {
        Some(container) if container.has_gpus => lease.own_gpus().map_err(io::Error::other)?,
        _ => lease.gpus().to_vec(),
    };
    if !gpus.is_empty() {
        // Ranks on other hosts would get it too, and find none of these GPUs.
        if recipe.launch.as_ref().is_none_or(|launch| launch.launcher.hosts.is_none()) {
            added.push(("CUDA_VISIBLE_DEVICES".to_owned(), gpus.join(",")));
        }
        // An xrun inside the case leases these GPUs anew, and must not wait for our locks.
        added.push((locks::FOLDER_VARIABLE.to_owned(), text(dir)));
    }
    let occasion = Occasion { gpus, label: containers::label(place) };
    let Invocation { env, words } = recipe.invocation(program, &added, &occasion, forwarder);
    // Slurm's choice of GPUs may differ from node to node, and is left to srun.
    added.retain(|(name, _)| name != "CUDA_VISIBLE_DEVICES" || !lease.is_from_slurm());

    let cwd = recipe.container.as_ref().map_or(&recipe.cwd, |container| &container.root);
    // The system would search PATH by trying to start each candidate, which is slower.
    let found = (recipe.launch.is_none() && recipe.container.is_none())
        .then(|| find_on_path(search_path(recipe).as_ref(), cwd, program));
    let mut command =
        Command::new(found.flatten().map_or_else(|| started(recipe, program).into(), |it| it.0));
    // Called by its whole path, Open MPI would put its own folder first on the ranks' PATH.
    command.arg0(&words[0]).args(&words[1..]);
    command.current_dir(cwd);
    command.stdin(Stdio::null());
    command.envs(recipe.inherited.iter().cloned()).envs(env).envs(added).env(mark, place);
    if let Some(cpus) = lease.pinned_cpus(recipe) {
        linux::pin(&mut command, cpus);
    }
    Ok(command)
}

/// The file that xrun itself starts.
fn started<'a>(recipe: &'a Recipe, program: &'a Path) -> &'a Path {
    match (&recipe.launch, &recipe.container) {
        (Some(launch), _) => &launch.launcher.path,
        (None, Some(container)) => Path::new(container.runtime.engine.program()),
        (None, None) => program,
    }
}

/// Why not to try. A launcher or an engine would report it as an exit code, which `exit` might allow.
pub(super) fn preflight(recipe: &Recipe, table: &str, program: &Path) -> Option<String> {
    if let Some(objection) =
        recipe.launch.as_ref().and_then(|launch| launch.objection(&recipe.args))
    {
        return Some(format!("cannot run {}: {objection}", shown(program)));
    }
    if let Some(container) = &recipe.container {
        let missing = container.mounts.iter().find(|mount| !mount.source.exists())?;
        return Some(format!("cannot bind {}: there is no such file", shown(&missing.source)));
    }
    let error = recipe.launch.as_ref().and_then(|_| could_start(recipe, program).err())?;
    Some(cause(recipe, table, program, &error))
}

fn search_path(recipe: &Recipe) -> String {
    recipe.own_path().cloned().or_else(|| std::env::var("PATH").ok()).unwrap_or_default()
}

/// Fails as starting the program directly would.
fn could_start(recipe: &Recipe, program: &Path) -> io::Result<()> {
    match find_on_path(search_path(recipe).as_ref(), &recipe.cwd, program) {
        Some((path, _)) if recipe.cwd.is_dir() && !has_bad_shebang(&path, &recipe.cwd) => Ok(()),
        None if program.is_absolute() && program.exists() => {
            Err(io::ErrorKind::PermissionDenied.into())
        }
        _ => Err(io::ErrorKind::NotFound.into()),
    }
}

/// `table` is where the manifest describes the recipe.
pub(super) fn why_not_started(
    recipe: &Recipe,
    table: &str,
    program: &Path,
    error: &io::Error,
) -> String {
    match started(recipe, program) {
        started if recipe.container.is_some() => format!("cannot run {}: {error}", shown(started)),
        started => cause(recipe, table, started, error),
    }
}

fn cause(recipe: &Recipe, table: &str, program: &Path, error: &io::Error) -> String {
    let name = shown(program);
    if !recipe.cwd.is_dir() {
        return format!("cannot run {name}: {table}.cwd, {}, is not a folder", shown(&recipe.cwd));
    }
    let cause = match StartFailure::of(program, &recipe.cwd, error) {
        StartFailure::Crlf => "its #! line ends in CRLF; save it with LF line ends".to_owned(),
        StartFailure::NotExecutable => "it is not executable; try chmod +x".to_owned(),
        StartFailure::NoInterpreter => "the interpreter on its #! line is missing".to_owned(),
        StartFailure::NoSuchFile => "there is no such file".to_owned(),
        StartFailure::OnlyInCwd if !name.contains(' ') => {
            format!("it is not on PATH; did you mean ./{name}?")
        }
        StartFailure::OnlyInCwd | StartFailure::Spaces => {
            format!("no shell is involved, so its arguments go in {table}.args")
        }
        StartFailure::NotOnPath => format!("it is not on PATH ({})", search_path(recipe)),
        StartFailure::Other => error.to_string(),
    };
    format!("cannot run {name}: {cause}")
}
