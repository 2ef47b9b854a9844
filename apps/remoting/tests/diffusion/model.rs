//! A copy of the tiny pipeline that a test may change, and the command that draws with it.

use std::path::{Path, PathBuf};
use std::process::Command;

use safetensors::SafeTensors;
use xrun_testing::Folder;

pub const UNET: &str = "unet/diffusion_pytorch_model.safetensors";
pub const VAE: &str = "vae/diffusion_pytorch_model.safetensors";
pub const TEXT_ENCODER: &str = "text_encoder/model.safetensors";

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/diffusion/fixture").join(name)
}

/// As diffusers 0.43 and transformers 5.17 save it.
pub fn tiny() -> Folder {
    Folder::copy_of(&fixture("model"))
}

/// With `vocab.json` and `merges.txt` in the place of `tokenizer.json`.
pub fn with_older_tokeniser() -> Folder {
    let model = tiny();
    let pairs = &model.json("tokenizer/tokenizer.json")["model"];
    let merges: Vec<[String; 2]> = serde_json::from_value(pairs["merges"].clone()).unwrap();
    let lines: String = merges.iter().map(|pair| pair.join(" ") + "\n").collect();
    model.write("tokenizer/merges.txt", format!("#version: 0.2\n{lines}"));
    model.write("tokenizer/vocab.json", pairs["vocab"].to_string());
    model.remove("tokenizer/tokenizer.json");
    model
}

/// Leaves a config with only these keys, which spaces separate.
pub fn keep(model: &Folder, name: &str, keys: &str) {
    let mut config = model.json(name);
    config.as_object_mut().unwrap().retain(|key, _| keys.split(' ').any(|kept| kept == key));
    model.write(name, config.to_string());
}

pub fn rename_tensors(model: &Folder, name: &str, rename: impl Fn(&str) -> String) {
    let bytes = model.read(name);
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    let renamed = tensors.into_iter().map(|(name, tensor)| (rename(&name), tensor));
    model.write(name, safetensors::serialize(renamed, None).unwrap());
}

/// It runs in the model's folder, on the CPU unless the flags name a device.
pub fn draw(model: &Folder, batch: &str, flags: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xrun-remoting"));
    command.current_dir(model.root()).env_remove("NETWORK_CONFIG");
    command.args(["stable-diffusion", "1", batch, "."]).args(flags);
    command.args((!flags.contains(&"--device")).then_some("--device=cpu"));
    command
}
