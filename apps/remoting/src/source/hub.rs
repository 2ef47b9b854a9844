//! Files from the Hugging Face hub, kept in the cache that its Python library uses.
//!
//! The hf-hub crate is not used, as it cannot be told to trust the system's certificates.

use std::env;
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, RequestBuilder};

const PATIENCE: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 8;

pub struct Repository {
    pub name: String,
    /// This repository's part of the cache.
    folder: PathBuf,
    endpoint: String,
    token: Option<String>,
    agent: Agent,
}

/// What the hub says of a file before it sends it.
struct Listing {
    commit: String,
    /// None if the commit has no such file.
    hash: Option<String>,
}

/// Whether this could be a model's name, such as `owner/model`.
pub fn is_name(text: &str) -> bool {
    text.split('/').count() <= 2 && text.split('/').all(is_word)
}

/// Whether text from outside is safe as one part of a path or an address.
fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn is_offline() -> bool {
    variable("HF_HUB_OFFLINE")
        .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

impl Repository {
    pub fn new(name: &str) -> Result<Repository> {
        let usual = env::home_dir().map(|home| home.join(".cache"));
        let caches = variable("XDG_CACHE_HOME").map(PathBuf::from).or(usual);
        let home =
            variable("HF_HOME").map(PathBuf::from).or(caches.map(|all| all.join("huggingface")));
        let home = home.context("there is no home folder for the hub's cache; set HF_HOME")?;
        let cache = variable("HF_HUB_CACHE").map_or(home.join("hub"), PathBuf::from);
        let token = variable("HF_TOKEN").or(fs::read_to_string(home.join("token")).ok());

        #[expect(deprecated, reason = "the provider that replaces it is a very large C build")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let agent = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(PATIENCE))
            .timeout_per_read(Some(2 * PATIENCE))
            .redirect_auth_headers(RedirectAuthHeaders::SameHost);
        let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        Ok(Repository {
            name: name.into(),
            folder: cache.join(format!("models--{}", name.replace('/', "--"))),
            endpoint: endpoint.trim_end_matches('/').into(),
            token: token.map(|token| token.trim().into()),
            agent: agent.build().into(),
        })
    }

    /// A file's place in the cache; none if the model has no such file. Once a model is there, all
    /// its files come from that commit, and the hub is asked only for those that are new.
    pub fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        let is_inside =
            Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_inside, "{} lists the file {file}, which is outside it", self.name);
        let known = fs::read_to_string(self.folder.join("refs/main")).ok();
        let known = known.as_deref().map(str::trim).filter(|commit| is_word(commit));
        let place = |kind: &str, commit: &str| self.folder.join(kind).join(commit).join(file);
        match known {
            Some(commit) if place("snapshots", commit).exists() => {
                return Ok(Some(place("snapshots", commit)));
            }
            Some(commit) if place(".no_exist", commit).exists() => return Ok(None),
            // Other programs that fill the cache do not always note what is missing.
            Some(_) if is_offline() => return Ok(None),
            _ => {}
        }

        let download = || {
            let folder = self.folder.display();
            ensure!(!is_offline(), "it is not in {folder}, and HF_HUB_OFFLINE is set");
            let Listing { commit, hash } = self.look_up(known, file)?;
            put(&self.folder.join("refs/main"), |to| fs::write(to, &commit))?;
            let Some(hash) = hash else {
                return put(&place(".no_exist", &commit), |to| fs::write(to, "")).map(|()| None);
            };
            self.download(&commit, file, &self.folder.join("blobs").join(&hash))?;
            let blob = format!("{}blobs/{hash}", "../".repeat(file.split('/').count() + 1));
            put(&place("snapshots", &commit), |to| std::os::unix::fs::symlink(&blob, to))?;
            Ok(Some(place("snapshots", &commit)))
        };
        download().map_err(|error: anyhow::Error| {
            anyhow!(
                "cannot fetch {file} of {} from the hub: {error:#}\nA folder with the model's files can be given as MODEL_PATH.",
                self.name
            )
        })
    }

    fn address(&self, revision: &str, file: &str) -> String {
        format!("{}/{}/resolve/{revision}/{file}", self.endpoint, self.name)
    }

    fn authorised<Kind>(&self, request: RequestBuilder<Kind>) -> RequestBuilder<Kind> {
        match &self.token {
            Some(token) => request.header("Authorization", format!("Bearer {token}")),
            None => request,
        }
    }

    /// Follows the hub's own redirects, as of a renamed model, but not the one to its storage.
    fn look_up(&self, known: Option<&str>, file: &str) -> Result<Listing> {
        let mut address = self.address(known.unwrap_or("main"), file);
        for _ in 0..MOST_REDIRECTS {
            let request = self.authorised(self.agent.head(&address)).config();
            let response = request.max_redirects(0).http_status_as_error(false).build().call()?;
            let header = |name: &str| response.headers().get(name)?.to_str().ok();
            if let Some(path) = header("location").filter(|location| location.starts_with('/')) {
                address = format!("{}{path}", self.endpoint);
                continue;
            }
            let word = |name: &str| {
                let value = header(name)?.trim_start_matches("W/").trim_matches('"');
                is_word(value).then(|| value.to_owned())
            };
            let commit = word("x-repo-commit").or(known.map(str::to_owned));
            let hash = word("x-linked-etag").or(word("etag"));
            return match (response.status().as_u16(), commit, hash) {
                (200..=399, Some(commit), hash @ Some(_)) => Ok(Listing { commit, hash }),
                (404, Some(commit), _) => Ok(Listing { commit, hash: None }),
                (status @ (401 | 403 | 404), ..) => bail!(
                    "there is no such folder here, and the hub answers {status}; a private model needs HF_TOKEN"
                ),
                (status, ..) => bail!("{address} answers {status}, without a commit and a hash"),
            };
        }
        bail!("{address} redirects in a circle")
    }

    /// A blob appears whole or not at all. Several processes may want it, and one fetches it.
    fn download(&self, commit: &str, name: &str, blob: &Path) -> Result<()> {
        let draft = blob.with_extension("draft");
        fs::create_dir_all(self.folder.join("blobs"))
            .with_context(|| self.folder.display().to_string())?;
        let mut file = File::options().create(true).append(true).open(&draft)?;
        file.lock()?;
        if blob.exists() {
            // Another waiter may have removed it already.
            let _ = fs::remove_file(draft);
            return Ok(());
        }
        file.set_len(0)?;
        let body = self.authorised(self.agent.get(self.address(commit, name))).call()?.into_body();
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let bar = ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style);
        eprintln!("fetching {name} of {}", self.name);
        io::copy(&mut bar.wrap_read(body.into_reader()), &mut file)?;
        bar.finish_and_clear();
        Ok(fs::rename(draft, blob)?)
    }
}

/// Has `make` create a file beside `path`, and then puts it there in one step.
fn put(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let draft =
        fs::create_dir_all(folder).and_then(|()| tempfile::Builder::new().make_in(folder, make));
    draft
        .and_then(|draft| Ok(draft.persist(path)?))
        .with_context(|| format!("cannot write {}", path.display()))
}
