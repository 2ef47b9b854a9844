//! The file that `NETWORK_CONFIG` names. Its keys are those of PhoenixOS-Remoting.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use crate::transport::{Emulation, Endpoint, HostPort, Medium};

pub const TOKEN_VARIABLE: &str = "NETWORK_TOKEN";
const TOKEN_BYTES: std::ops::RangeInclusive<usize> = 16..=256;
/// Leaves room for the rest of a Unix socket's name.
const MOST_NAME_BYTES: usize = 64;
const LEAST_BUFFER_BYTES: u64 = 64;

/// How a client and a server reach each other, and what the client does to save round trips.
#[derive(Clone)]
pub struct Config {
    pub(crate) endpoint: Endpoint,
    pub(crate) emulation: Option<Emulation>,
    pub(crate) switches: Switches,
    pub(crate) token: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Switches {
    pub async_api: bool,
    pub shadow_desc: bool,
    pub local: bool,
}

/// Why there is no [`Config`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The file cannot be read.
    #[error("cannot read {0}, which NETWORK_CONFIG names: {1}")]
    Unreadable(PathBuf, std::io::Error),
    /// The file, a line of it, and what is wrong there.
    #[error("{0}:{1}: {2}")]
    Line(PathBuf, usize, String),
    /// An address that did not come from the file is wrong.
    #[error("{0}")]
    Address(String),
    /// The token is too short or too long.
    #[error("{TOKEN_VARIABLE} must be text of 16 to 256 bytes; `openssl rand -hex 16` makes one")]
    Token,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    comm_type: Option<Spanned<String>>,
    receiver_socket: Option<HostPort>,
    daemon_socket: Option<HostPort>,
    ctos_channel_name: Option<Spanned<String>>,
    buf_size: Option<Spanned<f64>>,
    emulator: bool,
    rtt: Option<Spanned<f64>>,
    bandwidth: Option<Spanned<f64>>,
    opt_async_api: Option<bool>,
    opt_shadow_desc: Option<bool>,
    opt_local: Option<bool>,
    // One connection carries both directions and there is no RDMA, so these have no use here.
    #[serde(rename = "sender_socket")]
    _sender_socket: IgnoredAny,
    #[serde(rename = "stoc_channel_name")]
    _stoc_channel_name: IgnoredAny,
    #[serde(rename = "stos_channel_name")]
    _stos_channel_name: IgnoredAny,
    #[serde(rename = "ctoc_channel_name")]
    _ctoc_channel_name: IgnoredAny,
    #[serde(rename = "clocal_channel_name")]
    _clocal_channel_name: IgnoredAny,
    #[serde(rename = "device_name")]
    _device_name: IgnoredAny,
    #[serde(rename = "device_port")]
    _device_port: IgnoredAny,
}

/// A byte offset in the file, and what is wrong there.
type Mistake = (usize, String);

impl Config {
    /// What `NETWORK_CONFIG` and `NETWORK_TOKEN` say, unless the first is unset or empty.
    pub fn from_env() -> Result<Option<Config>, ConfigError> {
        let Some(path) = std::env::var_os("NETWORK_CONFIG").filter(|path| !path.is_empty()) else {
            return Ok(None);
        };
        let text = std::fs::read_to_string(&path)
            .map_err(|error| ConfigError::Unreadable(path.clone().into(), error))?;
        Ok(Some(Config { token: token()?, ..Config::parse(&text, path.as_ref())? }))
    }

    /// Like [`Config::from_env`], with `listen` in place of the file's address. With no file, an
    /// address means TCP and none means shared memory.
    pub fn for_server(listen: Option<&str>) -> Result<Config, ConfigError> {
        let address = listen.map(|text| HostPort::try_from(text.to_owned()));
        let address = address.transpose().map_err(ConfigError::Address)?;
        let mut config = match Config::from_env()? {
            Some(config) => config,
            None => {
                let text = if address.is_some() { "comm_type = 'tcp'" } else { "" };
                Config { token: token()?, ..Config::parse(text, Path::new(""))? }
            }
        };
        config.endpoint.address = address.unwrap_or(config.endpoint.address);
        Ok(config)
    }

    pub(crate) fn parse(text: &str, path: &Path) -> Result<Config, ConfigError> {
        let file = toml::from_str::<File>(text)
            .map_err(|error| (error.span().map_or(0, |span| span.start), error.message().into()));
        file.and_then(File::config).map_err(|(offset, problem)| {
            let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
            ConfigError::Line(path.into(), line, problem)
        })
    }
}

impl File {
    fn config(self) -> Result<Config, Mistake> {
        let medium = setting(self.comm_type, "shm".into(), |name| match name.as_str() {
            "shm" => Ok(Medium::SharedMemory),
            "tcp" => Ok(Medium::Tcp),
            "rdma" => Err(r#"RDMA is not supported; use "tcp", or "shm" with `emulator = true`"#),
            _ => Err(r#"`comm_type` must be "shm" or "tcp""#),
        })?;
        let name = setting(self.ctos_channel_name, "/ctos".into(), |name| {
            let fits = name.len() <= MOST_NAME_BYTES;
            fits.then_some(name).ok_or("`ctos_channel_name` may have at most 64 bytes")
        })?;
        let ring_bytes = setting(self.buf_size, f64::MAX, |bytes| {
            let bytes = bytes as u64;
            (bytes >= LEAST_BUFFER_BYTES).then_some(bytes).ok_or("`buf_size` must be 64 or more")
        })?;
        let round_trip = setting(self.rtt, 0.0, |milliseconds| {
            let time = Duration::try_from_secs_f64(milliseconds / 1e3).ok();
            time.filter(|&time| time <= Emulation::LONGEST_ROUND_TRIP)
                .ok_or("`rtt` must be from 0 to 10000 milliseconds")
        })?;
        let bits_per_second = setting(self.bandwidth, f64::INFINITY, |rate| {
            let flows = rate >= Emulation::LEAST_BITS_PER_SECOND;
            flows.then_some(rate).ok_or("`bandwidth` is in bit/s and must be 1000 or more")
        })?;
        let address = self.receiver_socket.or(self.daemon_socket).unwrap_or_default();
        Ok(Config {
            endpoint: Endpoint { medium, address, name, ring_bytes },
            emulation: self.emulator.then_some(Emulation { round_trip, bits_per_second }),
            switches: Switches {
                async_api: self.opt_async_api.unwrap_or(true),
                shadow_desc: self.opt_shadow_desc.unwrap_or(true),
                local: self.opt_local.unwrap_or(true),
            },
            token: None,
        })
    }
}

fn setting<Written, Meant>(
    written: Option<Spanned<Written>>,
    default: Written,
    interpret: impl FnOnce(Written) -> Result<Meant, &'static str>,
) -> Result<Meant, Mistake> {
    let (offset, value) = written.map_or((0, default), |it| (it.span().start, it.into_inner()));
    interpret(value).map_err(|problem| (offset, problem.into()))
}

fn token() -> Result<Option<String>, ConfigError> {
    let token = std::env::var_os(TOKEN_VARIABLE).filter(|token| !token.is_empty());
    let check = |token: std::ffi::OsString| {
        let token = token.into_string().ok().filter(|token| TOKEN_BYTES.contains(&token.len()));
        token.ok_or(ConfigError::Token)
    };
    token.map(check).transpose()
}
