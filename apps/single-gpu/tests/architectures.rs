//! Imported models against PyTorch, which exports them afresh. The work is in pytorch/.

use std::path::Path;
use std::process::Command;

fn python(script: &str, arguments: &[&str]) {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pytorch").join(script);
    let program = env!("CARGO_BIN_EXE_xrun-single-gpu");
    xrun_testing::succeed(Command::new("python3").arg(script).arg(program).args(arguments));
}

fn compare(module: &str, device: &str) {
    python("compare.py", &[module, "--device", device]);
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorch_s_models_as_people_write_them_run_or_are_refused_with_the_fix() {
    python("usage.py", &[]);
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorch_s_ops_give_the_same_outputs_and_gradients() {
    compare("ops", "cpu");
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorch_s_common_architectures_train_to_the_same_weights() {
    compare("architectures", "cpu");
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorch_s_other_architectures_train_to_the_same_weights() {
    compare("others", "cpu");
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn cuda_trains_every_imported_model_to_the_same_weights() {
    ["ops", "architectures", "others"].into_iter().for_each(|module| compare(module, "cuda"));
}
