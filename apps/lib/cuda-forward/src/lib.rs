//! Forwards an unmodified program's CUDA calls to a server.
//!
//! ```text
//!  program ─► client (preloaded) ─► link ─► a process of its own on the server ─► NVIDIA's libraries
//! ```
//!
//! `table.rs` lists the calls, and both ends are generated from it. `build.rs` compiles `client/`
//! into a shared library, which [`prepare`] has a program preload. The rest of this crate is the
//! [`Server`].

#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(non_snake_case, reason = "functions have NVIDIA's names")]
#![allow(clippy::too_many_arguments, reason = "and NVIDIA's arguments")]
#![cfg_attr(not(clippy), allow(dead_code, reason = "a build holds one end, and Clippy sees both"))]

#[macro_use]
mod table;

mod allocations;
mod call;
#[cfg(any(preloaded, clippy))]
mod client;
mod image;
mod kinds;
#[cfg(not(preloaded))]
mod preload;
#[cfg(not(preloaded))]
mod server;
#[cfg(test)]
mod tests;
mod wire;

#[cfg(not(preloaded))]
pub use {preload::prepare, server::Server, server::work};

/// If this is set, a client prints its traffic as it exits.
pub const TRAFFIC_VARIABLE: &str = "XRUN_REMOTING_TRAFFIC";
