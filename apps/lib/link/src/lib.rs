//! Carries frames of bytes between two processes, in order and in both directions.
//!
//! A [`Config`] names an [`Endpoint`], where a server has a [`Listener`] and a client connects. A
//! pipe then moves bytes, through shared memory or TCP. [`Framed`] makes a [`Channel`] of one, and
//! an [`Emulation`] makes a slower channel of another. After the [`greeting`], none of them knows
//! what a frame means.

mod backoff;
mod channel;
mod config;
mod config_file;
mod emulator;
mod endpoint;
mod framed;
pub mod greeting;
mod handover;
mod inbox;
mod listener;
mod pipe;
mod ring;
mod system;
mod tcp;
#[cfg(test)]
mod tests;
mod token;

pub use channel::{Channel, LinkError, MOST_FRAME_BYTES, Result, Wait};
pub use config::{Config, ConfigError, Switches};
pub use emulator::{Emulation, Timestamp};
pub use endpoint::{Endpoint, Transport};
pub use framed::{Closer, Framed};
pub use listener::{ListenError, Listener};
pub use token::{TOKEN_VARIABLE, Token};
