//! Synthetic speech: words of phones of three states, each state a point in feature space under noise.
//!
//! One frame is often ambiguous. Its neighbours and the small vocabulary settle it, which is what
//! a recurrent network can learn.

use fastrand::Rng;

use crate::htk::{self, features};
use crate::note::Content;

const DIMENSION: usize = 33;
const PHONES: usize = 44;
const STATES_PER_PHONE: usize = 3;
const PHONES_PER_WORD: usize = 4;
/// 10 ms, in HTK's unit of 100 ns.
const PERIOD: usize = 100_000;
const ARCHIVE: &str = "synthetic.chunk";
/// Frames in each utterance. Some outlast a truncation at 250.
const TRAIN_LENGTHS: [usize; 30] = [
    320, 140, 260, 90, 200, 410, 120, 180, 280, 60, 230, 150, 520, 100, 210, 170, 300, 80, 240,
    130, 190, 270, 110, 220, 160, 340, 70, 250, 125, 75,
];
const TEST_LENGTHS: [usize; 3] = [270, 80, 50];
/// The deviations of a frame's parts. Their squares add up to 1.
const PHONE_SPREAD: f32 = 0.48;
const STATE_SPREAD: f32 = 0.36;
const NOISE: f32 = 0.8;

struct Speaker {
    random: Rng,
    /// Of each state.
    centres: Vec<[f32; DIMENSION]>,
    /// Between them they hold every phone once.
    words: Vec<[usize; PHONES_PER_WORD]>,
}

/// Close to normal, and made with arithmetic alone, which rounds alike on every machine.
fn normal(random: &mut Rng) -> f32 {
    (0..12).map(|_| f32::from(random.u16(..)) / 65535.0).sum::<f32>() - 6.0
}

fn scatter(around: [f32; DIMENSION], spread: f32, random: &mut Rng) -> [f32; DIMENSION] {
    around.map(|value| value + spread * normal(random))
}

fn state_name(state: usize) -> String {
    format!("p{}_s{}", state / STATES_PER_PHONE, state % STATES_PER_PHONE + 2)
}

impl Speaker {
    fn new() -> Self {
        let mut random = Rng::with_seed(1);
        let mut centres = Vec::new();
        for _ in 0..PHONES {
            let phone = scatter([0.0; DIMENSION], PHONE_SPREAD, &mut random);
            centres
                .extend((0..STATES_PER_PHONE).map(|_| scatter(phone, STATE_SPREAD, &mut random)));
        }
        let phones: Vec<usize> = (0..PHONES).collect();
        Self { random, centres, words: phones.as_chunks().0.to_vec() }
    }

    /// The state of each frame.
    fn say(&mut self, frames: usize) -> Vec<usize> {
        let mut states = Vec::new();
        while states.len() < frames {
            for phone in self.words[self.random.u32(..self.words.len() as u32) as usize] {
                for state in phone * STATES_PER_PHONE..(phone + 1) * STATES_PER_PHONE {
                    states.extend(std::iter::repeat_n(state, self.random.u8(2..=5).into()));
                }
            }
        }
        states.truncate(frames);
        states
    }
}

pub(super) fn files() -> Vec<Content> {
    let mut speaker = Speaker::new();
    let (mut values, mut alignments) = (Vec::new(), String::from("#!MLF!#\n"));
    let mut list = |split: &str, lengths: &[usize]| {
        let mut list = String::new();
        for (number, &frames) in lengths.iter().enumerate() {
            let (name, first) = (format!("synthetic/{split}{number}"), values.len() / DIMENSION);
            list += &format!("{name}.mfc=.../{ARCHIVE}[{first},{}]\n", first + frames - 1);
            alignments += &format!("\"{name}.lab\"\n");
            let mut start = 0;
            for run in speaker.say(frames).chunk_by(|a, b| a == b) {
                let end = start + run.len() * PERIOD;
                alignments += &format!("{start} {end} {}\n", state_name(run[0]));
                start = end;
                for &state in run {
                    values.extend(scatter(speaker.centres[state], NOISE, &mut speaker.random));
                }
            }
            alignments += ".\n";
        }
        list
    };
    let (train, test) = (list("train", &TRAIN_LENGTHS), list("test", &TEST_LENGTHS));
    let states: String =
        (0..PHONES * STATES_PER_PHONE).map(|state| state_name(state) + "\n").collect();
    vec![
        (ARCHIVE, features::encode(&values, DIMENSION, PERIOD as u32)),
        (htk::STATES, states.into()),
        (htk::LABELS, alignments.into()),
        (htk::TEST_LIST, test.into()),
        (htk::TRAIN_LIST, train.into()),
    ]
}
