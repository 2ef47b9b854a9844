//! Where the weights and constants lie in the archive.

use std::collections::HashMap;
use std::ops::Range;

use crate::archive::Archive;
use crate::error::{Fault, Result};
use crate::graph::{Kind, TensorMeta, fixed};
use crate::schema::{Payload, PayloadConfig};

/// The stored tensors, by name.
pub struct Payloads<'a> {
    archive: &'a Archive,
    /// With the entry of each.
    payloads: HashMap<String, (String, Payload)>,
    /// The entries whose checksums have passed. Many tensors may share one.
    found: HashMap<String, Range<usize>>,
}

/// A stored tensor, checked to lie within its entry.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub meta: TensorMeta,
    pub bytes: Range<usize>,
}

impl<'a> Payloads<'a> {
    pub fn read(archive: &'a Archive) -> Result<Payloads<'a>> {
        if archive.has("data/weights/model.pt") {
            return Err(Fault::PickledWeights);
        }
        let mut payloads = HashMap::new();
        for kind in ["constants", "weights"] {
            let PayloadConfig { config } =
                archive.json(&format!("data/{kind}/model_{kind}_config.json"))?;
            for (name, payload) in config {
                payloads.insert(name, (format!("data/{kind}/{}", payload.path_name), payload));
            }
        }
        Ok(Payloads { archive, payloads, found: HashMap::new() })
    }

    /// Where a tensor lies, and whether it requires a gradient.
    pub fn place(&mut self, name: &str) -> Result<(Place, bool)> {
        let malformed = |how| Fault::Malformed(format!("`{name}` {how}"));
        let (entry, payload) = self.payloads.get(name).ok_or_else(|| malformed("is not stored"))?;
        let (false, Some(stored)) = (payload.use_pickle, &payload.tensor_meta) else {
            let why = "is pickled, as quantised weights and other subclasses of Tensor are; \
                       export the model with plain tensors";
            return Err(Fault::Unsupported(name.into(), why));
        };
        let meta = TensorMeta::read(name, stored)?;
        let offset = match (meta.kind, fixed(&stored.storage_offset)) {
            (Kind::Plain, Some(offset)) => offset,
            (Kind::Complex, Some(offset)) => offset.saturating_mul(2),
            (Kind::Quantised, _) => return Err(Fault::Quantised(name.into())),
            _ => return Err(malformed("has no fixed shape")),
        };
        if !self.found.contains_key(entry) {
            self.found.insert(entry.clone(), self.archive.find(entry)?);
        }
        let storage = &self.found[entry];
        if storage.is_empty() && meta.elements() > 0 {
            let why = "has no values; export a model whose weights are not on the meta device";
            return Err(Fault::Unsupported(name.into(), why));
        }
        let within = span(&meta, offset).filter(|within| within.end <= storage.len());
        let within = within.ok_or_else(|| malformed("is larger than its data"))?;
        let bytes = storage.start + within.start..storage.start + within.end;
        Ok((Place { meta, bytes }, stored.requires_grad))
    }
}

/// The bytes of a storage from a tensor's first element to its last.
fn span(meta: &TensorMeta, offset: usize) -> Option<Range<usize>> {
    if meta.elements() == 0 {
        return Some(0..0);
    }
    let mut axes = meta.shape.iter().zip(&meta.strides);
    let last = axes.try_fold(offset, |at, (length, &stride)| {
        at.checked_add((length - 1).checked_mul(stride)?)
    })?;
    let size = meta.dtype.size();
    Some(offset.checked_mul(size)?..last.checked_add(1)?.checked_mul(size)?)
}
