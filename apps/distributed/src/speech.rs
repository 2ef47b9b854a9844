//! Classifying frames of speech, with backprop truncated to pieces of each stream of utterances.

use anyhow::{Result, ensure};
use xrun_data::{SpeechSet, Utterance, htk};
use xrun_engine::{DType, Engine, Graph, Init, LstmState, Tensor};
use xrun_models::speech_lstm;
use xrun_mpi::World;
use xrun_nn::Scope;
use xrun_train::{BatchSize, Learner, Replication, Shuffle, State};

use crate::arguments::{Lstm, Training};
use crate::classifier::{Classifier, Phase};
use crate::rank::Rank;
use crate::score::Score;
use crate::stream::{self, Piece, Stream};
use crate::training::{self, Experiment, Place, Task};

/// Evaluation carries its state from piece to piece too, so these sizes only decide its speed.
const TEST: Layout = Layout { phase: Phase::Test, length: 32, streams: 4 };

/// The shape of a graph's input on one rank.
#[derive(Clone, Copy)]
struct Layout {
    phase: Phase,
    length: usize,
    streams: usize,
}

pub fn run(world: &World, options: &Training, network: &Lstm) -> Result<()> {
    let method = options.method()?;
    let Lstm { layers, cells, truncation } = *network;
    let (minibatch, least) = (options.minibatch, world.size() * truncation);
    ensure!(
        minibatch >= least,
        "-m {minibatch} is less than {truncation} frames for each rank; raise it to {least}, or lower --truncation"
    );
    let all_streams = minibatch / truncation;
    let mut set = htk::read(&options.datadir)?;
    set.normalize();
    let mut rank = Rank::start(world, &options.placement, options.seed)?;
    let layout =
        Layout { phase: Phase::Train, length: truncation, streams: rank.room_for(all_streams) };

    let classifier = Classifier::new(&mut rank, options, method, |graph, net, phase| {
        logits(graph, net, if phase == Phase::Train { layout } else { TEST }, &set, network)
    })?;

    let stream = |first: usize| {
        let (mut order, utterances) = (Shuffle::new(set.train.len(), options.seed), &set.train);
        Stream::new((first as u64..).step_by(all_streams).map(move |at| &utterances[order.at(at)]))
    };
    let mut streams: Vec<_> = rank.dealt(all_streams).map(stream).collect();
    streams.resize_with(layout.streams, || Stream::new(std::iter::empty()));
    let mut task = Recognise { set: &set, network, layout, streams, all_streams, classifier };

    let tested_on = if set.test.is_empty() { "; tested on the training set" } else { "" };
    let experiment = Experiment {
        name: "htk_lstm_truncated",
        model: format!("{layers} × LSTM {cells}, truncated at {truncation} frames"),
        data: &format!("{}{tested_on}", set.description),
        data_checksum: checksum(&set.train),
        training_samples: set.train.iter().map(Utterance::frames).sum(),
        minibatch: all_streams * truncation,
    };
    training::run(&mut rank, &mut task, &experiment, options).map(drop)
}

/// The graph leaves its last state for its next run to start from.
fn logits<'g>(
    graph: &'g Graph,
    net: &mut Scope<'g>,
    Layout { phase, length, streams }: Layout,
    set: &SpeechSet,
    network: &Lstm,
) -> Tensor<'g> {
    let shape = [length, streams, stream::inputs(set.dimension)];
    let frames = graph.input(&phase.name("frames"), DType::F32, &shape);
    let keep = graph.input(&phase.name("keep"), DType::F32, &[length, streams, 1]);
    let declare = |names: [String; 2]| {
        let [hidden, cell] =
            names.map(|name| graph.variable(&name, &[streams, network.cells], Init::Fill(0.0)));
        LstmState { hidden, cell }
    };
    let before: Vec<_> = carried(phase, network).map(declare).collect();

    let mut after = before.clone();
    let logits = speech_lstm(net, frames, keep, &mut after, set.classes);
    for (before, after) in before.iter().zip(after) {
        before.hidden.assign(after.hidden);
        before.cell.assign(after.cell);
    }
    logits.reshape(&[length * streams, set.classes])
}

/// The names of each layer's state.
fn carried(phase: Phase, network: &Lstm) -> impl Iterator<Item = [String; 2]> {
    (1..=network.layers)
        .map(move |layer| ["hidden", "cell"].map(|part| phase.name(&format!("lstm{layer}.{part}"))))
}

fn checksum(utterances: &[Utterance]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for utterance in utterances {
        hasher.update(bytemuck::cast_slice(utterance.features()));
        hasher.update(bytemuck::cast_slice(utterance.labels()));
    }
    hasher.finalize()
}

fn run_piece(engine: &mut Engine, phase: Phase, net: &Classifier, piece: &Piece) -> Result<Score> {
    engine.write(&phase.name("frames"), &piece.features)?;
    engine.write(&phase.name("keep"), &piece.keep)?;
    net.run(engine, phase, &piece.labels)
}

struct Recognise<'a> {
    set: &'a SpeechSet,
    network: &'a Lstm,
    layout: Layout,
    /// This rank's, and an empty one if another rank has one more.
    streams: Vec<Stream<'a>>,
    all_streams: usize,
    classifier: Classifier,
}

impl Task for Recognise<'_> {
    fn learners(&mut self) -> &mut [Learner] {
        std::slice::from_mut(&mut self.classifier.learner)
    }

    fn train(&mut self, rank: &mut Rank, _: Place, samples: usize) -> Result<Score> {
        let Layout { length, streams, .. } = self.layout;
        let mut piece = Piece::cut(&mut self.streams, length, stream::inputs(self.set.dimension));
        // An epoch's last minibatch may be short. Its later frames only carry the state along.
        for (time, labels) in piece.labels.chunks_mut(streams).enumerate() {
            let wanted = samples.saturating_sub(time * self.all_streams).min(self.all_streams);
            labels[rank.dealt(wanted).len()..].fill(None);
        }
        let score = run_piece(&mut rank.engine, Phase::Train, &self.classifier, &piece)?;
        let size = BatchSize { own: piece.labels.iter().flatten().count(), all: samples };
        self.classifier.learner.update(&mut rank.engine, rank.world, size)?;
        Ok(score)
    }

    fn evaluate(&mut self, rank: &mut Rank) -> Result<Option<Score>> {
        let utterances = if self.set.test.is_empty() { &self.set.train } else { &self.set.test };
        let all_streams = TEST.streams * rank.world.size();
        let stream = |first| Stream::new(utterances.iter().skip(first).step_by(all_streams));
        let mut streams: Vec<_> = rank.dealt(all_streams).map(stream).collect();
        let mut score = Score::default();
        while streams.iter_mut().any(|stream| stream.skip(0)) {
            let piece = Piece::cut(&mut streams, TEST.length, stream::inputs(self.set.dimension));
            score += run_piece(&mut rank.engine, Phase::Test, &self.classifier, &piece)?;
        }
        Ok(Some(score))
    }

    fn save(&self, engine: &mut Engine, state: &mut State) -> Result<()> {
        let shape = [self.layout.streams, self.network.cells];
        for name in carried(Phase::Train, self.network).flatten() {
            state.put(&name, &shape, engine.read(&name)?, Replication::EachRank);
        }
        Ok(())
    }

    fn restore(&mut self, engine: &mut Engine, state: &State, place: Place) -> Result<()> {
        for name in carried(Phase::Train, self.network).flatten() {
            engine.write(&name, state.values(&name))?;
        }
        for stream in &mut self.streams {
            stream.skip(place.minibatches as usize * self.layout.length);
        }
        Ok(())
    }
}
