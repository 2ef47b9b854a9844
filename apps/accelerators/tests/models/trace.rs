use xrun_testing::{Folder, number_after};

use crate::program::{UNET, refuses, run};

#[test]
fn a_trace_holds_every_kernel_of_a_batch_and_leaves_the_saved_weights_alone() {
    let folder = &Folder::empty();
    for mode in ["train --save traced", "infer"] {
        let output = run(folder, &format!("{mode} {UNET} --steps 2 --trace step.json"));
        let trace = folder.json("step.json");
        let slices = trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X");
        assert_eq!(slices.count() as f64, number_after(&output, "s, with "), "{output}");
        assert!(number_after(&output, "floor: ") > 0.0);
    }
    run(folder, &format!("train {UNET} --steps 2 --save plain"));
    let [traced, plain] = ["traced", "plain"].map(|name| xrun_testing::tensors(&folder.read(name)));
    assert_eq!(traced, plain);
    refuses(folder, &format!("train {UNET} --save both --trace both"), "name the same file");
    refuses(folder, &format!("infer {UNET} --trace no/step.json"), "cannot write the trace to no/");
}
