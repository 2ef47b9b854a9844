use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::null_mut;

use unicode_width::UnicodeWidthStr;

use crate::project::{Project, Run};

/// Twelve results in two rows, and a failure.
fn wide_run() -> Project {
    let rest = r#"
        params = { model = ["a long name for a model, 表表表表表表", "b"], n = [1, 2, 3, 4, 5, 6, 7] }
        metrics.throughput = { formula = "(7000 if model == 'b' else 8000) + n", max = 8006, unit = "images/s" }
        table = { rows = ["model"], columns = "n" }"#;
    let project = Project::running("true", rest);
    project.run().exits(1);
    project
}

/// What `xrun report` shows on a terminal of this width.
fn on_a_terminal(project: &Project, width: u16, no_color: &str) -> String {
    let mut size = libc::winsize { ws_row: 24, ws_col: width, ws_xpixel: 0, ws_ypixel: 0 };
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: the pointers are to live values, and nothing else owns the two new descriptors.
    let (mut ours, theirs) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), &raw mut size), 0);
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    let mut command = project.command("report");
    command.env_clear().envs([("TERM", "xterm"), ("NO_COLOR", no_color)]).stdout(theirs);
    Run::of(&mut command).exits(0);
    let mut shown = Vec::new();
    while !shown.ends_with(b"1 failed\r\n") {
        let mut byte = [0];
        ours.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    String::from_utf8(shown).unwrap().replace('\r', "")
}

#[track_caller]
fn assert_fits_with_every_value(report: &str, width: usize) {
    let table = report.split_once("\n\nm\n").unwrap().1;
    assert!(table.lines().all(|line| line.width() <= width), "{width}:\n{table}");
    assert!((7001..=7007).chain(8001..=8006).all(|n| table.contains(&n.to_string())), "{table}");
}

#[test]
fn a_table_fits_any_width_and_loses_no_value() {
    let project = wide_run();
    for width in (20..100).step_by(7) {
        let report = Run::of(project.command("report").env("COLUMNS", width.to_string())).stdout;
        assert_fits_with_every_value(&report, width);
    }
}

#[test]
fn a_terminal_gets_its_width_and_colour_unless_no_color_is_set() {
    let project = wide_run();
    assert!(on_a_terminal(&project, 50, "").starts_with("\x1b[31mFAILED m["));
    let plain = on_a_terminal(&project, 50, "1");
    assert!(!plain.contains('\x1b'));
    assert_fits_with_every_value(&plain, 50);
}
