//! Numbers that are a piece of something else.

use super::{NUMBER, failure, measuring, value};

#[test]
fn a_piece_is_refused_and_its_line_is_quoted() {
    for (line, pattern) in [
        ("gemm,64,128,256", "^gemm,{{ number }}"),
        ("64,128.5,ok", "^{{ number }}"),
        ("shape [64,128,256]", r"\[{{ number }}"),
        ("x 64,128,256", "x {{ number }}"),
        ("input_shape=3,224,224", "shape={{ number }}"),
        ("kernel<<<10,100,300>>>", "<<<{{ number }}"),
        ("size 1 234.5 MB", "{{ number }} MB"),
        ("size 1 234 567 ms", "{{ number }} ms"),
        ("x 4.83k", "x {{ number }}"),
        ("x 1.5 M", "x {{ number }}.*"),
        ("x 2G/s", "x {{ number }}"),
        ("x 1.2B", "x {{ number }}"),
        ("x 3 million", "x {{ number }}"),
        ("x 1 234 567", "x {{ number }}"),
        ("1 234.5 ops", "{{ number }} ops"),
        ("x is 1 234 ops", "x.*?{{ number }} ops"),
        ("1,234.5 ops", r"([\d.]+) ops"),
        ("x 1.5bn", "x {{ number }}"),
        ("x 250m", "x {{ number }}"),
        ("x 1.#INF", "x {{ number }}"),
        ("x 1.5e", "x {{ number }}"),
        ("x 2 x 10^6", "x {{ number }}"),
        ("x –5", "x.*?{{ number }}"),
        ("p <0.001", "p.*?{{ number }}"),
        ("x...123", "x.*?{{ number }}"),
        ("x 1d2h", "x {{ number }}"),
        ("10-20 ms", "{{ number }} ms"),
        ("x 2 min 30 s", "x {{ number }}"),
        ("x 2min 30s", "{{ number }}s"),
        ("x 1.2e+03", r"x ([\d.]+)"),
        ("x 1,234", r"x (\d+)"),
        ("1.5 ms", r"(\d+) ms"),
        ("x -5", r"x.*?(\d+)"),
    ] {
        failure(line, &format!("regex = '{pattern}'")).reports(&format!("(m.toml:3): {line}\n"));
    }
}

#[test]
fn a_number_with_ordinary_neighbours_or_ones_that_the_pattern_spells_out_is_read() {
    for (line, pattern, expected) in [
        ("gemm,64,128,256", "^gemm,([^,]+)", 64.0),
        ("x 1,234,567, y 2", "x {{ number }}", 1234567.0),
        ("x 1\u{202f}234\u{a0}567.5", "x {{ number }}", 1234567.5),
        ("x (1,048,576)", r"x \({{ number }}", 1048576.0),
        ("size 64 123.5 MB/s", "{{ number }} MB/s", 123.5),
        ("size 64 123.5 MB/s", "size {{ number }}", 64.0),
        ("N=512 256 GFLOPS", "{{ number }} GFLOPS", 256.0),
        ("x 1 234", r"x ([\d ]+)", 1234.0),
        ("x 64 128", r"x {{ number }} \d", 64.0),
        ("64 128", r"^\d+ {{ number }}", 128.0),
        ("8 100 200", r"^\d+ {{ number }}", 100.0),
        ("step 9 99.5 ms\nstep 10 123.4 ms", "{{ number }} ms", 123.4),
        ("step 10 123.4 ms", "{{ number }} ms", 123.4),
        ("12:00:11 123.4 ms", "{{ number }} ms", 123.4),
        ("8 128 12.5", "^{{ number }}", 8.0),
        ("64,128,300.5", "([^,]+)$", 300.5),
        ("x 3.5 m/s", "x {{ number }}", 3.5),
        ("x 5 P -3", "x {{ number }}", 5.0),
        ("x 64  128", "x {{ number }}", 64.0),
        ("x 64 1280", "x {{ number }}", 64.0),
        ("12:00:01 123 ms", "{{ number }} ms", 123.0),
        ("x 4.83k", "x {{ number }}k", 4.83),
        ("x 3/10", "x {{ number }}", 3.0),
        ("epoch 3 100/100", "epoch {{ number }}", 3.0),
        ("x 5 M=3", "x {{ number }}", 5.0),
        ("x 5 K 3", "x {{ number }}", 5.0),
        ("x 5 keys.", "x {{ number }}", 5.0),
        ("x 4.83k\nx 990", "x {{ number }}", 990.0),
    ] {
        assert_eq!(value(line, &format!("regex = '{pattern}'")), expected, "{line}");
    }
}

#[test]
fn a_number_in_any_style_is_read_right_or_refused() {
    let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..60 {
        let (thousands, units) = (random.u32(1..1000), random.u32(..1000));
        let (sign, factor) =
            random.choice([("", 1.0), ("-", -1.0), ("−", -1.0), ("–", -1.0)]).unwrap();
        let separator = random.choice(["", ",", "_", "'", " ", "\u{a0}", "\u{2009}"]).unwrap();
        let (end, scale) =
            random.choice([("", 1.0), (".0", 1.0), ("e3", 1e3), ("k", 1e3), (" M", 1e6)]).unwrap();
        let line = format!("x {sign}{thousands}{separator}{units:03}{end}");
        let case = measuring(&line, NUMBER).cases("m.toml").remove(0);
        if case["status"] == "passed" {
            let expected = factor * f64::from(thousands * 1000 + units) * scale;
            assert_eq!(case["metrics"]["x"]["value"], expected, "{line}");
            read += 1;
        }
    }
    assert!(read >= 10, "{read}");
}
