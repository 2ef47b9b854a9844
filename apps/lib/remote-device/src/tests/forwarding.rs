use xrun_engine::cpu::Cpu;
use xrun_engine::cuda::Cuda;
use xrun_engine::device::{Action, Address, Command, Device, Event, KernelId, KernelLaunch};
use xrun_engine::kernel::Recurrence;
use xrun_engine::{Axis, Engine, Graph, Init, Options};
use xrun_link::Config;

use super::samples::{aside, increment, on};
use super::{ALL_OFF, SHM, Served, TCP, contents, own_config, parse, start};
use crate::message::PIECE_BYTES;
use crate::{Remote, Traffic};

/// The weights after five steps that pull random ones towards a target.
fn descend(device: impl Device + 'static, seed: u64, replay: bool) -> Vec<f32> {
    let graph = Graph::new();
    let weights = graph.variable("weights", &[300, 7], Init::Uniform(1.0));
    let target = graph.variable("target", &[300, 7], Init::Fill(0.0));
    let error = weights - target;
    let spread = error.sum(&[Axis(0), Axis(1)]);
    let loss = (error * error).sum(&[Axis(0), Axis(1)]) + spread * spread * 1e-4;
    weights.assign(weights - loss.gradient(weights) * 0.1);

    let mut engine = Engine::new(Box::new(device), seed);
    let step = engine.compile(&graph, &Options { replay, ..Options::default() }).unwrap();
    for number in 0..5 {
        engine.write("target", &[number as f32; 2100]).unwrap();
        engine.run(step).unwrap();
    }
    engine.read("weights").unwrap()
}

/// A client with a counter, and the launch that adds one to it.
fn counter(config: &Config) -> (Remote, KernelLaunch) {
    let mut remote = Remote::connect(config).unwrap();
    let place = start(remote.allocate(4).unwrap());
    let kernel = remote.prepare_kernels(&[increment()]).unwrap()[0];
    (remote, KernelLaunch { kernel, arguments: vec![place, place] })
}

fn count(remote: &mut Remote, launch: &KernelLaunch) -> f32 {
    let bytes = contents(remote, launch.arguments[0].buffer, 4).unwrap();
    f32::from_ne_bytes(bytes.try_into().unwrap())
}

fn repeated(launch: &KernelLaunch, times: usize) -> Vec<Command> {
    vec![on(0, Action::Launch(launch.clone())); times]
}

