//! `read_csv`.

use serde_json::json;

use super::{assert_reruns, echoing};
use crate::project::Project;

fn reading(text: impl AsRef<[u8]>) -> Project {
    echoing("", "sweep.row = \"read_csv('grid.csv')\"").and("grid.csv", text)
}

#[test]
fn each_row_is_a_table_however_the_file_was_saved() {
    let wanted = [
        json!({ "row": { "net": "a, b", "rate": 0.5, "n": 8, "bn": true } }),
        json!({ "row": { "net": "007", "rate": 0.001, "n": "", "bn": false } }),
    ];
    for text in [
        "net,rate,n,bn\n\"a, b\",0.5,8,true\n007,0.001,,false",
        "\u{feff}net,rate,n,bn,\r\n\"a, b\",0.50,8,TRUE,\r\n007,1.00E-03,,FALSE,\r\n,,,,\r\n",
        "sep=;\nnet;rate;n;bn\na, b;0,5;8;TRUE\n\n007;0,001;;FALSE\n",
        "# a grid\nnet\trate\tn\tbn\na, b\t.5\t 8\ttrue\n007\t1e-3\t\tfalse\n",
        ",net,rate,n,bn\n0,\"a, b\",0.5,8.0,True\n1,007,0.001,,False\n",
    ] {
        assert_eq!(reading(text).each("m.toml", "params"), wanted, "{text}");
    }
}

#[test]
fn a_cell_is_never_a_template() {
    let project = reading("the text\n{{ 1 + 1 }}\nit's $HOME\n");
    assert_eq!(project.each("m.toml", "params")[0]["row"]["the text"], "{{ 1 + 1 }}");
    assert_reruns(&project, "");
}

#[test]
fn a_bad_file_is_refused() {
    for (text, error) in [
        (&b"a,b\n"[..], "grid.csv needs a row of headers, and rows below it"),
        (b"a,a\n1,2\n", "two columns called 'a'"),
        (b"a,b\n1,2\n3\n", "row 3 of grid.csv has fewer cells"),
        (b"a,b\n1,0,5\n", "row 2 of grid.csv has a cell with no header"),
        (b"a,b\n1,\"2\n", "never closed"),
        (b"a\ncaf\xe9\n", "save it as CSV UTF-8"),
        (&[b'a'; 5 << 20], "4 MiB"),
    ] {
        reading(text).run().refuses(error).says("m.toml:1");
    }
    echoing("", "sweep.row = \"read_csv('no.csv')\"").run().refuses("there is no file no.csv");
}
