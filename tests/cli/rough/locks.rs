use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::gpus::{on_two_gpus, with_two_gpus};
use crate::project::{Project, Run, sh, signal};

const EXCLUSIVE: &str = "needs = { gpus = 1, exclusive = true }";
const SHARED: &str = "needs.gpus = 1";

/// An xrun in a project of its own, whose case notes its GPUs in `started` and stays until it
/// is let go or the project is gone.
struct User {
    project: Project,
    xrun: Child,
}

impl User {
    /// `machine` holds the locks, and `gpus` are those that this xrun may use.
    fn start(machine: &Project, gpus: &str, needs: &str) -> Self {
        let script = "echo $CUDA_VISIBLE_DEVICES > gpus; mv gpus started
            while test -e m.toml && ! test -e go; do sleep 0.01; done";
        let project = Project::running(script, needs);
        let mut command = with_two_gpus(&project, "m.toml");
        command.env("XRUN_LOCK_DIR", machine.path("locks")).env("CUDA_VISIBLE_DEVICES", gpus);
        let said = File::create(project.path("said")).unwrap();
        let xrun = command.stdout(said.try_clone().unwrap()).stderr(said).spawn().unwrap();
        Self { project, xrun }
    }

    #[track_caller]
    fn until(&self, has_happened: impl Fn(&Project) -> bool) {
        let start = Instant::now();
        while !has_happened(&self.project) {
            assert!(start.elapsed().as_secs() < 60, "{}", self.project.read("said"));
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    fn runs_on(self, gpus: &str) -> Self {
        self.until(|project| project.has("started"));
        assert_eq!(self.project.read("started").trim(), gpus);
        self
    }

    #[track_caller]
    fn waits_for(self, gpu: &str, holder: &Self) -> Self {
        let message =
            format!("waiting for {gpu}, in use by another xrun (pid {})", holder.xrun.id());
        self.until(|project| project.has("started") || project.read("said").contains(&message));
        assert!(!self.project.has("started"));
        self
    }

    #[track_caller]
    fn passes(mut self) {
        self.project.write("go", "");
        assert!(self.xrun.wait().unwrap().success(), "{}", self.project.read("said"));
    }
}

impl Drop for User {
    fn drop(&mut self) {
        let _ = self.xrun.kill().and_then(|()| self.xrun.wait());
    }
}

#[test]
fn an_exclusive_case_shares_its_gpu_with_no_case_of_another_xrun() {
    for (first, second) in [(EXCLUSIVE, EXCLUSIVE), (EXCLUSIVE, SHARED), (SHARED, EXCLUSIVE)] {
        let machine = Project::new();
        let first = User::start(&machine, "0", first).runs_on("GPU-0");
        let second = User::start(&machine, "0", second).waits_for("GPU-0", &first);
        first.passes();
        second.runs_on("GPU-0").passes();
    }
}

#[test]
fn cases_that_are_not_exclusive_share_a_gpu_across_xruns() {
    let machine = Project::new();
    let both = [(); 2].map(|()| User::start(&machine, "0", SHARED).runs_on("GPU-0"));
    both.into_iter().for_each(User::passes);
}

#[test]
fn a_second_xrun_takes_the_gpu_that_is_free() {
    let machine = Project::new();
    let both = ["GPU-0", "GPU-1"].map(|gpu| User::start(&machine, "0,1", EXCLUSIVE).runs_on(gpu));
    both.into_iter().for_each(User::passes);
}

#[test]
fn an_xrun_that_waits_for_two_gpus_holds_neither() {
    let machine = Project::new();
    let first = User::start(&machine, "1", EXCLUSIVE).runs_on("GPU-1");
    let wide = User::start(&machine, "0,1", "needs = { gpus = 2, exclusive = true }")
        .waits_for("GPU-1", &first);
    User::start(&machine, "0", EXCLUSIVE).runs_on("GPU-0").passes();
    first.passes();
    wide.runs_on("GPU-0,GPU-1").passes();
}

#[test]
fn cores_are_not_locked_between_xruns() {
    let machine = Project::new();
    let both = [(); 2].map(|()| User::start(&machine, "0", "needs.exclusive = true").runs_on("0"));
    both.into_iter().for_each(User::passes);
}

#[test]
fn an_interrupt_ends_the_wait_for_a_gpu() {
    let machine = Project::new();
    let first = User::start(&machine, "0", EXCLUSIVE).runs_on("GPU-0");
    let mut second = User::start(&machine, "0", EXCLUSIVE).waits_for("GPU-0", &first);
    signal(&second.xrun, "INT");
    assert_eq!(second.xrun.wait().unwrap().code(), Some(130));
    assert!(!second.project.has("started"));
    first.passes();
}

#[test]
fn killing_an_xrun_frees_its_gpus() {
    let machine = Project::new();
    let mut first = User::start(&machine, "0", EXCLUSIVE).runs_on("GPU-0");
    let second = User::start(&machine, "0", EXCLUSIVE).waits_for("GPU-0", &first);
    first.xrun.kill().unwrap();
    second.runs_on("GPU-0").passes();
}

#[test]
fn xruns_inside_a_case_take_turns_on_its_gpu_and_do_not_wait_for_the_outer_one() {
    let script = "\"$XRUN\" inner.toml & \"$XRUN\" inner.toml && wait $!";
    let project = Project::running(script, EXCLUSIVE).and_run("timeout = '1m'");
    let alone = "mkdir $CUDA_VISIBLE_DEVICES && sleep 0.3 && rmdir GPU-0";
    project.write("inner.toml", sh(alone, EXCLUSIVE));
    Run::of(with_two_gpus(&project, "m.toml").env("XRUN", env!("CARGO_BIN_EXE_xrun"))).exits(0);
}

#[test]
fn every_user_can_open_a_lock_whatever_the_umask_of_the_first() {
    let project = Project::running("true", EXCLUSIVE);
    let xrun = with_two_gpus(&project, "");
    let mut private = Command::new("sh");
    private.args(["-c", "umask 077; exec \"$0\" m.toml"]).arg(xrun.get_program());
    private.envs(xrun.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Run::of(private.env("CUDA_VISIBLE_DEVICES", "0").current_dir(project.path(""))).exits(0);
    let lock = project.path("locks/xrun-GPU-0.lock").metadata().unwrap();
    assert_eq!(lock.permissions().mode() & 0o777, 0o666);
}

#[test]
fn a_gpu_that_cannot_be_locked_is_not_used() {
    let project = Project::running("touch ran", EXCLUSIVE);
    project.write("locks", "a file, not a folder");
    on_two_gpus(&project, "m.toml").fails_with("set XRUN_LOCK_DIR");
    assert!(!project.has("ran"));
}