#[test]
fn results_are_the_local_ones_on_every_transport_with_every_switch() {
    let local = descend(Cpu::with_threads(1), 1, false);
    for text in [SHM, TCP, "buf_size = 100", "emulator = true\nrtt = 0.01\nbandwidth = 1e10"] {
        let mut served = Served::new(text);
        for bits in 0..16 {
            let switches = &mut served.config.switches;
            [switches.async_api, switches.shadow_desc, switches.local] =
                [1, 2, 4].map(|bit| bits & bit != 0);
            assert_eq!(descend(served.client(), 1, bits & 8 != 0), local, "{text}, {bits:04b}");
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cuda_clients_at_once_each_compute_what_a_local_gpu_does() {
    let open = || Cuda::open(0).unwrap().repeatable();
    let local = [1, 2].map(|seed| descend(open(), seed, false));
    assert_ne!(local[0], local[1]);
    for text in [SHM, TCP] {
        let served = &Served::with(own_config(text), || Ok(Box::new(Cuda::open(0)?.repeatable())));
        std::thread::scope(|scope| {
            for (seed, local) in (1..).zip(&local) {
                scope.spawn(move || {
                    for replay in [false, true, true, false] {
                        assert_eq!(&descend(served.client(), seed, replay), local);
                    }
                });
            }
        });
        for _ in 0..2 {
            let mut remote = served.client();
            let buffer = remote.allocate(4099).unwrap();
            assert_eq!(contents(&mut remote, buffer, 4099).unwrap(), [0; 4099]);
            remote.write(start(buffer), &[7; 4099]).unwrap();
            remote.free(buffer).unwrap();
            remote.synchronize().unwrap();
        }
    }
}

#[test]
fn every_method_reaches_the_device() {
    for text in [SHM, ALL_OFF] {
        let (mut remote, launch) = counter(&Served::new(text).config);
        assert_eq!(remote.name(), "spy [] over shared memory");
        assert!(remote.overlaps_streams());
        assert_eq!(remote.workspace(launch.kernel), 1000);
        assert_eq!(remote.workspace(KernelId(1)), 0);
        remote.prepare_kernels(&[increment()]).unwrap();
        assert_eq!(remote.workspace(KernelId(1)), 1001);
        assert!(remote.runs_whole(Recurrence { time: 1, batch: 1, cells: 64 }));
        assert!(!remote.runs_whole(Recurrence { time: 1, batch: 1, cells: 65 }));
        assert_eq!(remote.free_memory().unwrap(), 123_456_789);
        let peak = remote.peak_memory();
        remote.allocate(5000).unwrap();
        assert_eq!(remote.peak_memory(), peak + 5000);

        remote.fill(launch.arguments[0], 1, 100.0).unwrap();
        let recording = remote.capture(&repeated(&launch, 10)).unwrap();
        remote.replay(recording).unwrap();
        let spans = remote.trace(&repeated(&launch, 2)).unwrap();
        assert!(spans[0].start < spans[0].end && spans[0].end <= spans[1].start);
        assert_eq!(count(&mut remote, &launch), 112.0);

        remote.free(launch.arguments[0].buffer).unwrap();
        assert!(remote.replay(recording).and_then(|()| remote.synchronize()).is_err());
    }
}

#[test]
fn each_switch_saves_its_own_round_trips() {
    let served = Served::new(SHM);
    let traffic = |switches: &str| {
        let mut config = served.config.clone();
        config.switches = parse(switches).switches;
        let (mut remote, launch) = counter(&config);
        assert!(remote.overlaps_streams());
        assert_eq!(remote.workspace(launch.kernel), remote.workspace(launch.kernel));
        remote.write(launch.arguments[0], &5_f32.to_ne_bytes()).unwrap();
        remote.submit(&repeated(&launch, 300)).unwrap();
        assert_eq!(count(&mut remote, &launch), 305.0);
        let Traffic { calls, round_trips, .. } = remote.meter().read();
        (calls, round_trips)
    };
    assert_eq!(traffic(""), (305, 2));
    assert_eq!(traffic("opt_async_api = false"), (305, 303));
    assert_eq!(traffic("opt_shadow_desc = false"), (305, 4));
    assert_eq!(traffic("opt_local = false"), (307, 4));
    assert_eq!(traffic(ALL_OFF), (307, 307));
}

#[test]
fn a_list_is_cut_only_where_its_streams_are_joined() {
    let (mut remote, launch) = counter(&Served::new(ALL_OFF).config);
    let mut forked = aside(launch.clone());
    forked.insert(2, on(0, Action::Launch(launch.clone())));
    let lone_event = vec![on(0, Action::Record(Event(9)))];
    let commands = [repeated(&launch, 2), forked, lone_event, repeated(&launch, 1)].concat();
    remote.submit(&commands).unwrap();
    assert_eq!(remote.name(), "spy [1, 1, 6, 1, 1] over shared memory");
    assert_eq!(count(&mut remote, &launch), 5.0);
}

#[test]
fn launches_that_have_arrived_are_submitted_together() {
    let (mut remote, launch) = counter(&Served::new("opt_local = false").config);
    remote.allocate(super::spy::DAWDLES).unwrap();
    remote.submit(&repeated(&launch, 1500)).unwrap();
    assert_eq!(remote.name(), "spy [1500] over shared memory");
}

#[test]
fn a_copy_of_any_size_arrives_whole_and_is_one_call() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = vec![0; 9 * PIECE_BYTES + 5];
    random.fill(&mut bytes);
    for text in [SHM, TCP, "buf_size = 50001", "emulator = true"] {
        let mut remote = Served::new(&format!("{text}\nopt_async_api = false")).client();
        let buffer = remote.allocate(bytes.len() + 3).unwrap();
        for length in [0, 1, 200_000, PIECE_BYTES, PIECE_BYTES + 1, bytes.len()] {
            let (place, before) = (Address { buffer, offset: 3 }, remote.meter().read());
            let (sent, mut back) = (&bytes[bytes.len() - length..], vec![0; length]);
            remote.write(place, sent).unwrap();
            remote.read(place, &mut back).unwrap();
            assert!(back == sent, "{length} bytes with {text}");

            let traffic = remote.meter().read() - before;
            assert_eq!((traffic.calls, traffic.round_trips), (2, 2));
            for counted in [traffic.sent, traffic.received] {
                assert!((length + 1..length + 100).contains(&(counted as usize)));
            }
        }
    }
}

#[test]
fn a_client_sees_only_its_own_buffers_and_new_ones_hold_zeros() {
    let served = Served::new(SHM);
    let [mut first, mut second] = [served.client(), served.client()];
    let secret = first.allocate(7).unwrap();
    first.write(start(secret), b"private").unwrap();
    first.synchronize().unwrap();

    let error = contents(&mut second, secret, 7).unwrap_err();
    assert_eq!(error.to_string(), "invalid request: there is no buffer 0");
    assert_eq!(second.allocate(7).unwrap(), secret);
    assert_eq!(contents(&mut second, secret, 7).unwrap(), [0; 7]);
    second.free(secret).and_then(|()| second.synchronize()).unwrap();
    assert_eq!(contents(&mut first, secret, 7).unwrap(), b"private");
}
