//! Where a step's time goes: a timeline, a table, and the floor under it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tabled::Table;
use tabled::settings::{Alignment, Padding, Style, object::Columns};
use xrun_engine::device::{Stream, View};
use xrun_engine::{DType, Engine, KernelSpan, Math, StepId};

use crate::say;

/// A file that is waiting for the timeline of a step.
pub struct Trace(File);

impl Trace {
    /// Call this before the work, so that a wrong path costs no time. An older trace stays until `record`.
    /// It may replace none of `kept`: the files, and the folders of arrays, that the run reads or saves.
    pub fn create<'a>(path: &Path, kept: impl IntoIterator<Item = &'a PathBuf>) -> Result<Trace> {
        let file = File::options().append(true).create(true).open(path);
        let file = file.with_context(|| format!("cannot write the trace to {}", path.display()))?;
        // Only now that the file exists can two spellings of it be compared.
        let own = path.canonicalize().ok();
        for other in kept.into_iter().flat_map(|it| arrays_in(it).chain([it.clone()])) {
            ensure!(
                own.is_none() || other.canonicalize().ok() != own,
                "the trace would replace {}, which this run reads or saves; give --trace another file",
                other.display()
            );
        }
        Ok(Trace(file))
    }

    /// Runs a step twice more, writes the second's timeline, and prints its table.
    pub fn record(self, engine: &mut Engine, step: StepId) -> Result<()> {
        engine.run(step)?;
        let spans = engine.timeline(step)?;
        write(self.0, &spans).context("cannot write the trace")?;
        say(table(&spans))
    }
}

fn arrays_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|it| it == "npy"))
}

/// Chrome's trace format, with a track for each stream.
fn write(file: File, spans: &[KernelSpan]) -> io::Result<()> {
    let streams: BTreeSet<Stream> = spans.iter().map(|span| span.stream).collect();
    let tracks = streams.into_iter().map(|stream| {
        let name = if stream == Stream::MAIN { "main stream".into() } else { format!("stream {}", stream.0) };
        json!({ "ph": "M", "name": "thread_name", "pid": 1, "tid": stream.0 + 1, "args": { "name": name } })
    });
    let shapes =
        |views: &[View]| format!("{:?}", views.iter().map(|view| &view.shape).collect::<Vec<_>>());
    let slices = spans.iter().map(|span @ KernelSpan { kernel, .. }| {
        let details = json!({
            "inputs": shapes(&kernel.inputs),
            "outputs": shapes(&kernel.outputs),
            "bytes": kernel.bytes(),
            "operations": kernel.operations(),
        });
        // Whole nanoseconds, or rounding would make neighbours overlap, and viewers drop those.
        let [start, length] = [span.time.start, length(span)].map(|time| time.as_nanos() as f64 / 1e3);
        json!({ "ph": "X", "name": kernel.kind(), "pid": 1, "tid": span.stream.0 + 1, "ts": start, "dur": length, "args": details })
    });
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    let mut file = BufWriter::new(file);
    let events: Vec<_> = tracks.chain(slices).collect();
    serde_json::to_writer(&mut file, &json!({ "traceEvents": events }))?;
    file.flush()
}

#[derive(Clone, Copy, Default)]
struct Total {
    kernels: usize,
    seconds: f64,
    bytes: f64,
    operations: f64,
}

/// Time and work by kind of kernel, the slowest first.
fn table(spans: &[KernelSpan]) -> Table {
    let (mut kinds, mut all) = (BTreeMap::<String, Total>::new(), Total::default());
    for span in spans {
        for total in [kinds.entry(span.kernel.kind()).or_default(), &mut all] {
            total.kernels += 1;
            total.seconds += length(span).as_secs_f64();
            total.bytes += span.kernel.bytes() as f64;
            total.operations += span.kernel.operations() as f64;
        }
    }
    let mut rows = Vec::from_iter(kinds);
    rows.sort_by(|(_, a), (_, b)| b.seconds.total_cmp(&a.seconds));
    rows.push(("all".into(), all));
    let header =
        ["kind", "kernels", "ms", "share", "MB moved", "GB/s", "GFLOP/s"].map(String::from);
    let rows = rows.into_iter().map(|(kind, Total { kernels, seconds, bytes, operations })| {
        [
            kind,
            kernels.to_string(),
            format!("{:8.3}", seconds * 1e3),
            format!("{:.0}%", 100.0 * seconds / all.seconds),
            format!("{:.1}", bytes / 1e6),
            format!("{:6.0}", bytes / seconds / 1e9),
            format!("{:.0}", operations / seconds / 1e9),
        ]
    });
    let mut table = Table::from_iter([header].into_iter().chain(rows));
    table.with(Style::empty()).with(Padding::zero());
    table.modify(Columns::new(1..), (Alignment::right(), Padding::new(2, 0, 0, 0)));
    table
}

/// A line with the time of a step whose kernels all ran at the device's bandwidth, or at its arithmetic rate.
pub fn floor(engine: &mut Engine, step: StepId, dtype: DType, math: Math) -> String {
    let ceilings = match engine.ceilings_in(dtype, math) {
        Ok(ceilings) => ceilings,
        Err(error) => return format!("no floor, as the device could not be measured: {error}"),
    };
    let step = engine.summary(step);
    let [bytes, operations] = [step.bytes, step.operations].map(|count| count as f64 / 1e9);
    let [bandwidth, rate] = [ceilings.bandwidth, ceilings.rate].map(|ceiling| ceiling / 1e9);
    let (moving, computing) = (bytes / bandwidth * 1e3, operations / rate * 1e3);
    format!(
        "floor: {:.3} ms, the larger of {bytes:.2} GB at {bandwidth:.0} GB/s ({moving:.3} ms) and \
         {operations:.1} GFLOP at {rate:.0} GFLOP/s ({computing:.3} ms)",
        moving.max(computing)
    )
}

fn length(span: &KernelSpan) -> std::time::Duration {
    span.time.end.saturating_sub(span.time.start)
}
