//! A device in another process.
//!
//! A [`Remote`] is a [`Device`](xrun_engine::device::Device) that forwards each call to a [`Server`].
//! Under both lie the messages, and under those a transport that knows nothing of them.

mod client;
mod config;
mod message;
mod server;
#[cfg(test)]
mod tests;
mod transport;

pub use client::{Meter, Remote, Traffic};
pub use config::{Config, ConfigError};
pub use server::{ListenError, Server};
