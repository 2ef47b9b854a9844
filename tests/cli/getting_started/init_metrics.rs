//! What `xrun init` finds in output.

use crate::project::{Project, value};

/// Each metric that a run of the new manifest gives, as `name value unit better`.
#[track_caller]
pub fn metrics_of(output: impl AsRef<[u8]>) -> Vec<String> {
    metrics_in(&Project::new().and("output", output))
}

/// The same for the file `output`.
#[track_caller]
pub fn metrics_in(project: &Project) -> Vec<String> {
    let init = project.command("init -- cat output").output().unwrap();
    assert!(init.status.success(), "{init:?}");
    let run = project.xrun("cat.toml --format json");
    assert_eq!(run.code, Some(0), "{}{run:?}", project.read("cat.toml"));
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    let case = &run.cases()[0];
    let metrics = case["metrics"].as_object().unwrap().iter();
    let metrics = metrics
        .filter(|(name, _)| !["wall_time", "cpu_time", "peak_memory"].contains(&name.as_str()));
    let described = metrics.map(|(name, metric)| {
        let mut text = format!("{name} {}", metric["value"].as_f64().unwrap());
        text.extend(
            ["unit", "better"].iter().filter_map(|key| Some(format!(" {}", metric[key].as_str()?))),
        );
        text
    });
    described.collect()
}

