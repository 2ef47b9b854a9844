//! Files from the Hugging Face hub, kept in the cache that its Python library uses.
//!
//! The hf-hub crate (1.0) is not used: its plain downloads neither resume nor check a hash, and it
//! takes any 404 with a commit for a missing file.

mod cache;
mod client;
mod download;
mod retry;
mod settings;

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use cache::{Cache, Entry};
use client::{Answer, Client};
use download::Download;
use retry::retry;
use settings::Settings;

pub struct Repository {
    name: String,
    cache: Cache,
    client: Client,
    /// The variable that forbids using the network, if one is set.
    offline: Option<&'static str>,
    /// All files come from this one, even if the model is updated meanwhile.
    commit: OnceCell<String>,
    /// Whether the hub has failed to say if there is an optional file.
    is_given_up: Cell<bool>,
}

/// Whether this could be a model's name, such as `owner/model`. With `--` in it, it would share
/// another's folder in the cache.
pub fn is_name(text: &str) -> bool {
    text.split('/').count() <= 2 && text.split('/').all(is_word) && !text.contains("--")
}

/// Whether text from outside is safe as one part of a path or an address.
fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

impl Repository {
    pub fn new(name: &str) -> Result<Repository> {
        let settings = Settings::read()?;
        let cache = Cache::new(&settings.cache, name);
        let commit = cache.main_commit().map_or_else(OnceCell::new, OnceCell::from);
        let (offline, is_given_up) = (settings.offline, Cell::new(false));
        let client = Client::new(settings, name);
        Ok(Repository { name: name.into(), cache, client, offline, commit, is_given_up })
    }

    /// Whether a file can be had without asking the hub.
    pub fn is_cached(&self, file: &str) -> bool {
        matches!(self.entry(file), Entry::Present(_))
    }

    /// A file's place in the cache; none if the model has no such file.
    pub fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        let is_inside =
            Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_inside, "{} lists the file {file}, which is outside it", self.name);
        match self.entry(file) {
            Entry::Present(path) => Ok(Some(path)),
            Entry::Absent => Ok(None),
            Entry::Unknown => self.download(file).map_err(|error| {
                anyhow!(
                    "cannot fetch {file} of {} from the hub: {error:#}\n\
                     A folder with the model's files can be given as MODEL_PATH.",
                    self.name
                )
            }),
        }
    }

    /// As [`Repository::fetch`], for a file that few models have. Not every program that fills the
    /// cache notes what is missing, so a cached model does without it if the hub cannot say.
    pub fn fetch_optional(&self, file: &str) -> Result<Option<PathBuf>> {
        let (Some(commit), Entry::Unknown) = (self.commit.get(), self.entry(file)) else {
            return self.fetch(file);
        };
        if !self.is_given_up.get()
            && !self.client.has_answered()
            && let Err(error) = self.client.probe(commit, file)
        {
            eprintln!("warning: using only the cached files of {}, as {error:#}", self.name);
            self.is_given_up.set(true);
        }
        if self.is_given_up.get() { Ok(None) } else { self.fetch(file) }
    }

    fn entry(&self, file: &str) -> Entry {
        match self.commit.get().map(|commit| self.cache.entry(commit, file)) {
            Some(Entry::Unknown) if self.offline.is_some() => Entry::Absent,
            entry => entry.unwrap_or(Entry::Unknown),
        }
    }

    fn download(&self, file: &str) -> Result<Option<PathBuf>> {
        if let Some(variable) = self.offline {
            bail!("it is not in {}, and {variable} is set", self.cache);
        }
        let known = self.commit.get().map(String::as_str);
        let answer = retry(|| self.client.look_up(known, file))?;
        let (commit, blob) = match answer {
            Answer::Present { commit, blob } => (self.commit.get_or_init(|| commit), blob),
            Answer::Absent { commit } => {
                self.cache.mark_absent(self.commit.get_or_init(|| commit), file);
                return Ok(None);
            }
            Answer::NotServed => return Ok(None),
        };
        let _lock = self.cache.lock(&blob.etag);
        if !self.cache.blob(&blob.etag).exists() {
            eprintln!("fetching {file} of {}", self.name);
            Download { client: &self.client, commit, file, blob: &blob }.store(&self.cache)?;
        }
        self.cache.link(commit, file, &blob.etag).map(Some)
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.offline {
            Some(variable) => write!(out, "the cached {} ({variable} is set)", self.name),
            None => write!(out, "{} on the hub", self.name),
        }
    }
}
