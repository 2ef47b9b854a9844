//! Finds and opens the MPI library that belongs to a launcher.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::{env, fs};

use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_LAZY};

use crate::Error;
use crate::launch::Launcher;

pub(crate) const VARIABLE: &str = "XRUN_MPI_LIBRARY";

/// Since 3.0.
const OPEN_MPI: &[&str] = &["libmpi.so.40"];
/// Also Intel's and MVAPICH's.
const MPICH: &[&str] = &["libmpi.so.12", "libmpich.so.12"];
/// Cray has a build for each compiler, and C can call any of them.
const CRAY: &[&str] = &["libmpi_cray.so.12", "libmpi_gnu.so.12", "libmpi_nvidia.so.12"];
/// The programs that start ranks on a node.
const DAEMONS: [&str; 6] = ["orterun", "orted", "prte", "prted", "prterun", "hydra_pmi_proxy"];

pub(crate) struct Library {
    /// Never closed, since MPI leaves threads and exit handlers behind.
    handle: &'static unix::Library,
    pub path: PathBuf,
}

impl Library {
    pub fn find(launcher: Launcher) -> Result<Self, Error> {
        if let Some(path) = env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
            return Self::open(path.into()).map_err(|reason| {
                Error(format!("cannot load {VARIABLE}: {reason}; set it to the path of libmpi.so"))
            });
        }
        let families: &[&[&str]] = match launcher {
            Launcher::OpenMpi => &[OPEN_MPI],
            Launcher::Hydra => &[MPICH],
            Launcher::Pmi => &[MPICH, CRAY],
            Launcher::Pmix => &[OPEN_MPI, MPICH],
            Launcher::Pals => &[CRAY, MPICH],
            Launcher::PlainSrun => {
                return Err(Error(
                    "srun started several tasks that cannot find each other; \
                     add --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH"
                        .into(),
                ));
            }
        };
        let names = families.concat();
        // On a Cray, the system's loader knows the MPI that belongs to the launcher.
        let folders = if launcher == Launcher::Pals { Vec::new() } else { library_folders() };
        let installed = folders
            .into_iter()
            .flat_map(|folder| names.iter().map(move |name| folder.join(name)))
            .filter(|path| path.exists());
        let mut reasons = Vec::new();
        // A bare name leaves the search to the system's loader.
        for path in installed.chain(names.iter().map(PathBuf::from)) {
            match Self::open(path) {
                Ok(library) => return Ok(library),
                Err(reason) => reasons.push(reason),
            }
        }
        Err(Error(format!(
            "started by {launcher}, but its MPI library cannot be loaded ({}); \
             install it, load its module, or set {VARIABLE} to its path",
            reasons.join("; ")
        )))
    }

    fn open(path: PathBuf) -> Result<Self, String> {
        // SAFETY: this runs the initialisers of the user's own MPI. Its plug-ins need its symbols to be global.
        match unsafe { unix::Library::open(Some(&path), RTLD_LAZY | RTLD_GLOBAL) } {
            Ok(handle) => Ok(Self { handle: Box::leak(Box::new(handle)), path }),
            Err(error) => Err(error.source().map_or(error.to_string(), ToString::to_string)),
        }
    }

    /// # Safety
    /// `T` must be a pointer to what the symbol is.
    pub unsafe fn symbol<T: Copy>(&self, name: &str) -> Result<T, Error> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        unsafe { self.handle.get::<T>(name) }.map(|symbol| *symbol).map_err(|_| {
            let path = self.path.display();
            Error(format!("{path} has no {name}; set {VARIABLE} to a library of MPI 3 or later"))
        })
    }
}

/// Beside the launcher; or, where that is no part of an MPI, beside each `mpiexec` on the PATH.
fn library_folders() -> Vec<PathBuf> {
    let programs: Vec<PathBuf> = match daemon() {
        Some(daemon) => vec![daemon],
        None => env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .filter_map(|folder| folder.join("mpiexec").canonicalize().ok())
            .collect(),
    };
    let prefixes = programs.iter().filter_map(|program| program.parent()?.parent());
    // The last is Intel's.
    prefixes.flat_map(|prefix| ["lib", "lib64", "lib/release"].map(|it| prefix.join(it))).collect()
}

/// The nearest ancestor that is an MPI's own program: scripts may stand between it and a rank.
fn daemon() -> Option<PathBuf> {
    let parent = |process: &PathBuf| {
        let status = fs::read_to_string(process.join("status")).ok()?;
        let id = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        Some(Path::new("/proc").join(id.trim()))
    };
    std::iter::successors(Some(PathBuf::from("/proc/self")), parent)
        .filter_map(|process| process.join("exe").read_link().ok())
        .find(|program| DAEMONS.iter().any(|name| program.ends_with(name)))
}
