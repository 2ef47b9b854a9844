use std::time::Duration;

use xrun_engine::kernel::{FusedEpilogue, Kernel, Operation, Recurrence};
use xrun_link::greeting::{Hello, Service, Verdict};
use xrun_link::{Emulation, Timestamp};

use super::greeting::{Facts, Opened, VERSION};
use super::{Answer, Call, Fault, PIECE_BYTES, Reply, Request, decode, encode};
use crate::tests::samples::{frame, kernels, later_kernels, mutate, session};

fn all_kernels() -> Vec<Kernel> {
    let operation = Operation::Recurrence(Recurrence { time: 1, batch: 2, cells: 3 });
    [kernels(), vec![Kernel { operation, inputs: vec![], outputs: vec![] }]].concat()
}

fn requests() -> Vec<(Request<'static>, Vec<u8>)> {
    all_kernels().iter().flat_map(session).collect()
}

fn replies() -> Vec<Reply> {
    let text = || "text".to_owned();
    vec![
        Ok(Answer::Done),
        Ok(Answer::Piece),
        Ok(Answer::Number(300)),
        Ok(Answer::Flag(true)),
        Ok(Answer::Name(text())),
        Ok(Answer::Spans(vec![Duration::new(1, 2)..Duration::new(3, 4)])),
        Err(Fault::OutOfMemory { needed: 2, free: 1 }),
        Err(Fault::Exhausted(text())),
        Err(Fault::Unavailable(text())),
        Err(Fault::Invalid(text())),
        Err(Fault::Failed(text())),
    ]
}

#[test]
fn the_encoding_changes_only_with_the_version() {
    let link = Emulation { round_trip: Duration::from_micros(20), bits_per_second: 1e11 };
    let hello = Hello(Some("token".into()), Some(link));
    let opened = Opened::Ok(Facts { name: "name".into(), overlaps_streams: true });
    let greetings = (Service::Device.magic(), hello, Verdict::Ok(Timestamp(5)), opened);
    let bytes = encode(&(greetings, PIECE_BYTES, requests(), replies()), Vec::new());
    let digests = [bytes, encode(&later_kernels(), Vec::new())].map(|bytes| {
        bytes.iter().fold(0_u64, |sum, &byte| sum.wrapping_mul(257) ^ u64::from(byte))
    });
    let fix = "raise VERSION, then put the numbers here";
    assert_eq!((VERSION, digests), (6, [7255337553890698840, 16875461963349092741]), "{fix}");
}

#[test]
fn every_message_decodes_to_itself_and_no_part_of_one_decodes() {
    for (request, _) in requests() {
        let bytes = encode(&request, Vec::new());
        assert!((0..bytes.len()).all(|cut| decode::<Request>(&bytes[..cut]).is_err()));
        assert_eq!(decode(&[&bytes[..], b"body"].concat()).unwrap(), (request, &b"body"[..]));
    }
    for reply in replies() {
        assert_eq!(decode::<Reply>(&encode(&reply, Vec::new())).unwrap().0, reply);
    }
}

#[test]
fn damaged_messages_are_refused_or_mean_no_more_than_their_bytes() {
    let mut samples: Vec<_> = requests().iter().map(frame).collect();
    samples.extend(replies().iter().map(|reply| encode(reply, Vec::new())));
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..20_000 {
        let mut bytes = samples[random.usize(..samples.len())].clone();
        (0..random.usize(1..=2)).for_each(|_| mutate(&mut bytes, &mut random));
        let request = decode::<Request>(&bytes).map(|(it, rest)| encode(&it, rest.to_vec()));
        let reply = decode::<Reply>(&bytes).map(|(it, rest)| encode(&it, rest.to_vec()));
        for again in [request, reply].into_iter().flatten() {
            assert!(again.len() <= bytes.len(), "{bytes:?}");
            accepted += 1;
        }
    }
    assert!((2_000..30_000).contains(&accepted), "{accepted}");
}

#[test]
fn neither_a_huge_count_nor_endless_nesting_harms_the_decoder() {
    let mut head = encode(&Request { waits: false, call: Call::Prepare(vec![]) }, Vec::new());
    head.pop();
    assert!(decode::<Request>(&encode(&(1_u64 << 60), head.clone())).is_err());
    // Whatever number the variant of a fused epilogue has, a run of it would open one in another.
    for variant in 1..16 {
        let bytes = [&head, &[1][..], &vec![variant; 1_000_000]].concat();
        let rest = decode::<Request>(&bytes).map_or(bytes.len(), |(_, rest)| rest.len());
        assert!(rest > 990_000);
    }
    for indices in [[2, 0], [0, 2]] {
        let [first, second] = indices.map(|index| kernels().swap_remove(index));
        let nested = FusedEpilogue { first, second, fed: 0, keeps_result: true }.kernel();
        assert!(decode::<Kernel>(&encode(&nested, Vec::new())).is_err());
    }
}
