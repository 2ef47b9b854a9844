//! The report for CI servers: a suite for each manifest, and a test for each case.

use super::entry::listed_metrics;
use super::summary;
use super::table::markup;
use crate::grouping::grouped;
use crate::record::{CaseRecord, LostBaseline, RunRecord, Status};

pub fn render(run: &RunRecord) -> String {
    let lost = &run.header.lost_baselines;
    let suites = grouped(run.cases.iter().map(|case| (&case.planned.manifest, case)));
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"xrun {}\" {}>\n",
        markup(&run.header.run),
        counts(&Vec::from_iter(&run.cases), lost)
    );
    for (manifest, cases) in suites {
        let (name, host) = (markup(manifest), markup(&run.header.machine.name));
        xml +=
            &format!("  <testsuite name=\"{name}\" hostname=\"{host}\" {}>\n", counts(&cases, &[]));
        xml.extend(cases.into_iter().map(test));
        xml += "  </testsuite>\n";
    }
    if !lost.is_empty() {
        xml += &format!("  <testsuite name=\"baselines\" {}>\n", counts(&[], lost));
        xml.extend(lost.iter().map(lost_test));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn lost_test(lost: &LostBaseline) -> String {
    let element = if lost.fails_run { r#"failure type="failed""# } else { "skipped" };
    format!(
        "    <testcase name=\"{}\" classname=\"baselines\" time=\"0.000\">\n      \
         <{element} message=\"{}\"/>\n    </testcase>\n",
        markup(&lost.file),
        markup(&lost.reason)
    )
}

fn counts(cases: &[&CaseRecord], lost: &[LostBaseline]) -> String {
    let failing = lost.iter().filter(|lost| lost.fails_run).count();
    let count = |applies: fn(Status) -> bool| {
        cases.iter().filter(|case| applies(case.verdict.status)).count()
    };
    format!(
        r#"tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3}""#,
        cases.len() + lost.len(),
        count(Status::is_failure) + failing,
        count(|status| status.is_unfinished() || status == Status::Inconclusive),
        count(|status| status == Status::Skipped) + lost.len() - failing,
        cases.iter().fold(0.0, |sum, case| sum + seconds(case)),
    )
}

/// Of all its measured attempts.
fn seconds(case: &CaseRecord) -> f64 {
    let seconds = case.verdict.metrics.get("wall_time").and_then(|time| {
        crate::manifest::units::convert(time.samples.iter().sum(), time.unit.as_deref()?, "s")
    });
    seconds.unwrap_or(0.0)
}

fn test(case: &CaseRecord) -> String {
    let mut xml = format!(
        "    <testcase name=\"{}\" classname=\"{}\" time=\"{:.3}\">\n      <properties>\n",
        markup(&case.planned.name),
        markup(case.planned.manifest.trim_end_matches(".toml")),
        seconds(case)
    );
    let profile = case.planned.profile.iter().map(|profile| ("profile", markup(profile)));
    let metrics = listed_metrics(case).into_iter().map(|(name, it)| (name, it.value.to_string()));
    for (name, value) in profile.chain(metrics) {
        xml += &format!("        <property name=\"{}\" value=\"{value}\"/>\n", markup(name));
    }
    xml += "      </properties>\n";

    let status = case.verdict.status.to_string();
    let message =
        case.verdict.reasons.first().and_then(|reason| reason.lines().next()).unwrap_or(&status);
    let message = markup(message);
    let problem = |element: &str| {
        let lines = Vec::from_iter(summary::details(case).iter().map(|line| markup(line)));
        let text = lines.join("\n");
        format!("      <{element} type=\"{status}\" message=\"{message}\">{text}</{element}>\n")
    };
    xml += &match case.verdict.status {
        Status::Passed => String::new(),
        Status::Skipped => format!("      <skipped message=\"{message}\"/>\n"),
        Status::Interrupted | Status::Running | Status::Waiting | Status::Inconclusive => {
            problem("error")
        }
        Status::Failed | Status::Regressed | Status::TimedOut => problem("failure"),
    };
    xml + "    </testcase>\n"
}
