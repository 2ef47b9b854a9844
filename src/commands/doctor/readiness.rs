//! What would become of each manifest if it were run on this machine.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use regex::regex;

use crate::error::Error;
use crate::execute::{Machine, installed};
use crate::manifest::{self, Program, Result, discover};
use crate::paths::shown;
use crate::plan::{self, Case, Host, Recipe, SOME_DIR, Selection};

/// The suites' programs, which load the CUDA libraries.
const SUITES: [&str; 5] =
    ["xrun-single-gpu", "xrun-inference", "xrun-distributed", "xrun-accelerators", "xrun-remoting"];

/// What is said of a manifest. Those with the same readiness are listed together.
#[derive(PartialEq, Eq, Hash)]
struct Readiness {
    verdict: String,
    details: Vec<String>,
    can_run: bool,
}

/// The manifests given, or else those of the project around the current folder.
pub fn manifests(given: &[PathBuf]) -> Result<IndexSet<PathBuf>, Error> {
    if !given.is_empty() {
        return Ok(discover(given, None)?);
    }
    let here = std::env::current_dir()?;
    let root = manifest::root(&here);
    let mut found = if manifest::is_root(root) {
        discover(&[root.to_owned()], None)?
    } else {
        // Outside a project, what lies below may be a whole home folder.
        let mut files = Vec::from_iter(fs::read_dir(root)?.flatten().map(|entry| entry.path()));
        files.retain(|path| path.is_file() && path.extension().is_some_and(|end| end == "toml"));
        files.sort();
        discover(&files, None)?
    };
    // Tells a manifest, even a broken one, from the settings of other tools and from a part that
    // has only `[run.env]`.
    let manifest = regex!(r"(?m)^\W*(?:\[run\]|run\s*=|extends\s*=)|^[^\w\[]*run\s*\.");
    found.retain(|path| {
        let mut folders = path.ancestors().take_while(|folder| *folder != root);
        // A folder with a root of its own is another project.
        !folders.any(|folder| folder.join("CACHEDIR.TAG").exists() || manifest::is_root(folder))
            && fs::read_to_string(path).is_ok_and(|text| manifest.is_match(&text))
    });
    Ok(found)
}

/// The text, and whether every case can run in some profile.
pub fn report(paths: &IndexSet<PathBuf>, machine: &mut Machine, has_cuda: bool) -> (String, bool) {
    if paths.is_empty() {
        return ("  none found; `xrun init -- COMMAND` writes one\n".to_owned(), true);
    }
    let mut groups = IndexMap::<Readiness, Vec<&Path>>::new();
    for path in paths {
        let readiness = readiness(path, machine, has_cuda).unwrap_or_else(|error| Readiness {
            verdict: "cannot run".to_owned(),
            details: error.to_string().lines().map(str::to_owned).collect(),
            can_run: false,
        });
        groups.entry(readiness).or_default().push(path);
    }
    let mut text = String::new();
    for (readiness, paths) in &groups {
        text += &format!("  {}\n", readiness.verdict);
        text.extend(readiness.details.iter().map(|detail| format!("    {detail}\n")));
        text.extend(paths.iter().map(|path| format!("    - {}\n", shown(path))));
    }
    (text, groups.keys().all(|readiness| readiness.can_run))
}

fn readiness(path: &Path, machine: &mut Machine, has_cuda: bool) -> Result<Readiness> {
    let selection = Selection { paths: vec![path.to_owned()], ..Selection::default() };
    let manifests = selection.load()?;
    let mut cases = plan::plan(&manifests, &selection, machine)?;
    cases.retain(|case| case.manifest().path == path);
    let Some(manifest) = cases.first().map(Case::manifest) else {
        return Err(manifest::Error::new("`exclude` leaves no case"));
    };

    let mut unmet = IndexSet::new();
    for spec in manifest.specs() {
        let is_tried = |case: &Case| spec.profile.is_none() || case.spec().profile == spec.profile;
        if cases.iter().any(is_tried) {
            unmet.extend(plan::unmet_needs(manifest, spec, &selection, machine)?);
        }
    }
    let mut fates = IndexMap::<String, usize>::new();
    let mut can_run = true;
    for case in &cases {
        let obstacle = if case.skip.is_none() { obstacle(case, machine, has_cuda)? } else { None };
        let fate = match (&case.skip, &obstacle, &case.spec().profile) {
            (Some(_), ..) => "would be skipped".to_owned(),
            (_, Some(_), _) => "would fail".to_owned(),
            (.., Some(profile)) => format!("would run with profile {profile}"),
            _ => "would run".to_owned(),
        };
        *fates.entry(fate).or_default() += 1;
        can_run &= case.skip.is_none() && obstacle.is_none();
        unmet.extend(case.skip.iter().cloned().chain(obstacle));
    }
    let verdict = fates.iter().map(|(fate, count)| match fates.len() {
        1 => fate.clone(),
        _ => format!("{count} of {} cases {fate}", cases.len()),
    });
    Ok(Readiness {
        verdict: Vec::from_iter(verdict).join(", "),
        details: unmet.iter().map(|need| format!("unmet: {need}")).collect(),
        can_run,
    })
}

/// What the case lacks without saying so in `[needs]`.
fn obstacle(case: &Case, machine: &mut Machine, has_cuda: bool) -> Result<Option<String>> {
    let recipe = case.recipe(0, None, Path::new(SOME_DIR), None, &|_| SOME_DIR.to_owned())?;
    Ok(recipe.all_programs().find_map(|recipe| lack(case, recipe, machine, has_cuda)))
}

fn lack(case: &Case, recipe: &Recipe, machine: &mut Machine, has_cuda: bool) -> Option<String> {
    match &recipe.program {
        Program::App(app)
            if SUITES.contains(&app.as_str())
                && case.demand.gpus > 0
                && !has_cuda
                && recipe.container.is_none() =>
        {
            Some("the CUDA libraries above".to_owned())
        }
        Program::App(app) => {
            let is_there = machine.has_program("cargo") || installed(app).is_some();
            (!is_there).then(|| format!("cargo, to build {app}"))
        }
        Program::Command(_) if recipe.container.is_some() => None,
        Program::Command(command) => {
            // An earlier step may make the program, and the case may have a PATH of its own.
            let spec = case.spec();
            let may_appear = command.contains('/')
                && (spec.setup.is_some() || spec.run.prepare.is_some() || !spec.after.is_empty())
                || recipe.own_path().is_some();
            (!may_appear && !machine.has_program(command))
                .then(|| format!("program {} not found", shown(Path::new(command))))
        }
    }
}
