//! The calls that only Linux has. Elsewhere there is TCP alone.

pub use platform::*;

pub fn user() -> u32 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::fs::{File, Permissions};
    use std::io::{self, Result};
    use std::net::TcpStream;
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::{SocketAddr, UnixStream};

    use libc::c_int;

    /// The control message that carries one file. `CMSG_DATA` is right after the header.
    #[repr(C)]
    struct Rights {
        header: libc::cmsghdr,
        file: c_int,
    }

    const RIGHTS_LENGTH: usize = size_of::<libc::cmsghdr>() + size_of::<c_int>();

    fn checked<T: Default + PartialOrd>(result: T) -> Result<T> {
        if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
    }

    /// An address that is in no file system, and so goes when its socket does.
    pub fn abstract_address(name: &str) -> Result<SocketAddr> {
        SocketAddr::from_abstract_name(name)
    }

    pub fn peer_user(socket: &UnixStream) -> Result<u32> {
        let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
        let mut length = size_of_val(&peer) as libc::socklen_t;
        let (socket, value) = (socket.as_raw_fd(), (&raw mut peer).cast());
        // SAFETY: the value has the length given.
        checked(unsafe {
            libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, value, &mut length)
        })?;
        Ok(peer.uid)
    }

    /// Memory with no name, whose size nobody can change: a mapping past its end would be fatal.
    pub fn sealed_memory(bytes: usize) -> Result<File> {
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        // SAFETY: the label is a C string, and the descriptor is new.
        let file = unsafe {
            File::from_raw_fd(checked(libc::memfd_create(c"xrun-remote".as_ptr(), flags))?)
        };
        file.set_permissions(Permissions::from_mode(0o600))?;
        file.set_len(bytes as u64)?;
        let seals = libc::F_SEAL_SHRINK | libc::F_SEAL_GROW | libc::F_SEAL_SEAL;
        // SAFETY: this command takes an integer.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, seals) })?;
        Ok(file)
    }

    pub fn send_file(socket: &UnixStream, file: &File) -> Result<()> {
        let mut rights = no_rights();
        rights.header.cmsg_len = RIGHTS_LENGTH as _;
        rights.header.cmsg_level = libc::SOL_SOCKET;
        rights.header.cmsg_type = libc::SCM_RIGHTS;
        rights.file = file.as_raw_fd();
        // SAFETY: the message's pointers are alive.
        transfer(&mut rights, |message| unsafe {
            libc::sendmsg(socket.as_raw_fd(), message, libc::MSG_NOSIGNAL)
        })
    }

    /// What [`send_file`] sent, if anything came.
    pub fn receive_sealed_memory(socket: &UnixStream) -> Result<Option<File>> {
        let mut rights = no_rights();
        // SAFETY: the message's pointers are alive.
        transfer(&mut rights, |message| unsafe {
            libc::recvmsg(socket.as_raw_fd(), message, libc::MSG_CMSG_CLOEXEC)
        })?;
        if rights.header.cmsg_type != libc::SCM_RIGHTS || rights.file < 0 {
            return Ok(None);
        }
        // SAFETY: the kernel has just given this process the descriptor.
        let file = unsafe { File::from_raw_fd(rights.file) };
        // SAFETY: this command takes nothing.
        let seals = checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GET_SEALS) })?;
        if seals & libc::F_SEAL_SHRINK == 0 {
            return Err(io::Error::other("its shared memory is not sealed"));
        }
        Ok(Some(file))
    }

    fn no_rights() -> Rights {
        // SAFETY: the header is made of integers.
        Rights { header: unsafe { std::mem::zeroed() }, file: -1 }
    }

    /// Makes a call with a message of one byte, since rights cannot travel alone.
    fn transfer(rights: &mut Rights, call: impl FnOnce(&mut libc::msghdr) -> isize) -> Result<()> {
        let mut byte = 0_u8;
        let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
        // SAFETY: it is made of integers and of pointers that may be null.
        let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
        (message.msg_iov, message.msg_iovlen) = (&mut data, 1);
        message.msg_control = std::ptr::from_mut(rights).cast();
        message.msg_controllen = size_of::<Rights>() as _;
        checked(call(&mut message)).map(drop)
    }

    /// Has the kernel end the connection once the other machine has taken nothing for 30 seconds.
    pub fn watch_for_vanishing(stream: &TcpStream) -> Result<()> {
        let options: [(c_int, c_int, c_int); 4] = [
            (libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1),
            (libc::IPPROTO_TCP, libc::TCP_KEEPIDLE, 10),
            (libc::IPPROTO_TCP, libc::TCP_KEEPINTVL, 5),
            (libc::IPPROTO_TCP, libc::TCP_USER_TIMEOUT, 30_000),
        ];
        options.into_iter().try_for_each(|(level, name, value)| {
            let (value, length) = ((&raw const value).cast(), size_of::<c_int>() as _);
            // SAFETY: the value has the length given.
            checked(unsafe { libc::setsockopt(stream.as_raw_fd(), level, name, value, length) })
                .map(drop)
        })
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

    pub fn peer_user(_: &UnixStream) -> Result<u32> {
        unsupported()
    }

    pub fn sealed_memory(_: usize) -> Result<File> {
        unsupported()
    }

    pub fn send_file(_: &UnixStream, _: &File) -> Result<()> {
        unsupported()
    }

    pub fn receive_sealed_memory(_: &UnixStream) -> Result<Option<File>> {
        unsupported()
    }

    pub fn watch_for_vanishing(_: &TcpStream) -> Result<()> {
        Ok(())
    }
}
