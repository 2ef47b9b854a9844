use serde_json::{Value, json};

use crate::project::Project;

const LOSS: &str = "[metrics.loss]\nregex = '^loss {{ number }}$'";

/// The case that prints `output`, which must pass.
fn printing(output: impl AsRef<[u8]>, rest: &str) -> Value {
    Project::printing(output, rest).xrun("m.toml --format json").exits(0).cases().remove(0)
}

fn loss(output: impl AsRef<[u8]>) -> Value {
    printing(output, LOSS)["metrics"]["loss"]["value"].clone()
}

#[test]
fn invalid_utf8_is_replaced_and_hides_nothing() {
    assert_eq!(loss(b"\xff\xfe\0\xe2\x82\nloss 0.5\n\xc3"), 0.5);
    printing(b"caf\xe9!\n", "[[expect]]\ntext = 'caf\u{fffd}!'");
    Project::running(r"printf 'caf\351\n'; exit 1", "").xrun("m.toml -v").reports("caf\u{fffd}");
}

#[test]
fn colours_and_links_are_not_part_of_the_text() {
    assert_eq!(loss("\x1b[1;32mloss\x1b[0m 0.\x1b[38;5;9m5\x1b[m\x1b[K\n"), 0.5);
    assert_eq!(loss("\x1b]8;;file:///log\x1b\\loss\x1b]8;;\x1b\\ 0.5\n"), 0.5);
    assert_eq!(loss("\x1b]0;a title that never ends\nloss 0.5\n"), 0.5);
}

#[test]
fn each_state_of_a_progress_bar_is_a_line() {
    let rest = format!("{LOSS}\n[[expect]]\nregex = '^loss'\ncount = 3");
    let case = printing("\rloss 0.9\r\x1b[2Kloss 0.7\r\x1b[2Kloss 0.5", &rest);
    assert_eq!(case["metrics"]["loss"]["value"], 0.5);
}

#[test]
fn crlf_is_one_line_end() {
    assert_eq!(loss("loss 0.5\r\n"), 0.5);
    printing("a\r\n\r\nb\r\n", "[[expect]]\nregex = '^$'\ncount = 1");
}

#[test]
fn patterns_that_share_a_large_log_each_find_just_their_own_matches() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut log, mut sum, mut warnings) = (String::new(), 0, 0);
    for step in 0..60_000 {
        log += &match random.u32(..10_000) {
            0 => {
                sum += step;
                format!("\x1b[1mloss\x1b[0m {step}")
            }
            1 => {
                warnings += 1;
                "Warning".to_owned()
            }
            _ => format!("step {step} of the loss"),
        };
        log += ["\n", "\r\n", "\r"][random.usize(..3)];
    }
    assert!(sum > 0 && warnings > 0);
    let rest = format!(
        r"{LOSS}
        take = 'sum'
        [[expect]]
        regex = '(?i)\Awarning'
        count = {warnings}
        [[expect]]
        regex = 'loss\s+step|^$'
        count = 0
        [[expect]]
        regex = '^.'
        count = 60000"
    );
    assert_eq!(printing(log, &rest)["metrics"]["loss"]["value"], json!(f64::from(sum)));
}

/// The limit on xrun's data is less than the line.
#[test]
fn a_line_of_100_mb_is_searched_and_shown_without_being_held_in_memory() {
    let half = r"head -c 50000000 /dev/zero | tr '\0' .";
    let rest = r"
        metrics.loss.regex = 'loss {{ number }}$'
        expect = [
            { regex = '^start', count = 1 },
            { regex = '^middle', count = 0 },
            { regex = 'middle\.', count = 1 },
            { regex = '^done$', count = 1 },
        ]";
    let script = format!("printf start; {half}; printf middle; {half}; echo loss 0.5; echo done");
    let project = Project::running(&script, rest);
    let limited = "ulimit -d 65536; exec \"$0\" m.toml -v --format json 2> /dev/null";
    let cases = project.shell(limited).exits(0).cases();
    assert_eq!(cases[0]["metrics"]["loss"]["value"], 0.5);
}

#[test]
fn a_match_too_long_to_follow_to_the_end_of_its_line_is_refused() {
    let script = r"head -c 5000000 /dev/zero | tr '\0' x; echo y";
    Project::running(script, "[[expect]]\nregex = '^x+$'").run().fails_with("more than 1.0 MiB");
    Project::running(script, "[[expect]]\nregex = 'x+'\ncount = 1").run().exits(0);
}

#[test]
fn golden_keep_passes_over_a_long_line_but_does_not_select_it() {
    let script = r"head -c 5000000 /dev/zero | tr '\0' x; echo; echo loss 1";
    Project::running(script, "golden.keep = '^loss'").xrun("m.toml --bless").exits(0);
    Project::running(script, "golden.keep = '^x'").run().fails_with("more than 4.0 MiB");
}

#[test]
fn a_failure_quotes_only_a_little_of_a_long_line() {
    let project = Project::running(r"head -c 5000000 /dev/zero | tr '\0' x; exit 1", "");
    assert!(project.run().fails_with("xxx…").stdout.len() < 2000);
}

#[test]
fn a_line_that_is_redrawn_reads_as_a_terminal_shows_it() {
    for (printed, shown) in [
        ("done 10<<55<<99", "done 99"),
        ("done 100<<<   <<<7", "done 7"),
        ("done 100<<<7", "done 700"),
        ("<<N<NA<Ame 5<", "NAme 5"),
        ("done 100^[3D^[K^[1m7^[m", "done 7"),
        ("done 10^[6G99 of 99^[99D^[2Cz", "doze 99 of 99"),
        ("done ^710^899^[s%^[u!", "done 99!"),
        ("done 1234^[3D^[2P^[1D^[X", "done  4"),
        ("1^[2C2", "1  2"),
        ("進度 e\u{301}<a 中<<文", "進度 a 文"),
        ("1/2 - loss 0.9<<<<<<<<<<<<<<\r2/2 - loss 0.5", "1/2 - loss 0.9\n2/2 - loss 0.5"),
        ("loss 0.95^[2K^[Gloss 0.5^[2K\rend", "loss 0.95\nloss 0.5\nend"),
    ] {
        let printed = printed.replace('<', "\x08").replace('^', "\x1b");
        let project = Project::printing(printed, "golden.path = 'shown'");
        project.xrun("m.toml --bless").exits(0);
        assert_eq!(project.read("shown"), format!("{shown}\n"));
    }
}

#[test]
fn a_counter_gives_its_last_value_however_long_it_was_redrawn() {
    assert_eq!(loss("loss 10\x08\x0855\x08\x0899\n"), 99.0);
    assert_eq!(loss(format!("loss 10{}\x08\x0899", "\x08\x0855".repeat(1_200_000))), 99.0);
}
