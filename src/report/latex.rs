//! The tables for a paper, as a file to `\input`.

use super::table::{Align, Cell, Column, Table, printable};
use super::{layout, summary};
use crate::record::RunRecord;

pub fn render(run: &RunRecord) -> String {
    let mut preface = vec![
        r"Needs \usepackage{booktabs}.".to_owned(),
        format!("Run {}: {}", run.header.run, summary::closing_line(&run.cases)),
    ];
    let facts = summary::facts(&run.header).into_iter();
    preface.extend(facts.map(|(name, value)| format!("{name}: {value}")));
    preface.push(run.header.command.clone());
    // TeX reads ^^M as the end of a line.
    let comment = |line: &String| format!("% {}\n", printable(line).replace("^^", "^ ^ "));

    let mut sections = vec![preface.iter().map(comment).collect()];
    sections.extend(layout::tables(&run.cases).iter().map(table));
    let failures = run.cases.iter().filter(|case| case.verdict.status.is_failure()).map(|case| {
        let reasons =
            Vec::from_iter(case.verdict.reasons.iter().filter_map(|reason| reason.lines().next()));
        format!("{} {}: {}", case.planned.name, case.verdict.status, reasons.join("; "))
    });
    let items = failures.chain(summary::remarks(&run.cases));
    let items = String::from_iter(items.map(|item| format!("  \\item {}\n", escape(&item))));
    if !items.is_empty() {
        sections.push(format!("\\begin{{itemize}}\n{items}\\end{{itemize}}\n"));
    }
    sections.join("\n")
}

fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("    {} \\\\\n", cells.join(" & "));
    let align = |column: &Column| if column.align == Align::Right { 'r' } else { 'l' };
    let mut text = "\\begin{table}[htbp]\n  \\centering\n  \\small\n".to_owned();
    if !table.title.is_empty() {
        text += &format!("  \\caption{{{}}}\n", escape(&table.title));
    }
    let aligns = String::from_iter(table.columns.iter().map(align));
    text += &format!("  \\begin{{tabular}}{{{aligns}}}\n    \\toprule\n");
    if table.has_groups() {
        let (mut headings, mut rules, mut last) = (Vec::new(), String::new(), 0);
        for group in table.groups() {
            let (first, heading) = (last + 1, escape(&group[0].group));
            last += group.len();
            if heading.is_empty() {
                headings.push(heading);
            } else {
                headings.push(format!("\\multicolumn{{{}}}{{c}}{{{heading}}}", group.len()));
                rules += &format!("\\cmidrule(lr){{{first}-{last}}}");
            }
        }
        text += &format!("{}    {rules}\n", row(headings));
    }
    text += &row(table.columns.iter().map(|column| escape(&column.heading)).collect());
    text += "    \\midrule\n";
    text.extend(table.rows().map(|cells| row(cells.map(cell).collect())));
    text += "    \\bottomrule\n  \\end{tabular}\n";
    for note in &table.notes {
        text += &format!("  \\par\\smallskip{{\\footnotesize {}}}\n", escape(note));
    }
    text + "\\end{table}\n"
}

fn cell((column, cell): (&Column, Cell)) -> String {
    match escape(&cell.whole()) {
        text if text == "-" => "--".to_owned(),
        text if column.align == Align::Right => text.replace('-', "$-$"),
        text => text,
    }
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        match character {
            '%' | '&' | '#' | '$' | '_' | '{' | '}' => escaped.extend(['\\', character]),
            // At the start of a row or an item, these would belong to the command before them.
            '[' | ']' | '*' => escaped.extend(['{', character, '}']),
            '-' if escaped.ends_with('-') => escaped += "{}-",
            '\\' => escaped += r"\textbackslash{}",
            '~' => escaped += r"\textasciitilde{}",
            '^' => escaped += r"\textasciicircum{}",
            '<' => escaped += r"\textless{}",
            '>' => escaped += r"\textgreater{}",
            '|' => escaped += r"\textbar{}",
            '±' => escaped += r"$\pm$",
            '×' => escaped += r"$\times$",
            'µ' | 'μ' => escaped += r"$\mu$",
            '\u{fffd}' => escaped.push('?'),
            _ => escaped.push(character),
        }
    }
    escaped
}
