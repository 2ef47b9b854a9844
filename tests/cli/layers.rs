//! The order of the runner's modules, which keeps import cycles out.

const ORDER: &str = "grouping output parallel paths plain_text manifest plan record execute measure judge \
    store revision report error options resume run cluster commands lib main";

#[test]
fn a_module_uses_only_those_before_it() {
    let order = Vec::from_iter(ORDER.split(' '));
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/src/");
    let path = regex::Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    let files = walkdir::WalkDir::new(sources).into_iter().map(|entry| entry.unwrap().into_path());
    for file in files.filter(|file| file.extension().is_some_and(|end| end == "rs")) {
        let name = &file.to_str().unwrap()[sources.len()..];
        let place = order.iter().position(|module| name.split(['/', '.']).next() == Some(module));
        let later = &order[place.unwrap_or_else(|| panic!("{name} has no place in ORDER")) + 1..];
        for found in path.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
            let mut words = found[1].split(|c: char| !c.is_alphanumeric() && c != '_');
            assert_eq!(words.find(|word| later.contains(word)), None, "used by {name}");
        }
    }
}
