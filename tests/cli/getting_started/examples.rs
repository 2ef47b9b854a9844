//! The examples under manifests/examples/, each copied into a project of its own.

use serde_json::Value;

use crate::project::Project;

fn with_example(name: &str) -> Project {
    let project = Project::new();
    let folder = format!("{}/manifests/examples/{name}", env!("CARGO_MANIFEST_DIR"));
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            let copy = format!("{name}/{}", entry.file_name().display());
            project.write(&copy, std::fs::read(entry.path()).unwrap());
        }
    }
    project
}

fn sh(project: &Project, script: &str) -> String {
    project.shell(&format!("set -e; {script}")).exits(0).stdout
}

fn commit(project: &Project) {
    sh(
        project,
        "git init -q; git add -A; git -c user.name=T -c user.email=t@example.org commit -qm c",
    );
}

/// Runs the manifests in a folder of the repository, which must stay as it was, .git included.
fn run_cleanly(project: &Project, repository: &str, arguments: &str) -> Vec<Value> {
    let state = format!(
        "cd {repository}; git --no-optional-locks status --porcelain; find .git -type f -exec cksum {{}} + | sort"
    );
    let before = sh(project, &state);
    let run = project.xrun(&format!("{repository}/{arguments} --format json")).exits(0);
    assert_eq!(sh(project, &state), before);
    run.cases()
}

fn value(case: &Value, metric: &str) -> f64 {
    case["metrics"][metric]["value"].as_f64().unwrap_or_else(|| panic!("no {metric} in {case}"))
}

#[test]
fn an_example_is_skipped_with_a_reason_where_its_tools_are_missing() {
    for (example, tool) in [("c_benchmark", "make"), ("seeds", "python3"), ("revisions", "git")] {
        let project = with_example(example);
        project
            .xrun_on_path(example, "nowhere")
            .exits(3)
            .reports(&format!("program {tool} not found"));
    }
}

#[test]
#[ignore = "needs make, cc and git"]
fn the_c_benchmark_is_built_and_gives_each_size_the_rows_value() {
    let project = with_example("c_benchmark");
    commit(&project);
    let case = &run_cleanly(&project, ".", "c_benchmark")[0];
    let printed = crate::project::stdout_of(case);
    let rows = printed.lines().filter_map(|line| {
        let (size, bandwidth) = line.trim().split_once(' ')?;
        Some((size.parse::<u32>().ok()?, bandwidth.trim().parse::<f64>().ok()?))
    });
    let rows = Vec::from_iter(rows);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.0)), [24, 192, 1536, 12288]);
    for (size, bandwidth) in rows {
        let samples = &case["metrics"][format!("bandwidth[kib={size}]")]["samples"];
        assert_eq!(samples.as_array().unwrap().len(), 7);
        assert!(samples[6] == bandwidth && bandwidth > 0.0, "{samples} {bandwidth}");
    }
}

#[test]
#[ignore = "needs python3 and git"]
fn five_seeds_give_a_mean_with_its_deviation_and_a_falling_loss() {
    let project = with_example("seeds");
    commit(&project);
    let cases = run_cleanly(&project, ".", "seeds");
    let [narrow, wide] = &cases[..] else { panic!("{cases:?}") };
    assert_eq!(
        wide["metrics"]["accuracy"]["samples"],
        serde_json::json!([96.4, 96.2, 97.7, 97.5, 97.0])
    );
    assert!((value(wide, "accuracy") - 96.96).abs() < 1e-9);
    assert!((value(narrow, "accuracy") - 86.56).abs() < 1e-9);
    let curve = Vec::from_iter((1..=6).map(|epoch| value(wide, &format!("loss[epoch={epoch}]"))));
    assert!(curve.is_sorted_by(|a, b| a > b) && (curve[5] - 0.10168).abs() < 1e-9, "{curve:?}");
    project.xrun("report").reports("± 0.66");
}

#[test]
#[ignore = "needs python3 and pdflatex with booktabs"]
fn three_optimisers_give_a_table_that_compiles_and_the_plot_in_the_docs() {
    let project = with_example("optimisers");
    project.xrun("optimisers --format latex --output table.tex").exits(0);
    assert!(project.read("table.tex").contains(r"Momentum & \textbf{0.072} $\pm$ 0.007"));
    let paper =
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}";
    project.write("paper.tex", paper);
    sh(&project, "pdflatex -halt-on-error paper.tex; test -s paper.pdf");
    project.xrun("report --format svg --output .").exits(0);
    assert_eq!(project.read("loss.svg"), include_str!("../../../docs/images/loss.svg"));
}

#[test]
#[ignore = "needs python3, git and tar"]
fn two_revisions_are_measured_as_committed_and_must_agree() {
    let project = with_example("revisions");
    project.edit("revisions/primes.py", "prime * prime", "2 * prime");
    commit(&project);
    project.edit("revisions/primes.py", "2 * prime", "prime * prime");
    commit(&project);
    project.edit("revisions/primes.py", "prime * prime", "prime");

    let cases = run_cleanly(&project, ".", "revisions --repeat 1");
    let writes = Vec::from_iter(cases.iter().map(|case| value(case, "writes")));
    assert_eq!(writes, [2_197_837.0, 2_122_046.0]);
    commit(&project);
    project.xrun("revisions --repeat 1").fails_with("78498");
    project.xrun("revisions -p old=no-such-tag").exits(3).reports("no-such-tag");
}

#[test]
#[ignore = "needs python3, git and tar"]
fn with_one_commit_or_a_shallow_clone_the_revision_is_set_against_itself() {
    let project = with_example("revisions");
    let check = |repository| {
        let cases = run_cleanly(&project, repository, "revisions --repeat 1");
        assert_eq!(cases.len(), 2);
        for case in cases {
            assert_eq!(case["profile"], "no_history");
            assert_eq!(value(&case, "writes"), 2_122_046.0);
        }
    };
    commit(&project);
    check(".");
    project.write("more.txt", "");
    commit(&project);
    sh(&project, r#"git clone -q --depth 1 "file://$PWD" shallow"#);
    check("shallow");
}
