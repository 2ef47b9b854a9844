//! The keys `heading` and `where`, and points that would hide each other.

use super::{measuring, points};

const OUTPUT: &str = "Pack 1\npkg: a\n# in us\nPack 50\nSort 7\npkg: b\nPack 4\n# in ms\nSort 2\n";
const ROWS: &str = r"regex = '^(?P<test>[A-Z]\w+) {{ number }}'";

#[test]
fn the_groups_of_each_heading_hold_until_it_matches_again() {
    let headings = r"heading = ['^pkg: (?P<package>\S+)', '^# in (?P<unit>\w+)']";
    let metric = format!("{ROWS}\n{headings}\nunit = 'us'\nby = ['package?', 'test']");
    let all = "[test=Pack] 1; [package=a,test=Pack] 50; [package=a,test=Sort] 7; [package=b,test=Pack] 4; [package=b,test=Sort] 2000";
    assert_eq!(points(&measuring(OUTPUT, &metric)), all);
    assert_eq!(points(&measuring(OUTPUT, &metric.replace(r"\S+)'", r"\S+)\n'"))), all);
    assert_eq!(points(&measuring(OUTPUT, &metric.replace("}}'", r"}}\n'"))), all);
}

#[test]
fn where_chooses_among_the_matches() {
    let metric = format!(
        "{ROWS}\nheading = '^pkg: (?P<package>.*)'\nby = 'test'\nwhere = \"package == 'a'\""
    );
    assert_eq!(points(&measuring(OUTPUT, &metric)), "[test=Pack] 50; [test=Sort] 7");
    let misspelt = measuring(OUTPUT, &metric.replace("package ==", "pakage =="));
    misspelt.run().refuses("did you mean `package`?");
}

#[test]
fn a_group_that_is_always_empty_takes_no_column() {
    let metric = format!("{ROWS}\nheading = '^suite (?P<suite>.*)'\nby = ['suite?', 'test']");
    measuring("Pack 1", &metric).xrun("m.toml --format markdown").reports("| case | test | x |");
}

#[test]
fn a_point_that_matches_twice_is_noted_unless_take_is_set() {
    let note = "x[test=Pack] matched more than once";
    measuring(OUTPUT, &format!("{ROWS}\nby = 'test'")).run().exits(0).reports(note);
    let run = measuring(OUTPUT, &format!("{ROWS}\nby = 'test'\ntake = 'last'")).run().exits(0);
    assert!(!run.stdout.contains(note));
}
