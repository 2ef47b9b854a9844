//! The search for a file of one library that will do.

use std::path::PathBuf;

use crate::file::File;
use crate::requirements::{Platform, oldest};
use crate::{Library, Version, alias};

/// The files of one library that were tried.
pub struct Search {
    library: Library,
    chosen: Option<File>,
    /// Each with what is wrong with it.
    rejected: Vec<(File, String)>,
}

impl Search {
    /// The search for the driver's library, which must be in use before a card can be asked anything.
    pub fn for_driver() -> Search {
        Search::new(Library::Driver, Platform::default())
    }

    pub(crate) fn new(library: Library, platform: Platform) -> Search {
        let mut search = Search { library, chosen: None, rejected: Vec::new() };
        // A rejected file is unloaded, or NVIDIA's other libraries would get it by its soname.
        for (file, handle) in names(library).iter().filter_map(|name| File::load(library, name)) {
            let Some(fault) = platform.fault(library, &file.release) else {
                std::mem::forget(handle);
                search.chosen = Some(file);
                break;
            };
            let real_path = |file: &File| file.path.canonicalize().ok();
            if search.rejected.iter().all(|(known, _)| real_path(known) != real_path(&file)) {
                search.rejected.push((file, fault));
            }
        }
        search
    }

    /// What was looked for.
    pub fn library(&self) -> Library {
        self.library
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.chosen.is_some()
    }

    /// That of the chosen file, or else of the first that was found.
    pub(crate) fn version(&self) -> Option<Version> {
        let mut files = self.chosen.iter().chain(self.rejected.iter().map(|(file, _)| file));
        Some(files.next()?.release.version)
    }

    /// The chosen file, and then why the others will not do.
    pub fn lines(&self) -> Vec<String> {
        let shown = |file: &File| format!("{} ({})", file.release.version, file.path.display());
        let lead = if self.has_succeeded() { "passed over: " } else { "" };
        let rejected =
            self.rejected.iter().map(|(file, fault)| format!("{lead}{} {fault}", shown(file)));
        let mut lines = Vec::from_iter(self.chosen.iter().map(shown).chain(rejected));
        if lines.is_empty() {
            lines.push(format!("not found; {} or later is needed", oldest(self.library)));
        }
        lines
    }

    /// Makes cudarc use the chosen file, if there is one.
    pub fn activate(&self) -> Result<(), String> {
        let Some(file) = &self.chosen else { return Ok(()) };
        // Asking for the plain name could bind it to a rejected file that would not unload.
        if self.rejected.is_empty() && file.is_found_by_cudarc(self.library) {
            return Ok(());
        }
        let name = self.library.plain_name();
        let outcome = alias::load(&name, &file.path);
        if file.is_found_by_cudarc(self.library) {
            return Ok(());
        }
        let cause = outcome.map_or_else(|error| format!(" ({error})"), |()| String::new());
        Err(format!(
            "CUDA cannot be used: another file hides {}{cause}\nLink to it as {name}, in a folder \
             at the front of LD_LIBRARY_PATH.",
            file.path.display()
        ))
    }
}

/// The names to try, in the order of the folders of `LD_LIBRARY_PATH` that have them. The plain name
/// comes last: it is a link to one of the others, or a toolkit's stub, or of another major version.
fn names(library: Library) -> Vec<String> {
    let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = std::env::split_paths(&path).collect();
    let mut names = library.versioned_names();
    names.sort_by_key(|name| folders.iter().take_while(|it| !it.join(name).exists()).count());
    names.push(library.plain_name());
    names
}
