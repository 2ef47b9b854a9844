//! Each rank's output is kept apart under every launcher that xrun knows, and all of it is checked.

use std::process::Command;

use serde_json::Value;

use crate::project::{Project, Run, SLURM_CONF, sh, stdout_of, value};

/// Where `.ci/run` installs it.
const INTEL_MPI: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/intel-mpi");

/// Sets `rank`, and has `after FILE` wait for another rank to make that file.
const PRELUDE: &str = "rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}}
    after() { until test -e $1; do sleep 0.02; done; }\n";

struct Ranks {
    project: Project,
    on: &'static str,
}

/// Under srun, two ranks are on two nodes.
fn under_each_launcher(script: &str, rest: &str, run: &str) -> [Ranks; 4] {
    let manifest = sh(&format!("{PRELUDE}{script}"), &format!("launch.ranks = 2\n{rest}")) + run;
    let site = "[site.lab]\npoll = '1s'\nlauncher = 'srun'\npartition = 'mixed'\nflags = ['-N2']";
    let intel = format!("launcher = '{INTEL_MPI}/bin/mpiexec'");
    let launchers = ["launcher = 'mpiexec.openmpi'", "launcher = 'mpiexec.mpich'", &intel, site];
    launchers.map(|settings| Ranks {
        project: Project::with(&manifest).and("xrun.toml", settings),
        on: if settings == site { "--on lab" } else { "" },
    })
}

impl Ranks {
    fn run(&self, arguments: &str) -> Run {
        let mut command = self.project.command(&format!("m.toml {} {arguments}", self.on));
        Run::of(command.env("SLURM_CONF", SLURM_CONF))
    }

