//! `model`: trains, runs or times what `torch.export` saved.

mod batches;
mod column;
mod loader;
mod loss;
mod options;
mod set;
mod state;

use anyhow::{Context, Result, ensure};
use xrun_cli::{say, spelling};
use xrun_data::npy::Writer;
use xrun_engine::{Graph, StepId};
use xrun_import::{Mode, Model, Output};
use xrun_link::Config;
use xrun_pt2::{Export, Role};

use crate::arguments::{Arguments, DISCARD};
use crate::benchmark::{Benchmark, Timed};
use crate::step::Training;
use batches::Batches;
use options::Loss;
pub use options::Options;

pub fn run(arguments: &Arguments, options: &Options) -> Result<()> {
    check_flags(arguments, options)?;
    let bench = Benchmark::start(arguments, Config::from_env()?)?;
    let (mut export, graph) = (Export::open(&options.file)?, bench.precision.graph().simplified());
    let parameters = count_parameters(&export);
    if let Some(path) = &options.weights {
        state::load(&mut export, path)?;
    }
    let model = Model::new(&graph, &export, if options.infer { Mode::Infer } else { Mode::Train })?;
    let run = Run { arguments, options, bench, graph: &graph, model: &model, parameters };
    if options.infer { run.infer() } else { run.train() }
}

/// Refuses flags that would have no effect.
fn check_flags(arguments: &Arguments, options: &Options) -> Result<()> {
    let (has_data, has_epochs) = (batches::folder(arguments)?.is_some(), options.epochs.is_some());
    for (flag, is_given) in
        [("output", options.output.is_some()), ("shuffle", options.shuffle), ("epochs", has_epochs)]
    {
        ensure!(has_data || !is_given, "--{flag} needs your samples; pass --data DIR");
    }
    let has_steps = arguments.steps.is_some();
    ensure!(!(has_steps && has_epochs), "pass either --steps or --epochs");
    ensure!(
        !(has_steps && options.output.is_some()),
        "--output takes every sample; leave out --steps"
    );
    Ok(())
}

/// The numbers that can be trained, with those of a tied weight counted once.
fn count_parameters(export: &Export) -> usize {
    let all =
        Vec::from_iter(export.stored().iter().filter(|stored| stored.role == Role::Parameter));
    let is_first = |&at: &usize| {
        !all[..at].iter().any(|earlier| export.values(earlier).is_tied_to(&export.values(all[at])))
    };
    (0..all.len()).filter(is_first).map(|at| export.tensors()[all[at].tensor].elements()).sum()
}

struct Run<'a, 'g> {
    arguments: &'a Arguments,
    options: &'a Options,
    bench: Benchmark<'a>,
    graph: &'g Graph,
    model: &'a Model<'g>,
    parameters: usize,
}

impl<'a, 'g> Run<'a, 'g> {
    fn train(mut self) -> Result<()> {
        let Run { arguments, options, model, .. } = self;
        let (output, file) = (self.output()?, options.file.display());
        let (loss, target) = loss::build(options.loss, output).context(file.to_string())?;
        let parameters = model.parameters_of(output);
        ensure!(
            !parameters.is_empty(),
            "{file}: `{}` depends on no parameter that requires a gradient; export the model with \
             some, or pass --infer",
            output.name
        );
        let (optimiser, precision) = (options.optimiser()?, self.bench.precision);
        let training = Training::new(loss, &parameters, optimiser, arguments.rate, precision);
        let mut batches = Batches::new(arguments, options, model, target)?;
        let writer = options.save.as_deref().map(state::writer).transpose()?;

        let task = match options.loss {
            Loss::Output => format!("minimising `{}`", output.name),
            loss => format!("minimising the {} of `{}`", spelling(loss), output.name),
        };
        let (step, steps) = (self.prepare(&batches, &task)?, batches.steps);
        let untrained = model.untrained_by(output);
        if !untrained.is_empty() {
            let (names, name) = (xrun_import::some_of(&untrained), &output.name);
            say(format!("note: `{name}` gives no gradient to {names}"))?;
        }
        let timed = self.bench.train(step, &training, &mut batches, steps, |_, _| Ok(()))?;
        if let Some(writer) = writer {
            state::save(&writer, model, &mut self.bench.engine, steps)?;
        }
        self.report(step, &batches, &timed)
    }

