//! What the CPU promises beyond the `Device` interface.

use std::hint::black_box;

use xrun_engine::cpu::Cpu;
use xrun_engine::device::{ALIGNMENT, Address, DType, Device, View};
use xrun_engine::kernel::{Kernel, Step};

use crate::case::run_all;
use crate::invalid::assert_refused;
use crate::maps::{large_maps, stores};
use crate::matmuls::large_matmuls;
use crate::streams::{Adder, launch, record, wait};
use crate::windows::{large_convolutions, large_pools};

#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    for cases in [large_maps(), large_matmuls(), large_convolutions(), large_pools()] {
        let [one, five] = [1, 5].map(|count| run_all(&mut Cpu::with_threads(count), &cases));
        for ((case, one), five) in cases.iter().zip(one).zip(five) {
            assert!(one.unwrap()[0].0 == five.unwrap()[0].0, "{:?}", case.kernel);
        }
    }
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn kernels_flush_denormals_and_the_caller_keeps_them() {
    flushes_denormals(&mut Cpu::new());
}

#[test]
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn a_cpu_that_is_refused_its_threads_computes_on_the_caller_s() {
    // No thread can have a stack this large, so the test starts itself again with that demand.
    let stack = (1_u64 << 60).to_string();
    if std::env::var("RUST_MIN_STACK").as_ref() == Ok(&stack) {
        let cpu = &mut Cpu::with_threads(4);
        assert_eq!(cpu.name(), "CPU, 1 thread");
        return flushes_denormals(cpu);
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let output = again.arg("refused_its_threads").env("RUST_MIN_STACK", stack).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
}

fn flushes_denormals(cpu: &mut Cpu) {
    let adder = Adder::new(cpu, [1e-40, 1.0]);
    cpu.submit(&[adder.add(0, [0, 0, 1])]).unwrap();
    assert_eq!(adder.values(cpu)[1].to_bits(), 0);
    assert_ne!((black_box(1e-40_f32) + black_box(1e-40)).to_bits(), 0);
}

#[test]
fn a_side_stream_runs_as_late_as_its_events_allow() {
    let cpu = &mut Cpu::new();
    let adder = Adder::new(cpu, [1.0, 0.0]);
    let commands = [
        record(0, 0),
        wait(1, 0),
        adder.add(1, [0, 0, 1]),
        record(1, 1),
        // This overwrites what the side stream reads, without waiting for it.
        adder.add(0, [0, 0, 0]),
        wait(0, 1),
    ];
    cpu.submit(&commands).unwrap();
    assert_eq!(adder.values(cpu), [2.0, 4.0]);
}

#[test]
fn a_list_with_a_stream_that_does_not_fork_and_join_is_refused_whole() {
    let cpu = &mut Cpu::new();
    let adder = Adder::new(cpu, [1.0]);
    let double = |stream| adder.add(stream, [0, 0, 0]);
    let early = [record(0, 0), wait(1, 0), record(1, 1), double(1), wait(0, 1)];
    assert_refused([
        ("no fork", cpu.submit(&[double(0), double(1), record(1, 0), wait(0, 0)])),
        ("no join", cpu.submit(&[double(0), record(0, 0), wait(1, 0), double(1)])),
        ("an early join", cpu.submit(&early)),
        ("a cycle", cpu.submit(&[double(0), wait(0, 1), record(0, 0), wait(1, 0), record(1, 1)])),
    ]);
    assert_eq!(adder.values(cpu), [1.0]);
}

#[test]
fn an_output_that_partly_overlaps_another_operand_is_refused() {
    let cpu = &mut Cpu::new();
    let buffer = cpu.allocate(1 << 16).unwrap();
    let square = View::dense(DType::F32, &[64, 64]);
    let columns = |range| square.slice(1, range);
    let wrapping = View { offset: 57, ..columns(0..8) };
    let copies = [
        ("shifted", square.clone(), vec![square.clone()], ALIGNMENT),
        ("transposed", square.permute(&[1, 0]), vec![square.clone()], 0),
        ("one shared column", columns(0..8), vec![columns(7..15)], 0),
        ("wrapping into the next row", columns(0..8), vec![wrapping], 0),
        ("two outputs in one place", columns(0..8), vec![columns(8..16); 2], 0),
    ];
    assert_refused(copies.map(|(name, input, outputs, offset)| {
        let mut arguments = vec![Address { buffer, offset: 0 }];
        arguments.resize(1 + outputs.len(), Address { buffer, offset });
        let operation = stores(vec![Step::Load(0)], &vec![0; outputs.len()]);
        let kernels =
            cpu.prepare_kernels(&[Kernel { operation, inputs: vec![input], outputs }]).unwrap();
        (name, cpu.submit(&[launch(0, kernels[0], &arguments)]))
    }));
}
