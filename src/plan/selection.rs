//! The part of the command line that says which cases are meant.

use std::collections::HashMap;
use std::path::PathBuf;
use std::str::FromStr;

use regex::Regex;

use super::case::Case;
use super::container::Image;
use crate::manifest::{self, ContainerEngine, Error, Manifest, Result, Spec};
use crate::paths::shown;

#[derive(Default, clap::Args)]
pub struct Selection {
    /// Manifests, or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Override or sweep a declared param, or a field of one: -p batch=1,2,4 -p net.depth=8
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUES")]
    pub overrides: Vec<Override>,
    /// Only the cases whose name matches, or the case with this name
    #[arg(short = 'k', long, value_name = "REGEX", value_parser = filter)]
    pub filter: Option<Regex>,
    /// Only the manifests with this tag, or with one of these
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    /// Use this profile in the manifests that have it
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Run as Slurm jobs, at a site that xrun.toml describes
    #[arg(long = "on", value_name = "SITE")]
    pub site: Option<String>,
    /// Run every manifest in this image: a path such as x.sif, or a name that Podman or Docker has
    #[arg(long, value_name = "IMAGE", value_parser = image)]
    pub container: Option<Image>,
    /// What runs the containers [default: the first that is installed and has the image]
    #[arg(long, value_name = "ENGINE")]
    pub engine: Option<ContainerEngine>,
    /// The folder of runs, baselines and golden files [default: reports/ in the root]
    #[arg(long, value_name = "DIR")]
    pub reports: Option<PathBuf>,
}

/// In a name such as `b[n=1]`, the brackets stand for themselves.
fn filter(text: &str) -> Result<Regex, regex::Error> {
    match Regex::new(r"^[^\\\[(*|^]+\[[\w-]+=.+\]$")?.is_match(text) {
        true => Regex::new(&format!("(?:^|/){}$", regex::escape(text))),
        false => Regex::new(text),
    }
}

fn image(text: &str) -> Result<Image, &'static str> {
    Image::parse(text, &std::env::current_dir().unwrap_or_default())
}

impl Selection {
    /// Reads the manifests, and checks that the options name things that they have.
    pub fn load(&self) -> Result<Vec<Manifest>> {
        let reports = self.reports.as_deref().map(std::path::absolute).transpose();
        let reports = reports.map_err(|error| Error::new(format!("--reports: {error}")))?;
        let paths = manifest::discover(&self.paths, reports.as_deref())?;
        let manifests = manifest::load_all(&paths, reports.as_deref())?;
        refuse_shared_files(&manifests)?;

        let specs = || manifests.iter().flat_map(Manifest::specs);
        if let Some(profile) = &self.profile {
            require("--profile", "profile", profile, specs().flat_map(|spec| &spec.profile))?;
        }
        let params = || specs().flat_map(|spec| spec.params.keys());
        for given in self.overrides.iter().filter(|it| !params().any(|param| it.is_for(param))) {
            require("-p", "param", given.name.split('.').next().unwrap_or_default(), params())?;
        }
        let has_container = self.container.is_some() || specs().any(|it| it.container.is_some());
        if self.engine.is_some() && !has_container {
            let error = Error::new("--engine: no manifest here has a container");
            return Err(error.help("add --container IMAGE"));
        }
        Ok(manifests)
    }

    /// The part of a manifest to run.
    pub fn spec<'m>(&self, manifest: &'m Manifest) -> &'m Spec {
        self.profile.as_ref().and_then(|name| manifest.profile(name)).unwrap_or(&manifest.plain)
    }

    /// Whether the manifest is to run for its own sake.
    pub fn wants(&self, manifest: &Manifest) -> bool {
        let tags = &self.spec(manifest).tags;
        manifest.is_named
            && (self.tags.is_empty() || self.tags.iter().any(|tag| tags.contains(tag)))
    }

    pub(super) fn keeps(&self, case: &Case) -> bool {
        self.wants(case.manifest())
            && self.filter.as_ref().is_none_or(|filter| filter.is_match(&case.name))
    }

    /// Each `-p` for this param or one of its fields.
    pub fn overrides_of(&self, param: &str) -> impl DoubleEndedIterator<Item = &Override> {
        self.overrides.iter().filter(move |given| given.is_for(param))
    }

    /// The last of those.
    pub fn override_of(&self, param: &str) -> Option<&Override> {
        self.overrides_of(param).next_back()
    }
}

/// Manifests of different roots can have one id, and `--reports` gives them one folder.
fn refuse_shared_files(manifests: &[Manifest]) -> Result<()> {
    let stores = |spec: &Spec| {
        spec.golden.is_some() || spec.metrics.iter().any(|metric| metric.better.is_some())
    };
    let mut owners = HashMap::new();
    for manifest in manifests.iter().filter(|manifest| manifest.specs().any(stores)) {
        if let Some(other) = owners.insert((&manifest.reports, &manifest.id), &manifest.path) {
            let (first, second) = (shown(other), shown(&manifest.path));
            let problem =
                format!("{first} and {second} would share their baselines and golden files");
            let help = "give them one root, with an empty xrun.toml in a folder above both";
            return Err(Error::new(problem).help(help));
        }
    }
    Ok(())
}

fn require<'a>(
    option: &str,
    kind: &str,
    name: &str,
    declared: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let declared = indexmap::IndexSet::<&str>::from_iter(declared.map(String::as_str));
    if declared.contains(name) {
        return Ok(());
    }
    Err(Error::new(format!("{option}: no manifest here declares a {kind} `{name}`"))
        .suggest(name, declared))
}

/// One `-p`.
#[derive(Clone)]
pub struct Override {
    pub name: String,
    pub values: Vec<String>,
}

impl Override {
    /// `net.batch` is for the param `net`.
    pub fn is_for(&self, param: &str) -> bool {
        self.name.strip_prefix(param).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

impl FromStr for Override {
    type Err = &'static str;

    fn from_str(argument: &str) -> Result<Self, Self::Err> {
        let (name, list) =
            argument.split_once('=').ok_or("write NAME=VALUE, or NAME=A,B,C to sweep")?;
        let mut values = Vec::new();
        let (mut start, mut depth, mut quote) = (0, 0usize, None);
        let mut characters = list.char_indices();
        while let Some((offset, character)) = characters.next() {
            match (quote, character) {
                (Some('"'), '\\') => drop(characters.next()),
                (Some(open), _) if open == character => quote = None,
                // The apostrophe of `it's` opens nothing.
                (None, '"' | '\'') if depth > 0 || list[start..offset].trim().is_empty() => {
                    quote = Some(character)
                }
                (None, '[' | '{') => depth += 1,
                (None, ']' | '}') => depth = depth.saturating_sub(1),
                (None, ',') if depth == 0 => {
                    values.push(list[start..offset].trim().to_owned());
                    start = offset + 1;
                }
                _ => {}
            }
        }
        if quote.is_some() || depth > 0 {
            return Err("a quote or bracket is never closed");
        }
        values.push(list[start..].trim().to_owned());
        if values.len() > 1 && values.iter().any(String::is_empty) {
            return Err(r#"a value is missing between the commas; write "" for empty text"#);
        }
        Ok(Self { name: name.trim().to_owned(), values })
    }
}
