//! Requests that make no sense are refused, and harm nothing.

use xrun_engine::device::{
    ALIGNMENT, Address, Buffer, DType, Device, DeviceError, KernelId, Recording, Result, Stream,
    View,
};
use xrun_engine::kernel::{
    ConvPass, Convolution, Kernel, Map, MapResult, Math, Matmul, Operation, Reduction, Step, Unary,
    Window,
};

use crate::maps::stores;
use crate::streams::{Adder, LENGTH, launch, wait};

on_each_device!(
    kernels_that_break_their_operation_s_rules_are_refused,
    copies_outside_a_buffer_are_refused,
    commands_with_bad_handles_or_addresses_are_refused,
);

/// Fails unless every request was refused as invalid.
pub fn assert_refused<'a>(results: impl IntoIterator<Item = (&'a str, Result<()>)>) {
    let refused = |result: &Result<()>| matches!(result, Err(DeviceError::Invalid(_)));
    let others: Vec<_> = results.into_iter().filter(|(_, result)| !refused(result)).collect();
    assert!(others.is_empty(), "not refused as invalid: {others:?}");
}

fn kernel(operation: Operation, inputs: &[&[usize]], outputs: &[&[usize]]) -> Kernel {
    let views =
        |shapes: &[&[usize]]| shapes.iter().map(|shape| View::dense(DType::F32, shape)).collect();
    Kernel { operation, inputs: views(inputs), outputs: views(outputs) }
}

fn kernels_that_break_their_operation_s_rules_are_refused(device: &mut dyn Device) {
    let math = Math::default();
    let copy = kernel(stores(vec![Step::Load(0)], &[0]), &[&[4, 6]], &[&[4, 6]]);
    let results = vec![MapResult { step: 0, reduction: Some(Reduction::Sum) }; 2];
    let sums = Operation::Map(Map { steps: vec![Step::Load(0)], results });
    let mut sums = kernel(sums, &[&[4, 6]], &[&[4, 6], &[4, 6]]);
    sums.outputs.iter_mut().for_each(|output| output.strides = vec![0, 1]);
    let matmul = Operation::Product(Matmul { bias: true, addend: true, relu: false, math });
    let matmul = kernel(matmul, &[&[2, 3], &[3, 4], &[4], &[2, 4]], &[&[2, 4]]);
    let (pass, depthwise) = (ConvPass::Forward, false);
    let forward = |window| Operation::Convolution(Convolution { pass, window, depthwise, math });
    let window = Window::square(3);
    let convolution = kernel(forward(window), &[&[1, 5, 5, 2], &[4, 3, 3, 2]], &[&[1, 5, 5, 4]]);
    let mut pool =
        kernel(Operation::MaxPool(window), &[&[1, 5, 5, 2]], &[&[1, 5, 5, 2], &[1, 5, 5, 2]]);
    pool.outputs[1].dtype = DType::U8;
    device
        .prepare_kernels(&[&copy, &sums, &matmul, &convolution, &pool].map(Kernel::clone))
        .unwrap();

    let circular = stores(vec![Step::Unary(Unary::Exp, 0)], &[0]);
    let clamp = Step::Unary(Unary::Clamp(1.0.into(), 0.0.into()), 0);
    let padded = Window { padding: usize::MAX, ..window };
    type Change<'a> = &'a dyn Fn(&mut Kernel);
    let changes: &[(&str, &Kernel, Change)] = &[
        ("no output", &copy, &|k| k.outputs.clear()),
        ("no input", &copy, &|k| k.inputs.clear()),
        ("an empty axis", &copy, &|k| k.inputs[0].shape[0] = 0),
        ("a missing stride", &copy, &|k| k.inputs[0].strides.truncate(1)),
        ("a huge stride", &copy, &|k| k.inputs[0].strides[0] = usize::MAX),
        ("a huge offset", &copy, &|k| k.outputs[0].offset = usize::MAX),
        ("two shapes", &copy, &|k| k.inputs[0].shape[1] = 5),
        ("no axes", &copy, &|k| *k = kernel(k.operation.clone(), &[&[]], &[&[]])),
        ("an integer output", &copy, &|k| k.outputs[0].dtype = DType::I32),
        ("a repeating output", &copy, &|k| k.outputs[0].strides[0] = 0),
        ("overlapping rows", &copy, &|k| k.outputs[0].strides[0] = 5),
        ("a step using itself", &copy, &|k| k.operation = circular.clone()),
        ("a missing step", &copy, &|k| k.operation = stores(vec![Step::Load(0)], &[1])),
        ("a spare result", &copy, &|k| k.operation = stores(vec![Step::Load(0)], &[0, 0])),
        ("a backwards clamp", &copy, &|k| k.operation = stores(vec![Step::Load(0), clamp], &[1])),
        ("two sets of axes", &sums, &|k| k.outputs[1].strides = vec![1, 0]),
        ("no addend", &matmul, &|k| k.inputs.truncate(3)),
        ("two inner lengths", &matmul, &|k| k.inputs[1].shape[0] = 2),
        ("a factor with no rows", &matmul, &|k| k.inputs[0].strides = vec![6, 2]),
        ("a factor of bytes", &matmul, &|k| k.inputs[0].dtype = DType::U8),
        ("a short bias", &matmul, &|k| k.inputs[2].shape[0] = 3),
        ("a broadcast addend", &matmul, &|k| k.inputs[3].strides[0] = 0),
        ("a transposed output", &matmul, &|k| k.outputs[0].strides = vec![1, 2]),
        ("no stride", &convolution, &|k| k.operation = forward(window.stride(0))),
        ("the wrong stride", &convolution, &|k| k.operation = forward(window.stride(2))),
        ("huge padding", &convolution, &|k| k.operation = forward(padded)),
        ("other weights", &convolution, &|k| k.inputs[1] = View::dense(DType::F32, &[4, 3, 3, 1])),
        ("an image with gaps", &convolution, &|k| k.inputs[0].strides[1] = 12),
        ("three axes", &convolution, &|k| k.inputs[0] = View::dense(DType::F32, &[5, 5, 2])),
        ("f32 winners", &pool, &|k| k.outputs[1].dtype = DType::F32),
        ("places beyond a byte", &pool, &|k| k.operation = Operation::MaxPool(Window::square(17))),
        ("an image with no rows", &pool, &|k| k.inputs[0].strides[1] = 12),
    ];
    assert_refused(changes.iter().map(|&(name, valid, change)| {
        let mut kernel = valid.clone();
        change(&mut kernel);
        (name, device.prepare_kernels(&[kernel]).map(drop))
    }));
}

