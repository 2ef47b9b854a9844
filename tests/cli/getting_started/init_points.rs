//! `xrun init` makes a point for each benchmark, row or record.

use super::init_metrics::{metrics_in, metrics_of};
use crate::project::{Project, value};

#[track_caller]
fn check(cases: &[(&str, &[&str])]) {
    for (output, expected) in cases {
        assert_eq!(metrics_of(output), *expected, "{output}");
    }
}

#[test]
fn a_line_for_each_benchmark_gives_a_point_for_each() {
    check(&[
        (
            "case tiny ... took:  3 ns/op (+/- 2)\ncase huge ... took:  80 ns/op (+/- 7)",
            &["time_per_op[name=tiny] 3 ns/op lower", "time_per_op[name=huge] 80 ns/op lower"],
        ),
        (
            "quick sort: 2 ms\nscan/{{8}}: 900 us",
            &["time[name=quick sort] 2000 us lower", "time[name=scan/{{8}}] 900 us lower"],
        ),
        (
            "10:04:11 INFO algo=heap n=10 time=3ms\n10:04:12 INFO algo=heap n=99 time=8ms",
            &["time[n=10] 3 ms lower", "time[n=99] 8 ms lower"],
        ),
        (
            "time=3ms size=4\ntime=6ms size=8",
            &["time[size=4] 3 ms lower", "time[size=8] 6 ms lower"],
        ),
        (
            "batch 8 time 5 ms\nbatch 16 time 9 ms\nbatch 24 time 14 ms",
            &[
                "time[batch=8] 5 ms lower",
                "time[batch=16] 9 ms lower",
                "time[batch=24] 14 ms lower",
            ],
        ),
        (
            "seq 64 time 5 ms\nseq 128 time 9 ms",
            &["time[seq=64] 5 ms lower", "time[seq=128] 9 ms lower"],
        ),
        (
            "run 1 size 4 time 5 ms\nrun 2 size 8 time 9 ms",
            &["time[size=4] 5 ms lower", "time[size=8] 9 ms lower"],
        ),
        (
            "1 threads: 10 MB/s\n2 threads: 19 MB/s",
            &["throughput[threads=1] 10 MB/s higher", "throughput[threads=2] 19 MB/s higher"],
        ),
        (
            "Model: a\npid: 71\nlatency: 3 ms\n\nModel: b\npid: 72\nlatency: 6 ms",
            &["latency[model=a] 3 ms lower", "latency[model=b] 6 ms lower"],
        ),
        (
            "Benchmark 1: ls -l\n  Time (mean ± σ):  9.5 ms ± 0.4 ms  28 runs\n\
             Benchmark 2: du\n  Time (mean ± σ):  1.5 s ± 0.1 s  10 runs",
            &["time_mean[benchmark=ls -l] 9.5 ms lower", "time_mean[benchmark=du] 1500 ms lower"],
        ),
        (
            "lr=0.1 epoch 1 loss 0.9\nlr=0.1 epoch 2 loss 0.5\n\
             lr=0.2 epoch 1 loss 0.8\nlr=0.2 epoch 2 loss 0.7",
            &["loss[lr=0.1] 0.5 lower", "loss[lr=0.2] 0.7 lower"],
        ),
    ]);
}

#[test]
fn a_table_gives_a_metric_for_each_column_and_a_point_for_each_row() {
    check(&[
        (
            "NET_DEBUG=1\n# Bytes   Mean Latency(us)\n16        4.25\n32       11.5",
            &["mean_latency[bytes=16] 4.25 us lower", "mean_latency[bytes=32] 11.5 us lower"],
        ),
        (
            "threads: 4\nname time_ms\nsort 3.5\nscan 1.5",
            &["time_ms[name=sort] 3.5 ms lower", "time_ms[name=scan] 1.5 ms lower"],
        ),
        (
            "| test | ngl |       t/s |\n|---|--:|--:|\n| p 5 | 99 | 40.5 ± 0.2 |\n| tg | 99 | 5.5 ± 0.1 |",
            &["throughput[test=p 5] 40.5 t/s higher", "throughput[test=tg] 5.5 t/s higher"],
        ),
        (
            "Benchmark       Time   Iterations\n---\nf<a, b>      12.5 ns       560 n=1k\ng/8          1.5 us        70",
            &["time[benchmark=f<a, b>] 12.5 ns lower", "time[benchmark=g/8] 1500 ns lower"],
        ),
        (
            "Benchmark    Time\nf            9 ns\nf            7 ns\nf_median     8 ns\nf_stddev     1 ns",
            &["time[benchmark=f_median] 8 ns lower"],
        ),
        (
            "Benchmark   Mode  Score   Error  Units\nA.a         avgt   12.5 ±  0.1  ns/op\nA.b        thrpt  500.5 ±  3.0  ops/s",
            &[
                "time_per_op[benchmark=A.a] 12.5 ns/op lower",
                "throughput[benchmark=A.b] 500.5 ops/s higher",
            ],
        ),
        (
            "#  size    time   busbw\n#   (B)    (us)  (GB/s)\n      8    20.5    0.25",
            &["time[size=8] 20.5 us lower", "busbw[size=8] 0.25 GB/s higher"],
        ),
        (
            "epoch  loss  acc\n1      0.9   0.5\n2      0.5   0.7",
            &["loss 0.5 lower", "acc 0.7 higher"],
        ),
        (
            "Size  Latency (us)\n4     1.5\n\nSize  Bandwidth (MB/s)\n4     100.5",
            &["latency[size=4] 1.5 us lower", "bandwidth[size=4] 100.5 MB/s higher"],
        ),
        (
            "== a ==\nSize  Time (us)\n4     1.5\n== b ==\nSize  Time (us)\n4     2.5",
            &["time[name=a] 1.5 us lower", "time[name=b] 2.5 us lower"],
        ),
        (
            "┃ Test metric ┃ DataLoader 0 ┃\n│ test_acc │ 0.97 │\n│ test_loss │ 0.08 │",
            &["test_acc 0.97 higher", "test_loss 0.08 lower"],
        ),
    ]);
}

