//! The distributed suite's gate on scaling, behind a trainer whose speeds are given.

use crate::project::{Project, sh};

#[test]
fn the_speedup_study_judges_the_ratio_of_two_ranks_to_one() {
    let project = Project::new();
    project
        .write("speedup.toml", include_str!("../../../manifests/distributed/studies/speedup.toml"));
    let rest = "params.ranks = [1, 2]\nmetrics.throughput = { regex = '(.+)', better = 'higher' }";
    project.write("scaling.toml", sh("cat speed{{ ranks }}", rest));
    project.write("speed1", "100");
    for (two_ranks, exit, speedup) in [("170", 0, 1.7), ("150", 1, 1.5)] {
        project.write("speed2", two_ranks);
        let cases = project.xrun("speedup.toml --format json").exits(exit).cases();
        let ratio = cases[1]["metrics"]["throughput"]["compared"][0]["ratio"].as_f64().unwrap();
        assert!((ratio - speedup).abs() < 1e-9, "{ratio}");
    }
}
