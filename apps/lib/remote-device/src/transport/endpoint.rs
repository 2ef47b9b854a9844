//! Where a server is found, and how a connection to it is made.

use std::fmt;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::unix::net::{self as unix, UnixListener, UnixStream};
use std::time::Duration;

use serde::Deserialize;

use super::framed::Heartbeats;
use super::ring::Rings;
use super::tcp::Tcp;
use super::{Framed, Result, system};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Medium {
    SharedMemory,
    Tcp,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPort {
    /// A name or an address; one of IPv6 is in brackets.
    host: String,
    port: u16,
}

impl HostPort {
    pub fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        Ok(self.to_string().to_socket_addrs()?.collect())
    }
}

impl Default for HostPort {
    fn default() -> HostPort {
        HostPort { host: "127.0.0.1".into(), port: 8002 }
    }
}

impl TryFrom<String> for HostPort {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<HostPort, String> {
        let parts = text.rsplit_once(':').filter(|(host, _)| !host.is_empty());
        parts
            .and_then(|(host, port)| Some(HostPort { host: host.into(), port: port.parse().ok()? }))
            .ok_or_else(|| format!("`{text}` is not HOST:PORT, such as {}", HostPort::default()))
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub medium: Medium,
    pub address: HostPort,
    /// With the address's port, it tells one of a user's shared-memory servers from another.
    pub name: String,
    /// The most bytes in each ring.
    pub ring_bytes: u64,
}

impl Endpoint {
    pub fn connect(&self) -> Result<Framed> {
        if self.medium == Medium::SharedMemory {
            let socket = UnixStream::connect_addr(&self.meeting_place()?)?;
            return Ok(Framed::new(Rings::join(socket, CONNECT_LIMIT)?, Heartbeats::None));
        }
        let mut stream = Err(io::Error::other("the host has no address"));
        for address in self.address.resolve()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_LIMIT));
        }
        Ok(Framed::new(Tcp::new(stream?)?, Heartbeats::Expected))
    }

    fn meeting_place(&self) -> io::Result<unix::SocketAddr> {
        let (user, port) = (system::user(), self.address.port);
        system::abstract_address(&format!("xrun-remote:{user}:{port}:{}", self.name))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.medium {
            Medium::SharedMemory => {
                write!(out, "shared memory {}:{}", self.name, self.address.port)
            }
            Medium::Tcp => write!(out, "TCP {}", self.address),
        }
    }
}

pub enum Listener {
    SharedMemory { socket: UnixListener, ring_bytes: u64 },
    Tcp(TcpListener),
}

impl Listener {
    pub fn shared_memory(endpoint: &Endpoint) -> io::Result<Listener> {
        let socket = UnixListener::bind_addr(&endpoint.meeting_place()?)?;
        Ok(Listener::SharedMemory { socket, ring_bytes: endpoint.ring_bytes })
    }

    /// Listens on the first address that works, and puts its port, which may have been left to the
    /// system, in the endpoint.
    pub fn tcp(addresses: &[SocketAddr], endpoint: &mut Endpoint) -> io::Result<Listener> {
        let socket = TcpListener::bind(addresses)?;
        endpoint.address.port = socket.local_addr()?.port();
        Ok(Listener::Tcp(socket))
    }

    /// Waits for a connection, and says where it is from. It never waits for the other end to speak.
    pub fn accept(&self) -> Result<(Framed, String)> {
        match self {
            Listener::SharedMemory { socket, ring_bytes } => {
                let rings = Rings::offer(socket.accept()?.0, *ring_bytes)?;
                Ok((Framed::new(rings, Heartbeats::None), "this machine".into()))
            }
            Listener::Tcp(socket) => {
                let (stream, peer) = socket.accept()?;
                system::watch_for_vanishing(&stream)?;
                Ok((Framed::new(Tcp::new(stream)?, Heartbeats::Sent), peer.to_string()))
            }
        }
    }
}
