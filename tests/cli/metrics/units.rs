//! Units in the output, and their conversion.

use super::{NUMBER, failure, measuring, value};

fn converting_to(unit: &str) -> String {
    format!("regex = 'x {{{{ number }}}} ?(?P<unit>\\S*)'\nunit = '{unit}'")
}

#[test]
fn a_unit_group_converts_exactly_to_the_unit_of_the_metric() {
    for (text, unit, expected) in [
        ("5 us", "ns", 5000.0),
        ("324 ps", "ns", 0.324),
        ("300 msec", "secs", 0.3),
        ("1.1 µs", "nanoseconds", 1100.0),
        ("1.5 days", "min", 2160.0),
        ("2 MHz", "mHz", 2e9),
        ("2 GiB", "MiB", 2048.0),
        ("3 KBytes", "B", 3000.0),
        ("2 GB/s", "MB/ms", 2.0),
        ("9.4 Gbits/sec", "MB/s", 1175.0),
        ("80 Mbps", "MB/s", 10.0),
        ("1.5 us/op", "ns", 1500.0),
        ("2 ops/ms", "op/s", 2000.0),
        ("4 s/it", "it/s", 0.25),
        ("1.5 Gelem/s", "Melem/s", 1500.0),
        ("2 TFLOPS", "GFlop/s", 2000.0),
        ("4.83k", "", 4830.0),
        ("4.83k", "req/s", 4830.0),
        ("990", "req/s", 990.0),
        ("1.5G/s", "M/s", 1500.0),
    ] {
        assert_eq!(value(&format!("x {text}"), &converting_to(unit)), expected, "{text}");
    }
}

#[test]
fn a_unit_of_another_kind_or_an_unclear_one_is_not_converted() {
    for (from, to) in [
        ("MiB", "ms"),
        ("m", "s"),
        ("M", "MiB"),
        ("mb", "MB"),
        ("k", "Mops"),
        ("MB", "MB/s"),
        ("", "ms"),
    ] {
        failure(&format!("x 2 {from}"), &converting_to(to))
            .reports(&format!("'{from}' cannot be converted to {to}"));
    }
}

#[test]
fn the_manifest_can_say_what_the_program_means() {
    assert_eq!(value("x 2m", &format!("{}\nunit_means.m = 'min'", converting_to("s"))), 120.0);
    assert_eq!(value("{\"t\": 0.0011}", "json = '/t'\ngiven_in = 's'\nunit = 'ms'"), 1.1);
    assert_eq!(value("x 3 s", &format!("{NUMBER}\ngiven_in = 's'\nunit = 'ms'")), 3000.0);
    measuring("", "json = '/t'\ngiven_in = 's'\nunit = 'B'").run().refuses("cannot be converted");
}

#[test]
fn a_unit_in_the_text_may_not_contradict_the_metrics() {
    for (text, unit) in [
        ("1.1 ms", "us"),
        ("1.1   ms: done", "us"),
        ("1.1 (ms)", "us"),
        ("1.1 ms 40 GB/s", "us"),
        ("2s", "ms/step"),
        ("3 s/it", "it/s"),
        ("5 MB", "s"),
        ("5 GB/s", "MB/s"),
        ("5 img/min", "images/s"),
        ("4k", "req/s"),
        ("1m", "ms"),
        ("1.1 ± 0.2 ms", "us"),
        ("1.1+/-0.2ms", "us"),
        ("5 gb/s", "MB/s"),
        ("5 tflops", "GFLOP/s"),
        ("5 MiB", "MB"),
        ("5 Mb", "MiB"),
    ] {
        failure(&format!("x {text}"), &format!("{NUMBER}\nunit = '{unit}'"))
            .reports(&format!("x {text}\n"));
    }
    for (text, unit) in [
        ("5 sec", "s"),
        ("5 ms", "ms/op"),
        ("5 img/s", "images/s"),
        ("5M", "MiB"),
        ("5 min 3", "ms"),
        ("5 in all", "s"),
        ("5 bytes 4096", "ms"),
        ("5 kB", "KiB"),
        ("5 ± 2%", "ms"),
        ("5 gb/s", "GB/s"),
    ] {
        assert_eq!(value(&format!("x {text}"), &format!("{NUMBER}\nunit = '{unit}'")), 5.0);
    }
    assert_eq!(value("x 5 MB", "regex = 'x {{ number }} MB'\nunit = 'MiB'"), 5.0);
}

#[test]
fn nor_may_a_unit_in_the_label() {
    let metric = "regex = '[:=] ?{{ number }}'\nunit = 'us'";
    for line in ["Time (ms): 1.5", "time[ms]=1.5", "time_ms=1.5"] {
        failure(line, metric).reports("the value is in ms, not in us");
        assert_eq!(value(line, &format!("{metric}\ngiven_in = 'ms'")), 1500.0);
    }
    for line in ["Time (µs): 1.5", "time (min): 1.5", "step(s): 1.5", "time (MB): 1.5"] {
        assert_eq!(value(line, metric), 1.5, "{line}");
    }
}

#[test]
fn mb_is_taken_for_mib_with_a_note_if_the_metric_says_so() {
    let metric = format!("{NUMBER}\nunit = 'MiB'");
    assert_eq!(value("x 12 MB", &metric), 12.0);
    measuring("x 12 MB", &metric).run().reports("MB in the output is taken to mean MiB");
}

#[test]
fn a_unit_that_nothing_reads_is_pointed_out_where_it_matters() {
    failure("x 900 us\nx 1.1 ms", NUMBER).reports("the values are in us and in ms");
    let judged = measuring("x 900 us", &format!("{NUMBER}\nbetter = 'lower'"));
    judged.run().exits(0).reports("the unit after the value is not read");
}
