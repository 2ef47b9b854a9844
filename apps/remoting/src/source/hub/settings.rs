//! The variables of huggingface_hub, with its defaults and its order of precedence.

use std::env;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use ureq::http::Uri;

pub struct Settings {
    pub cache: PathBuf,
    pub endpoint: Uri,
    pub token: Option<String>,
    /// The variable that forbids using the network, if one is set.
    pub offline: Option<&'static str>,
    pub etag_timeout: Duration,
    pub download_timeout: Duration,
    pub hides_progress: bool,
}

impl Settings {
    pub fn read() -> Result<Settings> {
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or(caches.map(|all| all.join("huggingface")));
        let in_home = |name| home.as_ref().map(|home| home.join(name));
        let cache = path("HF_HUB_CACHE").or(path("HUGGINGFACE_HUB_CACHE")).or(in_home("hub"));

        let stored = || fs::read_to_string(path("HF_TOKEN_PATH").or(in_home("token"))?).ok();
        let token = [variable("HF_TOKEN"), variable("HUGGING_FACE_HUB_TOKEN"), stored()]
            .into_iter()
            .flatten()
            .map(|token| token.trim().to_owned())
            .find(|token| !token.is_empty());

        let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let endpoint = endpoint.parse().ok();
        let endpoint =
            endpoint.filter(|it: &Uri| matches!(it.scheme_str(), Some("http" | "https")));
        let offline = ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"];
        let offline = offline.into_iter().find(|name| variable(name).is_some());
        Ok(Settings {
            cache: cache.context("there is no home folder for the hub's cache; set HF_HOME")?,
            endpoint: endpoint.context("HF_ENDPOINT must be like https://huggingface.co")?,
            token: token.filter(|_| !is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            offline: offline.filter(|name| is_true(name)),
            etag_timeout: timeout("HF_HUB_ETAG_TIMEOUT")?,
            download_timeout: timeout("HF_HUB_DOWNLOAD_TIMEOUT")?,
            hides_progress: is_true("HF_HUB_DISABLE_PROGRESS_BARS"),
        })
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_true(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

/// With `~` and `$NAME` expanded, as they are not when the value comes from a file.
fn path(name: &str) -> Option<PathBuf> {
    let home = || env::home_dir()?.into_os_string().into_string().ok();
    let text = variable(name)?;
    Some(shellexpand::full_with_context_no_errors(&text, home, variable).as_ref().into())
}

fn timeout(name: &str) -> Result<Duration> {
    let seconds = variable(name).map(|text| text.trim().parse::<u32>()).transpose();
    let seconds = seconds.with_context(|| format!("{name} must be a whole number of seconds"))?;
    Ok(Duration::from_secs(seconds.filter(|&seconds| seconds > 0).unwrap_or(10).into()))
}
