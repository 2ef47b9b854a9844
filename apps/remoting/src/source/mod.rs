//! Where a model's files come from: a folder, or the Hugging Face hub.

mod hub;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokenizers::Tokenizer;
use xrun_engine::Graph;
use xrun_nn::Weights;

use hub::Repository;

const CONFIG: &str = "config.json";

pub enum Source {
    Folder(PathBuf),
    Hub(Box<Repository>),
}

#[derive(Deserialize)]
struct Family {
    model_type: Option<String>,
}

/// The list of a checkpoint's shards.
#[derive(Deserialize)]
struct Index {
    weight_map: HashMap<String, String>,
}

impl Source {
    /// A folder that exists, or else a name on the hub; `default` if the user gave neither.
    pub fn new(path: Option<&Path>, default: &str) -> Result<Source> {
        let Some(path) = path else { return Ok(Source::Hub(Repository::new(default)?.into())) };
        if path.is_dir() {
            return Ok(Source::Folder(path.into()));
        }
        let shown = path.display();
        ensure!(!path.exists(), "{shown} is a file; name the folder that holds the model");
        match path.to_str().filter(|name| hub::is_name(name)) {
            Some(name) => Ok(Source::Hub(Repository::new(name)?.into())),
            None => bail!("there is no folder {shown}, and a name on the hub is like {default}"),
        }
    }

    /// A file that the model must have.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        self.find(name)?.ok_or_else(|| anyhow!("{self} has no {name}"))
    }

    /// A file that the model works without.
    pub fn optional_file(&self, name: &str) -> Result<Option<PathBuf>> {
        match self {
            Source::Folder(_) => self.find(name),
            Source::Hub(repository) => repository.fetch_optional(name),
        }
    }

    /// Which of two files that serve alike the model has. One that is cached goes first, so that
    /// the hub is not asked about the other.
    pub fn either<'a>(&self, mut names: [&'a str; 2]) -> Result<Option<&'a str>> {
        if let Source::Hub(repository) = self {
            names.sort_by_key(|name| !repository.is_cached(name));
        }
        for name in names {
            if self.find(name)?.is_some() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    fn find(&self, name: &str) -> Result<Option<PathBuf>> {
        match self {
            Source::Folder(folder) => Ok(Some(folder.join(name)).filter(|path| path.exists())),
            Source::Hub(repository) => repository.fetch(name),
        }
    }

    fn text(&self, name: &str) -> Result<(PathBuf, String)> {
        let path = self.file(name)?;
        let text =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok((path, text.trim_start_matches('\u{feff}').into()))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let (path, text) = self.text(name)?;
        serde_json::from_str(&text).with_context(|| {
            format!("{} does not describe a model that this app runs", path.display())
        })
    }

    /// The `config.json` of a model whose `model_type`, if it says, is `kind`.
    pub fn config<T: DeserializeOwned>(&self, kind: &str) -> Result<T> {
        let Family { model_type } = self.json(CONFIG)?;
        match model_type.filter(|found| found != kind) {
            Some(found) => bail!("in {self}, {CONFIG} describes a {found} model, not a {kind} one"),
            None => self.json(CONFIG),
        }
    }

    /// Blames the config for a graph whose shapes do not fit.
    pub fn check_graph(&self, graph: &Graph) -> Result<()> {
        let misfit = || format!("in {self}, the sizes in {CONFIG} do not fit together");
        graph.check().with_context(misfit)
    }

    /// `STEM.safetensors`, or the shards that its index lists. `rename` is as in [`Weights::open`].
    pub fn weights(&self, stem: &str, rename: fn(&str) -> String) -> Result<Weights> {
        let (whole, index) =
            (format!("{stem}.safetensors"), format!("{stem}.safetensors.index.json"));
        let Some(found) = self.either([&whole, &index])? else {
            bail!(
                "{self} has no {whole}; weights in another format must be saved as safetensors first"
            );
        };
        if found == whole {
            return Ok(Weights::open(&[self.file(&whole)?], rename)?);
        }
        let shards: BTreeSet<_> = self.json::<Index>(&index)?.weight_map.into_values().collect();
        ensure!(
            !shards.is_empty(),
            "in {self}, the `weight_map` of {index} is empty; fetch or save the model again"
        );
        let folder = &stem[..stem.rfind('/').map_or(0, |slash| slash + 1)];
        let paths = shards.iter().map(|shard| self.file(&format!("{folder}{shard}")));
        Ok(Weights::open(&paths.collect::<Result<Vec<_>>>()?, rename)?)
    }

    /// Refuses tokens that the model has no row for, as when the tokeniser is another model's.
    pub fn check_tokens(&self, tokens: &[u32], vocabulary: usize) -> Result<()> {
        if let Some(token) = tokens.iter().find(|&&token| token as usize >= vocabulary) {
            bail!(
                "in {self}, the tokeniser gives token {token}, but the model has only {vocabulary}"
            );
        }
        Ok(())
    }

    /// Refuses what `argmax` gives for logits that are not numbers.
    pub fn check_choices(&self, chosen: impl IntoIterator<Item = u32>, count: usize) -> Result<()> {
        if chosen.into_iter().any(|choice| choice as usize >= count) {
            bail!("the weights in {self} give NaN; they are damaged, or their training diverged");
        }
        Ok(())
    }

    /// The tokeniser in one of the model's files, set to leave a text's length alone.
    pub fn tokenizer(&self, name: &str) -> Result<Tokenizer> {
        let (path, text) = self.text(name)?;
        let unreadable =
            |error| anyhow!("{} is cut short, or is no tokeniser: {error}", path.display());
        let mut tokenizer = Tokenizer::from_bytes(text).map_err(unreadable)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
        Ok(tokenizer)
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Source::Folder(folder) => write!(formatter, "the folder {}", folder.display()),
            Source::Hub(repository) => repository.fmt(formatter),
        }
    }
}
