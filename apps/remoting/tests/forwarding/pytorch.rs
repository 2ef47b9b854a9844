//! The real wheel as the client.

use xrun_testing::fail;

use super::*;

fn python(server: &Server) -> Command {
    let mut command = server.run("");
    command.arg("python3").env("PYTHONDONTWRITEBYTECODE", "1");
    // Code that was compiled and tuned against the double must reach no cache of the user's.
    for variable in COMPILERS_CACHES {
        command.env(variable, server.folder.path());
    }
    command.env("TORCHINDUCTOR_COMPILE_THREADS", "1");
    command
}

fn workloads(server: &Server, words: &str) -> Command {
    let mut command = python(server);
    command.arg(Path::new(SOURCES).join("workloads.py")).args(words.split_whitespace());
    command
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorch_finds_the_device_copies_a_tensor_and_is_stopped_at_an_fft() {
    let script = "if True:
        import torch
        assert torch.cuda.device_count() == 2 and torch.cuda.get_device_name(1) == 'Double 1'
        x = torch.randn(1000, 1000)
        assert torch.equal(x.cuda().cpu(), x) and x.pin_memory().cuda()[5, 7].item() == x[5, 7]
        files = {line.split()[-1] for line in open('/proc/self/maps')}
        drivers = [it for it in files if 'libcuda.so' in it or 'libnvidia' in it or '/dev/nv' in it]
        assert len(drivers) == 1 and '/cuda-client/' in drivers[0], drivers
        torch.fft.rfft(x.cuda())";
    let error = "error: xrun-remoting does not forward cufftCreate, which libtorch_cuda.so called";
    fail(python(&Server::start("tcp")).args(["-c", script]), &[1], &[error]);
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorch_steps_cost_a_round_trip_for_each_of_their_waits() {
    let names = "resnet gpt2 mlp lstm flash efficient cudnn_attention graph library jiterator \
                 out_of_memory benchmark";
    let server = Server::start("shm");
    let [fewer, more] =
        [3, 13].map(|steps| round_trips(&mut workloads(&server, &format!("{steps} {names}"))));
    // Each step waits for its result, and transformers once more, as it makes its mask.
    assert_eq!(more - fewer, 10 * (names.split_whitespace().count() + 1));
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorch_loads_data_in_forked_workers_compiles_and_uses_streams() {
    let output = succeed(&mut workloads(&Server::start("shm"), "4 loader compiled streams"));
    // The start of the SHA-256 of the floats from 0 to 63.
    assert!(output.starts_with("bits of loader: 21b9ca0f94efa26b\nbits of compiled: "), "{output}");
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorch_imports_no_function_that_would_reach_its_own_cublas_or_cudnn() {
    let ask = [
        "-c",
        "import importlib.util as u; print(*u.find_spec('torch').submodule_search_locations)",
    ];
    let symbols = |flag: &str, files: &str| {
        let table = succeed(Command::new("sh").args(["-c", &format!("nm -D {flag} {files}")]));
        let names = table.lines().filter_map(|line| line.rsplit(' ').next()?.split('@').next());
        Vec::from_iter(names.map(String::from))
    };
    let torch = succeed(Command::new("python3").args(ask));
    let ours =
        symbols("--defined-only", &format!("'{}'/cuda-client/*/libcuda.so.1", BUILT.display()));
    let mut missing = symbols("--undefined-only", &format!("'{}'/lib/*.so", torch.trim()));
    missing.retain(|name| name.starts_with("cublas") || name.starts_with("cudnn"));
    missing.retain(|name| !ours.contains(name));
    missing.dedup();
    // It needs no handle and no GPU.
    assert_eq!(missing, ["cudnnGetErrorString"]);
}
