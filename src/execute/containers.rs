//! Finding a container engine that has an image, and removing the containers that it leaves.

use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rustix::process::{getegid, geteuid, getgroups};
use sha2::{Digest, Sha256};

use super::ending::Ending;
use super::process::short_call;
use crate::manifest::{ContainerEngine, ExpectedExit};
use crate::output::warn;
use crate::paths::{quoted, shown};
use crate::plan::{Image, LABEL, Owner, Recipe, Request, Runtime};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// The first engine that is installed and has the image. The error is the unmet need.
pub fn find_runtime(request: &Request) -> Result<Runtime, String> {
    let (image, engines) = (&request.image, request.engines());
    let installed = engines.iter().filter(|engine| which::which(engine.program()).is_ok());
    let mut problems = Vec::new();
    for &engine in installed {
        match identify(engine, image) {
            Ok(id) => {
                // Root in its containers is the user outside, and any other id a stranger.
                let owner = if is_rootless_docker(engine) { Owner::default() } else { this_user() };
                return Ok(Runtime { image: image.clone(), engine, image_id: Some(id), owner });
            }
            Err(problem) => problems.push(problem),
        }
    }
    problems.dedup();
    if problems.is_empty() {
        let names = Vec::from_iter(engines.iter().map(|engine| engine.program())).join(" or ");
        problems.push(format!("no {names} found to run {}", image.short_name()));
        if let (Image::Name(name), None) = (image, request.engine) {
            problems
                .push(format!("for Apptainer, {}", conversion(ContainerEngine::Apptainer, name)));
        }
    }
    Err(problems.join("; "))
}

/// Stands for one that has not been looked for or not been found, so that a command can be shown.
pub fn assumed_runtime(request: &Request) -> Runtime {
    let (image, engine) = (request.image.clone(), request.engines()[0]);
    let image_id = match &image {
        Image::Path(_) => identify(ContainerEngine::Apptainer, &image).ok(),
        Image::Name(_) => None,
    };
    Runtime { image, engine, image_id, owner: this_user() }
}

fn this_user() -> Owner {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let groups = getgroups().into_iter().flatten().map(|other| other.as_raw());
    Owner { user, group, other_groups: groups.filter(|&other| other != group).collect() }
}

fn is_rootless_docker(engine: ContainerEngine) -> bool {
    engine == ContainerEngine::Docker
        && ask(engine, &["info", "--format={{.SecurityOptions}}"])
            .is_ok_and(|options| options.contains("name=rootless"))
}

/// Never pulls the image: that would be timed, and every rank would do it.
fn identify(engine: ContainerEngine, image: &Image) -> Result<String, String> {
    match (image, engine.is_oci()) {
        (Image::Path(path), false) => match path.metadata() {
            Ok(file) => {
                Ok(format!("{} bytes at {}.{:09}", file.len(), file.mtime(), file.mtime_nsec()))
            }
            Err(_) => Err(format!("image {} not found", shown(path))),
        },
        (Image::Path(path), true) => {
            Err(format!("{engine} takes an image by its name, but {} is a path", shown(path)))
        }
        (Image::Name(name), false) => {
            Err(format!("{engine} takes an image by its path; {}", conversion(engine, name)))
        }
        (Image::Name(name), true) => ask(engine, &["image", "inspect", "--format={{.Id}}", name])
            .map_err(|said| {
                let is_unknown = |text| said.to_lowercase().contains(text);
                match ["image not known", "no such image"].into_iter().any(is_unknown) {
                    true => format!("image {name} not found; try `{engine} pull {}`", quoted(name)),
                    false => format!("{engine} cannot find the image {name}: {said}"),
                }
            }),
    }
}

fn conversion(engine: ContainerEngine, name: &str) -> String {
    let address = if name.contains("://") { name.to_owned() } else { format!("docker://{name}") };
    format!("make a file with `{engine} pull image.sif {}` and name that", quoted(&address))
}

/// The label of the containers whose processes bear this mark.
pub(super) fn label(mark: &Path) -> String {
    format!("{:.16x}", Sha256::digest(mark.as_os_str().as_encoded_bytes()))
}

/// Removes those of a program that has ended. Killing the client of Podman or Docker would not.
pub(super) fn remove_containers(recipe: &Recipe, mark: &Path) {
    if let Some(container) = &recipe.container {
        remove_labelled(container.runtime.engine, &label(mark));
    }
}

pub(super) fn remove_labelled(engine: ContainerEngine, label: &str) {
    if !engine.is_oci() {
        return;
    }
    let filter = format!("--filter=label={LABEL}={label}");
    let left = || ask(engine, &["ps", "--all", "--quiet", &filter]);
    let remove = |ids: String| {
        if ids.is_empty() {
            return Ok(ids);
        }
        let words = Vec::from_iter(["rm", "--force"].into_iter().chain(ids.lines()));
        // This fails for one that was just removing itself.
        ask(engine, &words).or_else(|said| if left()?.is_empty() { Ok(said) } else { Err(said) })
    };
    if let Err(said) = left().and_then(remove) {
        warn(format_args!("a container may be left; see `{engine} ps {filter}`: {said}"));
    }
}

/// Engines report a signal, and their own failure, as exit codes, which "nonzero" must not pass.
pub(super) fn program_ending(recipe: &Recipe, ending: Ending) -> Ending {
    let (Some(container), Ending::Exited(code)) = (&recipe.container, &ending) else {
        return ending;
    };
    let (engine, code) = (container.runtime.engine, *code);
    let takes_any = matches!(recipe.exit, ExpectedExit::Nonzero);
    match (engine.is_oci(), code) {
        (true, 125..=127) | (false, 255) if takes_any => Ending::NotStarted(format!(
            "got {code}, by which {engine} says that the program did not start; if it is the program's own code, list it in run.exit"
        )),
        (true, 129..=159) if takes_any || !recipe.exit.allows(code) => {
            Ending::Signalled(code - 128)
        }
        _ => ending,
    }
}

/// What the engine prints, or else the last line of its complaint.
fn ask(engine: ContainerEngine, words: &[&str]) -> Result<String, String> {
    let run = || {
        // Files, as a pipe would stay open for as long as any helper that the engine leaves running.
        let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let call = short_call(engine.program(), words).stdin_null();
        let child =
            call.stdout_file(stdout.try_clone()?).stderr_file(stderr.try_clone()?).start()?;
        let Some(output) = child.wait_timeout(ANSWER_TIMEOUT)? else {
            child.kill()?;
            child.wait()?;
            return Err(io::ErrorKind::TimedOut.into());
        };
        let (status, mut text) = (output.status, String::new());
        let log = if status.success() { &mut stdout } else { &mut stderr };
        log.rewind()?;
        log.read_to_string(&mut text)?;
        let complaint = || text.trim().lines().last().map_or(status.to_string(), str::to_owned);
        io::Result::Ok(if status.success() { Ok(text.trim().to_owned()) } else { Err(complaint()) })
    };
    run().unwrap_or_else(|error| Err(error.to_string()))
}
