//! Streams, events, replay and memory.

use xrun_engine::device::{
    Action, Address, Command, DType, Device, DeviceError, Event, KernelId, KernelLaunch, Stream,
    View,
};
use xrun_engine::kernel::{Binary, Kernel, Step};

use crate::maps::stores;

on_each_device!(
    events_order_work_across_streams,
    a_wait_is_for_the_latest_record_of_its_event,
    a_recording_runs_once_for_each_replay_and_not_before,
    bytes_come_back_from_any_offset,
    running_out_of_memory_is_an_error_that_leaves_the_device_usable,
    peak_memory_counts_buffers,
);

pub const LENGTH: usize = 1 << 16;

/// Vectors whose elements are all alike, and a kernel that adds two.
pub struct Adder<const COUNT: usize> {
    pub kernel: KernelId,
    pub vectors: [Address; COUNT],
}

impl<const COUNT: usize> Adder<COUNT> {
    pub fn new(device: &mut dyn Device, values: [f32; COUNT]) -> Self {
        let view = View::dense(DType::F32, &[LENGTH]);
        let steps = vec![Step::Load(0), Step::Load(1), Step::Binary(Binary::Add, 0, 1)];
        let operation = stores(steps, &[2]);
        let add = Kernel { operation, inputs: vec![view.clone(); 2], outputs: vec![view] };
        let vectors = values.map(|value| {
            let address = Address { buffer: device.allocate(4 * LENGTH).unwrap(), offset: 0 };
            device.write(address, bytemuck::cast_slice(&vec![value; LENGTH])).unwrap();
            address
        });
        Adder { kernel: device.prepare_kernels(&[add]).unwrap()[0], vectors }
    }

    /// Sets the third of these vectors to the sum of the first two.
    pub fn add(&self, stream: usize, vectors: [usize; 3]) -> Command {
        launch(stream, self.kernel, &vectors.map(|number| self.vectors[number]))
    }

    pub fn values(&self, device: &mut dyn Device) -> [f32; COUNT] {
        self.vectors.map(|address| {
            let mut values = vec![0.0_f32; LENGTH];
            device.read(address, bytemuck::cast_slice_mut(&mut values)).unwrap();
            assert!(values.iter().all(|&value| value == values[0]));
            values[0]
        })
    }
}

pub fn launch(stream: usize, kernel: KernelId, arguments: &[Address]) -> Command {
    let action = Action::Launch(KernelLaunch { kernel, arguments: arguments.to_vec() });
    Command { stream: Stream(stream), action }
}

pub fn record(stream: usize, event: usize) -> Command {
    Command { stream: Stream(stream), action: Action::Record(Event(event)) }
}

pub fn wait(stream: usize, event: usize) -> Command {
    Command { stream: Stream(stream), action: Action::Wait(Event(event)) }
}

fn events_order_work_across_streams(device: &mut dyn Device) {
    let adder = Adder::new(device, [1.0, 0.0, 0.0, 0.0]);
    let last = Stream::COUNT - 1;
    let commands = [
        adder.add(0, [0, 0, 1]),
        record(0, 0),
        wait(last, 0),
        adder.add(last, [0, 1, 2]),
        record(last, 1),
        wait(1, 1),
        adder.add(1, [1, 2, 3]),
        record(1, 2),
        wait(0, 2),
        adder.add(0, [2, 3, 0]),
    ];
    device.submit(&commands).unwrap();
    assert_eq!(adder.values(device), [8.0, 2.0, 3.0, 5.0]);
    let recording = device.capture(&commands).unwrap();
    device.replay(recording).unwrap();
    assert_eq!(adder.values(device), [64.0, 16.0, 24.0, 40.0]);
}

fn a_wait_is_for_the_latest_record_of_its_event(device: &mut dyn Device) {
    let adder = Adder::new(device, [1.0, 1.0]);
    let round = [
        record(0, 0),
        wait(1, 0),
        adder.add(1, [0, 1, 1]),
        record(1, 1),
        wait(0, 1),
        adder.add(0, [0, 1, 0]),
    ];
    device.submit(&[&round[..]; 3].concat()).unwrap();
    assert_eq!(adder.values(device), [21.0, 13.0]);
}

fn a_recording_runs_once_for_each_replay_and_not_before(device: &mut dyn Device) {
    let adder = Adder::new(device, [1.0, 0.0]);
    let count = device.capture(&[adder.add(0, [0, 1, 1])]).unwrap();
    let double = device.capture(&[adder.add(0, [1, 1, 1])]).unwrap();
    assert_eq!(adder.values(device), [1.0, 0.0]);
    for recording in [count, count, count, double, count] {
        device.replay(recording).unwrap();
    }
    device.synchronize().unwrap();
    assert_eq!(adder.values(device), [1.0, 7.0]);
}

fn bytes_come_back_from_any_offset(device: &mut dyn Device) {
    let buffer = device.allocate(7).unwrap();
    device.write(Address { buffer, offset: 0 }, b"abcdefg").unwrap();
    device.write(Address { buffer, offset: 3 }, b"XY").unwrap();
    let mut bytes = [0; 6];
    device.read(Address { buffer, offset: 1 }, &mut bytes).unwrap();
    assert_eq!(&bytes, b"bcXYfg");
}

fn running_out_of_memory_is_an_error_that_leaves_the_device_usable(device: &mut dyn Device) {
    let error = device.allocate(1 << 50).unwrap_err();
    let DeviceError::OutOfMemory { needed, free } = error else { panic!("{error}") };
    assert!(needed.0 == 1 << 50 && free < needed, "{error}");
    let adder = Adder::new(device, [1.0, 2.0]);
    device.submit(&[adder.add(0, [0, 1, 1])]).unwrap();
    assert_eq!(adder.values(device), [1.0, 3.0]);
}

fn peak_memory_counts_buffers(device: &mut dyn Device) {
    let before = device.peak_memory();
    device.allocate(3 << 20).unwrap();
    assert!(device.peak_memory() >= before + (3 << 20));
}
