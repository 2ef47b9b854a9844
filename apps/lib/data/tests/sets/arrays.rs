use xrun_data::arrays::read;
use xrun_testing::Folder;

/// As `numpy.save` writes it.
pub fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

/// The array `x` from one file: in a folder if it is `x.npy`, else by itself.
fn x(name: &str, bytes: &[u8]) -> Result<(Vec<usize>, Vec<f32>), String> {
    let folder = Folder::empty();
    let path = folder.write(name, bytes).path(if name == "x.npy" { "" } else { name });
    let array = read(&path, &["x"]).map_err(|error| error.to_string())?.remove(0);
    Ok((array.shape, array.values))
}

#[test]
fn every_usual_dtype_is_read_in_either_byte_order() {
    for (descr, data, value) in [
        ("'|b1'", &[1][..], 1.0),
        ("'|u1'", &[200], 200.0),
        ("'|i1'", &[0xfe], -2.0),
        ("'<u2'", &[0, 0x80], 32768.0),
        ("'>i2'", &[0xff, 0xfd], -3.0),
        ("'<u4'", &[0, 0, 0, 0x80], 2147483648.0),
        ("'<i4'", &(-7_i32).to_le_bytes(), -7.0),
        ("'<u8'", &9_u64.to_le_bytes(), 9.0),
        ("'<i8'", &(-9_i64).to_le_bytes(), -9.0),
        ("'<f2'", &[0, 0x3e], 1.5),
        ("'>f4'", &0.25_f32.to_be_bytes(), 0.25),
        ("'<f8'", &0.1_f64.to_le_bytes(), 0.1),
    ] {
        assert_eq!(x("x.npy", &npy(descr, "False", "(1,)", data)), Ok((vec![1], vec![value])));
    }
}

#[test]
fn fortran_order_becomes_c_order() {
    // numpy.arange(12).reshape(2, 3, 2).flatten("F")
    let file = npy("'|u1'", "True", "(2, 3, 2)", &[0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]);
    assert_eq!(x("x.npy", &file), Ok((vec![2, 3, 2], (0..12_u8).map(f32::from).collect())));
}

#[test]
fn safetensors_are_read_by_name() {
    let header = r#"{"x":{"dtype":"BF16","shape":[1,2],"data_offsets":[0,4]}}"#;
    let data = [0xc0, 0x3f, 0, 0xc0];
    assert_eq!(x("set", &safetensors(header, &data)), Ok((vec![1, 2], vec![1.5, -2.0])));
    let error = x("set", &safetensors(&header.replace("\"x\"", "\"y\""), &data)).unwrap_err();
    assert!(error.ends_with("set: no array `x` among \"y\"; name them x"), "{error}");
}

#[test]
fn a_bad_file_is_named_with_a_fix() {
    let nan = [0.0, f32::NAN].map(f32::to_le_bytes).concat();
    for (name, bytes, message) in [
        ("x.npy", npy("'<f4'", "False", "(2, 1)", &nan), "x.npy: row 1 of `x` holds NaN"),
        ("x.npy", npy("'<f4'", "False", "(3,)", &nan), "8 bytes are not [3] of <f4; copy or save"),
        ("x.npy", npy("'|O'", "False", "(1,)", &nan), "the dtype is \"|O\"; save it as float32"),
        ("x.npy", npy("[('a', '<f8')]", "False", "(1,)", &nan), "the dtype is \"a record\""),
        ("x.npy", b"1,2,3".into(), "x.npy: not a whole .npy file; write it with numpy.save"),
        ("set.npz", b"PK\x03\x04".into(), "safetensors file, or a folder with x.npy"),
    ] {
        let error = x(name, &bytes).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn no_cut_or_changed_byte_causes_a_panic() {
    let (whole, mut random) =
        (npy("'<i2'", "True", "(2, 3)", &[1; 12]), fastrand::Rng::with_seed(1));
    for at in 0..whole.len() {
        assert!(x("x.npy", &whole[..at]).is_err());
        let mut changed = whole.clone();
        changed[at] = random.u8(..);
        if let Ok((shape, values)) = x("x.npy", &changed) {
            assert_eq!(shape.iter().product::<usize>(), values.len());
        }
    }
}
