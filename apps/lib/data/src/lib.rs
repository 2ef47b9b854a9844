//! Data sets for the suites: readers of their usual formats, and small sets that need no download.

pub mod arrays;
pub mod cifar;
pub mod digits;
mod file;
pub mod htk;
pub mod idx;
mod images;
mod note;
pub mod npy;
pub mod prepare;
mod speech;

pub use file::Error;
pub use images::{ImageSet, Images};
pub use speech::{SpeechSet, Utterance};