    /// From now on, its ranks' output has to go through the launcher, as from another host.
    fn move_away(&self) {
        if let Some(launcher) = self.project.read("xrun.toml").strip_prefix("launcher = ") {
            self.project.write_program("far", &format!(r#"XRUN_RANK_PIPE= exec {launcher} "$@""#));
            self.project.write("xrun.toml", "launcher = './far'");
        }
    }

    #[track_caller]
    fn case(&self, exit: i32) -> Value {
        self.run("--format json").exits(exit).cases().remove(0)
    }
}

fn file_of(case: &Value, name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/{name}", case["dir"].as_str().unwrap())).unwrap()
}

#[test]
#[ignore = "needs Open MPI, MPICH, Intel MPI and Slurm"]
fn a_line_that_another_rank_prints_into_stays_whole_for_every_check() {
    let script = "cd {{ dir }}; if test $rank = 0; then
          printf 'TEST PA'; printf 'speed 4' >&2; touch begun; after said; echo SSED; echo 2 >&2
        else after begun; echo rank 1 done; echo 7 warnings >/dev/stderr; sleep 0.3; touch said; fi";
    let checks = "expect.text = 'TEST PASSED'\ngolden = { keep = '.', unordered = true }
        metrics.speed.regex = 'speed {{ number }}'";
    for ranks in under_each_launcher(script, checks, "") {
        let run = ranks.run("--bless -v --format json").exits(0).says("| TEST PASSED\n");
        let case = &run.cases()[0];
        assert_eq!(value(case, "speed"), Some(42.0));
        assert_eq!(stdout_of(case), "rank 1 done\nTEST PASSED\n");
        assert_eq!(file_of(case, "run.ranks/0.stdout"), b"TEST PASSED\n");
        assert_eq!(file_of(case, "run.ranks/1.stderr"), b"7 warnings\n");
        ranks.project.edit("m.toml", "expect.text", "expect.count = 0\nexpect.text");
        ranks.run("--resume").fails_with("TEST PASSED");
    }
}

#[test]
#[ignore = "needs Open MPI, MPICH, Intel MPI and Slurm"]
fn floods_of_long_lines_and_of_any_bytes_arrive_as_they_were_printed() {
    let mut random = fastrand::Rng::with_seed(1);
    let printed = [0, 1].map(|_| {
        let mut bytes = Vec::new();
        while bytes.len() < 1 << 20 {
            let length = 1 << random.usize(..17);
            bytes.extend((0..length).map(|_| random.u8(..)).filter(|byte| !b"\r\n".contains(byte)));
            bytes.push(b'\n');
        }
        bytes
    });
    let sorted_lines = |bytes: &[u8]| {
        let mut lines = Vec::from_iter(bytes.split(|byte| *byte == b'\n').map(<[u8]>::to_vec));
        lines.sort();
        lines
    };
    for ranks in under_each_launcher("touch up$rank; after up0; after up1; cat $rank", "", "") {
        ranks.project.write("0", &printed[0]);
        ranks.project.write("1", &printed[1]);
        let near = ranks.case(0);
        ranks.move_away();
        for case in [near, ranks.case(0)] {
            assert!(file_of(&case, "run.ranks/0.stdout") == printed[0], "{case}");
            assert!(file_of(&case, "run.ranks/1.stdout") == printed[1], "{case}");
            assert!(sorted_lines(&file_of(&case, "stdout")) == sorted_lines(&printed.concat()));
        }
    }
}

#[test]
#[ignore = "needs Open MPI, MPICH, Intel MPI and Slurm"]
fn what_ranks_printed_is_kept_after_a_crash_and_after_a_timeout() {
    let script = "printf 'half of %s' $rank; touch up$rank; after up0; after up1; sleep 0.3
        test -e crash || sleep 100
        test $rank = 0 || { printf ' and the last word'; kill -SEGV $$; }; sleep 1";
    for ranks in under_each_launcher(script, "", "timeout = '4s'") {
        let case = ranks.case(1);
        assert_eq!(case["status"], "timed-out");
        assert!(stdout_of(&case).ends_with("half of 0\nhalf of 1"), "{}", stdout_of(&case));
        ranks.project.shell("touch crash; rm up0 up1");
        ranks.project.edit("m.toml", "'4s'", "'1m'");
        let case = ranks.case(1);
        assert_eq!(case["status"], "failed");
        let all = stdout_of(&case) + &String::from_utf8(file_of(&case, "stderr")).unwrap();
        assert!(all.contains("half of 0\nhalf of 1 and the last word"), "{all}");
        assert!(all.contains("Segmentation fault"), "{all}");
    }
}

#[test]
#[ignore = "needs Open MPI, MPICH, Intel MPI and Slurm"]
fn max_output_counts_what_the_ranks_print() {
    let script = "for line in 1 2 3 4 5; do echo 123456789; sleep 0.01; done";
    for ranks in under_each_launcher(script, "", "max_output = '100 B'") {
        assert_eq!(stdout_of(&ranks.case(0)).len(), 100);
        ranks.project.edit("m.toml", "100 B", "99 B");
        ranks.run("").fails_with("printed more than 99 B");
    }
}

/// The line on `PMI_FD` is what `MPI_Abort` sends.
#[test]
#[ignore = "needs MPICH"]
fn a_ranks_last_words_outlive_the_launcher() {
    let script = "echo no data >&2; echo cmd=abort exitcode=3 >&$PMI_FD; sleep 100";
    let rest = "launch.ranks = 1\nexpect.text = 'no data'";
    let manifest = sh(script, rest).replace("'sh'", "'bash'") + "exit = 'nonzero'\nrepeat = 20";
    Project::with(&manifest).and("xrun.toml", "launcher = 'mpiexec.mpich'").run().exits(0);
}

#[test]
#[ignore = "needs Open MPI"]
fn under_open_mpi_a_rank_keeps_its_terminal_and_what_it_leaves_running_is_heard() {
    let script = "test -t 1 && echo terminal; (trap '' HUP; sleep 0.3; echo late) &";
    let project = Project::running(script, "launch.ranks = 1");
    project.write("xrun.toml", "launcher = 'mpiexec.openmpi'");
    assert_eq!(project.outputs("m.toml"), ["terminal\nlate\n"]);
}

#[test]
#[ignore = "needs cc, Intel MPI and Slurm"]
fn intel_mpi_is_known_by_its_banner_here_and_under_srun() {
    let project = Project::running(
        "cat; ./world; echo $(nproc) cores",
        "launch.ranks = 2\nexpect = [{ text = 'rank 0 of 2' }, { text = 'rank 1 of 2' }]",
    );
    project.write("xrun.toml", "site.lab.poll = '1s'");
    let mut cc = Command::new("cc");
    cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/world.c"));
    cc.args([format!("{INTEL_MPI}/lib/libmpi.so.12"), format!("-Wl,-rpath,{INTEL_MPI}/lib")]);
    Run::of(cc.arg("-o").arg(project.path("world"))).exits(0);
    let xrun = |arguments| {
        let mut command = project.command(arguments);
        command.env("PATH", format!("{INTEL_MPI}/bin:/usr/bin:/bin")).env("I_MPI_ROOT", INTEL_MPI);
        Run::of(command.env("SLURM_CONF", SLURM_CONF))
    };
    xrun("doctor").reports("MPI          Intel MPI 2021.");
    let cores = format!("{} cores\n", Run::of(&mut Command::new("nproc")).stdout.trim());
    assert_eq!(xrun("m.toml --format json").exits(0).outputs()[0].matches(&cores).count(), 2);
    xrun("m.toml --on lab --format json").exits(0).reports("srun --mpi=pmi2 ");
}

/// A launcher that starts one rank as if on another host, and pipes its stderr through `filter`.
fn behind(filter: &str) -> Project {
    let project = Project::running("echo hello", "launch.ranks = 1\nexpect.text = 'hello'");
    let script = format!(
        r#"test "$1" = --version && echo HYDRA && exit
           until test "$1" = -n; do shift; done; shift 2
           PMI_RANK=0 XRUN_RANK_PIPE= "$@" 2>&1 | {filter} >&2"#
    );
    project.write_program("start", &script);
    project.and("xrun.toml", "launcher = './start'")
}

#[test]
fn a_launcher_that_damages_the_output_fails_the_case_unless_it_was_asked_to_label_it() {
    behind("cat").run().exits(0);
    let project = behind("fold -w 100");
    project.run().fails_with("lost output, as the launcher cut up what the ranks sent");
    project.write("xrun.toml", "launcher = ['./start', '-l']");
    project.run().exits(0);
}

/// A launcher of one rank, which is `$rank` to the lines of `then`, and leads a process group.
fn launching(script: &str, then: &str) -> Project {
    let project = Project::running(&format!("{PRELUDE}{script}"), "launch.ranks = 1");
    let start = format!(
        r#"test "$1" = --version && echo HYDRA && exit; shift 2
           {PRELUDE} PMI_RANK=0 setsid "$@" & rank=$!
           {then}"#
    );
    project.write_program("start", &start);
    project.and("xrun.toml", "launcher = './start'").and_run("timeout = '20s'")
}

#[test]
fn a_progress_bar_and_an_endless_line_reach_the_disk_while_the_rank_runs() {
    let script = r#"printf '\r10%%\r20%%'; until grep -q 10% {{ dir }}/stdout; do sleep 0.02; done
        head -c 300000 /dev/zero; after {{ dir }}/run.ranks/0.stdout; echo
        head -c 200000 /dev/zero"#;
    let project = launching(script, "wait $rank");
    let case = project.xrun("m.toml --format json").exits(0).cases().remove(0);
    let printed = [&b"\r10%\r20%"[..], &vec![0; 300_000], b"\n", &vec![0; 200_000]].concat();
    assert!(file_of(&case, "stdout") == printed);
    assert!(file_of(&case, "run.ranks/0.stdout") == printed);
}

#[test]
#[cfg(target_os = "linux")]
fn the_launchers_signals_reach_a_rank_that_makes_its_own_process_group() {
    let script = r#"exec setsid sh -c 'trap "echo heard; touch heard" USR1
        echo $$ > pid; touch up; while :; do sleep 0.02; done'"#;
    let then = r#"after up; until test -e heard; do kill -USR1 -$rank; sleep 0.1; done
        kill -KILL -$rank; while grep -qs '^State:.[^Z]' /proc/$(cat pid)/status; do sleep 0.02; done"#;
    assert!(launching(script, then).outputs("m.toml")[0].starts_with("heard\n"));
}
