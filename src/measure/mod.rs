//! From the logs of one attempt to samples, selected text and failures.
//!
//! Nothing here starts a program, and nothing depends on another attempt or on a stored result.

mod agree;
mod expect;
mod golden;
mod latest;
mod measurement;
mod metric;
mod number;
mod output;
mod power;
mod read;
mod values;

pub use golden::redact;
pub use latest::latest_samples;
pub use measurement::Measurement;
pub use metric::{Sample, check_bounds};
pub use number::{median, parse as parse_number};
pub use output::{clipped, each_line, tail as log_tail};
pub use power::Power;
pub use read::json_documents;
