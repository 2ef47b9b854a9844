use xrun_testing::{Folder, number_after};

use crate::program::{array, refuses, run};

const UNO: &str = "uno --width 128 --batch 8 --data .";
const RESNET: &str = "resnet50 --width 2 --classes 10 --batch 2 --steps 1 --data .";

#[test]
fn the_last_fifth_of_a_user_s_rows_is_held_out() {
    let (folder, level) = (&Folder::empty(), |row: usize| (row % 4) as f32 / 4.0);
    array(folder, "cells", &[50, 3], |at| level(at / 3));
    array(folder, "drugs", &[50, 2], |_| 1.0);
    let [alike, shifted] = [0.0, 100.0].map(|shift| {
        array(folder, "responses", &[50, 1], |row| level(row) + if row < 40 { 0.0 } else { shift });
        run(folder, &format!("train {UNO} --steps 200 --rate 0.001 --save w"))
    });
    assert!(alike.contains("data: 40 samples from .\n"), "{alike}");
    assert_eq!(number_after(&alike, ", last "), number_after(&shifted, ", last "));
    let [near, far] =
        [alike, shifted].map(|output| number_after(&output, "10 held-out samples: MAE "));
    assert!(near < 0.12 && (far - 100.0).abs() < 0.12, "{near} {far}");

    let all = run(folder, &format!("infer {UNO} --steps 1 --weights w"));
    assert!((number_after(&all, "50 given samples: MAE ") - 20.0).abs() < 0.12, "{all}");
}

#[test]
fn images_may_have_any_sides_and_inference_needs_no_labels() {
    let folder = &Folder::empty();
    array(folder, "images", &[3, 16, 32, 3], |at| (at % 7) as f32);
    assert!(run(folder, &format!("infer {RESNET}")).contains("data: 3 samples from ."));
    refuses(folder, &format!("train {RESNET}"), "the folder needs images.npy, labels.npy");
    array(folder, "masks", &[3, 1, 16, 32], |at| (at % 2) as f32);
    run(folder, "train unet --width 2 --batch 4 --steps 1 --data .");
}

#[test]
fn an_array_that_does_not_fit_is_named_with_its_file_and_a_fix() {
    let folder = &Folder::empty();
    let says = |message| refuses(folder, &format!("train {RESNET}"), message);
    array(folder, "images", &[2, 3, 8, 8], |_| 0.0);
    array(folder, "labels", &[2], |_| 0.0);
    says(
        "images.npy: `images` is [2, 3, 8, 8]; reshape or transpose it to [samples, height, width, 3]",
    );
    array(folder, "images", &[2, 8, 8, 3], |_| 0.0);
    array(folder, "labels", &[3], |_| 0.0);
    says("labels.npy: `labels` is [3]; reshape or transpose it to [samples = 2]");
    array(folder, "labels", &[2], |row| row as f32 * 10.0);
    says("labels.npy: row 1 of `labels` holds 10; use whole numbers below 10, or raise --classes");
    array(folder, "labels", &[2], |_| 0.5);
    says("row 0 of `labels` holds 0.5");
    array(folder, "images", &[0, 8, 8, 3], |_| 0.0);
    says("`images` is empty");

    array(folder, "images", &[1, 16, 16, 3], |_| 0.0);
    array(folder, "masks", &[1, 16, 16], |_| 255.0);
    refuses(folder, "train unet --data .", "`masks` holds 255; scale it to lie from 0 to 1");

    let texts = ["input_ids", "segment_ids", "masked_lm_positions"];
    texts.into_iter().for_each(|name| array(folder, name, &[2, 8], |_| 0.0));
    array(folder, "input_mask", &[2, 8], |at| f32::from(at != 8));
    refuses(folder, "infer bert --data .", "row 1 of `input_mask` has a 1 after a 0");
}
