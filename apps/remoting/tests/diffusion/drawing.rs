//! The images, against those of diffusers.

use std::fs;
use std::io::Cursor;

use safetensors::SafeTensors;
use serde_json::json;
use sha2::{Digest, Sha256};
use xrun_testing::*;

use crate::model::*;

const TOLERANCE: f32 = 1e-3;
const AWKWARD: &str = "  It's THE cafe\u{301}'s 2024 cat...\t(猫)\n<|endoftext|> 🚀 they'LL win!'s";
const ODD_SIZE: [&str; 8] =
    ["--prompt", AWKWARD, "--size", "40x24", "--steps", "7", "--guidance", "3"];

/// Starts from the noise of one of `make.py`'s runs, and must end where that did. Gives the stderr.
fn assert_repeats(run: &str, model: &Folder, device: &str, flags: &[&str]) -> String {
    let theirs = fs::read(fixture(&format!("{run}.safetensors"))).unwrap();
    let shape = |file: &[u8], name| {
        SafeTensors::deserialize(file).unwrap().tensor(name).unwrap().shape().to_vec()
    };
    let batch = shape(&theirs, "noise")[0].to_string();
    let mut command = draw(model.write("theirs", &theirs), &batch, &["--device", device]);
    let (status, _, stderr) =
        finish(command.args(["--noise", "theirs", "--tensors", "ours"]).args(flags));
    assert_eq!(status, Some(0), "{stderr}");
    let ours = model.read("ours");
    for name in ["latents", "pixels"] {
        assert_eq!(shape(&ours, name), shape(&theirs, name));
        let largest = largest_difference(&tensors(&ours)[name], &tensors(&theirs)[name]);
        println!("{run}: the {name} differ by {largest:e}");
        assert!(largest <= TOLERANCE);
    }
    stderr
}

fn digests(model: &Folder, batch: &str, flags: &[&str]) -> Vec<String> {
    serde_json::from_str(succeed(&mut draw(model, batch, flags)).lines().last().unwrap()).unwrap()
}

#[test]
fn fifty_guided_steps_draw_what_diffusers_draws() {
    assert_eq!(assert_repeats("defaults", &tiny(), "cpu", &[]), "");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_draws_what_diffusers_draws() {
    assert_repeats("defaults", &tiny(), "gpu", &[]);
    assert_repeats("odd_size", &tiny(), "gpu", &ODD_SIZE);
}

#[test]
fn an_awkward_prompt_at_a_size_that_does_not_halve_evenly_matches_diffusers() {
    assert_repeats("odd_size", &tiny(), "cpu", &ODD_SIZE);
}

#[test]
fn guidance_under_one_is_off_as_in_diffusers() {
    let flags = ["--prompt", "a horse", "--size", "16", "--steps", "2", "--guidance", "0"];
    assert_repeats("unguided", &tiny(), "cpu", &flags);
}

#[test]
fn a_long_prompt_is_cut_as_in_diffusers_with_a_warning() {
    let prompt = "a ".repeat(74) + "in the end";
    let flags = ["--prompt", &prompt, "--size", "16", "--steps", "1"];
    let warning =
        "warning: the prompt has 78 tokens, and the model reads 75; this is left out: the end\n";
    assert_eq!(assert_repeats("long_prompt", &tiny(), "cpu", &flags), warning);
}

#[test]
fn the_layout_that_v1_4_was_published_in_draws_the_same() {
    let model = with_older_tokeniser();
    let padding = json!({ "pad_token": { "__type": "AddedToken", "content": "<|endoftext|>" } });
    model.write("tokenizer/tokenizer_config.json", padding.to_string());
    rename_tensors(&model, TEXT_ENCODER, |name| {
        assert!(!name.starts_with("text_model"));
        format!("text_model.{name}")
    });
    rename_tensors(&model, VAE, |name| {
        let name = name.replace("to_q", "query").replace("to_k", "key");
        name.replace("to_v", "value").replace("to_out.0", "proj_attn")
    });
    keep(
        &model,
        "unet/config.json",
        "_class_name act_fn attention_head_dim block_out_channels center_input_sample \
         cross_attention_dim down_block_types downsample_padding flip_sin_to_cos freq_shift \
         in_channels layers_per_block mid_block_scale_factor norm_eps norm_num_groups out_channels \
         sample_size up_block_types",
    );
    // The real one lacks `norm_num_groups` too, but this VAE is too narrow for the default of 32.
    keep(
        &model,
        "vae/config.json",
        "_class_name act_fn block_out_channels down_block_types in_channels latent_channels \
         layers_per_block norm_num_groups out_channels sample_size up_block_types",
    );
    keep(
        &model,
        "scheduler/scheduler_config.json",
        "_class_name beta_end beta_schedule beta_start num_train_timesteps skip_prk_steps",
    );
    assert_repeats("odd_size", &model, "cpu", &ODD_SIZE);
}

#[test]
fn each_png_holds_the_rounded_pixels_that_its_digest_is_of() {
    let model = tiny();
    let flags = ["--size", "24x16", "--steps", "2", "--output", "a/b", "--tensors", "c/d"];
    let digests = digests(&model, "2", &flags);
    let pixels = &tensors(&model.read("c/d"))["pixels"];
    assert_eq!(digests.len(), 2);
    for (index, pixels) in pixels.chunks(24 * 16 * 3).enumerate() {
        let file = Cursor::new(model.read(&format!("a/b/image-{index}.png")));
        let mut bytes = vec![0; pixels.len()];
        let frame = png::Decoder::new(file).read_info().unwrap().next_frame(&mut bytes).unwrap();
        assert_eq!((frame.width, frame.height, frame.color_type), (24, 16, png::ColorType::Rgb));
        let is_rounded = |(&byte, x): (&u8, &f32)| (f32::from(byte) - x * 255.0).abs() <= 0.5;
        assert!(bytes.iter().zip(pixels).all(is_rounded));
        assert_eq!(digests[index], format!("{:x}", Sha256::digest(&bytes)));
    }
}

#[test]
fn a_seed_decides_standard_normal_noise_and_so_the_images() {
    let model = tiny();
    let draw =
        |flag, value| digests(&model, "8", &["--steps", "1", "--tensors", "saved", flag, value]);
    let first = draw("--seed", "1");
    assert_ne!(first[0], first[1]);
    assert_eq!(first, draw("--noise", "saved"));
    assert_eq!(first, draw("--seed", "1"));
    assert_ne!(first, draw("--seed", "2"));

    let noise = &tensors(&model.read("saved"))["noise"];
    let moment = |power| noise.iter().map(|x| x.powi(power)).sum::<f32>() / noise.len() as f32;
    for (power, wanted, slack) in [(1, 0.0, 0.1), (2, 1.0, 0.1), (4, 3.0, 0.7)] {
        assert!((moment(power) - wanted).abs() < slack, "moment {power} is {}", moment(power));
    }
}
