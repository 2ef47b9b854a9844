//! The result of a case, which holds all that a report needs.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, VariantArray};

use super::flat::flat_record;
use super::{Against, Compared, Hardware, Load};
use crate::manifest::{Better, ContainerEngine, PlotSpec, Streams, Summary, TableSpec, Tolerance};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    #[default]
    Passed,
    Failed,
    Regressed,
    /// A regression could be neither shown nor ruled out.
    Inconclusive,
    #[strum(to_string = "timed out")]
    TimedOut,
    Skipped,
    Interrupted,
    /// This and `Waiting` are only in the report of a run that is still going.
    Running,
    Waiting,
}

impl Status {
    /// Whether the case ran to its end and all that it printed was right.
    pub fn is_sound(self) -> bool {
        matches!(self, Self::Passed | Self::Regressed | Self::Inconclusive)
    }

    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Interrupted | Self::Running | Self::Waiting)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Regressed | Self::TimedOut)
    }

    /// Whether a report gives its reasons, and the command that runs it again.
    pub fn needs_attention(self) -> bool {
        self.is_failure() || self == Self::Inconclusive
    }
}

/// A check that could not be made, which only `--strict` holds against a case.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    #[strum(to_string = "no baseline")]
    NoBaseline,
    #[strum(to_string = "not compared")]
    NotCompared,
}

flat_record! {
    /// The result of a case. It is stored as one object, with the keys of all its parts.
    CaseRecord {
        /// What is known before it runs. Every run works this out afresh.
        planned: Planned {
            name: String,
            manifest: String,
            root: String,
            profile: Option<String>,
            /// The unmet need because of which the profile was taken.
            fallback: Option<String>,
            /// With their templates filled in.
            params: IndexMap<String, Value>,
            /// The command line of its `[setup]`.
            setup: Option<String>,
            table: Option<TableSpec>,
            #[serde(default)]
            plots: Option<Vec<PlotSpec>>,
        }
        /// What its attempts left. `--resume` and `--on` take this over as it is.
        measured: Measured {
            /// The folder of the last attempt, or of the case if it had none.
            dir: String,
            /// The command line of the last attempt.
            command: Option<String>,
            /// That of its `run.prepare`.
            #[serde(default)]
            prepare: Option<String>,
            /// The file that the command ran.
            program: Option<ProgramRecord>,
            /// Those of the last attempt.
            #[serde(default)]
            services: Vec<ServiceRecord>,
            container: Option<ContainerRecord>,
            /// The node that ran it, if that was in a job. Otherwise it is the run's machine.
            machine: Option<Hardware>,
            job: Option<JobRecord>,
            /// The run that measured it, if `--resume` kept it.
            kept_from: Option<String>,
            /// The run that holds it. Only a report that pools runs sets this.
            run: Option<String>,
            tail: Option<Tail>,
            /// What a reader should know that is no failure, such as why a figure is missing.
            #[serde(default)]
            notes: Vec<String>,
            /// Over its measured attempts.
            load: Option<Load>,
            power: Option<PowerRecord>,
            search: Option<SearchRecord>,
            attempts: Option<super::Attempts>,
        }
        /// How it was judged. A result that is taken over is judged again from its samples.
        verdict: Verdict {
            status: Status,
            reasons: Vec<String>,
            metrics: IndexMap<String, MetricRecord>,
            gaps: Vec<Gap>,
            /// The xrun command that runs a failed case again.
            rerun: Option<String>,
        }
    }
    keys: name manifest profile params status reasons dir metrics fallback gaps root command program
        setup kept_from tail rerun table machine job notes power search services container;
    if_set: plots attempts prepare run load
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ContainerRecord {
    /// Its name, or that of its file.
    pub image: String,
    /// The engine's id for it, or the size and time of its file.
    pub id: Option<String>,
    pub engine: ContainerEngine,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ServiceRecord {
    pub name: String,
    pub command: String,
    pub program: Option<ProgramRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SearchRecord {
    pub param: String,
    /// `None` unless the search came to its end and a value passed.
    pub largest: Option<usize>,
    /// In the order in which they were tried.
    pub points: Vec<SearchPoint>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SearchPoint {
    pub value: usize,
    pub status: Trial,
    /// The folder of its last attempt.
    pub dir: String,
    pub metrics: IndexMap<String, MetricRecord>,
    /// How many attempts were made, if `run.may_fail` excused any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made: Option<usize>,
}

/// How one value of a search fared.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trial {
    Passed,
    TooLarge,
    Failed,
    Interrupted,
}

/// What `[power]` saw of the last attempt. Times are in seconds from the start of the program.
#[derive(Clone, Serialize, Deserialize)]
pub struct PowerRecord {
    /// `None` if it could not be trusted.
    pub region: Option<[f64; 2]>,
    pub gpu: Option<PowerCurve>,
    pub cpu: Option<PowerCurve>,
    /// The metrics, formulas included, for which the sensors gave no value.
    pub missing: Vec<String>,
}

/// A few of the readings, among them the extremes.
#[derive(Clone, Serialize, Deserialize)]
pub struct PowerCurve {
    pub seconds: Vec<f64>,
    pub watts: Vec<f64>,
}

/// The Slurm job of a case.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobRecord {
    pub site: String,
    pub id: String,
    /// Its first node, if it got as far as replying.
    pub node: Option<String>,
    /// All of them as Slurm lists them, such as `gpu[1-3]`, if it had several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodes: Option<String>,
}

impl CaseRecord {
    /// The name of the machine that it ran on, given that of its run.
    pub fn machine_name<'a>(&'a self, of_run: &'a Hardware) -> &'a str {
        &self.measured.machine.as_ref().unwrap_or(of_run).name
    }

    /// Fails the case for one more reason. A timeout stays a timeout.
    pub fn fail(&mut self, reason: String) {
        if self.verdict.status != Status::TimedOut {
            self.verdict.status = Status::Failed;
        }
        self.verdict.reasons.push(reason);
    }

    pub fn add_note(&mut self, note: String) {
        if !self.measured.notes.contains(&note) {
            self.measured.notes.push(note);
        }
    }

    pub fn add_gap(&mut self, gap: Gap) {
        if !self.verdict.gaps.contains(&gap) {
            self.verdict.gaps.push(gap);
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MetricRecord {
    pub value: f64,
    pub samples: Vec<f64>,
    pub unit: Option<String>,
    pub baseline: Option<f64>,
    pub better: Option<Better>,
    pub regressed: bool,
    /// The manifest names it, as it need not with the built-in metrics.
    pub declared: bool,
    /// How `value` is made from `samples`.
    pub summary: Summary,
    /// A 95% confidence interval of `value`, given enough samples.
    pub interval: Option<[f64; 2]>,
    /// Better than the baseline by more than the tolerance.
    pub improved: bool,
    /// How far a metric with `better` may be from its baseline.
    pub tolerance: Option<Tolerance>,
    /// For one point of a metric with `by`, which is then filed as `bandwidth[size=64]`.
    pub point: Option<Point>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<Box<Against>>,
    /// One for each `[[compare]]` that judged it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub compared: Vec<Compared>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    pub metric: String,
    /// The values of the `by` groups, as numbers where they read as numbers.
    pub by: IndexMap<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProgramRecord {
    pub path: String,
    pub sha256: String,
}

/// The last lines of a log.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tail {
    pub stream: Streams,
    pub lines: Vec<String>,
}
