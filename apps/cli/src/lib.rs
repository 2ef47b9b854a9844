//! What the suites' programs share: choosing a device, reading flags, and printing.

mod flags;
mod hardware;
mod output;

pub use flags::{seconds, with_two_dashes};
pub use hardware::{Hardware, cpu_for_rank, open_gpu};
pub use output::{exit, median, say};
