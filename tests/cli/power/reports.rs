//! `pow.txt`, tables and the page.

use super::*;

#[test]
fn pow_txt_has_a_version_the_region_and_timestamped_readings() {
    let project = loading_a_gpu(
        "date +%s; load 300 64; echo start; sleep 1; echo end",
        &format!("{MARKERS}\nexpect = {{ text = '300.000', file = '{{{{ dir }}}}/pow.txt' }}"),
    );
    let case = measure(&project, &[]);
    let text = project.read(&format!("{}/pow.txt", case["dir"].as_str().unwrap()));
    let lines = Vec::from_iter(text.lines());
    assert_eq!(lines[0], "# xrun power, format 1");
    assert!(lines[1].starts_with("# start 2") && lines[2].starts_with("# region "), "{text}");
    assert_eq!(lines[3], "seconds unix_time sensor watts joules memory_mib");
    let rows = Vec::from_iter(lines[4..].iter().map(|line| Vec::from_iter(line.split(' '))));
    assert_eq!(rows[0][2..], ["GPU-0", "50.000", "0.000", "300.000"]);
    let last = rows.last().unwrap();
    assert_eq!([last[3], last[5]], ["300.000", "364.000"]);
    let started: f64 = crate::project::stdout_of(&case).lines().next().unwrap().parse().unwrap();
    assert!(rows[0][1].parse::<f64>().unwrap() < started + 1.0);
    assert!(last[1].parse::<f64>().unwrap() > started + 1.0);
}

#[test]
fn the_page_plots_power_and_its_region_without_the_attempts_folder() {
    let project = loading_a_gpu("load 300 1; echo start; sleep 1; echo end", MARKERS);
    std::fs::remove_dir_all(measure(&project, &[])["dir"].as_str().unwrap()).unwrap();
    project.xrun("report").reports("mean_power (W)").reports("energy (J)");
    let page = project.xrun("report --format html").exits(0).stdout;
    let plot = page.split_once("<h2>Power</h2>").unwrap().1.split_once("</svg>").unwrap().0;
    assert!(plot.contains(r#"<rect class="band""#) && plot.contains("<polyline"), "{plot}");
    assert!(plot.contains(">300</text>"), "{plot}");
}

#[test]
fn a_table_keeps_the_columns_that_could_not_be_measured() {
    let project = loading(
        "sleep 1",
        "params.n = 1\n[power]\n[metrics.each]\nformula = 'energy / n'
         [table]\nrows = 'n'\nmetric = ['energy', 'each']",
    );
    let report =
        Run::of(&mut xrun(&project, "m.toml")).exits(0).reports("n  energy  each\n").stdout;
    assert!(report.contains("1       -     -\n"), "{report}");
}

#[test]
fn a_resumed_case_keeps_its_curve_and_notes() {
    let project = loading_a_gpu("sleep 1", "[power]");
    let first = measure(&project, &[]);
    let kept = &Run::of(&mut xrun(&project, "m.toml --resume --format json")).cases()[0];
    assert!(kept["kept_from"].is_string() && kept["power"]["gpu"].is_object());
    assert_noted(kept, "no peak_gpu_memory");
    assert_eq!((&kept["power"], &kept["metrics"]), (&first["power"], &first["metrics"]));
}

#[test]
fn a_run_stored_without_the_fields_of_power_and_search_still_opens() {
    let project = Project::running("true", "");
    let case = project.cases("m.toml").remove(0);
    let path = format!("{}/../result.json", case["dir"].as_str().unwrap());
    let mut result = project.read_json(&path);
    for field in ["notes", "power", "search"] {
        result.as_object_mut().unwrap().remove(field).unwrap();
    }
    project.write(&path, result.to_string());
    project.xrun("report").exits(0).reports("1 passed");
}
