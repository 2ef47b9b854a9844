//! The key `files`.

use super::points;
use crate::project::Project;

#[test]
fn the_matches_of_a_glob_are_read_in_natural_order_and_each_once() {
    let script = "cd '{{ dir }}'; for n in 10 9 1; do mkdir part-$n; printf 'n,loss\n%s,%s' $n $n > part-$n/log.csv; done; ln -s part-10 part-last";
    let files = "files = '{{ dir }}/part-*/log.csv'";
    let rest = format!(
        "[[expect]]\ntext = 'loss'\ncount = 3\n{files}\n[metrics.x]\ncsv = 'loss'\nby = 'n'\n{files}"
    );
    assert_eq!(points(&Project::running(script, &rest)), "[n=1] 1; [n=9] 9; [n=10] 10");
}

#[test]
fn a_value_in_a_glob_is_text() {
    let rest = "params.p = '[a]*'\nmetrics.x = { regex = '{{ number }}', files = '{{ p }}-?', take = 'sum' }";
    assert_eq!(points(&Project::running("echo 1 > '[a]*-1'; echo 5 > a-1", rest)), "1");
}

#[test]
fn every_match_must_be_this_attempts_and_have_the_column() {
    let rest = "metrics.x = { csv = 'a', files = '*.csv' }";
    Project::running("true", rest).run().fails_with("no file matches *.csv");
    let project = Project::running("printf 'a\n1' > new.csv", rest).and("old.csv", "a\n2");
    project.run().fails_with("old.csv is older than this attempt");
    let project = Project::running("printf 'a\n1' > 1.csv; printf 'b\n1' > 2.csv", rest);
    project.run().fails_with("2.csv has no column 'a'");
    Project::running("true", &rest.replace('*', "[")).run().refuses("not a valid glob");
}

#[test]
fn a_file_that_gives_none_leaves_the_output() {
    let rest = "metrics.x = { regex = '{{ number }}', file = '{{ none }}' }";
    assert_eq!(points(&Project::printing("4", rest)), "4");
}
