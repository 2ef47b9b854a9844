use std::process::Command;

use xrun_testing::{Folder, number_after, succeed};

use crate::run;

#[test]
#[ignore = "needs PyTorch, timm and the Hugging Face hub"]
fn pytorch_scores_over_95_percent_with_a_resnet_18_that_we_fine_tuned_on_the_digits() {
    let folder = &Folder::empty();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/model/digits.py");
    let python = |task| succeed(Command::new("python3").args([script, task]).arg(folder.root()));
    python("prepare");
    run(
        folder,
        "--data . --epochs 3 --shuffle --optimiser adamw --rate 1e-3 --save weights.safetensors",
    );
    let scores = python("score");
    assert!(number_after(&scores, "before: ") < 30.0, "{scores}");
    assert!(number_after(&scores, "after: ") > 95.0, "{scores}");
}
