//! The presets on the tools themselves, each with a run that passes and, where the tool can be
//! made to fail, one that does. The scripts drop the exit code, so that the output alone decides.

use serde_json::Value;

use super::{FIXTURES, summary};
use crate::project::{Project, Run, value};

/// Runs `script` under a preset, beside the programs of the fixtures. `$A` holds its arguments.
fn tool(preset: &str, rest: &str, script: &str) -> Project {
    let rest = format!("extends = 'xrun:{preset}'\nparams.arguments = ''\n{rest}");
    let project = Project::running(&format!("{script}; true"), &rest)
        .and_run("env = { A = '{{ arguments }}', RESULTS = '{{ results }}' }");
    project.shell(&format!("cp '{FIXTURES}'/programs/* .")).exits(0);
    project
}

const IN_FILE: &str = "params.results = '{{ dir }}/results'";

fn run(project: &Project, arguments: &str) -> Run {
    project.xrun(&format!("m.toml -p 'arguments={arguments}'"))
}

/// The run passes, and its summary has these lines when the values are left out.
#[track_caller]
fn gives(project: &Project, arguments: &str, lines: &[&str]) -> Value {
    let run = project.xrun(&format!("m.toml -p 'arguments={arguments}' --format json"));
    let case = run.exits(0).cases().remove(0);
    let values = regex::Regex::new(r"(?m)( =)? [\d.]+(;|$)").unwrap();
    let points = values.replace_all(&summary(&case), "$2").into_owned();
    lines.iter().for_each(|line| assert!(points.lines().any(|it| it == *line), "{points}"));
    case
}

