//! Deprecated paths of items that `xrun_link` defines.
//!
//! cargo semver-checks cannot follow a re-export from another crate. So rustdoc, whose output it
//! compares, reads the items' own source files here.

#[cfg(not(doc))]
pub use xrun_link::{Config, ConfigError, ListenError};
#[cfg(doc)]
use xrun_link::{Emulation, Endpoint, Token};
#[cfg(doc)]
pub use {config::Config, config::ConfigError, listen_error::ListenError};

#[cfg(doc)]
#[path = "../../link/src/config.rs"]
mod config;
#[cfg(doc)]
#[path = "../../link/src/listener/error.rs"]
mod listen_error;
