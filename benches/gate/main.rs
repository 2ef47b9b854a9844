//! How often `--against` and `bisect` are right about a real program. Prints the table of
//! docs/gate.md, and fails if a target is missed.
//!
//! `cargo bench -p xrun --bench gate -- unchanged bisect=3` keeps these rows, and makes three runs
//! of the second. `XRUN` names an xrun to use in place of the one that cargo built.

mod load;
mod project;

use std::process::ExitCode;
use std::time::Instant;

use project::Project;

#[derive(Clone, Copy)]
enum Trial {
    /// With this many times the work.
    Against(f64),
    Bisect,
}

struct Row {
    name: &'static str,
    trial: Trial,
    is_loaded: bool,
    runs: usize,
    percent_right: usize,
}

const ROWS: [Row; 5] = [
    row("unchanged", Trial::Against(1.0), true, 50, 94),
    row("slower", Trial::Against(1.15), true, 50, 94),
    row("quiet-unchanged", Trial::Against(1.0), false, 50, 100),
    row("quiet-slower", Trial::Against(1.15), false, 50, 100),
    row("bisect", Trial::Bisect, true, 10, 90),
];
const MEAN_PAIRS_WHEN_QUIET: f64 = 10.0;
const COMMITS: usize = 32;

const fn row(
    name: &'static str,
    trial: Trial,
    is_loaded: bool,
    runs: usize,
    percent_right: usize,
) -> Row {
    Row { name, trial, is_loaded, runs, percent_right }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Right,
    Wrong,
    Undecided,
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    // `cargo test --all-targets` starts this too.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let wanted = arguments.iter().filter(|argument| !argument.starts_with('-'));
    let Some(mut rows) = wanted.map(|it| chosen(it)).collect::<Option<Vec<_>>>() else {
        eprintln!("write ROW or ROW=RUNS; the rows are {}", ROWS.map(|row| row.name).join(", "));
        return ExitCode::FAILURE;
    };
    if rows.is_empty() {
        rows.extend(ROWS);
    }
    let project = Project::new();
    println!("| Row | Runs | Right | Wrong | Undecided | Mean pairs | Mean time | Target |");
    println!("|---|--:|--:|--:|--:|--:|--:|---|");
    let missed = rows.iter().filter(|row| !measure(row, &project)).count();
    if missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn chosen(argument: &str) -> Option<Row> {
    let mut parts = argument.splitn(2, '=');
    let name = parts.next()?;
    let row = ROWS.into_iter().find(|row| row.name == name)?;
    let runs = parts.next().map_or(Ok(row.runs), str::parse).ok().filter(|runs| *runs > 0)?;
    Some(Row { runs, ..row })
}

/// Prints the row, and says whether it meets its target.
fn measure(row: &Row, project: &Project) -> bool {
    let run = |seed| {
        let (outcome, pairs) = match row.trial {
            Trial::Against(factor) => against(project, factor),
            Trial::Bisect => bisect(project, seed as u64),
        };
        eprintln!("{} {}: {outcome:?} in {pairs} pairs", row.name, seed + 1);
        (outcome, pairs)
    };
    let (start, all) = (Instant::now(), || Vec::from_iter((0..row.runs).map(run)));
    let results = if row.is_loaded { load::in_bursts(1, all) } else { all() };
    let [right, wrong, undecided] = [Outcome::Right, Outcome::Wrong, Outcome::Undecided]
        .map(|outcome| results.iter().filter(|result| result.0 == outcome).count());
    let pairs = results.iter().map(|result| result.1).sum::<u64>() as f64 / row.runs as f64;
    let seconds = start.elapsed().as_secs_f64() / row.runs as f64;
    let is_met = wrong == 0
        && 100 * right >= row.percent_right * row.runs
        && (row.is_loaded || pairs <= MEAN_PAIRS_WHEN_QUIET);
    let (name, runs, target) = (row.name, row.runs, if is_met { "met" } else { "**missed**" });
    println!(
        "| {name} | {runs} | {right} | {wrong} | {undecided} | {pairs:.1} | {seconds:.1} s | {target} |"
    );
    is_met
}

fn against(project: &Project, factor: f64) -> (Outcome, u64) {
    project.set_work(factor);
    let ended = project.xrun(&["bench.toml", "--against", "start", "--format", "json"]);
    let report: serde_json::Value =
        serde_json::from_slice(&ended.stdout).unwrap_or_else(|_| panic!("{ended:?}"));
    let case = &report["cases"][0];
    let outcome = match (case["status"].as_str(), factor > 1.0) {
        (Some("passed"), false) | (Some("regressed"), true) => Outcome::Right,
        (Some("inconclusive"), _) => Outcome::Undecided,
        _ => Outcome::Wrong,
    };
    (outcome, case["metrics"]["wall_time"]["against"]["pairs"].as_u64().unwrap())
}

fn bisect(project: &Project, seed: u64) -> (Outcome, u64) {
    let culprit = fastrand::Rng::with_seed(seed).usize(1..=COMMITS);
    project.git(&["reset", "--hard", "start"]);
    for number in 1..=COMMITS {
        project.commit(if number < culprit { 1.0 } else { 1.2 }, &format!("commit {number}"));
    }
    let ended = project.xrun(&["bisect", "start..HEAD", "bench.toml"]);
    let outcome = match ended.status.code() {
        Some(0) if ended.stdout.ends_with(format!(" commit {culprit}\n").as_bytes()) => {
            Outcome::Right
        }
        Some(0) => Outcome::Wrong,
        Some(1) => Outcome::Undecided,
        _ => panic!("{ended:?}"),
    };
    let steps = String::from_utf8_lossy(&ended.stderr);
    let pairs = regex::regex!(r"(?m)^bisect: .* (\d+) pairs\)$").captures_iter(&steps);
    (outcome, pairs.map(|found| found[1].parse::<u64>().unwrap()).sum())
}
