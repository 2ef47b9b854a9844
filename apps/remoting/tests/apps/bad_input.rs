//! Mistakes in prompts and in a model's files.

use std::fs;

use safetensors::SafeTensors;
use serde_json::{Value, json};
use xrun_testing::succeed;

use crate::{app, copy_of, expected, fixture, refuses};

#[test]
fn a_text_past_the_model_s_length_is_refused_with_both_lengths() {
    let gpt2 = || app("gpt2", 1, fixture("gpt2"));
    refuses(gpt2().args(["--max-length", "65"]), &["--max-length 65", "64 tokens"]);
    refuses(gpt2().args(["--prompt", &"#".repeat(64)]), &["64 tokens", "shorten"]);
    refuses(gpt2().args(["--prompt", &"#".repeat(20)]), &["20 tokens", "--max-length"]);
    let long = "[MASK] ".repeat(47);
    refuses(app("bert", 1, fixture("bert")).args(["--prompt", &long]), &["49 tokens", "48"]);
}

#[test]
fn bert_needs_a_mask() {
    let mut bert = app("bert", 1, fixture("bert"));
    refuses(bert.args(["--prompt", "a [mask]"]), &["no [MASK]", "capitals"]);
}

fn gpt2_refuses_file(name: &str, spoil: impl FnOnce(Vec<u8>) -> Vec<u8>, words: &[&str]) {
    let model = copy_of("gpt2");
    model.write(name, spoil(model.read(name)));
    refuses(app("gpt2", 1, model.root()).args(["--prompt", "the dog"]), words);
}

#[test]
fn a_cut_file_is_named() {
    for name in ["model.safetensors", "config.json", "tokenizer.json"] {
        for left in [0, 5, 300] {
            gpt2_refuses_file(name, |bytes| bytes[..left].to_vec(), &[name]);
        }
        gpt2_refuses_file(name, |bytes| bytes[..bytes.len() - 3].to_vec(), &[name]);
    }
    let pointer = b"version https://git-lfs.github.com/spec/v1\n";
    gpt2_refuses_file("model.safetensors", |_| pointer.into(), &["git lfs pull"]);
}

#[test]
fn a_config_that_does_not_fit_the_weights_names_the_tensor_or_the_key() {
    let mistakes: [(&str, Value, &[&str]); 7] = [
        ("n_layer", json!(3), &["model.safetensors", "`h.2.ln_1.weight` is missing"]),
        ("n_layer", json!(1_000_000_000), &["config.json", "1000000000"]),
        ("n_layer", json!(1), &["model.safetensors", "`h.1."]),
        ("n_inner", json!(41), &["`h.0.mlp.c_fc.weight` is [24, 40], where [24, 41]"]),
        ("n_embd", json!(0), &["config.json"]),
        ("n_head", json!(5), &["config.json", "24 features do not make 5 heads"]),
        ("activation_function", json!("mish"), &["config.json", "mish", "gelu_new"]),
    ];
    for (key, value, words) in mistakes {
        let mut config = expected("gpt2/config.json");
        config[key] = value;
        gpt2_refuses_file("config.json", |_| config.to_string().into(), words);
    }
}

#[test]
fn another_kind_of_model_or_a_missing_shard_is_named() {
    refuses(&mut app("gpt2", 1, fixture("bert")), &["config.json", "a bert model", "gpt2"]);
    let model = copy_of("bert");
    let index = expected("bert/model.safetensors.index.json");
    let shard = index["weight_map"]["cls.predictions.bias"].as_str().unwrap();
    model.remove(shard);
    refuses(&mut app("bert", 1, model.root()), &[shard]);
}

#[test]
fn an_index_that_lists_no_shard_is_named() {
    let (model, index) = (copy_of("bert"), "model.safetensors.index.json");
    model.set(index, "weight_map", json!({}));
    refuses(&mut app("bert", 1, model.root()), &[index, "`weight_map`", "is empty"]);
}

#[test]
fn a_path_that_is_no_folder_is_not_taken_for_a_name_on_the_hub() {
    refuses(&mut app("gpt2", 1, "./nowhere"), &["no folder ./nowhere"]);
    refuses(app("gpt2", 1, "tiny--gpt2").env("HF_HUB_OFFLINE", "1"), &["no folder tiny--gpt2"]);
    refuses(&mut app("gpt2", 1, fixture("gpt2/model.safetensors")), &["is a file"]);
}

#[test]
fn weights_that_hold_nan_are_named_rather_than_giving_a_text() {
    for (name, tensor) in
        [("gpt2", "transformer.ln_f.bias"), ("bert", "cls.predictions.transform.LayerNorm.bias")]
    {
        let model = copy_of(name);
        for path in fs::read_dir(model.root()).unwrap().map(|entry| entry.unwrap().path()) {
            let mut bytes = fs::read(&path).unwrap();
            let Ok((length, header)) = SafeTensors::read_metadata(&bytes) else { continue };
            let Some(info) = header.info(tensor) else { continue };
            bytes[8 + length + info.data_offsets.0..][..2].fill(0xff);
            fs::write(path, bytes).unwrap();
        }
        let fault = format!("{}` holds NaN", tensor.trim_start_matches("transformer."));
        refuses(
            app(name, 1, model.root()).args(["--prompt", "a [MASK]"]),
            &[".safetensors: ", &fault],
        );
    }
}

#[test]
fn a_bert_that_is_a_decoder_is_refused_and_a_byte_order_mark_is_not() {
    let model = copy_of("bert");
    model.write("tokenizer.json", ["\u{feff}".into(), model.read("tokenizer.json")].concat());
    succeed(&mut app("bert", 1, model.root()));
    model.set("config.json", "is_decoder", json!(true));
    refuses(&mut app("bert", 1, model.root()), &["config.json", "`is_decoder` must be false"]);
}
