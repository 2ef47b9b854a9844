//! Wrong models and arguments.

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;
use xrun_testing::*;

use crate::model::*;

#[track_caller]
fn assert_refused(model: &Folder, flags: &[&str], words: &[&str]) {
    let (status, stdout, complaint) = finish(&mut draw(model, "1", flags));
    // Nothing is printed, not even the device's name, so nothing was compiled.
    assert_eq!((status, stdout.as_str()), (Some(1), ""), "{complaint}");
    assert!(words.iter().all(|word| complaint.contains(word)), "no {words:?} in: {complaint}");
}

#[test]
fn a_cut_file_is_named() {
    let others =
        ["unet/config.json", "tokenizer/tokenizer.json", "tokenizer/tokenizer_config.json"];
    for name in [UNET, VAE, TEXT_ENCODER].into_iter().chain(others) {
        let model = tiny();
        let bytes = model.read(name);
        model.write(name, &bytes[..bytes.len() - 9]);
        assert_refused(&model, &[], &[name]);
    }
}

#[test]
fn merges_that_end_early_at_a_whole_line_are_refused() {
    let model = with_older_tokeniser();
    model.write("tokenizer/merges.txt", "#version: 0.2\ni n\nt h\n");
    assert_refused(&model, &[], &["merges.txt is cut short", "2 merges cannot make 664 tokens"]);
}

#[test]
fn an_added_word_that_the_text_encoder_has_no_row_for_is_refused() {
    let model = with_older_tokeniser();
    model.write("tokenizer/added_tokens.json", r#"{"<toy>": 664}"#);
    assert_refused(&model, &["--prompt", "a <toy>"], &["gives token 664"]);
}

#[test]
fn a_missing_misshapen_or_spare_tensor_is_named() {
    let model = tiny();
    let name = "mid_block.attentions.0.transformer_blocks.0.attn2.to_v.weight";
    rename_tensors(&model, UNET, |own| own.replace(name, "other"));
    assert_refused(&model, &[], &[UNET, name, "is missing"]);

    let misshapen = "`decoder.conv_in.weight` is [12, 4, 3, 3]";
    for (config, key, value, words) in [
        ("vae", "block_out_channels", json!([4, 8, 16]), [VAE, misshapen]),
        ("unet", "layers_per_block", json!(1), [UNET, "the file is not of this model"]),
        ("text_encoder", "num_hidden_layers", json!(1), [TEXT_ENCODER, "is of a layer too many"]),
    ] {
        assert_refused(tiny().set(&format!("{config}/config.json"), key, value), &[], &words);
    }
    assert_refused(tiny().remove(TEXT_ENCODER), &[], &["has no text_encoder/model.safetensors"]);
}

#[test]
fn a_config_that_asks_for_what_is_not_built_is_refused_by_name() {
    let (unet, vae) = ("unet/config.json", "vae/config.json");
    let (text, scheduler) = ("text_encoder/config.json", "scheduler/scheduler_config.json");
    for (name, key, value) in [
        (unet, "use_linear_projection", json!(true)),
        (unet, "addition_embed_type", json!("text_time")),
        (unet, "transformer_layers_per_block", json!([1, 2, 10])),
        (unet, "in_channels", json!(9)),
        (unet, "flip_sin_to_cos", json!(false)),
        (unet, "mid_block_type", json!(null)),
        (unet, "a_key_of_the_future", json!(2)),
        (unet, "norm_num_groups", json!(0)),
        (unet, "attention_head_dim", json!(3)),
        (unet, "block_out_channels", json!([])),
        (unet, "up_block_types", json!(["UpBlock2D"])),
        (vae, "block_out_channels", json!([4, 8, 1u64 << 62])),
        (vae, "shift_factor", json!(0.1159)),
        (vae, "use_post_quant_conv", json!(false)),
        (vae, "norm_num_groups", json!(32)),
        (text, "model_type", json!("t5")),
        (text, "max_position_embeddings", json!(1)),
        (text, "num_attention_heads", json!(5)),
        (scheduler, "_class_name", json!("EulerDiscreteScheduler")),
        (scheduler, "prediction_type", json!("v_prediction")),
        (scheduler, "timestep_spacing", json!("trailing")),
        (scheduler, "skip_prk_steps", json!(false)),
        (scheduler, "beta_end", json!(1)),
    ] {
        assert_refused(tiny().set(name, key, value), &[], &[name, &format!("`{key}`")]);
    }
}

#[test]
fn networks_of_different_pipelines_are_refused() {
    let model = tiny();
    model.set("unet/config.json", "cross_attention_dim", json!(1024));
    assert_refused(&model, &[], &["`hidden_size` is 12", "`cross_attention_dim` is 1024"]);
}

#[test]
fn impossible_arguments_are_refused_before_any_work() {
    let model = tiny();
    let noise = fixture("defaults.safetensors");
    for (flags, words) in [
        (["--steps", "0"], "from 1 to 999"),
        (["--steps", "1000"], "from 1 to 999"),
        (["--size", "32x30"], "multiples of 4"),
        (["--guidance", "nan"], "--guidance must be a number"),
        (["--output", "unet/config.json"], "cannot make the folder unet/config.json"),
        (["--tensors", "unet"], "unet is a folder"),
        (["--noise", "unet/config.json"], "is not safetensors"),
        (["--noise", VAE], "has no tensor `noise`"),
        (["--noise", noise.to_str().unwrap()], "[2, 4, 8, 8], where this batch and size need"),
    ] {
        assert_refused(&model, &flags, &[words]);
    }
}

#[test]
fn an_image_that_is_not_finite_is_an_error_and_no_file() {
    let model = tiny();
    let bytes = f32::NAN.to_le_bytes().repeat(4);
    let noise = TensorView::new(Dtype::F32, vec![1, 4, 1, 1], &bytes).unwrap();
    model.write("nan", safetensors::serialize([("noise", noise)], None).unwrap());
    let flags = ["--noise", "nan", "--size", "4", "--steps", "1"];
    assert!(
        fail(&mut draw(&model, "1", &flags), &[1], &[])
            .starts_with("error: the image is not finite")
    );
    assert!(!model.path("image-0.png").exists());
}
