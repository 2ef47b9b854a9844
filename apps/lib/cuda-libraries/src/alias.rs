//! Gives a loaded library a second name.
//!
//! cudarc cannot be told which file to use, and asks the loader for a name such as `libnvrtc.so`.
//! The loader looks among the sonames of what it has loaded before it searches any folder. So an
//! empty library with that soname, which depends on the chosen file, leads cudarc to that file.

use std::io;
use std::path::Path;

#[cfg(not(target_os = "linux"))]
pub fn load(_: &str, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
pub fn load(name: &str, target: &Path) -> io::Result<()> {
    use std::io::Write;
    use std::os::fd::FromRawFd;

    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"alias".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new.
    let mut file = unsafe { std::fs::File::from_raw_fd(descriptor) };
    file.write_all(&empty_library(name, target))?;
    // SAFETY: it has no code, and what it depends on is loaded already.
    let alias = unsafe { libloading::Library::new(format!("/proc/self/fd/{descriptor}")) };
    // The file stays open, or the loader would take the next alias for this one, by its path.
    std::mem::forget((alias.map_err(io::Error::other)?, file));
    Ok(())
}

/// A 64-bit ELF file, as elf(5) lays it out: the header, three segments, the dynamic section, the
/// null symbol and the strings.
#[cfg(target_os = "linux")]
fn empty_library(soname: &str, needed: &Path) -> Vec<u8> {
    use libc::{EM_AARCH64, EM_X86_64, ET_DYN, PF_R, PF_W, PT_DYNAMIC, PT_GNU_STACK, PT_LOAD};
    const DT_NULL: u64 = 0;
    const DT_NEEDED: u64 = 1;
    const DT_STRTAB: u64 = 5;
    const DT_SYMTAB: u64 = 6;
    const DT_SONAME: u64 = 14;
    const HEADER: u16 = 64;
    const SEGMENT: u16 = 56;
    const DYNAMIC: u64 = (HEADER + 3 * SEGMENT) as u64;
    const SYMBOLS: u64 = DYNAMIC + 5 * 16;
    const STRINGS: u64 = SYMBOLS + 24;

    let strings = [&[][..], soname.as_bytes(), needed.as_os_str().as_encoded_bytes(), &[]].join(&0);
    let machine = if cfg!(target_arch = "aarch64") { EM_AARCH64 } else { EM_X86_64 };
    let mut bytes = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    bytes.extend([ET_DYN, machine, 1, 0].map(u16::to_le_bytes).concat());
    bytes.extend([0, HEADER.into(), 0].map(u64::to_le_bytes).concat());
    bytes.extend([0, 0, HEADER, SEGMENT, 3, 0, 0, 0].map(u16::to_le_bytes).concat());
    // Without the last segment, the loader would make the stack executable.
    for (kind, start, size, alignment) in [
        (PT_LOAD, 0, STRINGS + strings.len() as u64, 1 << 16),
        (PT_DYNAMIC, DYNAMIC, SYMBOLS - DYNAMIC, 8),
        (PT_GNU_STACK, 0, 0, 16),
    ] {
        bytes.extend([kind, PF_R | PF_W].map(u32::to_le_bytes).concat());
        bytes.extend([start, start, start, size, size, alignment].map(u64::to_le_bytes).concat());
    }
    let dynamic = [
        [DT_SONAME, 1],
        [DT_NEEDED, soname.len() as u64 + 2],
        [DT_STRTAB, STRINGS],
        [DT_SYMTAB, SYMBOLS],
        [DT_NULL, 0],
    ];
    bytes.extend(dynamic.into_iter().flatten().flat_map(u64::to_le_bytes));
    bytes.resize(STRINGS as usize, 0);
    [bytes, strings].concat()
}
