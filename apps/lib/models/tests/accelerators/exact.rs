//! Losses and gradients in f32, against PyTorch's in f64.

use std::fs;

use xrun_engine::device::Device;
use xrun_engine::{DType, Options, Rewrites, cpu::Cpu, cuda::Cuda};
use xrun_testing::{Tensors, relative_errors, tensors};

use crate::narrow::{NETWORKS, Network, fixture_path};

fn expected(fixture: &str) -> Tensors {
    let all = tensors(&fs::read(fixture_path(fixture)).unwrap()).into_iter();
    all.filter_map(|(name, values)| Some((name.strip_prefix("after/")?.into(), values))).collect()
}

fn check(network: &Network, device: impl Device + 'static, options: &Options) {
    let seen = &network.compute(&[network.batch()], device, DType::F32, options)[0];
    let expected = expected(network.name);
    assert!(seen.keys().eq(expected.keys()), "{}: the tensors' names differ", network.name);

    let errors = relative_errors(seen, &expected, |name| !name.contains("running_"));
    let ((median, _), (worst, name)) = (&errors[errors.len() / 2], &errors[errors.len() - 1]);
    let loss = (seen["loss"][0] / expected["loss"][0] - 1.0).abs();
    let report = format!(
        "{}: loss {loss:.1e}, median tensor {median:.1e}, {name} {worst:.1e}",
        network.name
    );
    println!("{report}");
    assert!(loss < 1e-5 && *median < 1e-5 && *worst < 1e-4, "{report}");
}

#[test]
fn losses_and_gradients_match_pytorch_with_and_without_rewrites() {
    for network in &NETWORKS {
        for rewrites in [Rewrites::ALL, Rewrites::NONE] {
            check(network, Cpu::new(), &Options { rewrites, ..Options::default() });
        }
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_losses_and_gradients_match_pytorch() {
    for network in &NETWORKS {
        check(network, Cuda::open(0).unwrap(), &Options { replay: true, ..Options::default() });
    }
}
