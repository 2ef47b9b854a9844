//! Which releases suit a driver and a card, and where to get them.

use crate::{Library, Version};

/// The oldest card that CUDA 13 runs on, and cuDNN from `CUDNN_FROM_TURING` on.
const TURING: Version = Version(7, 5);
const CUDNN_FROM_TURING: Version = Version(9, 11);
/// An older cuDNN has no kernels for this card, and falls back on generic ones.
const BLACKWELL: Version = Version(10, 0);
const CUDNN_FOR_BLACKWELL: Version = Version(9, 7);

/// What a library's file says of itself.
#[derive(Clone, Debug)]
pub struct Release {
    pub version: Version,
    /// The major version of the CUDA that it was built for.
    pub cuda: usize,
    /// The compute capabilities that it compiles for, if it is a compiler that lists them.
    pub targets: Option<Vec<Version>>,
}

/// What the libraries must run on, as far as that is known.
#[derive(Clone, Copy, Default)]
pub struct Platform {
    /// The newest CUDA that the driver runs.
    pub driver: Option<Version>,
    /// The compute capability.
    pub card: Option<Version>,
}

/// The oldest version that has every function that the engine calls.
pub fn oldest(library: Library) -> Version {
    if library == Library::Cudnn { Version(9, 0) } else { Version(12, 8) }
}

impl Platform {
    /// Why a release will not do, in words that follow its version.
    pub fn fault(self, library: Library, release: &Release) -> Option<String> {
        let (Release { version, cuda, targets }, oldest) = (release, oldest(library));
        if *version < oldest {
            return Some(format!("is too old; {oldest} or later is needed"));
        }
        if library == Library::Driver {
            return None;
        }
        // A driver older than CUDA 12 has to be replaced anyway.
        if let Some(driver) = self.driver.filter(|driver| *cuda > driver.0.max(12)) {
            return Some(format!("is for CUDA {cuda}, and the driver for CUDA {driver}"));
        }
        let (card, is_cudnn) = (self.card?, library == Library::Cudnn);
        let is_dropped = card < TURING && (*cuda > 12 || is_cudnn && *version >= CUDNN_FROM_TURING);
        let is_unknown = is_cudnn && card >= BLACKWELL && *version < CUDNN_FOR_BLACKWELL
            || targets.as_ref().is_some_and(|targets| !targets.contains(&card));
        (is_dropped || is_unknown).then(|| format!("does not support compute capability {card}"))
    }

    pub fn advice(self, lacking: &[Library]) -> Option<String> {
        let mut advice = Vec::new();
        if lacking.contains(&Library::Driver) {
            let releases = if self.predates_turing() { "570 to 580" } else { "570 or later" };
            advice.push(format!(
                "Install NVIDIA's driver, release {releases}: https://www.nvidia.com/drivers"
            ));
        }
        if lacking.iter().any(|library| *library != Library::Driver) {
            // All of them: pip keeps an earlier `nvidia` folder whole, or replaces it whole.
            advice.push(format!(
                "Install the libraries, which takes no root:\n  \
                 pip install --upgrade --target ~/cuda {}\n  \
                 export LD_LIBRARY_PATH=$(printf '%s:' ~/cuda/nvidia/*/lib)$LD_LIBRARY_PATH",
                self.packages()
            ));
        }
        (!advice.is_empty()).then(|| advice.join("\n"))
    }

    fn packages(self) -> String {
        let for_12 = "nvidia-cublas-cu12 nvidia-cuda-nvrtc-cu12";
        if self.predates_turing() {
            format!("{for_12} 'nvidia-cudnn-cu12<{CUDNN_FROM_TURING}'")
        } else if self.driver.is_some_and(|driver| driver.0 < 13) {
            format!("{for_12} nvidia-cudnn-cu12")
        } else {
            // The first two names hold no version of CUDA, so a later one would come unasked.
            "'nvidia-cublas<14' 'nvidia-cuda-nvrtc<14' nvidia-cudnn-cu13".to_owned()
        }
    }

