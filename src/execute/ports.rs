//! Free ports on the loopback address.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::{Mutex, PoisonError};

use crate::manifest::Ports;

/// The kernel takes a port for free until a program binds it, however long ago we handed it out.
static HANDED_OUT: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
const MOST_TRIES: usize = 1000;

/// No other attempt gets one of these until this is dropped.
#[derive(Default)]
pub struct FreePorts(Mutex<HashMap<String, u16>>);

impl Ports for FreePorts {
    fn get(&self, name: &str) -> io::Result<u16> {
        let mut own = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(port) = own.get(name) {
            return Ok(*port);
        }
        for _ in 0..MOST_TRIES {
            let mut handed_out = HANDED_OUT.lock().unwrap_or_else(PoisonError::into_inner);
            let port = unbound_port()?;
            if handed_out.insert(port) {
                own.insert(name.to_owned(), port);
                return Ok(port);
            }
        }
        Err(io::ErrorKind::AddrInUse.into())
    }
}

impl Drop for FreePorts {
    fn drop(&mut self) {
        let mut handed_out = HANDED_OUT.lock().unwrap_or_else(PoisonError::into_inner);
        for port in self.0.get_mut().unwrap_or_else(PoisonError::into_inner).values() {
            handed_out.remove(port);
        }
    }
}

fn unbound_port() -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    // Closing is not enough while a program that is just being started has a copy of the socket.
    let _ = TcpStream::from(OwnedFd::from(listener)).shutdown(Shutdown::Both);
    Ok(port)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Left to itself, the kernel would all but surely give one of so many twice.
    #[test]
    fn attempts_side_by_side_never_share_a_port() {
        let attempts = Vec::from_iter((0..1000).map(|_| FreePorts::default()));
        let ports = || BTreeSet::from_iter(attempts.iter().map(|it| it.get("server").unwrap()));
        assert_eq!(ports().len(), attempts.len());
        assert_eq!(ports(), ports());
    }
}
