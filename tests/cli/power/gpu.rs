//! The figures of GPUs.

use super::*;

#[test]
fn energy_is_that_of_the_marked_region_alone() {
    let project = loading_a_gpu(
        "load 500 4000; sleep 1; load 300 1000; echo start; sleep 2; echo end; load 50 0; sleep 1",
        MARKERS,
    );
    let case = measure(&project, &[]);
    assert_near(&case, "mean_power", 300.0, 4.0);
    assert_near(&case, "energy", 300.0 * seconds_measured(&case), 4.0);
    assert!(seconds_measured(&case) < value(&case, "wall_time").unwrap() - 1.5);
    assert_eq!(value(&case, "idle_power"), Some(50.0));
    assert_eq!(value(&case, "peak_gpu_memory"), Some(4000.0));
    assert_eq!(case["notes"], serde_json::json!([]));
}

#[test]
fn a_services_start_is_outside_the_default_region_but_its_memory_counts() {
    let load = |watts| format!(r#"echo "$(date +%s.%N) {watts} 4000" >> $CUDA_VISIBLE_DEVICES"#);
    let script = format!("{}; sleep 1; {}; sleep 0.3; echo up; sleep 600", load(600), load(200));
    let server = crate::services::service("server", &script, "ready = 'up'");
    let case = measure(&loading_a_gpu("sleep 2", &format!("[power]\n{server}")), &[]);
    assert_near(&case, "mean_power", 200.0, 4.0);
    assert_eq!(value(&case, "peak_gpu_memory"), Some(4000.0));
    assert_eq!(case["notes"], serde_json::json!([]));
}

#[test]
fn what_prepare_takes_is_in_no_figure() {
    let load = |load| format!("echo $(date +%s.%N) {load} >> $CUDA_VISIBLE_DEVICES; sleep 0.3");
    let (busy, idle) = (load("600 9000"), load("50 0"));
    let prepare = format!("prepare = {{ command = 'sh', args = ['-c', '{busy}; {idle}'] }}");
    let project = loading_a_gpu("load 200 1000; sleep 2", "[power]").and_run(&prepare);
    assert_eq!(value(&measure(&project, &[]), "peak_gpu_memory"), Some(1000.0));
}

#[test]
fn a_counter_that_is_slow_to_read_still_gives_the_energy() {
    let project =
        loading_a_gpu("load 300 1; sleep 0.3; echo start; sleep 3; echo end; sleep 0.3", MARKERS);
    assert_near(&measure(&project, &[("ENERGY_DELAY", "0.06")]), "mean_power", 300.0, 5.0);
}

#[test]
fn peak_power_is_the_instant_reading_within_the_region_where_the_card_has_one() {
    let project = loading_a_gpu(
        "load 700 1; sleep 0.3; load 100 1; sleep 1.1; echo start; sleep 0.5
         load 400 1; sleep 0.4; load 100 1; sleep 0.5; echo end",
        MARKERS,
    );
    assert_eq!(value(&measure(&project, &[]), "peak_power"), Some(400.0));
    let averaged = value(&measure(&project, &[("UNSUPPORTED", "instant")]), "peak_power").unwrap();
    assert!((150.0..400.0).contains(&averaged), "{averaged}");
}

#[test]
fn a_case_is_measured_on_its_own_gpus_whatever_their_order_and_they_are_summed() {
    let project = loading("sleep 1", "params.n = 1\nneeds.gpus = '{{ n }}'\n[power]");
    let case = measure(&project, &[("CUDA_VISIBLE_DEVICES", "GPU-1,GPU-0")]);
    assert_eq!(["idle_power", "peak_power"].map(|metric| value(&case, metric)), [Some(70.0); 2]);
    project.edit("m.toml", "n = 1", "n = 2");
    let case = measure(&project, &[]);
    assert_eq!(["idle_power", "peak_power"].map(|metric| value(&case, metric)), [Some(120.0); 2]);
    assert_near(&case, "energy", 120.0 * value(&case, "wall_time").unwrap(), 10.0);
}

#[test]
fn a_case_without_a_gpu_gets_no_gpu_figures() {
    let case = measure(&loading("sleep 1", "[power]"), &[]);
    let names = Vec::from_iter(case["metrics"].as_object().unwrap().keys());
    assert_eq!(names, ["wall_time", "cpu_time", "peak_memory"]);
    assert_noted(&case, "needs.gpus is 0, and the CPU has no RAPL counters");
}

#[test]
fn what_a_card_cannot_tell_is_missing_and_fails_nothing() {
    let project = loading_a_gpu(
        "load 300 10; sleep 1",
        "[power]\n[metrics]\nenergy = { better = 'lower', min = 1 }
         per_joule = { formula = '8 / energy', better = 'higher' }\ntwice.formula = '2 * per_joule'",
    );
    Run::of(&mut xrun(&project, "m.toml --bless")).exits(0);
    let case = measure(&project, &[("UNSUPPORTED", "energy")]);
    assert_eq!(value(&case, "peak_power"), Some(300.0));
    for metric in ["energy", "mean_power", "per_joule", "twice"] {
        assert_eq!(value(&case, metric), None, "{metric}");
    }
    assert_noted(&case, "no working energy counter");
    assert_eq!(case["gaps"][0], "not-compared");
    let case = measure(&project, &[("UNSUPPORTED", "energy instant average memory utilization")]);
    assert_eq!(case["metrics"].as_object().unwrap().len(), 3, "{case}");
}

#[test]
fn a_counter_that_stands_still_gives_no_energy() {
    let case = measure(&loading_a_gpu("load 0 0; sleep 1", "[power]"), &[]);
    assert_eq!((value(&case, "energy"), value(&case, "mean_power")), (None, None));
}

#[test]
fn power_is_judged_converted_and_used_in_formulas_like_any_metric() {
    let project = loading_a_gpu(
        "load $(cat watts) 1; sleep 1",
        "[power]\n[metrics]
         mean_power = { better = 'lower', tolerance = '30%' }\npeak_power.unit = 'kW'
         above_idle.formula = '1000 * peak_power - idle_power'",
    );
    let project = project.and_run("remeasure = 0");
    project.write("watts", "250");
    let case = &Run::of(&mut xrun(&project, "m.toml --bless --format json")).exits(0).cases()[0];
    assert_eq!((value(case, "peak_power"), value(case, "above_idle")), (Some(0.25), Some(200.0)));
    project.write("GPU-0", "");
    project.write("watts", "500");
    Run::of(&mut xrun(&project, "m.toml")).fails_with("REGRESSED m\n  mean_power: expected");
}

#[test]
fn idle_power_is_not_that_of_a_card_which_is_hot_or_in_use() {
    // The first case leaves its card hot.
    let project = loading_a_gpu("load 200 1", "params.n = [1, 2]\n[power]");
    let mut command = xrun(&project, "m.toml --format json");
    let cases = Run::of(command.env("CUDA_VISIBLE_DEVICES", "0").env("COOLING", "1")).cases();
    cases.iter().for_each(|case| assert_near(case, "idle_power", 50.0, 1.0));

    project.write("GPU-0", "");
    project.edit("m.toml", "[1, 2]", "1");
    let case = measure(&project, &[("STRANGER", "1")]);
    assert_eq!(value(&case, "idle_power"), None);
    assert_noted(&case, "another process on the card");
}

#[test]
fn a_case_has_its_gpus_or_the_machine_to_itself() {
    let project = loading(
        "mkdir busy && sleep 0.2 && rmdir busy",
        "params = { n = [1, 2, 3], gpus = 0 }\nneeds.gpus = '{{ gpus }}'\n[power]",
    );
    Run::of(&mut xrun(&project, "m.toml -j3")).exits(0);
    Run::of(&mut xrun(&project, "m.toml -j3 -p gpus=2")).exits(0);
}

#[test]
fn each_repeat_is_a_sample_and_ranks_share_one_region() {
    let project = loading_a_gpu(
        "load 300 1; sleep $RANK; echo start; sleep 1; echo end",
        &format!("launch.ranks = 2\n{MARKERS}"),
    );
    project.write_program("start", r#"shift 2; RANK=0 "$@" & RANK=1 "$@"; wait"#);
    project.write("xrun.toml", "launcher = './start'");
    let case = &Run::of(&mut xrun(&project, "m.toml --repeat 2 --format json")).exits(0).cases()[0];
    assert_eq!(case["metrics"]["energy"]["samples"].as_array().unwrap().len(), 2);
    assert!(seconds_measured(case) > 1.5);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_samples_its_node_and_the_report_gets_the_curve() {
    let project = loading("echo start; sleep 1.5; echo end", MARKERS);
    project.write("xrun.toml", "[site.lab]\npoll = '2s'");
    let mut command = xrun(&project, "m.toml --on lab --format json");
    command.env("SLURM_CONF", SLURM_CONF);
    let case = cpu::while_counting(&project, || Run::of(&mut command).exits(0).cases().remove(0));
    assert_near(&case, "cpu_mean_power", 130.0, 10.0);
    assert!(case["job"]["node"].is_string() && case["power"]["cpu"]["watts"].is_array());
}
