//! Writing a report's plots into a folder, for `--format svg`.

use std::path::Path;

use crate::output::{say, warn};
use crate::record::RunRecord;
use crate::report::{self, PlotFiles};
use crate::store;

pub fn write(runs: &[&RunRecord], folder: &Path) -> store::Result<()> {
    let PlotFiles { files, warnings } = report::plot_files(runs);
    warnings.iter().for_each(warn);
    for (name, svg) in files {
        let path = folder.join(name);
        store::write(&path, svg.as_bytes())?;
        say(format_args!("wrote {}", path.display()));
    }
    Ok(())
}
