//! The key `csv`.

use super::{failure, measuring, points, value};

const BY_STEP: &str = "csv = 'loss'\nby = 'step'";

#[test]
fn a_column_is_read_by_its_header_and_empty_cells_are_no_match() {
    for output in [
        "step,loss,note\n1,0.5,\n2,,a\n3,0.25,\"b,\nc\"\n",
        "\u{feff}\"step\";\"loss\"\r\n1;0.5\r\n;\r\n3;0.25\r\n",
        "sep=;\nloss;\n\nstep;loss\r1;0.5\r3;0.25",
        "starting, please wait\n step ,  loss \n 1 ,  \"0.5\"\nloss,step\n0.25,3\n# a, b\nall done\n",
        "# step\tloss\n1\t0.5\n2\n3\t0.25\n",
    ] {
        assert_eq!(points(&measuring(output, BY_STEP)), "[step=1] 0.5; [step=3] 0.25", "{output}");
    }
    assert_eq!(value("loss,n\n\"1,234.5\",2\n", "csv = 'loss'"), 1234.5);
    assert_eq!(value("loss\n0,5\n", "csv = 'loss'\ndecimal = ','"), 0.5);
    assert_eq!(value("set,loss\nval,1\ntrain,2", "csv = 'loss'\nwhere = \"set == 'val'\""), 1.0);
}

#[test]
fn every_dialect_gives_the_same_values() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..40 {
        let delimiter = random.choice([",", ";", "\t", "|"]).unwrap();
        let (end, mark) =
            (random.choice(["\n", "\r\n"]).unwrap(), random.choice([".", ","]).unwrap());
        let pad =
            if delimiter == "," && mark == "," { "" } else { random.choice(["", " "]).unwrap() };
        let quote = if delimiter == mark || random.bool() { "\"" } else { "" };
        let row = |cells: [&str; 3]| {
            cells.map(|it| format!("{pad}{quote}{it}{quote}")).join(delimiter) + end
        };
        let mut text = random.choice(["", "\u{feff}"]).unwrap().to_owned();
        text.extend(random.bool().then(|| row(["Results", "", ""])));
        text += &row(["step", "loss", "note"]);
        let losses = [(); 3].map(|()| f64::from(random.i32(-99_999..99_999)) / 100.0);
        for (step, loss) in losses.iter().enumerate() {
            text += &row([&step.to_string(), &loss.to_string().replace('.', mark), "é"]);
        }
        let expected = [0, 1, 2].map(|step| format!("[step={step}] {}", losses[step])).join("; ");
        assert_eq!(
            points(&measuring(&text, &format!("{BY_STEP}\ndecimal = '{mark}'"))),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_unit_comes_from_a_column_from_the_cell_or_from_the_header() {
    for (output, metric, expected) in [
        ("t,u\n5,us", "csv = 't'\nunit_from = 'u'\nunit = 'ns'", 5000.0),
        ("index, power [W]\n0, 70.5 W", "csv = 'power [W]'", 70.5),
        ("index, used [MiB]\n0, 512", "csv = 'used [MiB]'\nunit = 'GiB'", 0.5),
        ("n,time (best)\n1,300 ms\n2,5", "csv = 'time (best)'\nunit = 's'\ntake = 'sum'", 5.3),
    ] {
        assert_eq!(value(output, metric), expected, "{output}");
    }
}

#[test]
fn a_table_that_cannot_be_read_names_the_cause() {
    for (output, message) in [
        ("Results\nstep;Loss\n1;2", "stdout has no column 'loss'; its headers are 'step', 'Loss'"),
        ("epoch,loss\n1,2", "no column 'step'; its headers are 'epoch', 'loss'"),
        ("step loss\n1 2", "for others, use `regex`"),
        ("step,loss,loss\n1,2,3", "two columns called 'loss'"),
        ("step;loss\n1;0,5", r#"set decimal = ",""#),
        ("step,loss\n1,0,5", "more cells than headers in row 2 of stdout: 1,0,5"),
        ("step,loss\n1,4.8k", "'4.8k' is not a plain number"),
        ("step,loss\n1,2\n2,#DIV/0!", "'#DIV/0!' is not a number, in row 3"),
        ("step,loss\n1,2\n2,nan", "NaN is not finite"),
        ("step,loss,acc\n1,0.5,1\n2,0.", "the table breaks off in row 3"),
        ("step,loss,note\n1,2,\"a\n2,3,b", "a quote in row 2 of stdout is never closed"),
        ("step,loss\n1,\n", "the column 'loss' has no value"),
    ] {
        failure(output, BY_STEP).reports(message);
    }
    failure("step,loss\n1,2\nTotal,2", "csv = 'loss'").reports("a row sums up the others");
    let utf16 = Vec::from_iter("\u{feff}step,loss\n1,2".encode_utf16().flat_map(u16::to_le_bytes));
    measuring(utf16, BY_STEP).run().fails_with("stdout is in UTF-16");
}
