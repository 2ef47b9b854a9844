//! What xrun itself costs, beside the shell and beside lit. Prints the table of
//! docs/runner-speed.md, and fails if a target is missed.
//!
//! `cargo bench -p xrun --bench speed -- TEXT` keeps the rows whose name holds the text.

mod inputs;
mod stored;
mod timing;
mod work;

use std::process::ExitCode;

use timing::{Cost, race};
use work::{Field, Printer, Work};

#[derive(Clone, Copy)]
enum Target {
    TimesShell(f64),
    TimesLit(f64),
    /// Against the same work with a tenth of the cases.
    TimesTenth(f64),
    MemoryTimesTenth(f64),
    /// Against running the attempts that it reads.
    TimesFresh(f64),
    Seconds(f64),
    Mib(f64),
}

const MEMORY: Target = Target::Mib(64.0);
const BRISK: Target = Target::Seconds(3.0);
const HALF: Target = Target::TimesFresh(0.5);
const SCALING: Target = Target::TimesTenth(12.0);

const ROWS: [(&str, Work, &[Target]); 19] = [
    ("1 case", Work::Run(1), &[Target::TimesLit(0.2)]),
    ("1,000 `echo` cases", Work::Run(1_000), &[Target::TimesShell(1.5)]),
    ("10,000 `echo` cases", Work::Run(10_000), &[SCALING]),
    ("List 10,000 cases", Work::List(10_000), &[Target::TimesLit(1.0)]),
    ("List 100,000 cases", Work::List(100_000), &[SCALING]),
    ("200 MB of output", Work::Log { forbidden: 0 }, &[Target::TimesShell(3.0), MEMORY]),
    ("200 MB, ten patterns", Work::Log { forbidden: 8 }, &[MEMORY]),
    ("200 MB in one line", Work::Line, &[MEMORY]),
    ("500 MB from `seq`", Work::Flood(Printer::Seq), &[Target::TimesShell(1.1)]),
    ("500 MB from `dd`", Work::Flood(Printer::Dd), &[Target::TimesShell(1.1)]),
    ("50 MB of JSON Lines", Work::JsonLines, &[Target::Mib(50.0)]),
    ("Golden file that matches", Work::Golden { is_within: true }, &[Target::Seconds(2.0)]),
    ("Golden file that differs", Work::Golden { is_within: false }, &[Target::Seconds(2.0)]),
    ("3,000 cases after 3,000", Work::AllToAll(3_000), &[Target::MemoryTimesTenth(10.0)]),
    ("Resume 100 × 100 attempts", Work::Attempts { cases: 100, are_stored: true }, &[HALF]),
    ("Resume 10,000 × 1 attempt", Work::Attempts { cases: 10_000, are_stored: true }, &[HALF]),
    ("50 stored runs: `history`", Work::Stored(&["history"], "10000 passed"), &[BRISK]),
    ("50 stored runs: `history speed`", Work::Stored(&["history", "speed"], "n=10000"), &[BRISK]),
    ("50 stored runs: HTML", Work::Stored(&["report", "--format=html"], "over 50 runs"), &[BRISK]),
];

struct Costs {
    xrun: Cost,
    shell: Option<Cost>,
    lit: Option<Cost>,
    tenth: Option<Cost>,
    fresh: Option<Cost>,
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    // `cargo test --all-targets` starts this too, with an xrun that is not optimised.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let wanted = arguments.iter().find(|argument| !argument.starts_with('-'));
    let has_lit = which::which("lit").is_ok();
    if !has_lit {
        eprintln!("lit is not on PATH, so it is left out; `pip install lit` adds it");
    }

    println!("| Work | xrun | Its CPU time | Its memory | Shell | lit | Result |");
    println!("|---|--:|--:|--:|--:|--:|---|");
    let mut exit = ExitCode::SUCCESS;
    for (name, work, targets) in ROWS {
        if wanted.is_some_and(|wanted| !name.contains(wanted)) {
            continue;
        }
        let costs = measure(work, targets, has_lit);
        let (verdicts, missed): (Vec<_>, Vec<_>) =
            targets.iter().map(|target| judge(*target, &costs)).unzip();
        if missed.contains(&true) {
            exit = ExitCode::FAILURE;
        }
        let other = |cost: Option<Cost>| {
            cost.map_or_else(String::new, |cost| {
                format!("{:.3} s, {:.0} MiB", cost.seconds, cost.peak_mib)
            })
        };
        let Cost { seconds, cpu_seconds, peak_mib } = costs.xrun;
        println!(
            "| {name} | {seconds:.3} s | {cpu_seconds:.3} s | {peak_mib:.0} MiB | {} | {} | {} |",
            other(costs.shell),
            other(costs.lit),
            verdicts.join("; ")
        );
    }
    exit
}

fn measure(work: Work, targets: &[Target], has_lit: bool) -> Costs {
    let new_folder = || tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (folder, small_folder) = (new_folder(), new_folder());
    let Field { xrun, shell, lit } = work.prepare(folder.path());
    let is_scaling = matches!(targets, [Target::TimesTenth(_) | Target::MemoryTimesTenth(_)]);
    let tenth = is_scaling.then(|| work.tenth().prepare(small_folder.path()).xrun);
    let (shell, lit) = (shell.filter(|_| !is_scaling), lit.filter(|_| has_lit && !is_scaling));
    let fresh = work.afresh().map(|work| work.prepare(small_folder.path()).xrun);
    let [xrun, shell, lit, tenth, fresh] = race([Some(xrun), shell, lit, tenth, fresh]);
    Costs { xrun: xrun.expect("xrun always takes part"), shell, lit, tenth, fresh }
}

/// The result in words, and whether it misses the target.
fn judge(target: Target, costs: &Costs) -> (String, bool) {
    let part = |cost: Cost| match target {
        Target::MemoryTimesTenth(_) => cost.peak_mib,
        _ => cost.seconds,
    };
    let ratio = |other: Option<Cost>, name: &str, limit: f64| match other {
        Some(other) => {
            let ratio = part(costs.xrun) / part(other);
            (format!("{ratio:.2}× {name} (at most {limit}×)"), ratio > limit)
        }
        None => (format!("not compared with {name}"), false),
    };
    let (result, is_missed) = match target {
        Target::TimesShell(limit) => ratio(costs.shell, "the shell", limit),
        Target::TimesLit(limit) => ratio(costs.lit, "lit", limit),
        Target::TimesTenth(limit) => ratio(costs.tenth, "a tenth of the cases", limit),
        Target::MemoryTimesTenth(limit) => ratio(costs.tenth, "the memory of a tenth", limit),
        Target::TimesFresh(limit) => ratio(costs.fresh, "running them", limit),
        Target::Seconds(limit) => (format!("under {limit} s"), costs.xrun.seconds >= limit),
        Target::Mib(limit) => (format!("under {limit} MiB"), costs.xrun.peak_mib >= limit),
    };
    (if is_missed { format!("**missed:** {result}") } else { result }, is_missed)
}
