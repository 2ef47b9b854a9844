use xrun_data::npy::{Kind, Reader, Writer};
use xrun_testing::Folder;

use crate::arrays::npy;

fn open(bytes: &[u8]) -> Result<Reader, String> {
    Reader::open(&Folder::empty().write("x.npy", bytes).path("x.npy")).map_err(|it| it.to_string())
}

#[test]
fn any_rows_of_what_was_written_are_read_back() {
    let (folder, mut random) = (Folder::empty(), fastrand::Rng::with_seed(1));
    let path = folder.path("x.npy");
    for round in 0..60 {
        let (kind, bound) = [(Kind::Bool, 2), (Kind::Integer, 999), (Kind::Float, 999)][round % 3];
        let shape: Vec<_> = (0..random.usize(0..5)).map(|_| random.usize(1..6)).collect();
        let (count, rows) = (shape.iter().product::<usize>(), *shape.first().unwrap_or(&1));
        let values: Vec<_> = (0..count + 3).map(|_| random.u16(..bound).into()).collect();
        let mut writer = Writer::create(&path, kind, &shape).unwrap();
        values.chunks(random.usize(1..9)).for_each(|part| writer.append(part).unwrap());
        writer.finish().unwrap();

        let reader = Reader::open(&path).unwrap();
        assert_eq!((reader.shape(), reader.kind()), (&shape[..], kind));
        let chosen: Vec<_> = (0..7).map(|_| random.usize(..rows)).collect();
        let row = |&row: &usize| values.chunks(count / rows).nth(row).unwrap();
        let expected: Vec<f32> = chosen.iter().flat_map(row).copied().collect();
        assert_eq!(reader.floats(&chosen).unwrap(), expected);
        let whole = (kind != Kind::Float).then(|| expected.iter().map(|&it| it as i64).collect());
        assert_eq!(reader.integers(&chosen).ok(), whole);
    }
}

#[test]
fn integers_keep_every_bit_and_floats_may_be_big_endian() {
    let one = |descr, bytes: &[u8]| open(&npy(descr, "False", "(1,)", bytes)).unwrap();
    let large = (1_i64 << 53) + 1;
    assert_eq!(one("'>i8'", &large.to_be_bytes()).integers(&[0]).unwrap(), [large]);
    assert_eq!(one("'<u8'", &[0xff; 8]).integers(&[0]).unwrap(), [i64::MAX]);
    assert_eq!(one("'>f4'", &0.3_f32.to_be_bytes()).floats(&[0]).unwrap(), [0.3]);
}

#[test]
fn fortran_order_is_refused_where_it_differs_from_c_order() {
    assert!(open(&npy("'|u1'", "True", "(6, 1)", &[0; 6])).is_ok());
    let error = open(&npy("'|u1'", "True", "(3, 2)", &[0; 6])).err().unwrap();
    assert!(error.ends_with("save numpy.ascontiguousarray(array)"), "{error}");
}

#[test]
fn a_writer_spares_other_files_and_leaves_nothing_unless_it_finishes() {
    let folder = Folder::empty();
    let create = |name| Writer::create(&folder.path(name), Kind::Float, &[2]);
    folder.write("notes", "mine");
    assert!(create("notes").is_err() && create("").is_err() && create("no/x.npy").is_err());
    let mut writer = create("x.npy").unwrap();
    writer.append(&[1.0]).unwrap();
    assert!(writer.finish().is_err());
    assert_eq!(std::fs::read_dir(folder.root()).unwrap().count(), 1);
}
