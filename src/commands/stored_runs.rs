//! Finding the stored runs, and the one that a user names.

use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::manifest::is_root;
use crate::output::say;
use crate::paths::shown;
use crate::store::{self, run_id};

#[derive(clap::Args)]
pub struct StoredRuns {
    /// Where runs are stored [default: the nearest reports/, from here up to the root]
    #[arg(long, value_name = "DIR")]
    reports: Option<PathBuf>,
}

impl StoredRuns {
    /// The folders of the runs, oldest first. There may be none.
    pub fn folders(&self) -> Result<Vec<PathBuf>, Error> {
        Ok(store::run_folders(&self.reports()?)?)
    }

    /// The same, where it takes at least one.
    pub fn some_folders(&self) -> Result<Vec<PathBuf>, Error> {
        let folders = self.folders()?;
        if folders.is_empty() {
            let help = "run a manifest first, or name the folder with --reports; \
                        with no xrun.toml or .git above a manifest, its runs are in reports/ beside it";
            return Err(Error::usage(
                format!("no run is stored in {}", shown(&self.reports()?)),
                help,
            ));
        }
        Ok(folders)
    }

    pub fn reports(&self) -> Result<PathBuf, Error> {
        if let Some(reports) = &self.reports {
            return Ok(std::path::absolute(reports)?);
        }
        let here = std::env::current_dir()?;
        // Runs above a root are those of another project.
        let is_top = |folder: &&Path| folder.join("reports/runs").exists() || is_root(folder);
        Ok(here.ancestors().find(is_top).unwrap_or(&here).join("reports"))
    }

    pub fn find(&self, name: &str) -> Result<PathBuf, Error> {
        if Path::new(name).join("run.json").is_file() {
            return Ok(Path::new(name).canonicalize()?);
        }
        let refuse = |problem: String| Err(Error::usage(problem, "`xrun history` lists the runs"));
        let folders = if name.contains('/') { self.folders()? } else { self.some_folders()? };
        let matches = match name {
            "latest" => Vec::from_iter(folders.last()),
            "previous" => Vec::from_iter(folders.iter().nth_back(1)),
            _ => match folders
                .iter()
                .find(|it| run_id(it) == name)
                .or_else(|| named(name, &folders))
            {
                Some(exact) => vec![exact],
                None => folders.iter().filter(|folder| run_id(folder).starts_with(name)).collect(),
            },
        };
        match matches[..] {
            [folder] => Ok(folder.clone()),
            [] if name.contains('/') => {
                refuse(format!("{name} is not the folder of a run: it holds no run.json"))
            }
            [] => refuse(format!("there is no run `{name}` in {}", shown(&self.reports()?))),
            [first, .., last] => {
                let (count, first, last) = (matches.len(), run_id(first), run_id(last));
                refuse(format!("`{name}` fits {count} runs, from {first} to {last}"))
            }
        }
    }
}

/// The latest of the runs that were given this name.
fn named<'a>(name: &str, folders: &'a [PathBuf]) -> Option<&'a PathBuf> {
    let name_of = |folder| store::load_header(folder).ok()?.name;
    let found = Vec::from_iter(folders.iter().filter(|it| name_of(it).as_deref() == Some(name)));
    if let [_, .., last] = found[..] {
        say(format_args!(
            "note: {} runs are named `{name}`; the latest is {}",
            found.len(),
            run_id(last)
        ));
    }
    found.last().copied()
}
