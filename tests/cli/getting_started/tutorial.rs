//! Follows docs/tutorial.md, block by block.
//!
//! A block with a `title` is saved as that file. Each line of an `sh` block is run, and must exit
//! with 0 unless its comment says otherwise. The lines of a `text` block must be in what the `sh`
//! block before it printed, where `…` stands for anything.

use regex::Regex;

use crate::project::{Project, Run};

fn shell(project: &Project, line: &str) -> Run {
    let author = "export GIT_AUTHOR_NAME=a GIT_COMMITTER_NAME=a EMAIL=a@example.org";
    project.shell(&format!("{author}; PATH=${{0%/*}}:$PATH; {line}"))
}

#[test]
#[ignore = "needs python3 and git"]
fn the_tutorial_leads_from_a_script_to_a_gate_that_closes() {
    let project = Project::new();
    std::fs::remove_file(project.path("xrun.toml")).unwrap();
    let blocks = Regex::new(r#"(?ms)^```(\w+)(?: title="([^"]+)")?\n(.*?)^```"#).unwrap();
    let (mut printed, mut failures) = (String::new(), 0);
    for block in blocks.captures_iter(include_str!("../../../docs/tutorial.md")) {
        match (&block[1], block.get(2)) {
            (_, Some(file)) => project.write(file.as_str(), &block[3]),
            ("sh", _) => {
                printed.clear();
                for line in block[3].lines() {
                    let code = i32::from(line.ends_with("# exits with 1"));
                    printed += &shell(&project, line).exits(code).stdout;
                    failures += code;
                }
            }
            ("text", _) => {
                for line in block[3].lines() {
                    let pattern = Regex::new(&regex::escape(line).replace('…', ".*")).unwrap();
                    assert!(pattern.is_match(&printed), "no {line:?} in:\n{printed}");
                }
            }
            _ => {}
        }
    }
    assert_eq!(failures, 1);
    assert_eq!(project.read("junit.xml").matches("<testcase ").count(), 2);
    assert!(project.read("report.html").contains("<svg"));
    assert!(project.read("gate.md").contains("loss"));
}
