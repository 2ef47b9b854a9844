//! Utterances laid end to end, to be cut into pieces of one length.

use xrun_data::Utterance;

/// The neighbours on each side that a frame is given to the network with.
const CONTEXT: usize = 2;

pub fn inputs(dimension: usize) -> usize {
    (2 * CONTEXT + 1) * dimension
}

pub struct Stream<'a> {
    utterances: Box<dyn Iterator<Item = &'a Utterance> + 'a>,
    /// Those of the utterance under way.
    labels: &'a [u32],
    features: Vec<f32>,
    next: usize,
}

impl<'a> Stream<'a> {
    pub fn new(utterances: impl Iterator<Item = &'a Utterance> + 'a) -> Stream<'a> {
        Stream { utterances: Box::new(utterances), labels: &[], features: Vec::new(), next: 0 }
    }

    /// Passes over frames. Says whether there is another after them.
    pub fn skip(&mut self, frames: usize) -> bool {
        self.next += frames;
        while self.next >= self.labels.len() {
            let Some(utterance) = self.utterances.next() else { return false };
            self.next -= self.labels.len();
            self.labels = utterance.labels();
            if self.next < self.labels.len() {
                self.features = utterance.with_context(CONTEXT);
            }
        }
        true
    }
}

/// The next frames of several streams, as `[time, stream]`.
pub struct Piece {
    pub features: Vec<f32>,
    /// 0 where an utterance starts.
    pub keep: Vec<f32>,
    /// None where a stream has run dry.
    pub labels: Vec<Option<i32>>,
}

impl Piece {
    pub fn cut(streams: &mut [Stream], length: usize, inputs: usize) -> Piece {
        let slots = length * streams.len();
        let (features, keep) = (vec![0.0; slots * inputs], vec![0.0; slots]);
        let mut piece = Piece { features, keep, labels: vec![None; slots] };
        for (slot, features) in piece.features.chunks_mut(inputs).enumerate() {
            let stream = &mut streams[slot % streams.len()];
            if stream.skip(0) {
                features.copy_from_slice(&stream.features[stream.next * inputs..][..inputs]);
                piece.keep[slot] = f32::from(stream.next > 0);
                piece.labels[slot] = Some(stream.labels[stream.next] as i32);
                stream.next += 1;
            }
        }
        piece
    }
}
