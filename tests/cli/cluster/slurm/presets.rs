//! A job reads its manifest's preset from its own xrun.

use super::{at_site, submit};
use crate::project::{sh, value};

#[test]
#[ignore = "needs Slurm"]
fn a_job_is_measured_by_its_preset() {
    let script = "echo 'BenchmarkPack-2 1000 41.5 ns/op' >{{ results | quote }}";
    let rest = "extends = 'xrun:go-bench'\nparams.results = '{{ dir }}/bench.txt'";
    let project = at_site("", &sh(script, rest));
    let cases = submit(&project, "m.toml --format json").exits(0).cases();
    assert_eq!(value(&cases[0], "time[benchmark=BenchmarkPack-2]"), Some(41.5));
    submit(&project, "m.toml --resume").exits(0).says("1 kept");
}
