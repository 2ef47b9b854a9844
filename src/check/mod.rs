//! Verdicts. Nothing here starts a program or writes a file.
//!
//! Measuring turns one attempt's logs into samples and failures. Judging sets a case's samples
//! against its baseline, its text against the golden output, and its values against its peers'.

pub mod agree;
mod expect;
pub mod golden;
mod judge;
mod lines;
mod measure;
mod metric;
mod number;
mod output;
mod power;
mod record;
mod rounds;
#[cfg(test)]
mod simulation;
mod statistics;
mod values;

pub use judge::{Baseline, Samples, judge, rejudge};
pub use measure::Measurement;
pub use metric::{check_bounds, json_documents};
pub use number::parse as parse_number;
pub use output::{each_line, tail as log_tail};
pub use power::Power;
pub use record::{
    CaseRecord, ContainerRecord, Gap, JobRecord, MetricRecord, Point, PowerCurve, ProgramRecord,
    SearchPoint, SearchRecord, ServiceRecord, Status, Tail, Trial,
};
pub use rounds::Rounds;
