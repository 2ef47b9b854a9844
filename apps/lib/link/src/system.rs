//! The calls that only Linux has. Elsewhere there is TCP alone.

pub use platform::*;

#[cfg(target_os = "linux")]
mod platform {
    use std::fs::File;
    use std::io::{Error, IoSlice, IoSliceMut, Result};
    use std::mem::MaybeUninit;
    use std::net::TcpStream;
    use std::os::fd::{AsFd, AsRawFd};
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixStream};
    use std::time::Duration;

    use rustix::fs::{self, MemfdFlags, Mode, SealFlags};
    use rustix::net::{self, RecvAncillaryMessage, SendAncillaryMessage, sockopt};

    const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

    /// An address that is in no file system, and so goes when its socket does.
    pub fn abstract_address(name: &str) -> Result<SocketAddr> {
        SocketAddr::from_abstract_name(name)
    }

    /// rustix's `socket_peercred` will not do: it puts the peer's process ID in a non-zero type,
    /// and that of a peer outside this process's container is zero.
    pub fn peer_is_same_user(socket: &UnixStream) -> Result<bool> {
        let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
        let mut length = size_of_val(&peer) as libc::socklen_t;
        let (socket, value) = (socket.as_raw_fd(), (&raw mut peer).cast());
        // SAFETY: the value has the length given.
        match unsafe {
            libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, value, &mut length)
        } {
            0 => Ok(peer.uid == rustix::process::geteuid().as_raw()),
            _ => Err(Error::last_os_error()),
        }
    }

    /// Shares memory with no name, whose size nobody can change: a mapping past its end would be fatal.
    pub fn send_sealed_memory(socket: &UnixStream, bytes: usize) -> Result<File> {
        let file =
            fs::memfd_create("xrun-remote", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;
        fs::ftruncate(&file, bytes as u64)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;

        let (files, mut space) = ([file.as_fd()], [MaybeUninit::uninit(); CONTROL_BYTES]);
        let mut control = net::SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        // A descriptor cannot travel without a byte.
        net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, net::SendFlags::NOSIGNAL)?;
        Ok(file.into())
    }

    /// What [`send_sealed_memory`] sent, if anything came.
    pub fn receive_sealed_memory(socket: &UnixStream) -> Result<Option<File>> {
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = net::RecvAncillaryBuffer::new(&mut space);
        let flags = net::RecvFlags::CMSG_CLOEXEC;
        net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
        let Some(RecvAncillaryMessage::ScmRights(mut files)) = control.drain().next() else {
            return Ok(None);
        };
        match files.next() {
            Some(file) if !fs::fcntl_get_seals(&file)?.contains(SealFlags::SHRINK) => {
                Err(Error::other("its shared memory is not sealed"))
            }
            file => Ok(file.map(File::from)),
        }
    }

    /// Raises no SIGPIPE, which a program that is not ours may not ignore.
    pub fn send_byte(socket: &UnixStream) -> Result<usize> {
        Ok(net::send(socket, &[0], net::SendFlags::NOSIGNAL)?)
    }

    /// Has the kernel end the connection once the other machine has taken nothing for 30 seconds.
    pub fn set_keepalive(stream: &TcpStream) -> Result<()> {
        sockopt::set_socket_keepalive(stream, true)?;
        sockopt::set_tcp_keepidle(stream, Duration::from_secs(10))?;
        sockopt::set_tcp_keepintvl(stream, Duration::from_secs(5))?;
        Ok(sockopt::set_tcp_user_timeout(stream, 30_000)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::fs::File;
    use std::io::{Error, Result};
    use std::net::TcpStream;
    use std::os::unix::net::{SocketAddr, UnixStream};

    fn unsupported<T>() -> Result<T> {
        Err(Error::other(r#"shared memory needs Linux; set comm_type = "tcp""#))
    }

    pub fn abstract_address(_: &str) -> Result<SocketAddr> {
        unsupported()
    }

    pub fn peer_is_same_user(_: &UnixStream) -> Result<bool> {
        unsupported()
    }

    pub fn send_sealed_memory(_: &UnixStream, _: usize) -> Result<File> {
        unsupported()
    }

    pub fn receive_sealed_memory(_: &UnixStream) -> Result<Option<File>> {
        unsupported()
    }

    pub fn send_byte(_: &UnixStream) -> Result<usize> {
        unsupported()
    }

    pub fn set_keepalive(_: &TcpStream) -> Result<()> {
        Ok(())
    }
}
