//! The links between the pages of the manual.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// A heading's anchor, as GitHub makes it.
fn anchor(line: &str) -> Option<String> {
    let heading = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
    let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    Some(kept.collect::<String>().replace(' ', "-"))
}

#[test]
fn the_readme_leads_to_every_page_and_no_link_is_dead() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize().unwrap();
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let mut unread = vec![root.join("README.md")];
    let mut reached = BTreeSet::from_iter(unread.clone());
    while let Some(page) = unread.pop() {
        for found in link.captures_iter(&prose(&page)) {
            let dead = format!("{} has a dead link: {}", page.display(), &found[0]);
            let target = match &found[1] {
                "" => page.clone(),
                path => page.parent().unwrap().join(path).canonicalize().expect(&dead),
            };
            if let Some(wanted) = found.get(2) {
                let is_there =
                    prose(&target).lines().filter_map(anchor).any(|it| it == wanted.as_str());
                assert!(is_there, "{dead}");
            }
            if target.extension().is_some_and(|it| it == "md") && reached.insert(target.clone()) {
                unread.push(target);
            }
        }
    }
    for folder in ["docs", "docs/suites"] {
        for page in fs::read_dir(root.join(folder)).unwrap().map(|entry| entry.unwrap().path()) {
            let is_page = page.extension().is_some_and(|it| it == "md");
            assert!(!is_page || reached.contains(&page), "nothing leads to {}", page.display());
        }
    }
}
