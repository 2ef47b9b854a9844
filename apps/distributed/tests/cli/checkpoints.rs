//! Resuming, and refusing to.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use safetensors::SafeTensors;

use crate::workspace::*;

/// For two ranks or one. No epoch, block or utterance is a whole number of minibatches.
const RUNS: [(&str, &str); 6] = [
    (IMAGES, "-m 8"),
    (IMAGES, "-m 8 -q 1 -a 20"),
    (IMAGES, "-m 8 -b 150"),
    (SPEECH, "-m 30 -q 1"),
    (SPEECH, "-m 30 -b 250"),
    (GAN, "-m 25 -q 1"),
];
const EPOCH: f64 = 490.0;

/// Sends every rank SIGKILL once the fifth minibatch is reported, wherever it has got to by then.
fn kill_midway(workspace: &Workspace, launcher: &str, arguments: &str) {
    workspace.folder.write("pids", "");
    let mut job = launch(launcher);
    job.args(["sh", "-c", r#"echo $$ >> pids; exec "$0" "$@""#, PROGRAM]);
    job.args(arguments.split(' ')).current_dir(workspace.folder.root());
    job.args("-n 100000 --report-every 1 --checkpoint-every 1".split(' '));
    let mut job = job.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(job.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.starts_with(" Minibatch[   5-   5]")), "{arguments}");
    finish(
        Command::new("sh").args(["-c", "kill -9 $(cat pids)"]).current_dir(workspace.folder.root()),
    );
    assert!(!job.wait().unwrap().success());
}

fn assert_resumes_exactly(launcher: &str) {
    let workspace = Workspace::new();
    for (model, flags) in RUNS {
        let arguments = format!("{model} {flags} -e {EPOCH}");
        kill_midway(&workspace, launcher, &format!("{arguments} -outputdir killed -r"));
        let (_, header) =
            SafeTensors::read_metadata(&workspace.checkpoint("killed", model)).unwrap();
        let done = number_after(&header.metadata().as_ref().unwrap()["xrun"], r#""samples":"#);
        let epochs = (done / EPOCH).floor() + 2.0;

        let resumed =
            workspace.run(launcher, &format!("{arguments} -n {epochs} -outputdir killed"));
        assert!(done > 0.0 && number_after(&resumed, "resumed: after ") == done, "{resumed}");
        workspace.run(launcher, &format!("{arguments} -n {epochs} -outputdir whole -r"));
        let [killed, whole] = ["killed", "whole"].map(|folder| workspace.checkpoint(folder, model));
        assert!(killed == whole, "{launcher} {arguments}, killed after {done} samples");
    }
}

#[test]
fn a_killed_run_resumes_to_the_very_same_state() {
    assert_resumes_exactly("");
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_killed_run_of_two_ranks_resumes_to_the_very_same_state() {
    MPIS.iter().for_each(|mpi| assert_resumes_exactly(&format!("{mpi} -n 2")));
}

#[test]
fn a_finished_run_trains_no_more_unless_restarted() {
    let (workspace, arguments) = (Workspace::new(), format!("{IMAGES} -m 8 -e 16"));
    workspace.run("", &arguments);
    assert!(workspace.run("", &arguments).contains("nothing was left to train"));
    assert!(workspace.run("", &format!("{arguments} -r")).contains("Finished Epoch[1 of 1]"));
}

#[test]
fn a_checkpoint_of_other_settings_is_refused_and_kept() {
    let workspace = Workspace::new();
    workspace.run("", &format!("{IMAGES} -m 8 -e 16"));
    let before = workspace.checkpoint(".", IMAGES);
    for (flags, difference) in [
        ("-m 4 -e 16", "with -m 8, and this run has -m 4"),
        ("-m 8 -e 17", "with -e 16, and this run has -e 17"),
        ("-m 8 -e 16 -q 1", "with -q 32, and this run has -q 1"),
        ("-m 8 -e 16 -b 8", "with -b unset, and this run has -b 8"),
        ("-m 8 -e 16 --rate 0.5", "this run has --rate 0.5"),
        ("-m 8 -e 16 --optimiser adam", "this run has --optimiser adam"),
        ("-m 8 -e 16 --seed 2", "this run has --seed 2"),
        ("-m 8 -e 16 --convolutions 2", "this run has model convnet (channels [4, 4] × 2"),
        ("-m 8 -e 16 --format cifar", "this run has data of checksum"),
    ] {
        let words = ["images.safetensors", difference, "Pass -r"];
        workspace.fail("", &format!("{IMAGES} {flags}"), &words);
    }
    assert!(workspace.checkpoint(".", IMAGES) == before);
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_checkpoint_of_another_number_of_ranks_is_refused() {
    let (workspace, arguments) = (Workspace::new(), format!("{IMAGES} -m 8 -e 16"));
    workspace.run("", &arguments);
    for mpi in MPIS {
        let words =
            ["images.safetensors was written with ranks 1, and this run has ranks 2", "Pass -r"];
        workspace.fail(&format!("{mpi} -n 2"), &arguments, &words);
    }
}

#[test]
fn a_cut_damaged_foreign_or_newer_checkpoint_is_refused() {
    let (workspace, arguments) = (Workspace::new(), format!("{IMAGES} -m 8 -e 16"));
    workspace.run("", &arguments);
    let whole = workspace.checkpoint(".", IMAGES);
    let with = |old, new| replaced(&whole, old, new);
    let (&last, all_but_last) = whole.split_last().unwrap();
    for (file, flaw) in [
        (Vec::new(), "is cut short"),
        (whole[..100].to_vec(), "is cut short"),
        (all_but_last.to_vec(), "is cut short"),
        (b"a shopping list".to_vec(), "is not a checkpoint"),
        ([all_but_last, &[!last]].concat(), "is damaged: its tensors"),
        (with(r#"samples\":16"#, r#"samples\":96"#), "is damaged: its settings and counts"),
        (with(r#"-m\",\"8"#, r#"-m\",\"4"#), "is damaged: its settings and counts"),
        (with("xrun", "else"), "is not a checkpoint of this program"),
        (with(r#"format\":1"#, r#"format\":2"#), "has format 2"),
        (with(r#""stage2.conv1.weight""#, r#""stage2.conv9.weight""#), "is of another model"),
    ] {
        workspace.folder.write("images.safetensors", file);
        workspace.fail("", &arguments, &["images.safetensors", flaw, "Pass -r"]);
    }
    workspace.run("", &format!("{arguments} -r"));
}

/// The first release wrote the files, with these commands at `-n 1` and then at `-n 2`. Never write
/// them again.
#[test]
fn checkpoints_of_format_1_resume_to_the_state_that_they_led_to_then() {
    let workspace = Workspace::new();
    let small = "images -datadir data -device -1 --channels 2,2 --dense 8 -m 8 -e 16";
    let stored = |name: &str| fs::read(format!("tests/cli/format_1/{name}.safetensors")).unwrap();
    for (name, learner) in
        [("one_bit", "-q 1"), ("block_momentum", "-b 16"), ("adam", "--optimiser adam")]
    {
        let (arguments, file) = (format!("{small} {learner} -n 2"), stored(name));
        workspace.folder.write("images.safetensors", &file);
        assert!(workspace.run("", &arguments).contains("resumed: after 16 samples"));
        let state = tensors(&workspace.checkpoint(".", small));
        for (part, wanted) in tensors(&stored(&format!("{name}_resumed"))) {
            assert!(largest_difference(&state[&part], &wanted) < 1e-5, "{name}: {part}");
        }
        let resumed = weights(&state);
        assert!(largest_difference(&resumed, &weights(&tensors(&file))) > 1e-3);
        assert!(largest_difference(&resumed, &weights(&workspace.train("", &arguments))) < 1e-5);
    }
}

#[test]
fn weights_that_a_minibatch_spoils_never_become_the_checkpoint() {
    let workspace = Workspace::new();
    let arguments = format!("{IMAGES} -m 8 -e 8 -n 9 --optimiser sgd --rate 1e3 -outputdir out");
    workspace.fail("", &arguments, &["diverged"]);
    let kept = weights(&tensors(&workspace.checkpoint("out", IMAGES)));
    assert!(kept.iter().all(|weight| weight.is_finite()));
}
