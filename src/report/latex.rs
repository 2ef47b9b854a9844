//! The tables for a paper, as a file to `\input`.

use regex::regex;

use super::table::{Align, Cell, Column, Table, printable};
use super::{layout, summary};
use crate::record::RunRecord;

/// Characters that pdfLaTeX has only in mathematics, each followed by its spelling there.
const SYMBOLS: &str = r"±\pm ×\times −- ·\cdot ≤\leq ≥\geq ≠\neq ≈\approx ∼\sim ∞\infty √\surd ✓\surd
    ↑\uparrow ↓\downarrow →\rightarrow ←\leftarrow ↔\leftrightarrow ⇒\Rightarrow ℓ\ell µ\mu
    ≪\ll ≫\gg ∝\propto ∈\in ∂\partial ∇\nabla ∑\Sigma ∆\Delta ⊕\oplus ⊗\otimes ⋅\cdot ∗\ast ★\star ✗\times
    α\alpha β\beta γ\gamma δ\delta ε\varepsilon ϵ\epsilon ζ\zeta η\eta θ\theta ι\iota κ\kappa λ\lambda
    μ\mu ν\nu ξ\xi π\pi ρ\rho σ\sigma τ\tau υ\upsilon φ\varphi ϕ\phi χ\chi ψ\psi ω\omega
    οo ς\varsigma ϑ\vartheta Α\mathrm{A} Β\mathrm{B} Ε\mathrm{E} Ζ\mathrm{Z} Η\mathrm{H} Ι\mathrm{I} Κ\mathrm{K}
    Μ\mathrm{M} Ν\mathrm{N} Ο\mathrm{O} Ρ\mathrm{P} Τ\mathrm{T} Υ\Upsilon Χ\mathrm{X}
    Γ\Gamma Δ\Delta Θ\Theta Λ\Lambda Ξ\Xi Π\Pi Σ\Sigma Φ\Phi Ψ\Psi Ω\Omega
    ₀{}_0 ₁{}_1 ₂{}_2 ₃{}_3 ₄{}_4 ₅{}_5 ₆{}_6 ₇{}_7 ₈{}_8 ₉{}_9
    ⁰{}^0 ¹{}^1 ²{}^2 ³{}^3 ⁴{}^4 ⁵{}^5 ⁶{}^6 ⁷{}^7 ⁸{}^8 ⁹{}^9 ⁻{}^- ⁺{}^+ ′{}^\prime";

pub fn render(run: &RunRecord) -> String {
    let mut preface = vec![
        r"Needs \usepackage{booktabs}.".to_owned(),
        format!("Run {}: {}", run.header.run, summary::closing_line(run)),
    ];
    let facts = summary::facts(&run.header).into_iter();
    preface.extend(facts.map(|(name, value)| format!("{name}: {value}")));
    preface.push(run.header.command.clone());
    // TeX reads ^^M as the end of a line.
    let comment = |line: &String| format!("% {}\n", printable(line).replace("^^", "^ ^ "));

    let mut sections = vec![preface.iter().map(comment).collect()];
    sections.extend(layout::tables(&run.cases).into_iter().map(table));
    let failures = run.cases.iter().filter(|case| case.verdict.status.is_failure()).map(|case| {
        let reasons =
            Vec::from_iter(case.verdict.reasons.iter().filter_map(|reason| reason.lines().next()));
        format!("{} {}: {}", case.planned.name, case.verdict.status, reasons.join("; "))
    });
    let items = Vec::from_iter(
        failures.chain(summary::lost_baselines(&run.header)).chain(summary::remarks(&run.cases)),
    );
    let mut specs = run.cases.iter().filter_map(|case| case.planned.table.as_ref());
    if !items.is_empty() && specs.any(|spec| !spec.style.is_plain()) {
        // They are for the author, and not for the paper's readers.
        sections.push(items.iter().map(comment).collect());
    } else if !items.is_empty() {
        let items = String::from_iter(items.iter().map(|it| format!("  \\item {}\n", escape(it))));
        sections.push(format!("\\begin{{itemize}}\n{items}\\end{{itemize}}\n"));
    }
    sections.join("\n")
}

fn table(mut table: Table) -> String {
    table.columns.retain(|column| !column.is_aside);
    let row = |cells: Vec<String>| format!("    {} \\\\\n", cells.join(" & "));
    let align = |column: &Column| if column.align == Align::Right { 'r' } else { 'l' };
    let mut text = "\\begin{table}[htbp]\n  \\centering\n  \\small\n".to_owned();
    if !table.title.is_empty() {
        // The standard classes expect a caption below, and leave no room after it.
        text += "  \\setlength{\\belowcaptionskip}{4pt}\n";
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
    let write = |text: &str| match text {
        "-" => "--".to_owned(),
        _ if column.align == Align::Right => {
            // Without a point or a sign, it may be a param that is a hash.
            let powers = regex!(r"(\.\d+)e(\d+)|(\d)e\$(-)\$(\d+)");
            let text = escape(&text.replace('-', "−"));
            powers.replace_all(&text, r"${1}${3}$$\times10^{${2}${4}${5}}$$").into_owned()
        }
        _ => escape(text),
    };
    cell.written(write, [r"\textbf{", "}"])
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
            '\u{fffd}' => escaped.push('?'),
            _ => match symbol(character) {
                Some(symbol) => escaped += &format!("${symbol}$"),
                None => escaped.push(character),
            },
        }
    }
    escaped
}

fn symbol(character: char) -> Option<&'static str> {
    let symbols = (!character.is_ascii()).then(|| SYMBOLS.split_whitespace());
    symbols?.find_map(|symbol| symbol.strip_prefix(character))
}
