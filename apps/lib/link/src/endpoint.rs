//! Where a server is found, and how a connection to it is made.

use std::fmt;
use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::unix::net::{self as unix, UnixStream};
use std::time::Duration;

use serde::Deserialize;

use crate::framed::Heartbeats;
use crate::ring::Rings;
use crate::tcp::Tcp;
use crate::{Framed, Result, system};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// What carries the bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Transport {
    /// Two ring buffers, between the processes of one user on Linux.
    SharedMemory,
    /// One TCP connection.
    Tcp,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPort {
    /// A name or an address; one of IPv6 is in brackets.
    host: String,
    pub port: u16,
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

/// Where a server is found.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// How it is reached.
    pub transport: Transport,
    pub(crate) address: HostPort,
    /// With the address's port, it tells one of a user's shared-memory servers from another.
    pub(crate) name: String,
    /// The most bytes in each ring.
    pub(crate) ring_bytes: u64,
}

impl Endpoint {
    /// Connects to the server that listens there.
    pub fn connect(&self) -> Result<Framed> {
        if self.transport == Transport::SharedMemory {
            let socket = UnixStream::connect_addr(&self.unix_address()?)?;
            return Ok(Framed::new(Rings::join(socket, CONNECT_LIMIT)?, Heartbeats::None));
        }
        let mut stream = Err(io::Error::other("the host has no address"));
        for address in self.address.resolve()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_LIMIT));
        }
        Ok(Framed::new(Tcp::new(stream?)?, Heartbeats::Expected))
    }

    pub(crate) fn unix_address(&self) -> io::Result<unix::SocketAddr> {
        let (user, port) = (rustix::process::geteuid().as_raw(), self.address.port);
        system::abstract_address(&format!("xrun-remote:{user}:{port}:{}", self.name))
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if *self == Transport::Tcp { "TCP" } else { "shared memory" })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Endpoint { transport, address, name, .. } = self;
        let place = if *transport == Transport::Tcp { &address.host } else { name };
        write!(out, "{transport} {place}:{}", address.port)
    }
}
