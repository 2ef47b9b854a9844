//! A whole picture as one SVG element: its title, legend, panels and notes.

use unicode_width::UnicodeWidthChar;

use crate::report::table::{markup, printable};

pub const STYLE: &str = include_str!("figure.css");
/// As many as the style sheet has.
pub const COLOURS: usize = 8;
/// The first is solid.
pub const DASHES: usize = 4;
pub const STROKES: usize = DASHES * COLOURS;
pub const PANEL_WIDTH: f64 = 520.0;
pub const MOST_PANELS: usize = 48;
const LINE_HEIGHT: f64 = 17.0;
const MARGIN: f64 = 8.0;

#[derive(Default)]
pub struct Figure {
    pub title: String,
    pub subtitle: String,
    /// The label of each series.
    pub legend: Vec<String>,
    /// The title of each panel. A lone panel needs none.
    pub facets: Vec<String>,
    /// What it leaves out, or shows unasked.
    pub notes: Vec<String>,
    pub drawing: Drawing,
}

#[derive(Default)]
pub struct Drawing {
    pub class: &'static str,
    /// For a screen reader.
    pub description: String,
    /// The shapes of each, and their height.
    pub panels: Vec<(String, f64)>,
}

impl Figure {
    /// For the page, which has the style sheet.
    pub fn html(&self) -> String {
        let class = if self.drawing.panels.len() > 1 { r#" class="wide""# } else { "" };
        format!("<figure{class}>{}</figure>\n", self.svg(""))
    }

    pub fn file(&self) -> String {
        let paper = r##"<rect width="100%" height="100%" fill="#fff"/>"##;
        self.svg(&format!("<style>\n{STYLE}</style>{paper}")) + "\n"
    }

    pub fn note_limit(&mut self, most: usize, count: usize, things: &str) {
        let note = || format!("Only the first {most} of {count} {things} are drawn.");
        self.notes.extend((count > most).then(note));
    }

    fn svg(&self, first: &str) -> String {
        let Drawing { class, description, panels } = &self.drawing;
        let columns = panels.len().clamp(1, 2);
        let mut page = Page { svg: String::new(), width: PANEL_WIDTH * columns as f64, y: 2.0 };
        page.paragraph("title", &self.title);
        page.paragraph("remark", &self.subtitle);
        page.legend(if panels.is_empty() { &[] } else { &self.legend });
        for (row, panels) in panels.chunks(columns).enumerate() {
            page.row(panels, self.facets.get(row * columns..).unwrap_or_default());
        }
        self.notes.iter().for_each(|note| page.paragraph("remark", note));
        let (width, height) = (page.width, (page.y + MARGIN).ceil());
        format!(
            "<svg class=\"{class}\" xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"{}\">{first}\n{}</svg>",
            markup(description),
            page.svg
        )
    }
}

/// It is filled from the top, and has come as far as `y`.
struct Page {
    svg: String,
    width: f64,
    y: f64,
}

impl Page {
    fn paragraph(&mut self, class: &str, words: &str) {
        let room = self.width - 2.0 * MARGIN;
        let mut lines = Vec::<String>::new();
        for word in words.split_whitespace() {
            match lines.last_mut() {
                Some(line) if width(line) + width(word) < room => *line += &format!(" {word}"),
                _ => lines.push(shortened(word, room)),
            }
        }
        for line in lines {
            self.y += LINE_HEIGHT;
            self.svg += &text(class, MARGIN, self.y, &line);
        }
    }

    fn legend(&mut self, labels: &[String]) {
        let mut x = f64::INFINITY;
        for (series, label) in labels.iter().enumerate().take(STROKES) {
            if label.is_empty() {
                continue;
            }
            let label = shortened(label, self.width - 50.0);
            if x + 30.0 + width(&label) > self.width {
                (x, self.y) = (MARGIN, self.y + LINE_HEIGHT);
            }
            let (class, y) = (stroke(series), self.y - 2.0);
            self.svg += &format!(r#"<path class="key {class}" d="M{x:.1} {y}h24"/>"#);
            self.svg += &text("label", x + 30.0, y + 4.0, &label);
            x += 46.0 + width(&label);
        }
        self.y += 10.0;
    }

    fn row(&mut self, panels: &[(String, f64)], titles: &[String]) {
        if titles.iter().any(|title| !title.is_empty()) {
            self.y += LINE_HEIGHT + MARGIN;
        }
        for (column, (shapes, _)) in panels.iter().enumerate() {
            let title = titles.get(column).filter(|title| !title.is_empty());
            let title = title.map(|it| shortened(it, PANEL_WIDTH - 90.0));
            let title = title.map(|it| text("title middle", PANEL_WIDTH / 2.0 + 24.0, -3.0, &it));
            self.svg += &format!(
                "<g transform=\"translate({} {:.1})\">{}{shapes}</g>\n",
                PANEL_WIDTH * column as f64,
                self.y,
                title.unwrap_or_default()
            );
        }
        self.y += panels.iter().map(|(_, height)| *height).fold(0.0, f64::max);
    }
}

/// The classes that give a series its colour and dashes.
pub fn stroke(series: usize) -> String {
    match series {
        ..STROKES => format!("c{} d{}", series % COLOURS, series / COLOURS),
        _ => "other".to_owned(),
    }
}

pub fn text(class: &str, x: f64, y: f64, words: &str) -> String {
    format!(r#"<text class="{class}" x="{x:.1}" y="{y:.1}">{}</text>"#, markup(words))
}

/// A generous guess, as the reader's font is not known.
pub fn width(text: &str) -> f64 {
    let of = |character: char| match character {
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 11.2,
        _ if " .,:;'!|()[]-fijlrtI".contains(character) => 4.2,
        _ if character.is_uppercase() => 8.4,
        _ => 7.2 * character.width().unwrap_or(0) as f64,
    };
    printable(text).chars().map(of).sum()
}

/// Names differ at either end more often than in the middle.
pub fn shortened(label: &str, room: f64) -> String {
    let mut characters = Vec::from_iter(label.chars());
    let kept = (characters.len() as f64 * room / width(label).max(room)) as usize;
    if kept + 1 < characters.len() {
        characters.splice(kept / 3..characters.len() - kept * 2 / 3, ['…']);
    }
    String::from_iter(characters)
}
