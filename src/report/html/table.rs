//! A table, which the page's script can sort and filter.

use super::axis::extent;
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
    let rooms = Vec::from_iter(table.columns.iter().map(spread_room));
    for cells in table.rows() {
        let cells = cells.zip(&rooms).map(|((column, it), room)| {
            // The text may be rounded.
            let value = it.number.map(|it| format!(" data-value=\"{it:?}\"")).unwrap_or_default();
            format!("<td{value} class=\"{}\">{}</td>", side(column), cell(&it, room))
        });
        html += &format!("<tr>{}</tr>\n", String::from_iter(cells));
    }
    html + "</table></div>\n" + &String::from_iter(table.notes.iter().map(|text| note(text)))
}

/// An attribute that keeps a column's values in line, if its spreads are of unequal length.
fn spread_room(column: &Column) -> String {
    let lengths = column.cells.iter().flatten().map(|cell| cell.spread.chars().count());
    let (shortest, longest) = extent(lengths.filter(|length| *length > 0).map(|it| it as f64));
    if longest > shortest + 1.0 {
        format!(" style=\"min-width: {longest}ch\"")
    } else {
        String::new()
    }
}

fn cell(cell: &Cell, room: &str) -> String {
    let text = match cell.tone {
        Tone::Plain if cell.is_best => format!("<b>{}</b>", markup(&cell.text)),
        Tone::Plain => markup(&cell.text),
        Tone::Good => format!("<b class=\"good\">{}</b>", markup(&cell.text)),
        Tone::Bad => format!("<b class=\"bad\">{}</b>", markup(&cell.text)),
    };
    let spread = markup(&cell.spread);
    if spread.is_empty() { text } else { format!("{text} <small{room}>{spread}</small>") }
}
