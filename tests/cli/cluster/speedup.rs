//! The distributed suite's gate on scaling, behind a trainer whose speeds are given.

use crate::project::{Project, sh};

#[test]
fn the_speedup_study_judges_the_ratio_of_the_medians() {
    let project = Project::new();
    project
        .write("speedup.toml", include_str!("../../../manifests/distributed/studies/speedup.toml"));
    let script = "echo rank 0 of {{ ranks }}: CPU; set -- $(cat speeds{{ ranks }}); \
                  echo throughput: $1 samples/s; shift; echo $* > speeds{{ ranks }}";
    project.write("scaling.toml", sh(script, "params.ranks = [1, 2]") + "repeat = 3");
    for (two_ranks, exit, speedup) in [("170 400 120", 0, 1.7), ("150 120 400", 1, 1.5)] {
        project.write("speeds1", "100 90 130");
        project.write("speeds2", two_ranks);
        let cases = project.xrun("speedup.toml --format json").exits(exit).cases();
        let gate = cases.iter().find(|case| case["name"] == "speedup").unwrap();
        assert_eq!(gate["metrics"]["speedup"]["value"], speedup);
    }
}
