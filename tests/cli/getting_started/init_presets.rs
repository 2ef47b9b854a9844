//! `xrun init` uses a preset where one fits, and only there.

use std::path::Path;

use super::init_metrics::metrics_of;
use crate::project::Project;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/presets");

fn fixture(path: &str) -> String {
    std::fs::read_to_string(Path::new(FIXTURES).join(path)).unwrap()
}

#[test]
fn the_output_of_each_tool_gets_its_own_preset() {
    let presets = Project::new().xrun("presets").exits(0).stdout;
    let tools = std::fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path());
    let mut tried = 0;
    for tool in tools {
        let name = tool.file_name().unwrap().to_str().unwrap();
        if !presets.split_whitespace().any(|word| word.trim_start_matches("xrun:") == name) {
            continue;
        }
        let outputs = std::fs::read_dir(&tool).unwrap().map(|entry| entry.unwrap().path());
        let project = Project::new().and("output", std::fs::read(outputs.max().unwrap()).unwrap());
        project.xrun("init -- cat output").exits(0).reports(" is better)");
        let manifest = project.read("cat.toml");
        assert!(manifest.contains(&format!("extends = \"xrun:{name}\"\n")), "{name}: {manifest}");
        project.xrun("cat.toml").exits(0);
        tried += 1;
    }
    assert_eq!(tried, 16);
}

#[test]
fn a_failed_run_gets_its_preset_and_a_warning() {
    let output = "goos: linux\n--- FAIL: BenchmarkPack\nFAIL\n";
    let project = Project::new().and("output", output);
    let init = project.xrun("init -- cat output").exits(0);
    init.reports("preset go-bench").reports("takes this run for a failure");
    project.xrun("cat.toml").fails_with("FAIL");
}

#[test]
fn output_that_only_looks_like_a_tools_gets_no_preset() {
    for (output, expected) in [
        (r#"{"real_time": 2.5}"#, "real_time 2.5 lower"),
        (r#"{"system": "linux", "loss": 0.5}"#, "loss 0.5 lower"),
        ("{'loss': 0.5, 'epoch': 1}\n{'loss': 0.25, 'epoch': 2}", "loss 0.25 lower"),
        ("goos: linux\nlatency: 3 ms", "latency 3 ms lower"),
        ("# OSU campus\naccuracy: 0.5", "accuracy 0.5 higher"),
        ("Copy:  100 MB/s", "copy 100 MB/s higher"),
    ] {
        assert_eq!(metrics_of(output), [expected], "{output}");
    }
}

#[test]
fn a_preset_reads_a_file_that_the_command_names_and_writes() {
    let project = Project::new().and("saved", fixture("hyperfine/plain.json"));
    project.write("tool.sh", r#"cp saved "${1#*=}""#);
    project.xrun("init -o m/a.toml -- sh tool.sh '--json={{ a.json'").exits(0).reports("hyperfine");
    project.xrun("m/a.toml").exits(0).reports("median");
    project.xrun("init -- test -f saved").exits(0).reports("wall_time alone");
}

#[test]
fn the_text_of_a_tool_whose_preset_reads_json_gets_the_flag_for_that() {
    let output = "Benchmark    Time     CPU   Iterations\nBM_a        12 ns   11 ns         5600\n";
    let init = Project::new().and("output", output).xrun("init -- cat output").exits(0);
    init.reports("time[benchmark=BM_a]  12 ns (lower").reports("--benchmark_format=json");
}
