//! Stand-ins for NVIDIA's libraries, built from `stubs/cuda.rs`.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::{Folder, succeed};

/// What a machine with driver 580 and the wheels for CUDA 13 has.
pub const CUDA_13: &str = "driver/libcuda.so.13.0 wheels/libcublasLt.so.13.1 \
    wheels/libnvrtc.so.13.0 wheels/libcudnn.so.9.19.13";

static STUB: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = Folder::empty();
    folder.write("cuda.rs", include_str!("../stubs/cuda.rs"));
    let flags = ["--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols", "--out-dir"];
    succeed(Command::new("rustc").args(flags).arg(folder.root()).arg(folder.path("cuda.rs")));
    folder.read("libcuda.so")
});

/// Folders of libraries that open a card, and fail at the first kernel.
pub struct Nvidia {
    /// Holds the folders.
    pub folder: Folder,
    path: Vec<String>,
}

impl Nvidia {
    /// Each word is `FOLDER/LIBRARY.so.MAJOR.MINOR`, and for cuDNN ends with its CUDA's major version.
    /// The file gets a link by its soname, except in `stubs`, and one by its plain name, except in
    /// `wheels`.
    pub fn with(files: &str) -> Nvidia {
        let (folder, mut path) = (Folder::empty(), Vec::new());
        for file in files.split_whitespace() {
            folder.write(file, &*STUB);
            let (stem, version) = file.split_once(".so.").unwrap();
            let (parent, library) = stem.split_once('/').unwrap();
            let major = if library == "libcuda" { "1" } else { version.split('.').next().unwrap() };
            let links = [
                (parent != "stubs").then(|| format!("{stem}.so.{major}")),
                (parent != "wheels").then(|| format!("{stem}.so")),
            ];
            for link in links.into_iter().flatten() {
                std::os::unix::fs::symlink(folder.path(file), folder.path(&link)).unwrap();
            }
            path.push(folder.path(parent).display().to_string());
        }
        // The loader gives up at an empty file, so these hide any toolkit that this machine has.
        for library in ["libcublasLt", "libnvrtc", "libcudnn"] {
            for ending in ["so", "so.13", "so.12"] {
                folder.write(&format!("last/{library}.{ending}"), "");
            }
        }
        Nvidia { folder, path }
    }

    /// Puts another folder on the loader's path, after these.
    pub fn and(mut self, folder: impl AsRef<Path>) -> Nvidia {
        self.path.push(folder.as_ref().display().to_string());
        self
    }

    /// Gives a command the folders in their order, and a card of a compute capability such as 75.
    pub fn serve<'c>(&self, card: usize, command: &'c mut Command) -> &'c mut Command {
        let path = format!("{}:{}", self.path.join(":"), self.folder.path("last").display());
        command.env("LD_LIBRARY_PATH", path).env("CAPABILITY", card.to_string());
        command.env("XRUN_CACHE_DIR", self.folder.path("cache"))
    }
}
