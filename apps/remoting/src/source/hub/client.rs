//! Requests to the hub about one model, and what its answers mean.

use std::cell::Cell;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{Method, Request, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::is_word;
use super::retry::Transient;
use super::settings::Settings;

const MOST_REDIRECTS: usize = 20;
/// The least time for an answer that nothing in the cache can stand in for.
const PATIENCE: Duration = Duration::from_secs(60);
/// A mistyped folder is taken for a name on the hub.
const CHECK_NAME: &str = "there is no such folder here either: check the name";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub struct Client {
    pub settings: Settings,
    model: String,
    agent: Agent,
    has_answered: Cell<bool>,
}

/// What the hub says of a file before it sends it.
pub enum Answer {
    Present {
        commit: String,
        blob: Blob,
    },
    Absent {
        commit: String,
    },
    /// A 404 with no reason, as mirrors and proxies give. It holds for this run only.
    NotServed,
}

pub struct Blob {
    pub etag: String,
    pub size: Option<u64>,
}

struct Response {
    /// All that messages show of an address, since the rest may hold a password or a signature.
    host: String,
    inner: ureq::http::Response<Body>,
}

impl Client {
    pub fn new(settings: Settings, model: &str) -> Client {
        #[expect(deprecated, reason = "the provider that replaces it is a very large C build")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0);
        let (agent, has_answered) = (config.build().into(), Cell::new(false));
        Client { settings, model: model.into(), agent, has_answered }
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered.get()
    }

    /// Asks about a file of a commit, or else of the main branch.
    pub fn look_up(&self, commit: Option<&str>, file: &str) -> Result<Answer> {
        self.head(commit, file, self.settings.etag_timeout.max(PATIENCE))
    }

    /// Whether the hub answers promptly about a file.
    pub fn probe(&self, commit: &str, file: &str) -> Result<()> {
        self.head(Some(commit), file, self.settings.etag_timeout).map(drop)
    }

    /// A file's bytes, and the offset of the first: `start`, or 0 from a server that cannot resume.
    /// None if the file ends before `start`.
    pub fn get(&self, commit: &str, file: &str, start: u64) -> Result<Option<(u64, Body)>> {
        let response =
            self.send(Method::GET, commit, file, start, self.settings.download_timeout)?;
        let range = response.header("content-range").unwrap_or_default();
        match response.status() {
            200 => Ok(Some((0, response.inner.into_body()))),
            206 if range.starts_with(&format!("bytes {start}-")) => {
                Ok(Some((start, response.inner.into_body())))
            }
            416 if start > 0 => Ok(None),
            _ => Err(self.refusal(&response)),
        }
    }

    fn head(&self, known: Option<&str>, file: &str, timeout: Duration) -> Result<Answer> {
        let response = self.send(Method::HEAD, known.unwrap_or("main"), file, 0, timeout)?;
        let (host, named) = (&response.host, response.word("x-repo-commit"));
        if let (Some(known), Some(named)) = (known, named) {
            ensure!(known == named, "{host} has commit {named}, not {known}; {}", self.forget());
        }
        let foreign = |header| {
            format!("{host} answers without the hub's {header}; check HF_ENDPOINT and any proxy")
        };
        let commit = named.or(known).map(str::to_owned).with_context(|| foreign("X-Repo-Commit"));
        match (response.status(), response.header("x-error-code")) {
            (status @ 200..=399, _) => {
                let etag = response.word("x-linked-etag").or(response.word("etag"));
                let own_size = response.header("content-length").filter(|_| status == 200);
                let size = response.header("x-linked-size").or(own_size);
                let (commit, etag) = (commit?, etag.with_context(|| foreign("ETag"))?.into());
                let size = size.and_then(|size| size.parse().ok());
                Ok(Answer::Present { commit, blob: Blob { etag, size } })
            }
            (404, Some("EntryNotFound")) => {
                Ok(commit.map_or(Answer::NotServed, |commit| Answer::Absent { commit }))
            }
            (404, None) if commit.is_ok() => Ok(Answer::NotServed),
            _ => Err(self.refusal(&response)),
        }
    }

    /// Follows redirects itself, so that the token goes to the hub's own origin and to no other.
    fn send(
        &self,
        method: Method,
        revision: &str,
        file: &str,
        start: u64,
        timeout: Duration,
    ) -> Result<Response> {
        let Settings { endpoint, token, .. } = &self.settings;
        let (root, file) = (endpoint.to_string(), utf8_percent_encode(file, ESCAPED));
        let mut address: Uri =
            format!("{}/{}/resolve/{revision}/{file}", root.trim_end_matches('/'), self.model)
                .parse()?;
        for _ in 0..MOST_REDIRECTS {
            let mut request = Request::builder().method(&method).uri(&address);
            request = request.header("accept-encoding", "identity");
            if let Some(token) = token.as_ref().filter(|_| origin(&address) == origin(endpoint)) {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            if start > 0 {
                request = request.header("range", format!("bytes={start}-"));
            }
            let request = request.body(()).context("the token cannot be sent; check HF_TOKEN")?;
            let request = self.agent.configure_request(request).timeout_resolve(Some(timeout));
            let request = request.timeout_connect(Some(timeout)).timeout_per_read(Some(timeout));
            let host = address.host().unwrap_or_default().to_owned();
            let inner = self.agent.run(request.build());
            let inner = inner.map_err(|error| unanswered(&host, error, self.has_answered()))?;
            self.has_answered.set(true);
            let response = Response { host, inner };

            let location = response.header("location").filter(|_| response.status() / 100 == 3);
            let Some(location) = location else { return Ok(response) };
            address = resolve(&address, location)
                .with_context(|| format!("{} redirects to what is no address", response.host))?;
            // A redirect to storage describes the file; the storage knows neither commit nor hash.
            let describes = response.header("x-linked-etag").is_some()
                || (response.header("x-repo-commit").is_some()
                    && origin(&address) != origin(endpoint));
            if method == Method::HEAD && describes {
                return Ok(response);
            }
        }
        bail!("the hub redirects in a circle")
    }

    fn refusal(&self, response: &Response) -> anyhow::Error {
        let status = response.status();
        let message = response.header("x-error-message").map(|text| format!(" ({text})"));
        let cause = format!("{} answers {status}{}", response.host, message.unwrap_or_default());
        let has_token = self.settings.token.is_some();
        let advice = match (status, response.header("x-error-code")) {
            (_, Some("GatedRepo")) => {
                "the model is gated: accept its terms on its page, and set HF_TOKEN".into()
            }
            (_, Some("RevisionNotFound")) => self.forget(),
            (_, Some("EgressLimitReached")) => "the limit on downloads is reached".into(),
            (408 | 429 | 500 | 502..=504, _) => {
                return Transient { cause, pause: response.pause() }.into();
            }
            (401 | 403 | 404, _) if has_token => {
                format!("{CHECK_NAME}, and that the token is valid and may read the model")
            }
            (401 | 403 | 404, _) => {
                format!("{CHECK_NAME}, or set HF_TOKEN for a private model")
            }
            _ => return anyhow!(cause),
        };
        anyhow!("{cause}; {advice}")
    }

    fn forget(&self) -> String {
        let cache = self.settings.cache.display();
        format!("to take the newest commit, remove this model's refs/main in {cache}")
    }
}

impl Response {
    fn status(&self) -> u16 {
        self.inner.status().as_u16()
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// A commit or an etag, if it can be a file's name.
    fn word(&self, name: &str) -> Option<&str> {
        Some(self.header(name)?.trim_start_matches("W/").trim_matches('"')).filter(|it| is_word(it))
    }

    /// The seconds in `RateLimit: "resolvers";r=0;t=55` once none remain, or in `Retry-After`.
    fn pause(&self) -> Option<u64> {
        let limit = self.header("ratelimit").unwrap_or_default().split([';', ',']).map(str::trim);
        let mut spent = limit.skip_while(|&field| field != "r=0");
        let reset = spent.find_map(|field| field.strip_prefix("t="));
        // The time to the reset is rounded down.
        let reset = reset.and_then(|seconds| seconds.parse::<u64>().ok()?.checked_add(1));
        reset.or_else(|| self.header("retry-after")?.parse().ok())
    }
}

/// A hub that has never been reached is not waited for: the machine most likely has no way to it.
fn unanswered(host: &str, error: ureq::Error, was_reached: bool) -> anyhow::Error {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, InvalidData, UnexpectedEof};
    use ureq::Error::{ConnectProxyFailed, ConnectionFailed, HostNotFound, Io, Protocol, Timeout};
    let may_pass = match &error {
        Io(error) => match error.kind() {
            // A certificate that is not trusted.
            InvalidData => false,
            BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => true,
            _ => was_reached,
        },
        Timeout(ureq::Timeout::Resolve | ureq::Timeout::Connect)
        | HostNotFound
        | ConnectionFailed
        | ConnectProxyFailed(_) => was_reached,
        Timeout(_) | Protocol(_) => true,
        _ => false,
    };
    let cause = format!("{host} does not answer ({error})");
    if may_pass { Transient::error(cause) } else { anyhow!(cause) }
}

fn origin(address: &Uri) -> (Option<&str>, Option<String>, u16) {
    let usual_port = if address.scheme_str() == Some("https") { 443 } else { 80 };
    let host = address.host().map(str::to_lowercase);
    (address.scheme_str(), host, address.port_u16().unwrap_or(usual_port))
}

/// The address that a redirect from `base` means.
fn resolve(base: &Uri, location: &str) -> Option<Uri> {
    let (scheme, authority) = (base.scheme_str()?, base.authority()?);
    let whole = match location {
        _ if location.parse::<Uri>().is_ok_and(|it| it.scheme().is_some()) => location.into(),
        _ if location.starts_with("//") => format!("{scheme}:{location}"),
        _ if location.starts_with('/') => format!("{scheme}://{authority}{location}"),
        _ => format!("{scheme}://{authority}{}/{location}", base.path().rsplit_once('/')?.0),
    };
    whole.parse().ok()
}
