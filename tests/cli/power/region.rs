//! Markers, and regions that give no figure.

use super::*;

#[track_caller]
fn assert_flagged(script: &str, power: &str, flag: &str) {
    let project = loading_a_gpu(&format!("load 300 64; {script}"), power);
    let case = measure(&project, &[]);
    for metric in ["energy", "mean_power", "peak_power"] {
        assert_eq!(value(&case, metric), None, "{metric}");
    }
    project.xrun("report").reports("note on m: no power or energy: ").reports(flag);
}

#[test]
fn a_region_too_short_for_the_sensor_is_flagged() {
    let fix = "too short for the sensors; repeat the work until it takes a second or more";
    assert_flagged("echo start; sleep 0.3; echo end; sleep 1", MARKERS, fix);
    assert_flagged("true", "[power]", fix);
}

#[test]
fn markers_that_the_program_did_not_flush_are_flagged() {
    let script = "(echo start; sleep 1.2; echo end) > held; cat held";
    assert_flagged(script, MARKERS, "the markers arrived together; flush the output");
    // As stdio does, this writes each buffer when it is full.
    let script = "(echo start; seq 2000; sleep 1.2; echo end) | dd obs=4096 2> /dev/null";
    assert_flagged(script, MARKERS, "held back in the program's buffer; flush the output");
}

#[test]
fn a_full_buffer_is_noticed_after_a_wrapper_has_printed_too() {
    let program = "(echo start; sleep 0.5; seq 2000; sleep 1.2; echo end)";
    let script = format!("echo banner; {program} | dd obs=4096 2> /dev/null");
    assert_flagged(&script, MARKERS, "held back in the program's buffer; flush the output");
}

#[test]
fn a_bound_on_what_was_not_measured_counts_as_not_compared() {
    let bound = "[power]\n[metrics.ratio]\nformula = 'energy / 300'\nmax = 100";
    let project = loading("load 300 64; sleep 1", bound);
    Run::of(&mut xrun(&project, "m.toml")).exits(0).reports("1 not compared");
    let strict = || Run::of(&mut xrun(&project, "m.toml --strict"));
    strict().fails_with("ratio has a bound, but was not measured");
    project.edit("m.toml", "[power]", "needs.gpus = 1\n[power]");
    strict().exits(0);
}

#[test]
fn a_marker_that_never_appears_is_flagged_and_fails_only_a_strict_run() {
    assert_flagged("echo start; sleep 1", MARKERS, "'^end' (m.toml:2) was never printed");
    assert_flagged("echo end; sleep 0.3; echo start", MARKERS, "swap them");
    let project = loading("echo end", MARKERS);
    project.run().exits(0).reports("'^start' (m.toml:1) was never printed");
    project.xrun("m.toml --strict").fails_with("[power] has no region to measure");
}

#[test]
fn markers_are_timed_amid_much_untidy_output_and_on_either_stream() {
    let project = loading(
        r"seq 300000; printf 'a\r\nb\r\033[1m\377\n'; sleep 1; printf '\033[1mstart\033[0m\r\n'
          sleep 1; seq 300000; echo end >&2; sleep 1; seq 300000",
        MARKERS,
    );
    let case = measure(&project, &[]);
    let [start, end] = [0, 1].map(|end| case["power"]["region"][end].as_f64().unwrap());
    let left = value(&case, "wall_time").unwrap() - end;
    assert!(start >= 1.0 && end >= 2.0 && left > 0.5, "{}", case["power"]);
}

#[test]
fn mistakes_in_power_are_refused_with_the_fix() {
    let refused = |rest| Project::running("true", rest).run().exits(2);
    refused("power.between = 'start'").says("`between` takes two patterns");
    refused(r"power.between = ['a\nb', 'c']").says("a marker must match within one line");
    refused("metrics.energy.better = 'lower'").says("add [power] to measure it");
}