#[test]
fn the_forms_that_people_print_are_found_with_their_units_and_directions() {
    for (output, expected) in [
        ("loss: 0.3", "loss 0.3 lower"),
        ("acc=91.2%", "acc 91.2 % higher"),
        ("1234 images/sec", "throughput 1234 images/sec higher"),
        ("Time: 3.2 ms", "time 3.2 ms lower"),
        ("Done in 4.5s.", "done_time 4.5 s lower"),
        ("took 12 seconds", "time 12 seconds lower"),
        ("Latency (ms):   1.5e-2", "latency 0.015 ms lower"),
        ("Peak memory: 512 MiB", "printed_peak_memory 512 MiB lower"),
        ("speed 1,234 tokens/s", "speed 1234 tokens/s higher"),
        ("Fehler: 0,125", "fehler 0.125"),
        ("\x1b[1;32mTop-1\x1b[0m accuracy: \x1b[33m76.1\x1b[0m\r\n", "top_1_accuracy 76.1 higher"),
        ("Accuracy: 9812/10000 (98%)", "accuracy 98 % higher"),
        ("{'eval_loss': 0.5, 'epoch': 3.0}", "eval_loss 0.5 lower"),
        ("2026-01-02 10:04:11,123 INFO reward = -12.5", "reward -12.5 higher"),
        ("loss=tensor(0.75)", "loss 0.75 lower"),
        ("nodes: 17", "nodes 17"),
        ("Requests/sec:  7488.5", "requests_sec 7488.5 Requests/sec higher"),
        (r#"{"images/sec": 12}"#, "images_sec 12 images/sec higher"),
        ("tokens_sec: 12", "tokens_sec 12"),
        ("1412.5 tokens per second", "throughput 1412.5 tokens/second higher"),
        ("[====] 2ms/step", "time_per_step 2 ms/step lower"),
        ("mAP: 0.4", "map 0.4 higher"),
        ("sorted 100 items in 3 ms", "items_time 3 ms lower"),
        ("0.93\n", "value 0.93"),
        ("mean: 3.1 ± 0.2 ms", "mean 3.1 ms lower"),
        ("1000 loops, best of 5: 1.12 usec per loop", "time 1.12 usec lower"),
        ("Requests per second:  524.5 [#/sec] (mean)", "requests_per_second 524.5 #/sec higher"),
        ("   0.002 seconds time elapsed", "time_elapsed 0.002 seconds lower"),
        ("Latency (ms):\n    avg:  0.69", "latency_avg 0.69 ms lower"),
        ("  clat (us): avg=80.1", "clat_avg 80.1 us lower"),
    ] {
        assert_eq!(metrics_of(output), [expected], "{output}");
    }
}

#[test]
fn of_a_value_per_epoch_the_last_result_and_the_median_time_are_taken() {
    let output = "Epoch 1/3 loss 0.9 val loss 1.0 time: 2 s\n\
                  Epoch 2/3 loss 0.5 val loss 0.7 time: 800 ms\n\
                  Epoch 3/3 loss 0.2 val loss 0.6 time: 700 ms\n";
    assert_eq!(metrics_of(output), ["loss 0.2 lower", "val_loss 0.6 lower", "time 800 ms lower"]);
    let keras =
        "Epoch 1/2\n9/9 ━━ 3s 4ms/step - loss: 0.5\nEpoch 2/2\n9/9 ━━ 2s 950us/step - loss: 0.1\n";
    assert_eq!(metrics_of(keras), ["time_per_step 2475 us/step lower", "loss 0.1 lower"]);
    let batches = "batch 1 loss 0.9\nbatch 2 loss 0.5\nbatch 3 loss 0.4";
    assert_eq!(metrics_of(batches), ["loss 0.4 lower"]);
    let growing =
        "step 1 elapsed 2 s mem 3 MB\nstep 2 elapsed 4 s mem 4 MB\nstep 3 elapsed 7 s mem 6 MB";
    assert_eq!(metrics_of(growing), ["elapsed 7 s lower", "mem 6 MB lower"]);
}

#[test]
fn steps_that_a_table_sums_up_are_left_out() {
    let output = "Iteration 1: 4.5 ns/op\nIteration 2: 5.5 ns/op\nResult:\n  5.0 ns/op\n\n\
                  Benchmark  Score  Units\nA.a          5.0  ns/op";
    assert_eq!(metrics_of(output), ["time_per_op[benchmark=A.a] 5 ns/op lower"]);
}

#[test]
fn a_run_of_fixed_length_is_judged_by_its_rate() {
    let rate = "throughput 90 req/s higher";
    assert_eq!(metrics_of("90 req/s\ntotal time: 10.004s"), [rate, "total_time 10.004 s"]);
    assert_eq!(metrics_of("90 req/s\ntotal time: 7.4s"), [rate, "total_time 7.4 s lower"]);
    assert_eq!(metrics_of("total time: 10.004s"), ["total_time 10.004 s lower"]);
}

#[test]
fn a_line_that_holds_a_result_never_names_a_point() {
    let output = "Train Epoch: 1 Loss: 1.25\nTest: Accuracy: 98%\n\
                  Train Epoch: 2 Loss: 0.25\nTest: Accuracy: 99%\n";
    assert_eq!(metrics_of(output), ["loss 0.25 lower", "accuracy 99 % higher"]);
}

#[test]
fn one_label_on_different_kinds_of_line_gives_a_metric_for_each() {
    let output = "[train] step 1 loss=0.4\n[test] step 1 loss=0.6\n[train] step 2 loss=0.3\n";
    assert_eq!(metrics_of(output), ["train_loss 0.3 lower", "test_loss 0.6 lower"]);
}

#[test]
fn json_lines_among_other_lines_are_read_as_json() {
    let output = r#"starting
{"step": 1, "loss": 0.9}
{"step": 2, "loss": 0.4, "eval": {"top1/acc": 0.8}, "latency_ms": 3, "samples_per_second": 50}"#;
    assert_eq!(
        metrics_of(output),
        [
            "loss 0.4 lower",
            "eval_top1_acc 0.8 higher",
            "latency_ms 3 ms lower",
            "samples_per_second 50 higher"
        ]
    );
}

#[test]
fn settings_dates_and_versions_are_not_metrics() {
    let output = "seed: 1, lr=0.1, batch size: 32\nstarted: 2026-01-02 at 10:04:11\ntorch: 2.1.0\n\
                  host: 10.0.0.1\nloaded resnet50 from 3 files\nshape: 3x224x224\n\
                  NCCL_DEBUG=5\ntimeout: 30 s\nWarmup took 3 s\nstart time: 1767004578.2\n\
                  Request rate configured (RPS): 0.2\nRunning for 10s\nOptions:\n  sleep: 5 ms\n\
                  # Warmup: 5 iterations, 10 s each\n\
                  Finished `release` profile [optimized] target(s) in 0.05s";
    assert_eq!(metrics_of(output), [""; 0]);
}

#[test]
fn where_the_direction_is_in_doubt_better_is_a_comment() {
    for (output, expected) in [
        ("score: 7.5", "score 7.5"),
        ("hash_map: 7.5", "hash_map 7.5"),
        ("accuracy drop: 0.2", "accuracy_drop 0.2"),
        ("time saved: 3 s", "time_saved 3 s"),
        ("latency stddev: 3 ms", "latency_stddev 3 ms"),
        ("max_time: 2.5", "max_time 2.5"),
        ("free memory: 3 GB", "free_memory 3 GB"),
        ("errors: 3 req/s", "errors 3 req/s"),
        ("precision: 16", "precision 16"),
        ("time: 0.00 s", "time 0 s"),
        ("time: 1 ms\ntime: 90 ms\ntime: 5 ms", "time 5 ms"),
        ("step 1: 5 ms\nstep 2: 900 ms\nstep 3: 30 ms", "time 30 ms"),
        ("step 1: 9 it/s\nstep 2: 8 it/s\nstep 1: 2 it/s", "throughput 2 it/s"),
    ] {
        let project = Project::new().and("output", output);
        assert_eq!(metrics_in(&project), [expected], "{output}");
        assert!(project.read("cat.toml").contains("\n# better = "), "{output}");
    }
}

#[test]
fn a_detail_in_brackets_is_shown_but_not_judged() {
    assert_eq!(metrics_of("Time: 9 ms  [User: 1.5 ms]"), ["time 9 ms lower", "user 1.5 ms"]);
}

#[test]
fn a_number_with_only_a_unit_is_not_mistaken_for_its_neighbour() {
    let project = Project::new().and("output", "  Latency  218.5us  284.25us  11.5ms\n");
    assert_eq!(metrics_in(&project), ["latency 218.5 us lower"]);
    project.write("output", "  Latency  1.5ms  284.25us  1.5s\n");
    assert_eq!(value(&project.cases("cat.toml")[0], "latency"), Some(1500.0));
}

#[test]
fn a_value_that_is_not_finite_is_left_out_and_named() {
    let run = Project::new().xrun(r"init -- printf 'loss: 1\nloss: nan\n'");
    run.exits(0).reports("left out loss: it was NaN");
    assert_eq!(metrics_of("loss: 1\nloss: nan\nacc: 0.1"), ["acc 0.1 higher"]);
}

#[test]
fn whatever_the_output_the_manifest_passes() {
    let labels = [
        "loss",
        "val loss",
        "Time",
        "wall_time",
        "a.b",
        "é",
        "dir",
        "x (ms)",
        "{{",
        "\"k\"",
        "f(x)",
        "",
    ];
    let signs = [": ", "=", " ", ":\t", "", "\": "];
    let numbers = [
        "1", "-0.5", "1e-3", "1,234", "12,5", "1,234.5", "1.2.3", "nan", "1e999", "7.", "3/4", "−2",
    ];
    let units = ["", "", "%", " ms", "s", " it/s", " MiB", " items", "x", " min"];
    let ends: [&[u8]; 9] = [
        b"\n",
        b"\n",
        b"\r",
        b", ",
        b" ",
        b"\x1b[0m\n",
        b"\xff\x00\n",
        b"\n{\"loss\": 1, \"{{ a/~\": 2, \"\": 3}\n",
        b"\n{\"loss\": \"x\", \"b\": [{\"c\": NaN}]}\n",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    let mut found = 0;
    for _ in 0..40 {
        let mut output = Vec::new();
        for _ in 0..random.usize(1..12) {
            for choices in [&labels[..], &signs, &numbers, &units] {
                output.extend(random.choice(choices).unwrap().bytes());
            }
            output.extend(random.choice(ends).unwrap());
        }
        found += metrics_of(output).len();
    }
    assert!(found > 60, "only {found} metrics were put to the test");
}
