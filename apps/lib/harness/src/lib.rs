//! The harness of the suites' programs: their flags, the opening of a device, the timing loop, the
//! trace, and what they print.

mod deprecated;
mod device;
mod flags;
mod output;
mod precision;
mod sharing;
mod timing;
mod trace;

pub use deprecated::*;
pub use device::{DeviceSpec, Hardware};
pub use flags::{between, rate, seconds, spelling, with_two_dashes, within};
pub use output::{exit, run_ranks, say, say_once};
pub use precision::{MathFlags, Precision};
pub use timing::{Round, Rounds, TimingLoop, Timings, median};
pub use trace::{Trace, floor};
