//! The real wheel against a real GPU, which the tests may share. Each has servers of its own.

use std::io::Write;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::*;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../manifests/remoting/pytorch");
const PATIENCE: Duration = Duration::from_secs(600);

fn server(transport: &str) -> Server {
    Server::with(transport, &["--cuda-api"])
}

/// One of this folder's Python programs, which compiles all that it needs afresh.
struct Python {
    process: Running,
    _caches: TempDir,
}

impl Python {
    /// With no server, it runs locally.
    fn start<'a>(server: Option<&Server>, words: impl IntoIterator<Item = &'a str>) -> Python {
        let (mut words, caches) = (words.into_iter(), TempDir::new().unwrap());
        let mut command = server.map_or_else(program, |server| server.client(""));
        command.args(["run", if server.is_some() { "--traffic" } else { "--local" }, "python3"]);
        command.arg(Path::new(SOURCES).join(words.next().unwrap())).args(words);
        if server.is_some() {
            // The server has heeded it already.
            command.env_remove("CUDA_VISIBLE_DEVICES");
        }
        for variable in COMPILERS_CACHES.into_iter().chain(["XRUN_CACHE_DIR"]) {
            command.env(variable, caches.path());
        }
        command.env("TORCHINDUCTOR_COMPILE_THREADS", "1").env("OMP_NUM_THREADS", "1");
        Python { process: Running::start(&mut command), _caches: caches }
    }

    fn scene(server: &Server, words: &str) -> Python {
        Python::start(Some(server), ["scenes.py"].into_iter().chain(words.split(' ')))
    }

    fn go_on(&mut self) {
        self.process.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    /// Waits for a line, and fails as soon as none can come.
    fn line_with(&mut self, text: &str) -> String {
        within(PATIENCE, text, || {
            let end = self.process.child.try_wait().unwrap();
            let line = self.process.lines_with(text).into_iter().next();
            assert!(line.is_some() || end.is_none(), "it ended with {end:?} before {text:?}");
            line
        })
    }

    /// Waits for it to succeed, and gives all that it printed.
    fn output(&mut self) -> String {
        let status = within(PATIENCE, "an exit", || self.process.child.try_wait().unwrap());
        assert!(status.success(), "process {} ended with {status}", self.process.child.id());
        self.process.lines_with("").join("\n")
    }
}

/// The ids of the processes that a server has for its clients.
fn workers(server: &Server) -> Vec<String> {
    let parent = server.process.child.id().to_string();
    let worker = |entry: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        let is_child = stat.rsplit_once(") ")?.1.split(' ').nth(1)? == parent;
        is_child.then(|| entry.file_name().to_string_lossy().into())
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(worker).collect()
}

/// The program prints each name with a hash.
fn assert_same_bits(program: &[&str], names: &str) {
    let servers = TRANSPORTS.map(server);
    let words = || program.iter().copied().chain(names.split_whitespace());
    let mut runs =
        [None, Some(&servers[0]), Some(&servers[1])].map(|it| Python::start(it, words()));
    let mut unequal = Vec::new();
    for name in names.split_whitespace() {
        let [local, shm, tcp] = runs.each_mut().map(|run| {
            let line = run.line_with(&format!("bits of {name}: "));
            line.rsplit(' ').next().unwrap().to_owned()
        });
        println!("{name}: {local} locally, {shm} over shm, {tcp} over tcp");
        unequal.extend((shm != local || tcp != local).then_some(name));
    }
    assert!(unequal.is_empty(), "{unequal:?} differ from a local run");
    for run in &mut runs {
        assert!(!run.output().contains("Traceback"));
    }
}

#[test]
#[ignore = "needs a CUDA GPU and PyTorch"]
fn cuda_bits_are_a_local_runs_in_each_part_of_pytorch() {
    let names = "resnet gpt2 mlp lstm flash efficient cudnn_attention graph loader streams library \
                 jiterator out_of_memory benchmark compiled";
    assert_same_bits(&["workloads.py", "4"], names);
}

#[test]
#[ignore = "needs a CUDA GPU and PyTorch"]
fn cuda_bits_are_a_local_runs_in_torchvision() {
    assert_same_bits(&["programs.py"], "deeplab_in_f16 video_training optical_flow mask_rcnn");
}

#[test]
#[ignore = "needs a CUDA GPU and PyTorch"]
fn cuda_bits_are_a_local_runs_in_timm() {
    let names = "swin_with_loss_scaling efficientnet_with_prefetching compiled_vit";
    assert_same_bits(&["programs.py"], names);
}

#[test]
#[ignore = "needs a CUDA GPU and PyTorch"]
fn cuda_bits_are_a_local_runs_in_transformers() {
    let names = "llama_sampling mixture_of_experts t5_beam_search whisper trainer";
    assert_same_bits(&["programs.py"], names);
}