#[test]
fn a_kernel_with_no_operands_still_has_a_kind_or_a_size() {
    let matmul = Matmul { bias: false, addend: true, relu: false, math: Math::default() };
    assert_eq!(kernel(Operation::Product(matmul), &[], &[]).bytes(), 0);
    let gather = kernel(Operation::Gather, &[], &[]);
    assert_eq!((gather.kind(), gather.operations()), ("gather".into(), 0));
}

fn copies_outside_a_buffer_are_refused(device: &mut dyn Device) {
    let buffer = device.allocate(10).unwrap();
    let places = [
        ("past the end", buffer, 7),
        ("a huge offset", buffer, usize::MAX),
        ("no buffer", Buffer(99), 0),
    ];
    assert_refused(places.into_iter().flat_map(|(name, buffer, offset)| {
        let address = Address { buffer, offset };
        [(name, device.write(address, &[0; 4])), (name, device.read(address, &mut [0; 4]))]
    }));
}

fn commands_with_bad_handles_or_addresses_are_refused(device: &mut dyn Device) {
    let adder = Adder::new(device, [1.0, 2.0]);
    let [a, b] = adder.vectors;
    let roomy = device.allocate(8 * LENGTH).unwrap();
    let add_into = |buffer, offset| launch(0, adder.kernel, &[a, b, Address { buffer, offset }]);
    let commands = [
        ("no kernel", launch(0, KernelId(99), &[a, b, b])),
        ("too few arguments", launch(0, adder.kernel, &[a, b])),
        ("too many arguments", launch(0, adder.kernel, &[a, b, b, b])),
        ("no buffer", add_into(Buffer(99), 0)),
        ("misaligned", add_into(roomy, 4)),
        ("past the end", add_into(roomy, 4 * LENGTH + ALIGNMENT)),
        ("a huge offset", add_into(roomy, usize::MAX - (ALIGNMENT - 1))),
        ("no stream", adder.add(Stream::COUNT, [0, 1, 1])),
        ("an event never recorded", wait(0, 5)),
    ];
    assert_refused(commands.into_iter().flat_map(|(name, command)| {
        let list = [command];
        [(name, device.submit(&list)), (name, device.capture(&list).map(drop))]
    }));
    assert_refused([("no recording", device.replay(Recording(99)))]);
    device.submit(&[adder.add(0, [0, 1, 0])]).unwrap();
    assert_eq!(adder.values(device), [3.0, 2.0]);
}
