//! Generated requests, against a spy in place of every library function.

use std::cell::RefCell;
use std::ffi::c_void;

use fastrand::Rng;

use super::{Argument, Passing, Row, public_rows};
use crate::call::Call;
use crate::kinds::{OBJECTS, Object};
use crate::server::libraries::Libraries;
use crate::server::session::Session;
use crate::wire::{FIRST_HANDLE, FRESH, Put, scalar};

/// An address on the server's host, as far as the server can know.
const STRAY: u64 = 0x5eed_0000_0000;
const DEVICE_MEMORY: u64 = 0x7000_0000;
/// The library's handle for an object is this plus the object's kind.
const OWN: u64 = 0x0b1e_c700;

thread_local! {
    /// The integers and pointers that each call of the spy was given.
    static SEEN: RefCell<Vec<[u64; 32]>> = const { RefCell::new(Vec::new()) };
}

macro_rules! spy {
    ($($word:ident)*) => {
        /// It looks at more arguments than most callers pass, which are then their other words.
        extern "C" fn spy($($word: u64),*) -> usize {
            SEEN.with_borrow_mut(|seen| seen.push([$($word),*]));
            0
        }
    };
}

spy!(a b c d e f g h i j k l m n o p q r s t u v w x y z aa ab ac ad ae af);

fn handle_of(object: Object) -> u64 {
    FIRST_HANDLE + 16 * object as u64
}

/// One with an object of each kind, and a little memory.
fn session() -> Session {
    let mut session = Session::new(Libraries::all_at(spy as *const c_void));
    OBJECTS.iter().for_each(|&it| session.insert(handle_of(it), it, OWN + it as u64));
    session.memory.insert(DEVICE_MEMORY, 2, ());
    SEEN.take();
    session
}

/// The object in a kind such as `Ref<Stream>`.
fn object_in(kind: &str) -> Option<Object> {
    let name = match kind {
        "Kernel" => "Function",
        "Filled" => "Tensor",
        kind => kind.split_once('<')?.1.trim_end_matches('>'),
    };
    OBJECTS.iter().copied().find(|object| format!("{object:?}") == name)
}

/// A request that is mostly right, and the length of each argument that is a list.
fn generate(row: &Row, random: &mut Rng) -> (Vec<u8>, Vec<Option<u64>>) {
    let (mut subject, mut bytes, mut lengths) = (0, Vec::new(), Vec::new());
    let usual = random.u64(1..3);
    for Argument { kind, length, passing, .. } in &row.arguments {
        let mut mostly = |right: u64, wrong: &[u64]| match random.u8(..12) {
            0 => *random.choice(wrong).unwrap(),
            _ => right,
        };
        let number = mostly(usual - u64::from(length.contains("saturating_sub")), &[0, 3]);
        let address = mostly(DEVICE_MEMORY, &[STRAY, DEVICE_MEMORY + 3]);
        let others = [STRAY, FRESH, handle_of(Object::Module), handle_of(Object::Event)];
        let handle = mostly(object_in(kind).map_or(0, handle_of), &others);
        let size = match *passing {
            Passing::Integer(size) | Passing::Float(size) | Passing::Pointer(size) => size,
        };
        match kind.split('<').next().unwrap() {
            "OnDevice" | "Null" | "Found" => {}
            "New" => subject = mostly(FIRST_HANDLE + 4096, &others),
            "This" | "Old" => subject = handle,
            "Ref" | "Filled" => _ = bytes.put(handle),
            "Kernel" => _ = bytes.put([handle, STRAY]),
            "Address" => _ = bytes.put(STRAY),
            "Sum" | "Freed" => _ = bytes.put(address),
            "Span" => _ = bytes.put([address, number]),
            "Allocated" | "OutList" => _ = bytes.put(number),
            "Text" => _ = bytes.put_list(b"text"),
            "Out" => _ = bytes.put(1_u8),
            "InOut" => _ = bytes.put(1_u8).put(number as u32),
            "In" => bytes.put(1_u8).extend(vec![7; size]),
            "List" => bytes.put(number as u32).extend(vec![7; number as usize * size]),
            "Alpha" | "Beta" if usual == 1 => _ = bytes.put(scalar::VALUE).put([STRAY; 2]),
            "Alpha" | "Beta" => _ = bytes.put(scalar::ADDRESS).put(address),
            _ => bytes.extend(&number.to_le_bytes()[..size]),
        }
        lengths.push((!length.is_empty()).then_some(number));
    }
    let mut frame = Vec::new();
    frame.put(row.call as u16).put(1_u8).put(subject).extend(bytes);
    (frame, lengths)
}

/// What the row's function was given for each argument but the floats, if it was called.
fn arguments_seen<'a>(row: &'a Row, frame: &[u8]) -> Option<Vec<(&'a Argument, u64)>> {
    let mut session = session();
    let outcome = session.handle(frame);
    let status = outcome.map(|_| session.replies().last().unwrap()[..5].to_vec());
    let words = SEEN.take().pop().filter(|_| status.is_ok_and(|it| it == [0; 5]))?;
    let integers = row.arguments.iter().filter(|it| !matches!(it.passing, Passing::Float(_)));
    let narrow = |(argument, word): (&'a Argument, u64)| match argument.passing {
        Passing::Integer(4) => (argument, word & 0xffff_ffff),
        _ => (argument, word),
    };
    Some(integers.zip(words).map(narrow).collect())
}

