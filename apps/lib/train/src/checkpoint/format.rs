//! Format 1 of a checkpoint: a safetensors file of f32 tensors.
//!
//! Rank 0's tensors have their own names. Where ranks differ, rank 1's is `rank1/NAME`, and so on.
//! The metadata has one key, `xrun`, whose value is a [`Header`] in JSON.

use std::collections::BTreeMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Replication, Settings, State};

const FORMAT: u32 = 1;
const KEY: &str = "xrun";

/// Why a file cannot be resumed from.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("is cut short, or is not a checkpoint ({0})")]
    Unreadable(#[from] SafeTensorError),
    #[error("holds tensors, but is not a checkpoint of this program")]
    Foreign,
    #[error("has format {0}, which only a newer version of this program reads")]
    Newer(u32),
    #[error("is damaged: its {0} do not match their checksum")]
    Damaged(&'static str),
    #[error("was written with {name} {stored}, and this run has {name} {wanted}")]
    Setting { name: String, stored: String, wanted: String },
    #[error("is of another model: it has no `{0}` that fits")]
    Model(String),
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    settings: Settings,
    counts: BTreeMap<String, u64>,
    /// Of the tensors' bytes, in the order of their names.
    crc32: u32,
    /// The first release neither wrote this nor minds it, so the format is still 1.
    header_crc32: Option<u32>,
}

impl Header {
    /// Of the JSON `[settings,counts]`.
    fn checksum(&self) -> u32 {
        crc32fast::hash(json!([self.settings, self.counts]).to_string().as_bytes())
    }
}

/// The file for rank 0's state and, rank after rank, the bytes of the others' own tensors.
pub fn encode(
    settings: &Settings,
    state: &State,
    mut others: &[u8],
) -> Result<Vec<u8>, SafeTensorError> {
    let mut views = BTreeMap::new();
    for (name, entry) in &state.tensors {
        let bytes = bytemuck::cast_slice(&entry.values);
        views.insert(name.clone(), TensorView::new(Dtype::F32, entry.shape.clone(), bytes)?);
    }
    let own = state.tensors.iter().filter(|(_, it)| it.replication == Replication::EachRank);
    let mut rank = 0;
    while !others.is_empty() {
        rank += 1;
        for (name, entry) in own.clone() {
            let bytes;
            (bytes, others) = others.split_at(size_of_val(&entry.values[..]));
            let view = TensorView::new(Dtype::F32, entry.shape.clone(), bytes)?;
            views.insert(stored_name(name, entry.replication, rank), view);
        }
    }
    let (settings, counts) = (settings.clone(), state.counts.clone());
    let crc32 = checksum(&views);
    let mut header = Header { format: FORMAT, settings, counts, crc32, header_crc32: None };
    header.header_crc32 = Some(header.checksum());
    safetensors::serialize(views, Some([(KEY.into(), serde_json::to_string(&header)?)].into()))
}

/// Replaces each value of `state` with the one that a file holds for this rank.
pub fn decode(
    file: &[u8],
    settings: &Settings,
    rank: usize,
    state: &mut State,
) -> Result<(), Flaw> {
    let header = header(file)?;
    let views: BTreeMap<_, _> = SafeTensors::deserialize(file)?.tensors().into_iter().collect();
    if checksum(&views) != header.crc32 {
        return Err(Flaw::Damaged("tensors"));
    }
    if header.header_crc32.is_some_and(|stored| stored != header.checksum()) {
        return Err(Flaw::Damaged("settings and counts"));
    }
    for (name, _) in settings.iter().chain(&header.settings) {
        let [stored, wanted] = [&header.settings, settings].map(|settings| {
            let found = settings.iter().find(|(other, _)| other == name);
            found.map_or("unset", |(_, value)| value).to_owned()
        });
        if stored != wanted {
            return Err(Flaw::Setting { name: name.clone(), stored, wanted });
        }
    }
    for (name, entry) in &mut state.tensors {
        let view = views.get(&stored_name(name, entry.replication, rank));
        let view = view.filter(|view| view.dtype() == Dtype::F32 && view.shape() == entry.shape);
        let view = view.ok_or_else(|| Flaw::Model(name.clone()))?;
        entry.values = bytemuck::pod_collect_to_vec(view.data());
    }
    for (name, count) in &mut state.counts {
        *count = *header.counts.get(name).ok_or_else(|| Flaw::Model(name.clone()))?;
    }
    Ok(())
}

fn header(file: &[u8]) -> Result<Header, Flaw> {
    let (_, contents) = SafeTensors::read_metadata(file)?;
    let text = contents.metadata().as_ref().and_then(|keys| keys.get(KEY)).ok_or(Flaw::Foreign)?;
    match serde_json::from_str(text) {
        Ok(Version { format }) if format > FORMAT => Err(Flaw::Newer(format)),
        _ => serde_json::from_str(text).map_err(|_| Flaw::Foreign),
    }
}

fn stored_name(name: &str, replication: Replication, rank: usize) -> String {
    match replication {
        Replication::EachRank if rank > 0 => format!("rank{rank}/{name}"),
        _ => name.into(),
    }
}

fn checksum(views: &BTreeMap<String, TensorView>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    views.values().for_each(|view| hasher.update(view.data()));
    hasher.finalize()
}