#[test]
#[ignore = "needs g++ and Google Benchmark"]
fn google_benchmark() {
    let project = tool("google-benchmark", "", "./copy --benchmark_min_time=0.005 $A");
    project.shell("g++ copy.cc -o copy -lbenchmark -lpthread").exits(0);
    let lines = ["time ns lower: Copy/64; Copy/4096; Fill", "throughput items/s higher: Fill"];
    let case = gives(&project, "--benchmark_filter=-Broken", &lines);
    let items = value(&case, "cpu[benchmark=Fill]").unwrap() / 1e9
        * value(&case, "throughput[benchmark=Fill]").unwrap();
    assert_eq!(items.round(), 100_000.0);
    gives(&project, "--benchmark_filter=-Broken --benchmark_repetitions=2", &lines);
    run(&project, "--benchmark_filter=Broken").fails_with("no input");
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn pytest_benchmark() {
    let script = r#"pytest --benchmark-max-time=0.001 --benchmark-json="$RESULTS" -k "$A""#;
    let project = tool("pytest-benchmark", IN_FILE, script);
    let tests = "test_sort.py::test_sort[10]; test_sort.py::test_sort[1000]";
    let line = format!("median s lower: {tests}; test_sort.py::TestText::test_sort");
    gives(&project, "not broken", &[&line]);
    run(&project, "broken").fails_with("1 failed, 3 deselected");
}

#[test]
#[ignore = "needs hyperfine"]
fn hyperfine() {
    let script = r#"hyperfine -N -i -r 2 -L n 1,5 --export-json "$RESULTS" -n nap "$A""#;
    let project = tool("hyperfine", IN_FILE, script);
    let case = gives(&project, "sleep 0.0{n}", &["median s lower: nap n=1; nap n=5"]);
    assert!(value(&case, "median[benchmark=nap,parameters=n=5]").unwrap() >= 0.05);
    run(&project, "false").fails_with("no match of '\"exit_codes");
}

#[test]
#[ignore = "needs fio"]
fn fio() {
    let project = tool("fio", "", "fio --output-format=json --size=1m --filename=data $A");
    let jobs = "--name=mixed --rw=randrw --numjobs=2 --name=log --stonewall --rw=write";
    gives(
        &project,
        jobs,
        &["read_p99 ns lower: mixed 0", "write_iops IOPS higher: mixed 0; log 1"],
    );
    let unwritten = "--name=check --rw=read --verify=pattern --verify_pattern=0x5a";
    run(&project, unwritten).fails_with("no match of '\"(?:error");
}

#[test]
#[ignore = "needs crates.io, to build Criterion"]
fn criterion() {
    let project = tool("criterion", "", "target/debug/criterion --bench $A 2>&1").and(
        "Cargo.toml",
        "package = { name = 'bench', edition = '2021' }\n\
         bin = [{ name = 'criterion', path = 'criterion.rs' }]\n\
         dependencies.criterion = { version = '0.8', default-features = false }",
    );
    project.shell("cargo build --quiet --target-dir target").exits(0);
    let lines = [
        "time ns lower: sum 20; a name too long for its column; scan/bytes/64; scan/items/64",
        "bandwidth MiB/s higher: scan/bytes/64",
        "throughput elem/s higher: scan/items/64",
    ];
    // The second run also prints the change since the first.
    gives(&project, "sum|name|scan", &lines);
    gives(&project, "sum|name|scan", &lines);
    run(&project, "sum|broken").fails_with("panicked at criterion.rs");
}

#[test]
#[ignore = "needs ten seconds"]
fn cargo_bench() {
    let project = tool("cargo-bench", "", "./libtest --bench $A");
    project.shell("RUSTC_BOOTSTRAP=1 rustc --test -O --edition 2024 libtest.rs").exits(0);
    gives(
        &project,
        "--skip broken",
        &["time ns lower: sum; zeros", "bandwidth MB/s higher: zeros"],
    );
    run(&project, "broken").fails_with("\"test broken");
}

#[test]
#[ignore = "needs Go"]
fn go_bench() {
    let script = "go test -vet=off -bench $A -benchmem -benchtime 1000x -count 2 ./...";
    let project = tool("go-bench", "", &format!("GOMAXPROCS=1 {script}")).and("go.mod", "module m");
    project.shell("mkdir a b && cp pack_test.go a && mv pack_test.go b").exits(0);
    let lines = ["time ns lower: m/a BenchmarkChatty; m/b BenchmarkChatty"];
    gives(&project, "Chatty|Skipped", &lines);
    let case = gives(&project, "Pack", &[]);
    let allocated = value(&case, "allocated[package=m/b,benchmark=BenchmarkPack/size=4096]");
    assert!((4096.0..4200.0).contains(&allocated.unwrap()));
    run(&project, "Pack|Broken").fails_with("--- FAIL: BenchmarkBroken");
}

#[test]
#[ignore = "needs wrk and python3"]
fn wrk() {
    let server = "[services.server]\ncommand = 'python3'\nready = '^Serving HTTP'\n\
        args = ['-m', 'http.server', '--bind', '127.0.0.1', '{{ port.web }}']";
    let script = "wrk -t1 -c1 -d2s --timeout 10s --latency http://127.0.0.1:{{ port.web }}/$A";
    let project = tool("wrk", server, script);
    let lines = ["throughput req/s higher:", "latency_percentile ms lower: 50; 75; 90; 99"];
    gives(&project, "copy.cc", &lines);
    run(&project, "missing").fails_with("\"Non-2xx or 3xx responses: ");
}

#[test]
#[ignore = "needs Debian's hpcc, which holds HPL and STREAM"]
fn hpl_and_stream() {
    // One process, two small problems, and the threshold of the residuals.
    let script = r#"sed -e '5s/.*/2/; 6s/.*/200 400/; 11,12s/.*/1/' -e "13s/.*/$A/" \
        /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt && rm -f hpccoutf.txt && hpcc"#;
    let section =
        |name| format!("{script}; sed -n '/^Begin of {name}/,/^End of {name}/p' hpccoutf.txt");
    let project = tool("hpl", "", &section("HPL"));
    gives(&project, "16", &["speed GFLOP/s higher: WR11C2R4 200 80 1 1; WR11C2R4 400 80 1 1"]);
    run(&project, "1e-9").fails_with("...... FAILED");
    let project = tool("stream", "", &section("SingleSTREAM"));
    gives(&project, "16", &["bandwidth MB/s higher: Copy; Scale; Add; Triad"]);
}

#[test]
#[ignore = "needs mlcommons-loadgen"]
fn mlperf_loadgen() {
    let results = "params.results = '{{ dir }}/mlperf_log_summary.txt'";
    let script = r#"set -- $A; python3 loadgen.py $1 "$(dirname "$RESULTS")" $2"#;
    let project = tool("mlperf-loadgen", results, script);
    gives(&project, "Offline", &["throughput samples/s higher: Offline"]);
    gives(&project, "Server", &["throughput samples/s higher: Server"]);
    gives(&project, "SingleStream", &["latency ns lower: SingleStream"]);
    gives(&project, "MultiStream", &["latency ns lower: MultiStream"]);
    run(&project, "Server 1").fails_with("\"Result is : INVALID\"");
}
