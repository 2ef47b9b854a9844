//! A server's socket.

mod admission;
mod error;
mod pending;

use std::io;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use crate::framed::Heartbeats;
use crate::ring::Rings;
use crate::tcp::Tcp;
use crate::{Config, Endpoint, Framed, Result, Token, Transport, system};
pub use error::ListenError;

/// A socket that clients can connect to.
pub struct Listener {
    socket: Socket,
    token: Option<Token>,
    /// Where it listens, with the port that it got if that was left to the system.
    pub endpoint: Endpoint,
}

enum Socket {
    SharedMemory(UnixListener),
    Tcp(TcpListener),
}

impl Listener {
    /// Starts to listen. An address that other machines can reach needs a token.
    pub fn bind(config: &Config) -> std::result::Result<Listener, ListenError> {
        let (mut endpoint, place) = (config.endpoint.clone(), config.endpoint.to_string());
        let refusal = |error: io::Error| match error.kind() {
            io::ErrorKind::AddrInUse => ListenError::InUse(place.clone()),
            _ => ListenError::System(place.clone(), error),
        };
        if endpoint.transport == Transport::SharedMemory {
            let socket = endpoint.unix_address().and_then(|at| UnixListener::bind_addr(&at));
            let socket = Socket::SharedMemory(socket.map_err(refusal)?);
            return Ok(Listener { socket, token: config.token.clone(), endpoint });
        }
        let addresses = endpoint.address.resolve().map_err(refusal)?;
        if config.token.is_none() && !addresses.iter().all(|at| at.ip().is_loopback()) {
            return Err(ListenError::NoToken(place));
        }
        let socket = TcpListener::bind(&addresses[..]).map_err(refusal)?;
        endpoint.address.port = socket.local_addr().map_err(refusal)?.port();
        Ok(Listener { socket: Socket::Tcp(socket), token: config.token.clone(), endpoint })
    }

    /// Waits for a connection, and says where it is from. It never waits for the other end to speak.
    pub fn accept(&self) -> Result<(Framed, String)> {
        match &self.socket {
            Socket::SharedMemory(socket) => {
                let rings = Rings::offer(socket.accept()?.0, self.endpoint.ring_bytes)?;
                Ok((Framed::new(rings, Heartbeats::None), "this machine".into()))
            }
            Socket::Tcp(socket) => {
                let (stream, peer) = socket.accept()?;
                system::set_keepalive(&stream)?;
                Ok((Framed::new(Tcp::new(stream)?, Heartbeats::Sent), peer.to_string()))
            }
        }
    }
}