#[test]
#[ignore = "needs a CUDA GPU and PyTorch"]
fn cuda_clients_have_no_file_of_the_driver_mapped_or_open() {
    let server = server("shm");
    let mut runs = [None, Some(&server)].map(|it| Python::start(it, ["scenes.py", "driver_files"]));
    let [local, remote] = runs.each_mut().map(|run| {
        run.output();
        run.process.lines_with("driver's file: ")
    });
    println!("locally: {local:#?}\nas a client: {remote:#?}");
    assert!(remote.is_empty());
    for name in ["libcuda.so", "/dev/nvidia"] {
        assert!(local.iter().any(|file| file.contains(name)), "the check cannot see {name}");
    }
}

/// A second client computes all through the first's mishap, after which only it has a process.
fn assert_bystander_finishes(transport: &str, scene: &str, mishap: fn(&mut Python)) {
    let server = server(transport);
    let [mut bystander, mut victim] = ["bystander", scene].map(|it| Python::scene(&server, it));
    bystander.line_with("started");
    victim.line_with("started");
    eventually("a process for each client", || (workers(&server).len() == 2).then_some(()));
    victim.go_on();
    mishap(&mut victim);
    eventually("the end of the victim's process", || (workers(&server).len() == 1).then_some(()));
    bystander.go_on();
    assert!(bystander.output().contains("finished with the right result"));
}

#[test]
#[ignore = "needs a CUDA GPU and PyTorch"]
fn cuda_faults_end_one_client_and_spare_the_other() {
    assert_bystander_finishes("shm", "faults", |victim| {
        let error = victim.line_with("Python caught: ");
        println!("{error}");
        assert!(error.contains("CUDA error: device-side assert"));
    });
}

#[test]
#[ignore = "needs a CUDA GPU and PyTorch"]
fn cuda_killing_a_busy_client_ends_its_process_and_spares_the_other() {
    assert_bystander_finishes("tcp", "works 3", |victim| {
        victim.line_with("working");
        victim.process.child.kill().unwrap();
    });
}

fn assert_python_hears_of(name: &str) {
    let servers = TRANSPORTS.map(server);
    let mut clients = servers.each_ref().map(|server| Python::scene(server, "works 1"));
    clients.iter_mut().for_each(|client| _ = client.line_with("started"));
    let signalled = [0, 1].map(|index| {
        clients[index].go_on();
        clients[index].line_with("working");
        let mut processes = vec![servers[index].process.child.id().to_string()];
        // Ctrl-Z stops the whole group, but a killed server's workers must notice by themselves.
        processes.extend(if name == "STOP" { workers(&servers[index]) } else { Vec::new() });
        signal(name, &processes.join(" "));
        Instant::now()
    });
    for ((client, since), transport) in clients.iter_mut().zip(signalled).zip(TRANSPORTS) {
        let error = eventually("an error", || client.process.lines_with("Python caught: ").pop());
        println!("SIG{name} over {transport}, within {:.1?}: {error}", since.elapsed());
        assert!(error.contains("CUDA error: lost the server"));
        assert!(since.elapsed() < Duration::from_secs(20));
    }
}

#[test]
#[ignore = "needs a CUDA GPU and PyTorch"]
fn cuda_errors_tell_python_of_a_killed_server() {
    assert_python_hears_of("KILL");
}

#[test]
#[ignore = "needs a CUDA GPU and PyTorch"]
fn cuda_errors_tell_python_of_a_suspended_server() {
    assert_python_hears_of("STOP");
}

/// Compares a run of one iteration with one of `more` more, so that start-up cancels out.
fn assert_round_trips_are_waits(name: &str, more: usize, batch: &str) {
    let (server, script) = (server("tcp"), format!("{SCRIPTS}/{name}.py"));
    let mut runs = [1, 1 + more].map(|iterations| {
        // Training writes its checkpoint into a folder of this name.
        let model = if name == "resnet_train" { format!("{iterations}") } else { "seeded".into() };
        let words = ["scenes.py", "waits", &script, &iterations.to_string(), batch, &model];
        Python::start(Some(&server), words)
    });
    let [short, long] = runs.each_mut().map(Python::output);
    let each = |label| (number_after(&long, label) - number_after(&short, label)) / more as f64;
    let (round_trips, waits) = (each(" calls, "), each("Waits: "));
    println!("{name}: {round_trips} round trips and {waits} waits per iteration");
    assert!(waits >= 1.0, "each iteration reads its result");
    assert!(round_trips <= waits + 2.0);
}

macro_rules! scripts {
    ($($test:ident: $name:literal, $more:literal, $batch:literal;)*) => {$(
        #[test]
        #[ignore = "needs a CUDA GPU and PyTorch"]
        fn $test() {
            assert_round_trips_are_waits($name, $more, $batch);
        }
    )*};
}

scripts! {
    cuda_diffusion_makes_a_round_trip_for_each_wait: "stable_diffusion", 1, "1";
    cuda_gpt2_makes_a_round_trip_for_each_wait: "gpt2", 4, "4";
    cuda_masked_bert_makes_a_round_trip_for_each_wait: "bert", 10, "4";
    cuda_resnet_inference_makes_a_round_trip_for_each_wait: "resnet_infer", 10, "64";
    cuda_resnet_training_makes_a_round_trip_for_each_wait: "resnet_train", 10, "64";
}
