//! Stored runs: reports, comparison and history.

mod browser;
mod compare;
mod format_1;
mod formats;
mod page;
mod paper;
mod plots;
mod several;
mod source;
mod stored;
mod terminal;
mod text;
mod tidy;

use std::collections::HashMap;

use quick_xml::events::Event;

use crate::project::Project;

const FORMATS: [&str; 7] = ["table", "json", "markdown", "csv", "junit", "latex", "html"];

/// Prints the file `speed` as a performance metric.
fn benchmark(rest: &str) -> Project {
    let metric = "metrics.speed = { regex = '{{ number }}', unit = 'MB/s', better = 'higher' }";
    Project::running("cat speed", &format!("{metric}\n{rest}"))
}

impl Project {
    /// Runs a `benchmark` at this speed, and gives the run's id.
    fn run_at(&self, speed: &str, arguments: &str) -> String {
        self.write("speed", speed);
        let report = self.xrun(&format!("m.toml --machine lab --format json {arguments}")).json();
        report["run"].as_str().unwrap().to_owned()
    }

    /// Of the latest run.
    fn report_as(&self, format: &str) -> String {
        self.xrun(&format!("report --format {format}")).exits(0).stdout
    }
}

fn csv_rows(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

struct Element {
    name: String,
    attributes: HashMap<String, String>,
    text: String,
}

/// Every element, in order. The XML must be well formed.
fn elements(xml: &str) -> Vec<Element> {
    let (mut reader, mut elements) = (quick_xml::Reader::from_str(xml), Vec::new());
    let utf8 = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
    loop {
        let text = match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                let attributes = tag.attributes().map(Result::unwrap).map(|attribute| {
                    (utf8(attribute.key.0), attribute.unescape_value().unwrap().into_owned())
                });
                let (name, attributes) = (utf8(tag.name().0), attributes.collect());
                elements.push(Element { name, attributes, text: String::new() });
                continue;
            }
            Event::Text(text) => utf8(&text),
            Event::GeneralRef(name) => format!("&{};", utf8(&name)),
            Event::Eof => return elements,
            _ => continue,
        };
        if let Some(element) = elements.last_mut() {
            element.text += &quick_xml::escape::unescape(&text).unwrap();
        }
    }
}
