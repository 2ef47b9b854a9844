//! What can be wrong with a file, and how to put it right.

use std::io;
use std::path::PathBuf;

use crate::schema::Version;

const EXPORT: &str = "torch.export.save(torch.export.export(model.train(), (x,)), \"model.pt2\")";

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{path}: {fault}")]
pub struct Error {
    pub(crate) path: PathBuf,
    pub(crate) fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("cannot read it: {0}")]
    Unreadable(#[from] io::Error),
    #[error("this is a folder; name the .pt2 file")]
    Folder,
    #[error("this is a Git LFS pointer, not the model; run `git lfs pull` there")]
    Pointer,
    #[error("this is {0}, not an exported program; in PyTorch, run\n  {EXPORT}")]
    Other(&'static str),
    #[error("this is not a .pt2 file; in PyTorch, run\n  {EXPORT}")]
    Unknown,
    #[error("the archive is cut short or damaged ({0}); copy or export it again")]
    Damaged(String),
    #[error("`{0}` is compressed; use the file as torch.export.save wrote it")]
    Compressed(String),
    #[error("its weights are pickled, as they were before PyTorch 2.9; export it with a later one")]
    PickledWeights,
    #[error(
        "it has schema {0}, which is {age} than the {known} that this version reads; \
         export it with PyTorch 2.11",
        known = Version::KNOWN,
        age = if *.0 > Version::KNOWN { "newer" } else { "older" }
    )]
    Schema(Version),
    #[error(
        "`{0}` has a dynamic shape ({1}), and shapes must be fixed; export without dynamic_shapes"
    )]
    Dynamic(String, String),
    #[error("`{0}` is quantised or an 8-bit float; export the model in float32")]
    Quantised(String),
    #[error("`{0}` is complex; keep its parts as torch.view_as_real gives them")]
    Complex(String),
    #[error("`{0}` {1}")]
    Unsupported(String, &'static str),
    #[error("{0}, so the weights are of another model")]
    OtherWeights(String),
    #[error("{0}; the file is damaged, so export it again")]
    Malformed(String),
}

pub type Result<T> = std::result::Result<T, Fault>;
