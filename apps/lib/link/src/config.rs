//! The settings of a link, from `NETWORK_CONFIG` and `NETWORK_TOKEN`.

use std::path::{Path, PathBuf};

use super::{Emulation, Endpoint, Token};

/// How a client and a server reach each other, and what the client does to save round trips.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// Where the server is.
    pub endpoint: Endpoint,
    /// The network to imitate, if any.
    pub emulation: Option<Emulation>,
    /// What the client does to save round trips.
    pub switches: Switches,
    /// What the server asks of its clients.
    pub token: Option<Token>,
}

/// The `opt_` keys, each of which saves round trips.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Switches {
    /// A call that has no result does not wait.
    pub async_api: bool,
    /// The client makes up handles, rather than wait for the server's.
    pub shadow_desc: bool,
    /// The client remembers answers that cannot change.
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
    #[error("NETWORK_TOKEN must be text of 16 to 256 bytes; `openssl rand -hex 16` makes one")]
    Token,
}

impl Config {
    /// What `NETWORK_CONFIG` and `NETWORK_TOKEN` say, unless the first is unset or empty.
    pub fn from_env() -> Result<Option<Config>, ConfigError> {
        let Some(path) = std::env::var_os("NETWORK_CONFIG").filter(|path| !path.is_empty()) else {
            return Ok(None);
        };
        let text = std::fs::read_to_string(&path)
            .map_err(|error| ConfigError::Unreadable(path.clone().into(), error))?;
        Ok(Some(Config { token: Token::from_env()?, ..Config::parse(&text, path.as_ref())? }))
    }

    /// Like [`Config::from_env`], with `listen` in place of the file's address. With no file, an
    /// address means TCP and none means shared memory.
    pub fn for_server(listen: Option<&str>) -> Result<Config, ConfigError> {
        let address = listen.map(|text| text.to_owned().try_into());
        let address = address.transpose().map_err(ConfigError::Address)?;
        let mut config = match Config::from_env()? {
            Some(config) => config,
            None => {
                let text = if address.is_some() { "comm_type = 'tcp'" } else { "" };
                Config { token: Token::from_env()?, ..Config::parse(text, Path::new(""))? }
            }
        };
        config.endpoint.address = address.unwrap_or(config.endpoint.address);
        Ok(config)
    }

    /// What a file's text says, with no token. The path is for errors to name.
    pub fn parse(text: &str, path: &Path) -> Result<Config, ConfigError> {
        super::config_file::parse(text).map_err(|(offset, problem)| {
            let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
            ConfigError::Line(path.into(), line, problem)
        })
    }
}
