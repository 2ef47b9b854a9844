//! What each preset reads from stored output.

use std::collections::BTreeSet;

use super::{extends, fixture, printing, summary};
use crate::project::{Project, Run};

/// Each fixture, with the summary that it must give.
fn expectations() -> Vec<(String, String)> {
    let entry = |entry: &str| {
        let (path, summary) = entry.trim().split_once('\n').unwrap();
        (path.to_owned(), format!("{summary}\n"))
    };
    fixture("expected.txt").split("\n\n").map(entry).collect()
}

#[track_caller]
fn assert_gives(run: Run, path: &str, expected: &str) {
    assert!(!run.stderr.contains("warning"), "{path}: {}", run.stderr);
    let case = &run.exits(0).cases()[0];
    assert_eq!(summary(case), expected, "{path}");
    assert_eq!(case["notes"], serde_json::json!([]), "{path}");
}

#[test]
fn every_benchmark_has_its_own_value_unit_and_direction() {
    for (path, expected) in expectations() {
        let project = printing(&path, "");
        assert_gives(project.xrun("m.toml --bless --format json"), &path, &expected);
        project.xrun("m.toml --strict").exits(0);
    }
}

#[test]
fn a_results_file_reads_the_same_also_with_crlf() {
    for (path, expected) in expectations() {
        let rest = extends(&path) + "params.results = '{{ dir }}/saved'";
        let project = Project::running("cp output {{ results | quote }}", &rest)
            .and("output", fixture(&path).replace('\n', "\r\n"));
        assert_gives(project.xrun("m.toml --bless --format json"), &path, &expected);
    }
}

#[test]
fn a_launchers_tags_change_nothing() {
    let is_for_mpi = |path: &str| {
        ["hpl/", "osu/latency", "osu/several", "stream/", "nccl-tests/all"]
            .iter()
            .any(|it| path.starts_with(it))
    };
    for (path, expected) in expectations().iter().filter(|(path, _)| is_for_mpi(path)) {
        for tag in [" 0: ", "[0] ", "[1,0]<stdout>:"] {
            let tagged = String::from_iter(fixture(path).lines().map(|it| format!("{tag}{it}\n")));
            let run =
                Project::printing(tagged, &extends(path)).xrun("m.toml --bless --format json");
            assert_gives(run, path, expected);
        }
    }
}

#[test]
fn a_point_without_any_of_its_optional_groups_has_the_name_of_its_metric() {
    let output = "{'eval_loss': 0.4375, 'eval_f1': {'f1': 0.75}, 'eval_runtime': 2.5}";
    let project = Project::printing(output, &extends("hf-trainer"));
    let cases = project.xrun("m.toml --bless --format json").exits(0).cases();
    assert_eq!(cases[0]["metrics"]["eval_loss"]["value"], 0.4375);
    assert_eq!(cases[0]["metrics"]["eval_score[measure=f1]"]["value"], 0.75);
    project.edit("output", "0.4375", "0.875");
    project.run().fails_with("eval_loss: ");
}

#[test]
fn every_listed_preset_has_a_fixture_and_a_section_in_the_docs() {
    let listing = Project::new().xrun("presets").exits(0).stdout;
    let listed = BTreeSet::from_iter(listing.lines().map(|line| line.split(' ').next().unwrap()));
    let expectations = expectations();
    let tested = expectations.iter().map(|(path, _)| path.split('/').next().unwrap());
    assert_eq!(listed, BTreeSet::from_iter(tested));
    let docs = include_str!("../../../docs/presets.md");
    assert_eq!(listed.iter().find(|name| !docs.contains(&format!("### {name}\n"))), None);
}

#[test]
fn the_first_expect_of_a_preset_knows_its_tool_and_no_other() {
    let expectations = expectations();
    let tool = |path: &str| path.split('/').next().unwrap().to_owned();
    for name in BTreeSet::from_iter(expectations.iter().map(|(path, _)| tool(path))) {
        let preset = Project::new().xrun(&format!("presets {name}")).stdout;
        let first = &preset.parse::<toml::Table>().unwrap()["expect"][0];
        let text = |key| first.get(key).and_then(toml::Value::as_str);
        let pattern = text("text").map(regex::escape).or(text("regex").map(str::to_owned));
        let pattern = regex::Regex::new(&pattern.unwrap()).unwrap();
        for (path, _) in &expectations {
            let is_known = fixture(path).lines().any(|line| pattern.is_match(line));
            assert_eq!(is_known, tool(path) == name, "{name} on {path}");
        }
    }
}