    fn predates_turing(self) -> bool {
        self.card.is_some_and(|card| card < TURING)
    }
}

#[cfg(test)]
mod tests {
    use super::Library::*;
    use super::*;

    /// 128 is 12.8.
    fn tenths(number: usize) -> Version {
        Version(number / 10, number % 10)
    }

    fn platform(driver: usize, card: usize) -> Platform {
        Platform { driver: Some(tenths(driver)), card: Some(tenths(card)) }
    }

    #[test]
    fn a_release_must_suit_the_driver_and_the_card() {
        let (old, driver, card) = (Some("too old"), Some("the driver for"), Some("capability"));
        // The driver's CUDA, the card, the library, its version, and its CUDA.
        let table = [
            (130, 90, Driver, (13, 0), 13, None),
            (130, 90, Cublas, (13, 1), 13, None),
            (130, 90, Cublas, (12, 8), 12, None),
            (130, 90, Nvrtc, (13, 5), 13, None),
            (130, 90, Cudnn, (9, 19), 13, None),
            (130, 90, Cudnn, (9, 0), 12, None),
            (128, 90, Nvrtc, (12, 9), 12, None),
            (127, 90, Driver, (12, 7), 12, old),
            (130, 90, Cublas, (12, 6), 12, old),
            (130, 90, Cudnn, (8, 9), 12, old),
            (129, 90, Cublas, (13, 0), 13, driver),
            (128, 90, Cudnn, (9, 19), 13, driver),
            (118, 90, Cublas, (12, 9), 12, None),
            (130, 70, Driver, (13, 0), 13, None),
            (130, 70, Cublas, (13, 0), 13, card),
            (130, 70, Cublas, (12, 9), 12, None),
            (130, 70, Cudnn, (9, 10), 12, None),
            (130, 70, Cudnn, (9, 11), 12, card),
            (130, 75, Cudnn, (9, 19), 13, None),
            (130, 100, Cudnn, (9, 6), 12, card),
            (130, 120, Cudnn, (9, 7), 12, None),
        ];
        for row @ (driver, card, library, (major, minor), cuda, words) in table {
            let release = Release { version: Version(major, minor), cuda, targets: None };
            match (platform(driver, card).fault(library, &release), words) {
                (Some(fault), Some(words)) => assert!(fault.contains(words), "{row:?}: {fault}"),
                (fault, words) => assert_eq!(fault.as_deref(), words, "{row:?}"),
            }
        }
    }

    #[test]
    fn a_compiler_must_list_the_card_if_there_is_one() {
        let targets = Some([90, 100, 120].map(tenths).to_vec());
        let release = Release { version: Version(12, 8), cuda: 12, targets };
        assert_eq!(platform(130, 100).fault(Nvrtc, &release), None);
        assert_eq!(Platform::default().fault(Nvrtc, &release), None);
        let fault = platform(130, 103).fault(Nvrtc, &release).unwrap();
        assert_eq!(fault, "does not support compute capability 10.3");
    }

    #[test]
    fn the_advice_suits_the_driver_and_the_card() {
        for (driver, card, lacking, words, absent) in [
            (130, 90, Nvrtc, "'nvidia-cuda-nvrtc<14' nvidia-cudnn-cu13\n", "cu12"),
            (128, 90, Nvrtc, "nvidia-cuda-nvrtc-cu12 nvidia-cudnn-cu12\n", "driver"),
            (130, 70, Cudnn, "nvidia-cuda-nvrtc-cu12 'nvidia-cudnn-cu12<9.11'\n", "cu13"),
            (122, 90, Driver, "release 570 or later", "pip"),
            (122, 70, Driver, "release 570 to 580", "pip"),
        ] {
            let advice = platform(driver, card).advice(&[lacking]).unwrap();
            assert!(advice.contains(words) && !advice.contains(absent), "{advice}");
        }
        assert_eq!(platform(130, 90).advice(&[]), None);
    }
}
