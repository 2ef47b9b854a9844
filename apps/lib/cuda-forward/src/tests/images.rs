use crate::image;

fn length(bytes: &[u8]) -> Option<u64> {
    image::length(|offset| bytes.get(offset as usize).copied())
}

#[test]
fn an_image_is_as_long_as_its_headers_say_whatever_follows() {
    let elf = std::fs::read("/proc/self/exe").unwrap();
    let fatbin =
        [&[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0][..], &5_u64.to_le_bytes(), b"12345"].concat();
    for image in [&elf[..], &fatbin, b".version 8.0\0"] {
        assert_eq!(length(&[image, b"more\0"].concat()), Some(image.len() as u64));
        assert!(length(&image[..image.len() - 1]).is_none_or(|it| it == image.len() as u64));
    }
}

#[test]
fn no_header_overflows() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..20_000 {
        let mut bytes = random.choice([*b"\x7fELF", [0x50, 0xed, 0x55, 0xba]]).unwrap().to_vec();
        bytes.extend(std::iter::repeat_with(|| [0, 0, 0, 0, 1, 255][random.usize(..6)]).take(200));
        bytes[random.usize(4..64)..][..8].fill(*random.choice(&[0, 255]).unwrap());
        // With overflow checks on, as they are in tests, a wrong sum panics.
        let whole = length(&bytes);
        assert!(length(&bytes[..100]).is_none_or(|it| Some(it) == whole));
    }
}
