//! Sets a program up to load the client in place of NVIDIA's libraries.

use std::env::{join_paths, split_paths, var_os};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hasher};
use std::io::{Error, Result};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

const CLIENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/client.so"));
const DRIVER: &str = "libcuda.so.1";

/// Makes a command forward its CUDA calls, and those of its children, to the server that
/// `NETWORK_CONFIG` names.
pub fn prepare(command: &mut Command) -> Result<()> {
    let folder = client_folder()?;
    if folder.as_os_str().as_bytes().iter().any(|byte| b" :;".contains(byte)) {
        return Err(Error::other(format!(
            "LD_PRELOAD cannot name a file in {}; set XRUN_CACHE_DIR to a path with no space, colon \
             or semicolon",
            folder.display()
        )));
    }
    command.env("LD_PRELOAD", in_front_of("LD_PRELOAD", [folder.join(DRIVER)])?);
    command.env("LD_LIBRARY_PATH", in_front_of("LD_LIBRARY_PATH", [folder.clone()])?);
    // Triton links its launchers to the driver that it finds here.
    command.env("TRITON_LIBCUDA_PATH", &folder);
    // The program may change its directory before its first call.
    if let Some(config) = var_os("NETWORK_CONFIG").filter(|path| !path.is_empty()) {
        command.env("NETWORK_CONFIG", std::path::absolute(config)?);
    }
    Ok(())
}

/// A variable's list of paths, with more at its start.
pub fn in_front_of(variable: &str, paths: impl IntoIterator<Item = PathBuf>) -> Result<OsString> {
    let rest = var_os(variable).filter(|rest| !rest.is_empty());
    join_paths(paths.into_iter().chain(rest.iter().flat_map(split_paths))).map_err(Error::other)
}

/// A folder of the cache that holds the client under the driver's names.
fn client_folder() -> Result<PathBuf> {
    let cache = var_os("XRUN_CACHE_DIR").map(PathBuf::from);
    let cache = cache.or_else(|| Some(dirs::cache_dir()?.join("xrun")));
    let cache = cache.ok_or_else(|| Error::other("there is no cache; set XRUN_CACHE_DIR"))?;
    let mut hasher = DefaultHasher::new();
    hasher.write(CLIENT);
    let folder = std::path::absolute(cache.join(format!("cuda-client/{:016x}", hasher.finish())))?;
    unpack(&folder).map_err(|error| {
        let folder = folder.display();
        Error::other(format!(
            "cannot write to {folder}: {error}; set XRUN_CACHE_DIR to another place"
        ))
    })?;
    Ok(folder)
}

fn unpack(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    if !fs::read(folder.join(DRIVER)).is_ok_and(|bytes| bytes == CLIENT) {
        // Others may be loading it, so it appears whole or not at all.
        let draft = folder.join(format!("draft-{}", std::process::id()));
        fs::write(&draft, CLIENT)?;
        fs::rename(draft, folder.join(DRIVER))?;
    }
    for name in ["libcuda.so", "libnvidia-ml.so.1"] {
        match std::os::unix::fs::symlink(DRIVER, folder.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
