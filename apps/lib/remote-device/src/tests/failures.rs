use xrun_engine::device::{Action, Address, Buffer, Device, DeviceError, KernelId, KernelLaunch};
use xrun_engine::kernel::FusedEpilogue;

use super::samples::{increment, kernels, on};
use super::spy::{DAWDLES, PANICS};
use super::{ALL_OFF, SHM, Served, TCP, contents, own_config, start};
use crate::Remote;

#[test]
fn the_first_error_surfaces_with_its_kind_at_the_next_call_that_waits() {
    let mut remote = Served::new("opt_local = false").client();
    let kernel = remote.prepare_kernels(&[increment()]).unwrap()[0];
    let missing = start(remote.allocate(1 << 60).unwrap());
    let launch = KernelLaunch { kernel, arguments: vec![missing; 2] };
    remote.write(missing, &[1]).unwrap();
    remote.submit(&[on(0, Action::Launch(launch))]).unwrap();
    let buffer = remote.allocate(2).unwrap();
    remote.write(start(buffer), &[3, 4]).unwrap();
    assert!(remote.overlaps_streams(), "a query that cannot fail leaves the error alone");

    let error = contents(&mut remote, missing.buffer, 1).unwrap_err();
    assert!(matches!(error, DeviceError::OutOfMemory { needed, .. } if needed.0 == 1 << 60));
    assert_eq!(contents(&mut remote, buffer, 2).unwrap(), [3, 4]);
}

#[test]
fn a_queued_launch_that_fails_is_reported_before_a_later_one() {
    let mut remote = Served::new(SHM).client();
    let kernel = remote.prepare_kernels(&[increment()]).unwrap()[0];
    let arguments = vec![start(remote.allocate(2).unwrap()); 2];
    let launch =
        |kernel| on(0, Action::Launch(KernelLaunch { kernel, arguments: arguments.clone() }));
    remote.submit(&[launch(kernel), launch(KernelId(5))]).unwrap();
    let error = remote.synchronize().unwrap_err().to_string();
    assert!(error.contains("4 bytes at offset 0 pass the end"), "{error}");
}

#[test]
fn with_the_switches_off_a_call_reports_its_own_error_and_handles_stay_in_step() {
    let mut remote = Served::new(ALL_OFF).client();
    assert!(remote.allocate(1 << 60).unwrap_err().is_out_of_memory());
    let mut empty = increment();
    empty.inputs[0].shape[0] = 0;
    let error = remote.prepare_kernels(&[increment(), empty]).unwrap_err().to_string();
    assert!(error.starts_with("invalid request: an axis is empty"), "{error}");

    assert_eq!(remote.prepare_kernels(&[increment()]).unwrap(), [KernelId(2)]);
    let buffer = remote.allocate(8).unwrap();
    let error = remote.write(Address { buffer, offset: 7 }, &[0, 0]).unwrap_err().to_string();
    assert_eq!(error, "invalid request: 2 bytes at offset 7 pass the end of buffer 1, which has 8");
    assert!(remote.fill(start(buffer), usize::MAX, 0.0).is_err());
    remote.free(buffer).unwrap();
    assert!(remote.free(buffer).is_err());
}

#[test]
fn what_cannot_be_sent_is_refused_and_uses_no_handle() {
    let mut remote = Served::new(ALL_OFF).client();
    let first = kernels().swap_remove(2);
    let nested = FusedEpilogue { first, second: increment(), fed: 0, keeps_result: false }.kernel();
    let error = remote.prepare_kernels(&[nested]).unwrap_err().to_string();
    assert_eq!(error, "invalid request: a pair cannot hold a pair");
    assert_eq!(remote.prepare_kernels(&[increment()]).unwrap(), [KernelId(0)]);

    let arguments = vec![Address { buffer: Buffer(usize::MAX), offset: usize::MAX }; 1_700_000];
    let launch = on(0, Action::Launch(KernelLaunch { kernel: KernelId(0), arguments }));
    let error = remote.capture(&[launch]).unwrap_err().to_string();
    assert!(error.ends_with("cannot be sent to a server; the limit is 32.0 MiB"), "{error}");
    assert_eq!(remote.capture(&[]).unwrap().0, 0);
}

#[test]
fn a_panic_ends_one_session_and_no_other() {
    for text in [SHM, TCP] {
        let served = Served::new(text);
        let [mut doomed, mut bystander] = [served.client(), served.client()];
        doomed.allocate(PANICS).unwrap();
        let error = doomed.synchronize().unwrap_err().to_string();
        assert!(error.starts_with("lost the server on "), "{error}");
        assert!(error.ends_with(": it closed the connection"), "{error}");
        assert_eq!(doomed.allocate(1).unwrap_err().to_string(), error);
        assert_eq!(served.departure(), "client 1 was dropped: its thread panicked");

        bystander.synchronize().unwrap();
        served.client().synchronize().unwrap();
    }
}

#[test]
fn a_long_call_is_not_taken_for_a_dead_server() {
    let served = &Served::new(TCP);
    std::thread::scope(|scope| {
        // One client waits for a reply, and the other for room to write.
        for writes in [0, 100] {
            scope.spawn(move || {
                let mut remote = served.client();
                let (place, bytes) = (start(remote.allocate(DAWDLES).unwrap()), vec![1; DAWDLES]);
                (0..writes).try_for_each(|_| remote.write(place, &bytes)).unwrap();
                remote.synchronize().unwrap();
            });
        }
    });
}

#[test]
fn a_device_that_cannot_be_opened_is_the_clients_error() {
    for text in [SHM, "emulator = true\nrtt = 50"] {
        let served = Served::with(own_config(text), || Err(DeviceError::Exhausted("CUDA".into())));
        let error = Remote::connect(&served.config).err().unwrap();
        assert!(error.is_out_of_memory(), "{error}");
        assert_eq!(served.departure(), "client 1 was dropped: out of memory in CUDA");
    }
}

#[test]
fn a_departed_clients_backlog_is_dropped() {
    let served = Served::new("emulator = true\nbandwidth = 1000");
    let mut remote = served.client();
    // This would take over two hours to arrive.
    remote.write(start(Buffer(0)), &vec![0; 1_000_000]).unwrap();
    drop(remote);
    assert_eq!(served.departure(), "client 1 left");
}
