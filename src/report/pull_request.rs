//! The Markdown report of `--against`, as a comment on a pull request: the verdict, then what changed.

use super::markdown::{code_block, escape, table};
use super::{paired, summary};
use crate::record::{CaseRecord, Gap, RunRecord, Status};

/// GitHub refuses a comment of more than 65,536 characters.
const LONGEST_DETAILS: usize = 20_000;

/// `None` for a run without `--against`.
pub fn render(run: &RunRecord) -> Option<String> {
    let (cases, old) = (&run.cases, run.header.against.as_ref()?);
    let mut sections = vec![
        format!("## {} against {}\n", verdict(cases), escape(&old.name)),
        escape(&summary::closing_line(run)) + "\n",
    ];
    let mut rows = paired::rows(cases);
    rows.retain(paired::Row::has_changed);
    sections.extend(paired::table(rows).as_ref().map(table));
    sections.extend(summary::notices(run).iter().map(|line| escape(line) + "\n"));
    let mut details = String::from_iter(summary::failures(cases));
    if let Some((end, _)) = details.char_indices().nth(LONGEST_DETAILS) {
        details.truncate(details[..end].rfind('\n').unwrap_or(end));
        details += "\n… `xrun report` has the rest\n";
    }
    if !details.is_empty() {
        // The table has said enough of a regression, but nothing of a failure or of what would help.
        let is_told = |case: &CaseRecord| {
            !case.verdict.status.needs_attention() || case.verdict.status == Status::Regressed
        };
        let open = if cases.iter().all(is_told) { "" } else { " open" };
        let details = code_block(&details);
        sections
            .push(format!("<details{open}><summary>Details</summary>\n\n{details}\n</details>\n"));
    }
    let today = summary::commit(&run.header).unwrap_or_else(|| "The working tree".to_owned());
    let machine = escape(&run.header.machine.name);
    sections.push(format!("<sub>{today} against {:.10}, on {machine}</sub>\n", old.commit));
    Some(sections.join("\n"))
}

fn verdict(cases: &[CaseRecord]) -> &'static str {
    let any = |status| cases.iter().any(|case| case.verdict.status == status);
    let metrics = || cases.iter().flat_map(|case| case.verdict.metrics.values());
    let has_gap = |case: &CaseRecord| case.verdict.gaps.contains(&Gap::NotCompared);
    match () {
        () if any(Status::Regressed) => "Regressed",
        () if any(Status::Failed) || any(Status::TimedOut) => "Failed",
        () if any(Status::Running) || any(Status::Waiting) => "Still running",
        () if any(Status::Interrupted) => "Interrupted",
        () if any(Status::Inconclusive) => "Inconclusive",
        () if metrics().all(|metric| metric.against.is_none()) => "Nothing compared",
        () if any(Status::Skipped) || cases.iter().any(has_gap) => "Passed, but not all compared",
        () => "Passed",
    }
}
