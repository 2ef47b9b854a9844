//! Scripts in the place of Slurm's commands, for what takes an accounting database or a newer Slurm.
//! Their words are those of `slurm_errno.c`, `job_state_reason.c`, `sbatch.c` and `partition_mgr.c`.

use std::process::{Child, Command};

use super::start_logged;
use crate::project::{Project, Run, end, kill, sh, signal, wait_until};

const POLICY: &str = "Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";

/// Runs `before`, which knows `$name`, `$last` and `refuse`, and then the jobs themselves.
fn site(manifest: &str, before: &str) -> Project {
    let project =
        Project::with(manifest).and("xrun.toml", "[site.lab]\npoll = '100ms'\npatience = '500ms'");
    let sbatch = format!(
        r#"last=0
        for word; do case $word in
          --job-name=*) name=${{word#*=}} ;; --output=*) log=${{word#*=}} ;; --array=*) last=${{word##*-}} ;;
        esac; done
        refuse() {{ echo $name >> refused; printf 'sbatch: error: %s\n' "$@" >&2; exit 1; }}
        script=$(cat)
        run() {{ for task in $(seq 0 $last); do
          SLURM_ARRAY_TASK_ID=$task bash -c "$script" > "${{log%/*}}/$task.log" 2>&1
        done; }}
        {before}
        run; echo 7"#
    );
    project.write_program("bin/sbatch", &sbatch);
    project.write_program("bin/sinfo", "echo 'main*|infinite|gpu:1|1|8'");
    project.write_program("bin/squeue", "cat queue");
    project.write_program("bin/scancel", r#"echo "$@" >> log"#);
    project.and("queue", "").and("refused", "")
}

fn command(project: &Project, arguments: &str) -> Command {
    let mut command = project.command(&format!("m.toml --on lab {arguments}"));
    command.env("PATH", format!("{}:/usr/bin:/bin", project.path("bin").display()));
    command.env_remove("SLURM_JOB_ID");
    command
}

fn submit(project: &Project) -> Run {
    Run::of(&mut command(project, ""))
}

fn start(project: &Project) -> Child {
    start_logged(project, &mut command(project, ""))
}

fn sweep() -> String {
    sh("echo {{ n }} >> log", "params.n = [1, 2, 3, 4, 5]")
}

/// Returns after so many refusals that `patience` has run out.
fn outwait_patience(project: &Project) {
    wait_until(|| project.read("refused").lines().count() > 15);
}

#[test]
fn a_sweep_is_split_until_it_fits_a_limit_on_submissions() {
    for words in [
        &format!(r#"QOSMaxSubmitJobPerUserLimit "{POLICY}""#),
        &format!(r#"AssocMaxSubmitJobLimit "{POLICY}""#),
        &format!(r#"QOSGrpSubmitJobsLimit "{POLICY}""#),
        &format!(r#"AssocGrpSubmitJobsLimit "{POLICY}""#),
        &format!(r#"MaxSubmitJobsPerAccount "{POLICY}""#),
        &format!(r#""{POLICY}""#),
        "'Batch job submission failed: Resource temporarily unavailable'",
        "'Batch job submission failed: MaxJobCount limit reached'",
    ] {
        let project = site(&sweep(), &format!("[ $last -lt 2 ] || refuse {words}"));
        submit(&project).exits(0).reports("5 passed");
        assert_eq!(project.take_log(), "1 2 3 4 5", "{words}");
    }
}

#[test]
fn a_full_queue_is_waited_for_as_long_as_some_job_can_make_room() {
    let own = "other|N/A|3|RUNNING|None|main";
    for (limit, queue) in [("QOSMaxSubmitJobPerUserLimit", own), ("QOSGrpSubmitJobsLimit", "")] {
        // The job that checks the needs is the one that waits.
        let manifest = format!("needs.programs = 'sh'\n{}", sweep());
        let project = site(&manifest, &format!(r#"[ -e room ] || refuse {limit} "{POLICY}""#));
        project.write("queue", queue);
        let xrun = start(&project);
        outwait_patience(&project);
        project.write("room", "");
        end(xrun).exits(0).reports("5 passed");
        let progress = project.read("progress");
        assert!(progress.contains(limit), "{progress}");
        assert_eq!(progress.matches("waits for room").count(), 1, "{progress}");
    }
}

#[test]
fn a_limit_that_no_job_of_the_users_fills_ends_the_sweep() {
    let project = site(&sweep(), &format!(r#"refuse AssocMaxSubmitJobLimit "{POLICY}""#));
    // That is the job which xrun runs in.
    project.write("queue", "shell|N/A|3|RUNNING|None|main");
    Run::of(command(&project, "").env("SLURM_JOB_ID", "3"))
        .fails_with("5 failed")
        .reports("AssocMaxSubmitJobLimit")
        .reports("check the site's `account`");
}

#[test]
fn a_policy_that_waiting_cannot_meet_is_tried_once() {
    let project = site(&sweep(), &format!(r#"refuse QOSMinGRES "{POLICY}""#));
    submit(&project).fails_with("5 failed").reports("QOSMinGRES");
    assert_eq!(project.read("refused").lines().count(), 1);
}

#[test]
fn a_wait_for_room_can_be_interrupted_or_killed_and_then_resumed() {
    for is_killed in [false, true] {
        let limit = format!(r#"refuse QOSGrpSubmitJobsLimit "{POLICY}""#);
        let has_room = r#"[ $last = 0 -a ! -e log ] || [ "$ROOM" ]"#;
        let project = site(&sweep(), &format!("{has_room} || {limit}"));
        let xrun = start(&project);
        wait_until(|| project.read("progress").contains("[1/5]"));
        if is_killed {
            kill(xrun);
        } else {
            signal(&xrun, "INT");
            end(xrun).exits(130).reports("4 interrupted");
        }
        Run::of(command(&project, "--resume").env("ROOM", "1")).exits(0).reports("5 passed");
        assert_eq!(project.take_log(), "1 2 3 4 5");
    }
}

#[test]
fn a_controller_that_stays_silent_is_given_up_on_once_for_the_whole_sweep() {
    let silence = "'Batch job submission failed: Rate limit exceeded, please retry later'";
    let project = site(&sweep(), &format!("[ -e back ] || refuse {silence}"));
    let run = Run::of(&mut command(&project, "-j 1 --format json")).exits(1);
    assert!(run.each("reasons").iter().all(|it| it.to_string().contains("--resume goes on")));
    let jobs = format!("reports/runs/{}/jobs", run.json()["run"].as_str().unwrap());
    assert_eq!(project.path(&jobs).read_dir().unwrap().count(), 1);
    project.write("back", "");
    Run::of(&mut command(&project, "--resume")).exits(0).reports("5 passed");
}

#[test]
fn jobs_that_ran_and_were_forgotten_while_sbatch_got_no_answer_do_not_run_again() {
    let silence = "'Batch job submission failed: Socket timed out on send/recv operation'";
    let project = site(&sweep(), &format!("run; refuse {silence}"));
    submit(&project).exits(0).reports("5 passed");
    assert_eq!(project.take_log(), "1 2 3 4 5");
}

/// Its one job stays in the queue as this state, reason and partitions.
fn queued_as(line: &str) -> Project {
    site("run.command = 'true'", &format!(r#"echo "$name|N/A|7|{line}" > queue; echo 7; exit"#))
}

#[test]
fn a_job_that_can_never_start_is_cancelled_with_its_reason() {
    let lines = [
        "PENDING|QOSMinGRES|a",
        "PENDING|QOSMinCpuNotSatisfied|a",
        "PENDING|QOSMaxWallDurationPerJobLimit|a",
        "PENDING|AssocMaxGRESPerNode|a",
        "PENDING|MaxMemPerLimit|a",
        "PENDING|QOSNotAllowed|a",
        "PENDING|Job's QOS not permitted to use this partition (a allows high not low)|a",
        "PENDING|InvalidAccount|a,b",
        "PENDING|launch failed requeued held|a",
        "PENDING|launch_failed_requeued_held|a",
        "RESV_DEL_HOLD|Reservation night was deleted|a,b",
    ];
    let projects = lines.map(queued_as);
    let runs = projects.each_ref().map(start);
    for ((line, project), xrun) in lines.iter().zip(&projects).zip(runs) {
        end(xrun).fails_with(&format!("could never start ({})", line.split('|').nth(1).unwrap()));
        assert_eq!(project.take_log(), "--quiet 7");
    }
}

#[test]
fn a_job_that_may_yet_start_says_what_it_waits_for_and_is_not_cancelled() {
    for (line, news) in [
        ("REQUEUE_HOLD|JobHeldAdmin|a", "job 7 is held (JobHeldAdmin)"),
        ("PENDING|QOSMaxGRESPerUser|a", "job 7 is pending (QOSMaxGRESPerUser)"),
        ("PENDING|PartitionNodeLimit|a", "job 7 is pending (PartitionNodeLimit)"),
        ("PENDING|QOSMinGRES|a,b", "job 7 cannot start in one of its partitions (QOSMinGRES)"),
        ("SUSPENDED|None|a", "job 7 is suspended"),
    ] {
        let project = queued_as(line).and("polls", "");
        project.write_program("bin/squeue", "echo >> polls; cat queue");
        let xrun = start(&project);
        wait_until(|| project.read("polls").len() > 8 || project.has("log"));
        kill(xrun);
        assert!(project.read("progress").contains(news), "{}", project.read("progress"));
        assert!(!project.has("log"), "{line}");
    }
}

/// `a` has larger nodes, and `b` more time.
const PARTITIONS: &str = "echo 'a*|1:00:00|gpu:8|1|64
b|9:00:00|gpu:4|2|16
c|infinite|gpu:1|1|2
other|infinite|gpu:8|9|64'";

#[test]
fn a_job_that_no_partition_of_a_list_can_take_is_cancelled() {
    for (line, keys, timeout) in [
        ("PENDING|PartitionTimeLimit|a,b", "flags = ['--time=1-0']", "1m"),
        // Only `b` has the time, so it is offered no other.
        ("PENDING|QOSMinGRES|b", "", "2h"),
    ] {
        let project = queued_as(line);
        project.write("m.toml", format!("run = {{ command = 'true', timeout = '{timeout}' }}"));
        project.write_program("bin/sinfo", PARTITIONS);
        project.edit("xrun.toml", "poll", &format!("partition = 'a,b'\n{keys}\npoll"));
        submit(&project).fails_with("could never start");
        assert_eq!(project.take_log(), "--quiet 7");
    }
}

#[test]
fn a_job_is_laid_out_for_the_partitions_that_have_its_time_and_its_resources() {
    let flags = |names: &str, sinfo: &str, needs: &str, timeout: &str| {
        let manifest = format!("run = {{ command = 'true', timeout = '{timeout}' }}\n{needs}");
        let project = site(&manifest, "");
        project.write_program("bin/sinfo", sinfo);
        project.write("xrun.toml", format!("site.lab.partition = '{names}'"));
        project.xrun_on_path("list m.toml --on lab", "bin").exits(0)
    };
    let eight = "launch.ranks = 8\nneeds.gpus = 8";
    flags("a,b,c", PARTITIONS, eight, "1m")
        .reports("--nodes=1 '--gres=gpu:8' --time=3 --partition=a,b,c");
    flags("a,b,c", PARTITIONS, eight, "9d")
        .reports("--nodes=2 --ntasks-per-node=4 '--gres=gpu:4' --time=540 --partition=b,c\n");
    flags("a,c", PARTITIONS, "needs.cores = 4", "9d").reports("--time=60 --partition=a,c");
    flags("b", PARTITIONS, "launch.ranks = 4\nneeds = { gpus = 4, cores = 32 }", "1m")
        .reports("--nodes=2 --ntasks-per-node=2 '--gres=gpu:2'");
    flags("a", "echo 'a|1:00:00|gpu:8|1'", eight, "9d").reports("'--gres=gpu:8' --time=60 ");
}

#[test]
fn the_id_is_found_among_what_a_sites_wrapper_prints() {
    for said in
        ["echo '8;north'; echo 20 hours left", "echo Submitted batch job 8 on cluster north"]
    {
        submit(&site("run.command = 'true'", &format!("run; {said}; exit"))).exits(0).says("job 8");
    }
}

#[test]
fn a_cancellation_that_gets_no_answer_is_made_again() {
    let project = queued_as("PENDING|InvalidQOS|a");
    let silence =
        "scancel: error: Kill job error on job id 7: Socket timed out on send/recv operation";
    let scancel =
        format!("[ -e refused-once ] || {{ echo {silence} | tee refused-once >&2; exit 1; }}");
    project.write_program("bin/scancel", &scancel);
    submit(&project).fails_with("so xrun cancelled it").says("scancel got no answer");
}

#[test]
fn the_job_that_checks_needs_asks_for_a_gpu_if_a_case_does() {
    let manifest = "run.command = 'true'\nneeds = { gpus = 1, programs = 'no-such-program' }";
    let minimum = format!(r#"case "$*" in *gpu*:1*) ;; *) refuse QOSMinGRES "{POLICY}" ;; esac"#);
    submit(&site(manifest, &minimum)).exits(3).reports("no-such-program");
}

#[test]
fn a_job_gets_the_users_variables_and_none_of_an_outer_jobs() {
    let project = site("run.command = 'env'", "");
    let passed_on = |variables: &[&'static str]| {
        let mut command = command(&project, "--format json");
        let run = Run::of(command.envs(variables.iter().map(|name| (name, "1")))).exits(0);
        let env = run.outputs().remove(0);
        let is_set = |name: &&str| env.lines().any(|line| line == format!("{name}=1"));
        Vec::from_iter(variables.iter().copied().filter(is_set))
    };
    let kept = ["SLURM_MPI_TYPE", "SBATCH_QOS", "SBATCH_WAIT_ALL_NODES"];
    let dropped =
        ["SLURM_CPU_BIND", "SLURM_MEM_PER_NODE", "SLURM_NTASKS", "SBATCH_WAIT", "SBATCH_ARRAY_INX"];
    assert_eq!(passed_on(&[&kept[..], &dropped].concat()), kept);
    let kept = ["SLURM_CONF", "SLURM_CLUSTERS", "PMIX_MCA_gds", "NCCL_DEBUG"];
    let dropped = ["SLURM_JOB_ID", "SLURM_GPUS_PER_TASK", "PMIX_RANK", "CUDA_VISIBLE_DEVICES"];
    assert_eq!(passed_on(&[&kept[..], &dropped].concat()), kept);
    assert!(passed_on(&["SLURM_JOBID", "SLURM_DISTRIBUTION"]).is_empty());
}

#[test]
fn every_command_goes_to_the_cluster_that_sbatch_is_told_of() {
    let project = site("run.command = 'false'", "echo $SLURM_CLUSTERS >> log");
    project.write_program("bin/squeue", "echo $SLURM_CLUSTERS >> log");
    Run::of(command(&project, "").env("SBATCH_CLUSTERS", "north")).exits(1);
    assert_eq!(project.take_log(), "north north");
}
