//! `xrun doctor`: what this machine has, and what to install for what it lacks.

mod readiness;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use indexmap::IndexMap;
use xrun_cuda_libraries::Libraries;

use crate::error::{Error, Exit};
use crate::execute::{Machine, find_launcher, signals};
use crate::manifest::{self, ContainerEngine, Settings};
use crate::output::print;
use crate::plan::LauncherKind;

const TOOLS: [(&str, &str); 2] = [
    ("cargo", "manifests with `app` are built with it: install Rust from https://rustup.rs"),
    ("git", "runs record their commit with it: install your system's package `git`"),
];

#[derive(clap::Args)]
pub struct Options {
    /// Manifests, or folders that hold them [default: all in this project]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(options: &Options) -> Result<Exit, Error> {
    let paths = readiness::manifests(&options.paths)?;
    signals::catch()?;
    let mut machine = Machine::for_running();
    let broken_driver = machine.look_for_gpus().err();
    let hardware = machine.hardware(None);
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);

    let mut text = "Machine\n".to_owned();
    text += &row("name", &format!("{} (for baselines; --machine replaces it)", hardware.name));
    text += &row("cores", &format!("{cores} of {}", hardware.cpu));
    let gpus = match (&broken_driver, std::env::var("CUDA_VISIBLE_DEVICES")) {
        (Some(error), _) => error.to_string(),
        _ if !hardware.gpus.is_empty() => hardware.gpus.join("\n"),
        (_, Ok(allowed)) => format!("none, with CUDA_VISIBLE_DEVICES={allowed:?}"),
        _ => "none found".to_owned(),
    };
    text += &row("GPUs", &gpus);
    text.extend(hardware.driver.iter().map(|driver| row("driver", driver)));
    for (tool, advice) in TOOLS {
        text += &row(tool, &version(tool).unwrap_or_else(|| format!("not found\n{advice}")));
    }
    let settings = Settings::load(manifest::root(&std::env::current_dir()?));
    let mpi = settings.as_ref().map_err(ToString::to_string).and_then(mpi);
    text += &row("MPI", &mpi.unwrap_or_else(|problem| problem));
    text += &row("Slurm", &slurm(settings.as_ref().ok()));
    text += &row("containers", &engines());
    let (libraries, has_cuda) = libraries(&machine);
    print(&format!("{text}{libraries}\nManifests\n"))?;

    let (manifests, can_run) =
        machine.probing_in_parallel(|machine| readiness::report(&paths, machine, has_cuda));
    if signals::interrupted() {
        return Ok(Exit::Interrupted);
    }
    print(&manifests)?;
    Ok(if can_run && broken_driver.is_none() { Exit::Passed } else { Exit::Failed })
}

fn mpi(settings: &Settings) -> Result<String, String> {
    let launcher = find_launcher(settings.launcher.as_ref())?;
    let kind = match launcher.kind {
        LauncherKind::OpenMpi => "Open MPI",
        LauncherKind::Mpich => "MPICH",
        LauncherKind::Intel => "Intel MPI",
        LauncherKind::Srun => "Slurm",
        LauncherKind::Other => "another launcher",
    };
    let version = launcher.version.map_or_else(String::new, |version| format!(" {version}"));
    Ok(format!("{kind}{version} ({})", launcher.path.display()))
}

fn slurm(settings: Option<&Settings>) -> String {
    let Some(version) = version("sbatch") else {
        return "not found, or not set up; only --on needs it".to_owned();
    };
    let sites = settings.iter().flat_map(|settings| &settings.sites);
    match &Vec::from_iter(sites.map(|site| site.name.as_str()))[..] {
        [] => format!("{version}; for --on, add a [site.NAME] to xrun.toml"),
        names => format!("{version}; sites: {}", names.join(", ")),
    }
}

fn engines() -> String {
    let found = ContainerEngine::ALL.into_iter().filter_map(|engine| {
        Some(format!("{engine} {}", version(engine.program())?.trim_end_matches(',')))
    });
    let found = found.reduce(|all, next| format!("{all}, {next}"));
    found.unwrap_or_else(|| "no engine found; only manifests with an image need one".into())
}

fn row(name: &str, text: &str) -> String {
    format!("  {name:13}{}\n", text.replace('\n', &format!("\n{:15}", "")))
}

/// The second word of `cargo 1.89.0 (…)`, or the third of `git version 2.43.0`.
fn version(tool: &str) -> Option<String> {
    let text = duct::cmd!(tool, "--version").stdin_null().stderr_null().unchecked().read().ok()?;
    text.split_whitespace().find(|word| word.starts_with(char::is_numeric)).map(str::to_owned)
}

/// For each model of GPU, a row for each library and advice on those that will not do; and whether
/// all will.
fn libraries(machine: &Machine) -> (String, bool) {
    let models = machine.cards().map(|gpu| (Some(&gpu.model), gpu.capability));
    let mut models = IndexMap::<_, _>::from_iter(models);
    if models.is_empty() {
        models.insert(None, None);
    }
    let (mut text, mut has_all) = (String::new(), true);
    for (model, capability) in models {
        let on = model.map_or_else(String::new, |model| format!(" on {model}"));
        text += &format!("\nCUDA libraries, for the suites{on}\n");
        let libraries = Libraries::find(capability);
        for search in libraries.searches() {
            text += &row(&search.library().to_string(), &search.lines().join("\n"));
        }
        let Some(advice) = libraries.advice() else { continue };
        has_all = false;
        if model.is_none() {
            text += "  With no GPU the suites run on the CPU, and need none of these. For a GPU:\n";
        }
        text.extend(advice.lines().map(|line| format!("  {line}\n")));
    }
    (text, has_all)
}
