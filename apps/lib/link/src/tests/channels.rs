use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use crate::framed::Heartbeats;
use crate::pipe::Pipe;
use crate::ring::Rings;
use crate::{Channel, Emulation, Framed, LinkError, Timestamp, Wait, system};

const LIMIT: Duration = Duration::from_secs(60);

fn joined(ring_bytes: u64) -> [Framed; 2] {
    let (near, far) = UnixStream::pair().unwrap();
    let ends = [Rings::offer(near, ring_bytes), Rings::join(far, LIMIT)];
    ends.map(|rings| Framed::new(rings.unwrap(), Heartbeats::None).trust().unwrap())
}

#[test]
fn frames_of_any_size_cross_a_ring_of_any_size_in_order() {
    for ring_bytes in [64, 1000, 70_001, 4_000_000_000] {
        let mut random = fastrand::Rng::with_seed(ring_bytes);
        let mut frame = || {
            let most = 1 << random.usize(..18);
            let mut bytes = vec![0; random.usize(1..=most)];
            random.fill(&mut bytes);
            bytes
        };
        let frames: Vec<_> = (0..100).map(|_| frame()).collect();
        let ([mut sender, mut receiver], sent) = (joined(ring_bytes), frames.clone());
        std::thread::spawn(move || {
            for frame in sent {
                let (head, body) = frame.split_at(frame.len() % 3);
                sender.send(head, body).unwrap();
            }
            sender.flush().unwrap();
        });
        for frame in frames {
            assert!(receiver.receive(Wait::WhilePeerLives).unwrap() == frame);
        }
        assert!(matches!(receiver.advance(Wait::WhilePeerLives), Err(LinkError::Closed)));
    }
}

#[test]
fn shared_memory_is_small_private_and_cannot_shrink() {
    let (near, far) = UnixStream::pair().unwrap();
    let _rings = Rings::offer(near, 4_000_000_000).unwrap();
    let file = system::receive_sealed_memory(&far).unwrap().unwrap();
    assert!(file.metadata().unwrap().len() < 9 << 20);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(file.set_len(0).is_err());
}

#[test]
fn scribbles_on_a_ring_give_errors_or_bytes_from_inside_it() {
    let (near, far) = UnixStream::pair().unwrap();
    let rings = Rings::offer(near, 100).unwrap();
    let file = system::receive_sealed_memory(&far).unwrap().unwrap();
    let (size, mut random) = (file.metadata().unwrap().len(), fastrand::Rng::with_seed(3));
    let (mut positions, mut errors) = ([0; 2], 0);
    for _ in 0..400 {
        let way = random.usize(..2);
        let near = u64::wrapping_add_signed(positions[way], random.i64(-150..150));
        let number = if random.bool() { random.u64(..) } else { near };
        file.write_all_at(&number.to_ne_bytes().repeat(size as usize / 8), 0).unwrap();
        match if way == 0 { rings.read(&mut [0; 1000]) } else { rings.write(&[0; 1000]) } {
            Ok(count @ ..=100) => positions[way] += count as u64,
            Err(LinkError::Garbled(_)) => errors += 1,
            other => panic!("{other:?}"),
        }
    }
    assert!(positions.iter().all(|&moved| moved > 500) && errors > 100, "{positions:?}, {errors}");
}

#[test]
fn emulated_flights_overlap_and_only_bandwidth_is_serial() {
    let link = Emulation { round_trip: Duration::from_micros(20), bits_per_second: 8e9 };
    let mut free_at = Timestamp(0);
    let mut arrival = |bytes, now| link.arrival(bytes, Timestamp(now), &mut free_at).0;
    assert_eq!([arrival(1000, 5), arrival(1000, 5), arrival(1, 6)], [11_005, 12_005, 12_006]);
    assert_eq!(arrival(1000, 50_000), 61_000);
}

#[test]
fn the_emulator_delivers_nothing_early_in_either_direction() {
    let link = Emulation { round_trip: Duration::from_millis(60), bits_per_second: 8e5 };
    let mut ends = joined(1 << 20).map(|end| Emulation::apply(Some(link), end));
    for _ in 0..2 {
        ends.reverse();
        let ([sender, receiver], start) = (&mut ends, Instant::now());
        (1..=3).try_for_each(|byte| sender.send(&[byte], &[byte; 999])).unwrap();
        sender.flush().unwrap();
        while !receiver.advance(Wait::No).unwrap() {}
        for (byte, milliseconds) in [(1, 40), (2, 50), (3, 60)] {
            assert!(byte == 1 || receiver.advance(Wait::WhilePeerLives).unwrap());
            assert!(start.elapsed() >= Duration::from_millis(milliseconds));
            assert_eq!(receiver.frame(), [byte; 1000]);
        }
    }
}
