//! Chooses the CUDA libraries that suit a driver and a card, and says what to install if none does.
//! The engine uses what is chosen here, and `xrun doctor` shows it.

mod alias;
mod file;
mod library;
mod requirements;
mod search;

pub use library::{Library, Version};
pub use search::Search;

use requirements::Platform;

/// What was found of each library.
pub struct Libraries {
    platform: Platform,
    searches: [Search; 4],
}

impl Libraries {
    /// Looks for files that suit a card of this compute capability, or any card.
    pub fn find(card: Option<Version>) -> Libraries {
        let driver = Search::for_driver();
        let platform = Platform { driver: driver.version(), card };
        let [cublas, nvrtc, cudnn] = [Library::Cublas, Library::Nvrtc, Library::Cudnn]
            .map(|library| Search::new(library, platform));
        Libraries { platform, searches: [driver, cublas, nvrtc, cudnn] }
    }

    /// One for each library, the driver's first.
    pub fn searches(&self) -> &[Search] {
        &self.searches
    }

    /// How to get those that are lacking. `None` if none is.
    pub fn advice(&self) -> Option<String> {
        let lacking = self.searches.iter().filter(|search| !search.has_succeeded());
        self.platform.advice(&Vec::from_iter(lacking.map(Search::library)))
    }

    /// Makes cudarc use the chosen files, or says which are lacking and how to get them.
    pub fn activate(&self) -> Result<(), String> {
        let Some(advice) = self.advice() else {
            return self.searches.iter().try_for_each(Search::activate);
        };
        let lacking = self.searches.iter().filter(|search| !search.has_succeeded());
        let lines = lacking.flat_map(|search| {
            search.lines().into_iter().map(|line| format!("  {}: {line}\n", search.library()))
        });
        Err(format!("CUDA cannot be used:\n{}{advice}", String::from_iter(lines)))
    }
}
