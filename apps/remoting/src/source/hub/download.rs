//! Getting one blob into the cache, whole and with the right hash, or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::cache::{Cache, unwritable};
use super::client::{Blob, Client};
use super::retry::{Transient, retry};

const BUFFER_BYTES: usize = 1 << 20;

pub struct Download<'a> {
    pub client: &'a Client,
    pub commit: &'a str,
    pub file: &'a str,
    pub blob: &'a Blob,
}

impl Download<'_> {
    /// Carries on from what an earlier run left. If the result is wrong, it starts afresh, once.
    pub fn store(&self, cache: &Cache) -> Result<()> {
        let (path, whole) = (cache.partial_blob(&self.blob.etag), cache.blob(&self.blob.etag));
        for _ in 0..2 {
            let partial = open(&path).with_context(|| unwritable(&path))?;
            self.complete(&partial, &path)?;
            if self.is_right(&partial)? {
                return publish(&partial, &path, &whole).with_context(|| unwritable(&whole));
            }
            eprintln!("warning: {} arrived damaged, and is discarded", self.file);
            fs::remove_file(&path).with_context(|| unwritable(&path))?;
        }
        bail!(
            "two downloads lacked the hub's hash ({}) or size; check HF_ENDPOINT and any proxy",
            self.blob.etag
        )
    }

    /// A try that gets further than any before it does not count as failed.
    fn complete(&self, partial: &File, path: &Path) -> Result<()> {
        let attempt = || {
            let start = partial.metadata()?.len();
            match self.receive(partial, path, start) {
                Err(error) if error.is::<Transient>() && partial.metadata()?.len() > start => {
                    eprintln!("{error}; resuming");
                    Ok(false)
                }
                outcome => outcome.map(|()| true),
            }
        };
        while !retry(attempt)? {}
        Ok(())
    }

    /// Each byte is written at its own offset, and the file is never cut. So two processes that
    /// have no lock between them only write the same bytes twice.
    fn receive(&self, partial: &File, path: &Path, start: u64) -> Result<()> {
        let Some((mut offset, body)) = self.client.get(self.commit, self.file, start)? else {
            return Ok(());
        };
        let size = self.blob.size.or(body.content_length().map(|rest| offset.saturating_add(rest)));
        let bar = self.bar(offset, size)?;
        let (mut body, mut buffer) = (bar.wrap_read(body.into_reader()), vec![0; BUFFER_BYTES]);
        let cause = loop {
            match body.read(&mut buffer) {
                Ok(0) if size.is_some_and(|size| offset < size) => break "it ended early".into(),
                Ok(0) => return Ok(()),
                Ok(count) => {
                    partial
                        .write_all_at(&buffer[..count], offset)
                        .with_context(|| unwritable(path))?;
                    offset += count as u64;
                }
                Err(error) => break error.to_string(),
            }
        };
        Err(Transient::error(format!("{} broke off at byte {offset} ({cause})", self.file)))
    }

    fn bar(&self, offset: u64, size: Option<u64>) -> Result<ProgressBar> {
        let is_hidden = self.client.settings.hides_progress;
        let target =
            if is_hidden { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let bar = ProgressBar::with_draw_target(size, target).with_style(style);
        Ok(bar.with_position(offset).with_finish(ProgressFinish::AndClear))
    }

    fn is_right(&self, partial: &File) -> io::Result<bool> {
        let (Blob { etag, size }, length) = (self.blob, partial.metadata()?.len());
        let is_hex = etag.bytes().all(|digit| digit.is_ascii_hexdigit());
        match etag.len() {
            _ if size.is_some_and(|size| size != length) => Ok(false),
            40 if is_hex => has_hash::<Sha1>(partial, length, etag),
            64 if is_hex => has_hash::<Sha256>(partial, length, etag),
            _ => {
                eprintln!("warning: the hub gives no hash to check {} against", self.file);
                Ok(true)
            }
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Git LFS names a file by the hash of its content, and Git by that of a header and the content.
fn has_hash<Hash: Digest + Write>(mut file: &File, length: u64, etag: &str) -> io::Result<bool> {
    for header in [String::new(), format!("blob {length}\0")] {
        let mut hash = Hash::new_with_prefix(header);
        file.rewind()?;
        io::copy(&mut file, &mut hash)?;
        let digits: String = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        if digits.eq_ignore_ascii_case(etag) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn publish(partial: &File, path: &Path, whole: &Path) -> io::Result<()> {
    partial.sync_all()?;
    // Without a lock, another process may have been first, and `path` may now be a third one's.
    if whole.exists() {
        let _ = fs::remove_file(path);
        return Ok(());
    }
    fs::rename(path, whole).or_else(|error| if whole.exists() { Ok(()) } else { Err(error) })
}
