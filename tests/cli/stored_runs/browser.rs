//! The page's script, in a real browser.

use crate::project::Project;

/// It opens the report in a frame, where the report's own security policy holds, and uses it.
const DRIVER: &str = r#"<pre></pre><iframe src="report.html"></iframe><script>
onload = () => {
  const page = frames[0].document, table = page.querySelector("table"), log = [];
  const shown = () => [...table.tBodies[0].rows].filter((row) => row.offsetHeight > 0);
  const look = () => log.push(shown().map((row) => row.cells[0].textContent).join(" "));
  for (const column of [1, 1, 1, 0, 0]) {
    table.querySelectorAll("th button")[column].click();
    look();
  }
  for (const words of ["N1", "n1 -5", ""]) {
    const box = page.querySelector("input");
    box.value = words;
    box.dispatchEvent(new Event("input"));
    look();
  }
  document.querySelector("pre").textContent = log.join("\n");
};
</script>"#;

#[test]
#[ignore = "needs chromium"]
fn a_browser_sorts_numbers_as_numbers_and_filters_rows() {
    let script = "cat {{ name }}";
    let rest = "params.name = ['n2', 'lost', 'n10', 'n9', 'n1']\nmetrics.t.regex = '{{ number }}'\ntable.rows = 'name'";
    let project = Project::running(script, rest).and("driver.html", DRIVER);
    for (name, value) in [("n2", "100"), ("n10", "-5"), ("n9", "20"), ("n1", "3e-7")] {
        project.write(name, value);
    }
    project.xrun("m.toml --format html --output report.html").exits(1);
    // Chromium does not start as root with its sandbox.
    let chromium = r#"chromium $([ "$(id -u)" = 0 ] && echo --no-sandbox) --headless --disable-gpu \
        --disable-quic --no-first-run --disable-background-networking --disable-component-update \
        --disable-sync --user-data-dir="$PWD/profile" --allow-file-access-from-files \
        --dump-dom "file://$PWD/driver.html""#;
    let orders = [
        "n10 n1 n9 n2 lost",
        "n2 n9 n1 n10 lost",
        "n2 lost n10 n9 n1",
        "lost n1 n2 n9 n10",
        "n10 n9 n2 n1 lost",
        "n10 n1",
        "n10",
        "n10 n9 n2 n1 lost",
    ];
    project.shell(chromium).exits(0).reports(&format!("<pre>{}</pre>", orders.join("\n")));
}
