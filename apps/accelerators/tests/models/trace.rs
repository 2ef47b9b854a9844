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
    refuses(folder, &format!("infer {UNET} --trace no/step.json"), "cannot write the trace to no/");
}

#[test]
fn a_trace_replaces_neither_weights_nor_data() {
    let folder = &Folder::empty();
    folder.write("data/x.npy", "kept").write("kept", "kept");
    for (flags, file) in [
        ("train --save new", "new"),
        ("train --data data", "data/x.npy"),
        ("train --data kept", "kept"),
        ("infer --weights kept", "kept"),
    ] {
        refuses(
            folder,
            &format!("{flags} unet --trace ./{file}"),
            &format!("would replace {file},"),
        );
    }
    assert_eq!(["data/x.npy", "kept"].map(|name| folder.read(name)), [b"kept"; 2]);
}
