//! What the suites' programs share: choosing a device, reading flags, and printing.

mod flags;
mod hardware;
mod output;

pub use flags::{rate, seconds, with_two_dashes, within};
pub use hardware::{Hardware, cpu_for_rank, open_gpu};
pub use output::{exit, median, say};
