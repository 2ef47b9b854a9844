//! Files that are not what they should be.

use serde_json::{Value, json};
use xrun_import::Mode::{Infer, Train};

use super::forms::{Form, attention};
use super::writer::archive;
use super::{assert_refused, layer, open, run};

#[test]
fn other_kinds_of_file_are_named_with_the_line_that_exports() {
    let zip_of = |name: &str| archive([(name.to_owned(), vec![0x80, 2])]);
    for (bytes, kind) in [
        (zip_of("data.pkl"), "a file of torch.save"),
        (vec![0x80, 2, 0x8a, 10], "a file of torch.save"),
        (zip_of("constants.pkl"), "TorchScript"),
        (zip_of("data/aotinductor/model/a.so"), "AOTInductor"),
        (b"\x02\0\0\0\0\0\0\0{}".to_vec(), "safetensors"),
        (zip_of("notes.txt"), "not a .pt2 file"),
        (Vec::new(), "not a .pt2 file"),
    ] {
        assert_refused(&bytes, Train, &[kind, "torch.export.save("]);
    }
    assert_refused(b"version https://git-lfs.github.com/spec/v1", Train, &["git lfs pull"]);
    assert_refused(&zip_of("serialized_exported_program.json"), Train, &["pickled", "2.9"]);
}

#[test]
fn an_archive_is_read_whatever_the_length_of_its_names() {
    for length in 1..40 {
        let entries = ["a".repeat(length), "data.pkl".into()].map(|name| (name, Vec::new()));
        assert_refused(&archive(entries), Train, &["torch.save"]);
    }
}

#[test]
fn an_archive_cut_anywhere_is_refused() {
    let whole = layer().bytes();
    assert!(run(&whole, Train).is_ok());
    for length in (2..whole.len()).step_by(37) {
        assert_refused(&whole[..length], Train, &["cut short", "again"]);
    }
}

#[test]
fn a_changed_weight_fails_its_checksum() {
    let (model, mut bytes) = (layer(), layer().bytes());
    let at = bytes.windows(48).position(|window| window == model.data["fc.weight"]).unwrap();
    bytes[at] ^= 1;
    assert_refused(&bytes, Train, &["fc.weight", "checksum"]);
}

#[test]
fn a_later_schema_is_read_if_it_only_adds_and_else_is_refused() {
    let (model, mut program) = (layer(), layer().program());
    program["schema_version"]["minor"] = 99.into();
    program["added"] = true.into();
    assert!(run(&model.bytes_with(&program), Train).is_ok());
    program["graph_module"]["signature"]["input_specs"][0] = json!({ "new_kind": {} });
    assert_refused(&model.bytes_with(&program), Train, &["schema 8.99", "newer", "PyTorch 2.11"]);
    for (major, age) in [(9, "newer"), (7, "older")] {
        let program = json!({ "schema_version": { "major": major, "minor": 0 } });
        assert_refused(&model.bytes_with(&program), Train, &[age, "PyTorch 2.11"]);
    }
}

#[test]
fn a_dynamic_shape_is_refused_with_its_input_or_its_op() {
    let symbol = json!({ "as_expr": { "expr_str": "s0" } });
    let mut model = layer();
    model.tensors.get_mut("t1").unwrap()["sizes"][0] = symbol.clone();
    assert_refused(&model.bytes(), Train, &["aten.relu.default, in", "depends on the data"]);
    model.tensors.get_mut("x").unwrap()["sizes"][0] = symbol;
    assert_refused(&model.bytes(), Train, &["`x`", "[?, 3]", "without dynamic_shapes"]);
}

#[test]
fn a_weight_must_be_plain_and_lie_within_its_data() {
    let changed = |key: &str, value: Value| {
        let mut model = layer();
        *model.weights.get_mut("fc.weight").unwrap().pointer_mut(key).unwrap() = value;
        model.bytes()
    };
    for (key, value, words) in [
        ("/use_pickle", true.into(), "pickled"),
        ("/tensor_meta/dtype", 29.into(), "8-bit"),
        ("/tensor_meta/storage_offset/as_int", 1.into(), "larger than its data"),
        ("/tensor_meta/strides/0/as_int", u64::MAX.into(), "larger than its data"),
        ("/tensor_meta/sizes/0/as_int", u64::MAX.into(), "cannot have the shape"),
        ("/tensor_meta/sizes/0/as_int", 2.into(), "not stored as the graph has it"),
    ] {
        assert_refused(&changed(key, value), Train, &["fc.weight", words]);
    }
}

#[test]
fn weights_can_be_replaced_by_others_of_their_shape() {
    let mut export = open(&layer().bytes()).unwrap();
    let (dtype, ones) = (xrun_pt2::ScalarType::Bf16, [1.0; 12]);
    export.replace("fc.weight", dtype, &[4, 3], dtype.encode(&ones)).unwrap();
    assert_eq!(export.values(&export.stored()[0]).to_floats(), ones);
    let error = export.replace("fc.weight", dtype, &[3, 4], dtype.encode(&ones)).unwrap_err();
    assert!(error.to_string().contains("[4, 3], not [3, 4]"), "{error}");
}

/// The JSON pointers of all the numbers in a value.
fn numbers(value: &Value, path: String) -> Vec<String> {
    match value {
        Value::Number(_) => vec![path],
        Value::Array(all) => all
            .iter()
            .enumerate()
            .flat_map(|(at, it)| numbers(it, format!("{path}/{at}")))
            .collect(),
        Value::Object(all) => {
            all.iter().flat_map(|(key, it)| numbers(it, format!("{path}/{key}"))).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn a_graph_with_any_number_changed_runs_or_is_refused_but_never_panics() {
    let (model, mut rng) = (attention(Form::Added), fastrand::Rng::with_seed(1));
    let places = numbers(&model.program(), String::new());
    let refused = (0..300).filter(|round| {
        let mut program = model.program();
        let number = rng.choice([0, 1, 2, 7, -1, -9, 1 << 40, i64::MAX, i64::MIN]);
        *program.pointer_mut(rng.choice(&places).unwrap()).unwrap() = number.into();
        run(&model.bytes_with(&program), if round % 2 == 0 { Train } else { Infer }).is_err()
    });
    assert!((100..300).contains(&refused.count()));
}
