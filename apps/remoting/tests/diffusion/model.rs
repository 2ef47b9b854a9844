//! A copy of the tiny pipeline that a test may change, and the command that draws with it.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use safetensors::SafeTensors;
use serde_json::Value;
use tempfile::TempDir;

pub const UNET: &str = "unet/diffusion_pytorch_model.safetensors";
pub const VAE: &str = "vae/diffusion_pytorch_model.safetensors";
pub const TEXT_ENCODER: &str = "text_encoder/model.safetensors";

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/diffusion/fixture").join(name)
}

/// Its folder is also where the command runs.
pub struct Model(TempDir);

impl Model {
    /// As diffusers 0.43 and transformers 5.17 save it.
    pub fn new() -> Model {
        let model = Model(TempDir::new().unwrap());
        for part in ["scheduler", "text_encoder", "tokenizer", "unet", "vae"] {
            fs::create_dir(model.path(part)).unwrap();
            for file in fs::read_dir(fixture("model").join(part)).unwrap().map(Result::unwrap) {
                fs::copy(file.path(), model.path(part).join(file.file_name())).unwrap();
            }
        }
        model
    }

    /// With `vocab.json` and `merges.txt` in the place of `tokenizer.json`.
    pub fn with_older_tokeniser() -> Model {
        let model = Model::new();
        let pairs = &model.json("tokenizer/tokenizer.json")["model"];
        let merges: Vec<[String; 2]> = serde_json::from_value(pairs["merges"].clone()).unwrap();
        let lines: String = merges.iter().map(|pair| pair.join(" ") + "\n").collect();
        model.write("tokenizer/merges.txt", format!("#version: 0.2\n{lines}"));
        model.write("tokenizer/vocab.json", pairs["vocab"].to_string());
        fs::remove_file(model.path("tokenizer/tokenizer.json")).unwrap();
        model
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn set(&self, name: &str, key: &str, value: Value) {
        let mut config = self.json(name);
        config[key] = value;
        self.write(name, config.to_string());
    }

    /// Leaves a config with only these keys, which spaces separate.
    pub fn keep(&self, name: &str, keys: &str) {
        let mut config = self.json(name);
        config.as_object_mut().unwrap().retain(|key, _| keys.split(' ').any(|kept| kept == key));
        self.write(name, config.to_string());
    }

    pub fn rename_tensors(&self, name: &str, rename: impl Fn(&str) -> String) {
        let bytes = self.read(name);
        let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
        let renamed = tensors.into_iter().map(|(name, tensor)| (rename(&name), tensor));
        self.write(name, safetensors::serialize(renamed, None).unwrap());
    }

    pub fn draw_on(&self, device: &str, batch: &str, flags: &[&str]) -> Assert {
        Command::new(env!("CARGO_BIN_EXE_xrun-remoting"))
            .current_dir(self.0.path())
            .env_remove("NETWORK_CONFIG")
            .args(["stable-diffusion", "1", batch, ".", "--device", device])
            .args(flags)
            .assert()
    }

    pub fn draw(&self, batch: &str, flags: &[&str]) -> Assert {
        self.draw_on("cpu", batch, flags)
    }
}
