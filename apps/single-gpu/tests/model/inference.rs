use xrun_testing::largest_difference;

use crate::{fixture, read_array, refuses, run};

const INFER: &str = "--infer --data . --output out.npy";

#[test]
fn the_outputs_are_those_of_evaluation_mode_for_every_sample_and_need_no_target() {
    let folder = &fixture("images");
    run(folder.remove("target.npy"), INFER);
    let [seen, expected] = ["out.npy", "expected.npy"].map(|name| read_array(folder, name));
    assert_eq!(seen.0, [10, 3]);
    assert!(largest_difference(&seen.1, &expected.1) < 1e-6);
}

#[test]
fn logits_come_before_the_first_output_and_any_may_be_named() {
    let folder = &fixture("tokens");
    run(folder, INFER);
    assert_eq!(read_array(folder, "out.npy").0, [10, 5, 7]);
    refuses(
        folder,
        &format!("{INFER} --output-name loss"),
        &["`loss` is [], with no row for each"],
    );
    refuses(folder, &format!("{INFER} --output-name hidden"), &["choose from loss, logits"]);

    let folder = &fixture("maps");
    let [first, dropped] = ["", "--output-name dropped"].map(|flag| {
        run(folder, &format!("{INFER} {flag}"));
        read_array(folder, "out.npy")
    });
    assert_eq!(first.0, [10, 3, 4, 5]);
    assert_eq!(first, dropped);
}

#[test]
fn the_outputs_replace_neither_the_model_nor_its_data() {
    let folder = &fixture("images");
    refuses(folder, "--infer --data . --output model.pt2", &["model.pt2", "name another"]);
    for array in ["x.npy", "target.npy"] {
        refuses(folder, &format!("--infer --data . --output {array}"), &[array, "name another"]);
    }
}