#[test]
fn a_unit_in_a_header_is_read_again_in_each_run() {
    let table =
        "Name (time in us)    Mean          StdDev\nsort                 2.5 (1.0)     0.5 (1.0)";
    let project = Project::new().and("output", table);
    assert_eq!(metrics_in(&project), ["mean[name=sort] 2.5 us lower", "std_dev[name=sort] 0.5 us"]);
    project.edit("output", "in us", "in ms");
    assert_eq!(value(&project.cases("cat.toml")[0], "mean[name=sort]"), Some(2500.0));
}

#[test]
fn json_and_csv_give_a_point_for_each_record() {
    check(&[
        (
            r#"{"benchmarks": [{"name": "x", "options": {"min_time": 0.1}, "stats": {"mean": 0.25}}]}"#,
            &["stats_mean[name=x] 0.25 lower"],
        ),
        (
            r#"[{"name": "x", "opts": {"max_time": 1}, "median": 0.25}]"#,
            &["median[name=x] 0.25 lower"],
        ),
        (
            r#"{"benchmarks": [{"name": "x", "stats": {"mean": 0.25}}]}"#,
            &["stats_mean[name=x] 0.25"],
        ),
        (
            r#"[{"name": "x", "cfg": {"max_time": 1}, "stats": {"mean": 9, "unit": "ops/s"}}]"#,
            &["stats_mean[name=x] 9 ops/s higher"],
        ),
        (
            r#"[{"n": 1, "time_ms": 2, "at": 1767004578}, {"n": 9, "time_ms": 7, "at": 1767004579}]"#,
            &["time_ms[n=1] 2 ms lower", "time_ms[n=9] 7 ms lower"],
        ),
        (
            r#"[{"name": "a", "unit": "ms", "value": 1.5}, {"name": "b", "unit": "us", "value": 15}]"#,
            &["time[name=a] 1500 us lower", "time[name=b] 15 us lower"],
        ),
        (
            r#"[{"name": "a", "unit": "ms", "value": 1.5}, {"name": "b", "unit": "op/s", "value": 15}]"#,
            &["value[name=a] 1.5", "value[name=b] 15"],
        ),
        (
            "INFO {\"step\": 1, \"loss\": 0.5, \"lr\": 0.1}\nINFO {\"step\": 2, \"loss\": 0.4, \"lr\": 0.2}",
            &["loss 0.4 lower"],
        ),
        (
            "\"test\",\"rps\"\n\"SET\",\"600.5\"\n\"GET\",\"588\"",
            &["rps[test=SET] 600.5 higher", "rps[test=GET] 588 higher"],
        ),
        (
            "name;Time (ms)\n\"a; b\";1,5\nc;2,5",
            &["time_ms[name=a; b] 1.5 ms lower", "time_ms[name=c] 2.5 ms lower"],
        ),
        (
            r#"{"sort": {"time_ms": 2}, "scan": {"time_ms": 7}}"#,
            &["time_ms[name=sort] 2 ms lower", "time_ms[name=scan] 7 ms lower"],
        ),
        (
            r#"[{"params": {"size": 4}, "time_ms": 2}, {"params": {"size": 8}, "time_ms": 7}]"#,
            &["time_ms[size=4] 2 ms lower", "time_ms[size=8] 7 ms lower"],
        ),
        ("step,loss\n1,0.5\n2,0.25", &["loss 0.25 lower"]),
    ]);
}

#[test]
fn in_any_layout_each_benchmark_keeps_its_own_value_in_the_next_run() {
    let layouts = [
        ("", "NAME: TIME ms\n"),
        ("", "[10:04:11] ran NAME in TIME ms\n"),
        ("", "=== NAME ===\ntime: TIME ms\n"),
        ("name            time (ms)\n", "NAME            TIME\n"),
        ("| name | time |\n|---|---|\n", "| NAME | TIME ms |\n"),
        ("name,time_ms\n", "NAME,TIME\n"),
        ("", "{\"name\": \"NAME\", \"time_ms\": TIME}\n"),
    ];
    let mut names =
        ["sort", "a.b", "é", "x/8", "v2", "m::f", "f(x)", "a+b", "big one", "q[1]", "z*"];
    let mut random = fastrand::Rng::with_seed(3);
    for (header, line) in layouts.iter().cycle().take(2 * layouts.len()) {
        random.shuffle(&mut names);
        let names = &names[..random.usize(2..6)];
        let project = Project::new();
        for is_first in [true, false] {
            let times = Vec::from_iter(names.iter().map(|_| f64::from(random.u32(1..9999)) / 8.0));
            let lines = names
                .iter()
                .zip(&times)
                .map(|(name, time)| line.replace("NAME", name).replace("TIME", &time.to_string()));
            project.write("output", header.to_string() + &String::from_iter(lines));
            if is_first {
                project.xrun("init -- cat output").exits(0);
            }
            let case = &project.cases("cat.toml")[0];
            let metrics = case["metrics"].as_object().unwrap().values();
            let judged = metrics.filter(|metric| metric["better"] == "lower");
            let read = Vec::from_iter(judged.map(|metric| metric["value"].as_f64().unwrap()));
            assert_eq!(read, times, "{}{}", project.read("output"), project.read("cat.toml"));
        }
    }
}
