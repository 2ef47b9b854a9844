//! The texts that transformers gives, as recorded by `fixtures/make_texts.py`.

use std::path::PathBuf;

use serde_json::Value;
use xrun_testing::{largest_difference, succeed};

use crate::{app, copy_of, expected, fixture, result};

fn cases(app: &str, model: &str) -> (PathBuf, Vec<Value>) {
    let path = if model == "tiny" { fixture(app) } else { model.into() };
    (path, expected("texts.json")[app][model].as_array().unwrap().clone())
}

fn check_gpt2(model: &str, device: &str) {
    let (path, cases) = cases("gpt2", model);
    for case in cases {
        let (prompt, length) = (case["prompt"].as_str().unwrap(), case["length"].to_string());
        let options = ["--prompt", prompt, "--max-length", &length, "--device", device];
        let texts = result(&succeed(app("gpt2", 2, &path).args(options)));
        assert_eq!(texts, vec![case["text"].clone(); 2]);
    }
}

fn check_bert(model: &str, device: &str) {
    let (path, cases) = cases("bert", model);
    for case in cases {
        let options = ["--prompt", case["prompt"].as_str().unwrap(), "--device", device];
        let output = succeed(app("bert", 2, &path).args(options));
        assert_eq!(result(&output), vec![case["text"].clone(); 2]);
        let line = output.lines().find_map(|line| line.strip_prefix("Probability: ")).unwrap();
        let seen: Vec<f32> = line.split(", ").map(|chance| chance.parse().unwrap()).collect();
        let wanted: Vec<f32> = serde_json::from_value(case["chances"].clone()).unwrap();
        assert!(largest_difference(&seen, &wanted) < 2e-5, "{seen:?}, {wanted:?}");
    }
}

#[test]
fn a_tiny_gpt2_continues_texts_as_transformers_does() {
    check_gpt2("tiny", "cpu");
}

#[test]
fn a_tiny_bert_in_shards_fills_masks_as_transformers_does() {
    check_bert("tiny", "cpu");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gives_the_texts_of_transformers() {
    check_gpt2("tiny", "gpu");
    check_bert("tiny", "gpu");
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn the_real_gpt2_and_bert_answer_other_prompts_as_transformers_does() {
    check_gpt2("openai-community/gpt2", "cpu");
    check_bert("google-bert/bert-base-uncased", "cpu");
}

#[test]
fn a_text_stops_at_the_token_that_ends_it() {
    let (model, prompt) =
        (copy_of("gpt2"), ["--prompt", "the quick brown fox", "--max-length", "64"]);
    let text = || {
        result(&succeed(app("gpt2", 1, model.root()).args(prompt)))[0].as_str().unwrap().to_owned()
    };
    let whole = text();
    let letter = whole[prompt[1].len()..].chars().find(char::is_ascii_uppercase).unwrap();
    let token = model.json("tokenizer.json")["model"]["vocab"][letter.to_string()].clone();
    model.set("config.json", "eos_token_id", token);

    let cut = text();
    assert!(whole.starts_with(&format!("{cut}{letter}")), "{cut:?}, {whole:?}");
}
