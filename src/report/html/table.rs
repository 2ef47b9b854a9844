//! A table, which the page's script can sort and filter.

use super::note;
use crate::report::table::{Align, Cell, Column, Table, Tone, markup};

pub fn render(table: &Table) -> String {
    let side = |column: &Column| if column.align == Align::Right { "number" } else { "text" };
    let mut html = "<div class=\"scroll\"><table>\n<thead>".to_owned();
    if table.has_groups() {
        let heading = |group: &[Column]| match markup(&group[0].group) {
            name if name.is_empty() => "<td></td>".to_owned(),
            name => {
                format!("<th class=\"group\" colspan=\"{}\"><div>{name}</div></th>", group.len())
            }
        };
        html += &format!("<tr>{}</tr>", String::from_iter(table.groups().map(heading)));
    }
    let heading =
        |column| format!("<th class=\"{}\">{}</th>", side(column), markup(&column.heading));
    html += &format!("<tr>{}</tr></thead>\n", String::from_iter(table.columns.iter().map(heading)));
    for cells in table.rows() {
        let cells = cells.map(|(column, it)| {
            // The text may be rounded.
            let value = it.number.map(|it| format!(" data-value=\"{it:?}\"")).unwrap_or_default();
            format!("<td{value} class=\"{}\">{}</td>", side(column), cell(&it))
        });
        html += &format!("<tr>{}</tr>\n", String::from_iter(cells));
    }
    html + "</table></div>\n" + &String::from_iter(table.notes.iter().map(|text| note(text)))
}

fn cell(cell: &Cell) -> String {
    let text = match cell.tone {
        Tone::Plain if cell.is_best => format!("<b>{}</b>", markup(&cell.text)),
        Tone::Plain => markup(&cell.text),
        Tone::Good => format!("<b class=\"good\">{}</b>", markup(&cell.text)),
        Tone::Bad => format!("<b class=\"bad\">{}</b>", markup(&cell.text)),
    };
    let spread = markup(&cell.spread);
    if spread.is_empty() { text } else { format!("{text} <small>{spread}</small>") }
}