#[test]
fn a_library_gets_only_its_own_handles_and_lists_as_long_as_it_is_told() {
    let (mut random, mut refused) = (Rng::with_seed(1), 0);
    for row in public_rows() {
        let (call, mut made) = (row.call, 0);
        for _ in 0..300 {
            let (frame, lengths) = generate(&row, &mut random);
            let Some(seen) = arguments_seen(&row, &frame) else {
                refused += 1;
                continue;
            };
            made += 1;
            for &(Argument { name, kind, .. }, word) in &seen {
                assert!(word != STRAY || kind == "Address", "{call:?} got a stray {name}");
                assert!(word != DEVICE_MEMORY + 3, "{call:?} got {name} past an allocation");
                if ["Ref<", "This<", "Old<", "Kernel"].iter().any(|it| kind.starts_with(it)) {
                    let object = object_in(kind).unwrap();
                    let is_default = object == Object::Stream && word == FRESH;
                    assert!(word == OWN + object as u64 || is_default, "{call:?}: {name} {word:x}");
                }
            }
            for (list, length) in row.arguments.iter().zip(lengths) {
                let told = seen.iter().find(|(argument, _)| argument.name == list.length);
                assert!(
                    told.is_none_or(|&(_, told)| Some(told) == length),
                    "{call:?}: {}",
                    list.name
                );
            }
        }
        assert!(made > 30, "{call:?} was made only {made} times");
    }
    assert!(refused > 3000, "{refused}");
}

#[test]
fn a_request_that_is_cut_short_or_too_long_is_never_made() {
    let mut random = Rng::with_seed(2);
    for row in public_rows() {
        let mut frames = std::iter::repeat_with(|| generate(&row, &mut random).0).take(100);
        let frame = frames.find(|frame| arguments_seen(&row, frame).is_some()).unwrap();
        let longer = [&frame[..], &[0]].concat();
        for wrong in (0..frame.len()).map(|end| &frame[..end]).chain([&longer[..]]) {
            assert!(session().handle(wrong).is_err(), "{:?} with {} bytes", row.call, wrong.len());
        }
    }
}

#[test]
fn no_sequence_of_requests_panics_or_passes_on_a_stray_pointer() {
    let mut random = Rng::with_seed(3);
    let messages = &Call::ALL[Call::ChooseRelease as usize..];
    let mut words = vec![STRAY, DEVICE_MEMORY, 0, 0, 1, u64::MAX, FIRST_HANDLE + 4096];
    words.extend([Object::Backend, Object::Dnn, Object::Module, Object::Stream].map(handle_of));
    let mut made = 0;
    for _ in 0..20_000 {
        let mut session = session();
        for _ in 0..8 {
            let (call, mut frame) = (*random.choice(messages).unwrap(), Vec::new());
            frame.put(call as u16).put(1_u8).put(*random.choice(&words).unwrap());
            for _ in 0..random.usize(..6) {
                match random.u8(..4) {
                    0 => frame.put(random.u8(..2)),
                    1 => frame.put(*random.choice(&[0, 0, 1, 3, 6, 15, u32::MAX]).unwrap()),
                    _ => frame.put(*random.choice(&words).unwrap()),
                };
            }
            if session.handle(&frame).is_ok() {
                session.replies().for_each(drop);
            }
            for seen in SEEN.take() {
                made += 1;
                assert!(call as u16 <= Call::Execute as u16, "{call:?} is private");
                assert!(call == Call::Explain || seen[0] != STRAY, "{call:?}");
            }
        }
    }
    assert!(made > 100, "{made}");
}

#[test]
fn a_plans_tensor_is_on_the_device_or_is_sent_by_value() {
    let is_run = |tensor: &[u8]| {
        let mut frame = Vec::new();
        frame.put(Call::Execute as u16).put(1_u8).put(handle_of(Object::Backend));
        frame.put([handle_of(Object::Dnn), 0]).put_list(&[1_i64]).extend(tensor);
        session().handle(&frame).unwrap();
        !SEEN.take().is_empty()
    };
    assert!(is_run(Vec::new().put(scalar::ADDRESS).put(DEVICE_MEMORY)));
    assert!(is_run(Vec::new().put(scalar::VALUE).put([STRAY; 2])));
    assert!(!is_run(Vec::new().put(scalar::ADDRESS).put(STRAY)));
}

#[test]
fn a_copy_stays_within_one_allocation() {
    for (offset, size) in (0..4).flat_map(|offset| (1..4).map(move |size| (offset, size))) {
        for (call, tail) in [(Call::Upload, &[0; 4][..size]), (Call::Download, &size.to_ne_bytes())]
        {
            let mut frame = Vec::new();
            frame.put(call as u16).put(1_u8).put([0, DEVICE_MEMORY + offset, 0]).extend(tail);
            session().handle(&frame).unwrap();
            assert_eq!(SEEN.take().is_empty(), offset as usize + size > 2, "{offset}, {size}");
        }
    }
}