    fn infer(mut self) -> Result<()> {
        let Run { arguments, options, graph, model, .. } = self;
        let (chosen, variable) = (self.output()?, |it: &Output| format!("step/output/{}", it.name));
        // A run that only times the model must leave out none of it.
        let is_needed = |it: &&Output| options.output.is_none() || it.name == chosen.name;
        model
            .outputs()
            .iter()
            .filter(is_needed)
            .for_each(|it| graph.output(&variable(it), it.tensor()));
        let mut batches = Batches::new(arguments, options, model, None)?;
        let mut writer = None;
        if let Some((path, samples)) = options.output.as_deref().zip(batches.samples) {
            let (name, shape, size) = (&chosen.name, &chosen.shape, batches.size);
            ensure!(
                shape.first() == Some(&size),
                "the output `{name}` is {shape:?}, with no row for each of a batch's {size} samples; \
                 choose another with --output-name"
            );
            ensure!(!batches.is_data(path), "{} is part of the data; name another", path.display());
            let shape = [&[samples], &shape[1..]].concat();
            let said = format!("output: `{name}` {shape:?} in {}", path.display());
            writer = Some((Writer::create(path, column::kind(chosen.dtype), &shape)?, said));
        }

        let (step, steps) = (self.prepare(&batches, "inference")?, batches.steps);
        if self.draws_noise() {
            say(
                "note: the model draws random numbers; if only training should, export model.eval()",
            )?;
        }
        let timed = self.bench.time(step, &mut batches, steps, |engine, _| {
            let Some((writer, _)) = &mut writer else { return Ok(()) };
            Ok(writer.append(&engine.read(&variable(chosen))?)?)
        })?;
        if let Some((writer, said)) = writer {
            writer.finish()?;
            say(said)?;
        }
        self.report(step, &batches, &timed)
    }

    /// The output that the loss reads, or that is written.
    fn output(&self) -> Result<&'a Output<'g>> {
        let (outputs, file) = (self.model.outputs(), self.options.file.display());
        let Some(name) = &self.options.output_name else {
            return Ok(loss::usual_output(self.options.loss, outputs));
        };
        outputs.iter().find(|output| output.name == *name).with_context(|| {
            let names = Vec::from_iter(outputs.iter().map(|output| &*output.name)).join(", ");
            format!("{file}: no output is called `{name}`; choose from {names}")
        })
    }

    /// Compiles the graph, and puts the weights on the device.
    fn prepare(&mut self, batches: &Batches, task: &str) -> Result<StepId> {
        self.discard(batches)?;
        let step = self.bench.compile(self.graph, Vec::new())?;
        self.model.load(&mut self.bench.engine)?;
        if self.draws_noise() {
            self.bench
                .engine
                .write(Graph::NOISE, &[0.0, (self.arguments.seed % (1 << 24)) as f32])?;
        }
        let model = format!("{}, {task}", self.options.file.display());
        self.bench.say_ready(step, &model, self.parameters, &batches.description)?;
        Ok(step)
    }

    fn draws_noise(&self) -> bool {
        self.bench.engine.length::<f32>(Graph::NOISE).is_ok()
    }

    fn discard(&self, batches: &Batches) -> Result<usize> {
        self.arguments.discard(batches.steps, DISCARD.min(batches.steps - 1))
    }

    fn report(mut self, step: StepId, batches: &Batches, timed: &Timed) -> Result<()> {
        self.bench.report(timed, self.discard(batches)?, batches.size, "samples")?;
        batches.say_wait(timed)?;
        self.bench.trace(step)?;
        // Steps that load their data cannot be held against it.
        if batches.samples.is_none() { self.bench.say_floor(step) } else { Ok(()) }
    }
}
