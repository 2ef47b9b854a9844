//! A device in another process.
//!
//! A [`Remote`] is a [`Device`](xrun_engine::device::Device) that forwards each call to a [`Server`].
//! Under both lie the messages, and under those `xrun_link`, which knows nothing of them.

mod client;
mod deprecated;
mod message;
mod server;
#[cfg(test)]
mod tests;

pub use client::{Meter, Remote, Traffic};
pub use deprecated::*;
pub use server::Server;
