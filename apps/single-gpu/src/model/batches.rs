//! The model's inputs and the target of each step.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use xrun_cli::say;
use xrun_engine::{Engine, Random};
use xrun_import::Model;

use super::Options;
use super::column::{Column, Values};
use super::loader::Loader;
use super::loss::{TARGET, own_loss};
use super::set::Set;
use crate::arguments::{Arguments, DIGITS, RANDOM, STEPS};
use crate::benchmark::Timed;
use crate::feed::Feed;

pub struct Batches<'a, 'g> {
    /// The samples in each: the length of the first input's first axis.
    pub size: usize,
    pub steps: usize,
    /// How many there are in the folder, if there is one.
    pub samples: Option<usize>,
    pub description: String,
    model: &'a Model<'g>,
    source: Source,
}

enum Source {
    /// One batch, for which the columns are taken.
    Generated(Vec<Column>, Random),
    Folder(PathBuf, Loader),
}

/// The folder that `--data` names, if it does.
pub fn folder(arguments: &Arguments) -> Result<Option<&Path>> {
    let data = &*arguments.data;
    ensure!(
        data.as_os_str() != DIGITS || data.is_dir(),
        "the embedded digits are for the built-in networks; give --data a folder of .npy files"
    );
    Ok((data.as_os_str() != RANDOM).then_some(data))
}

impl<'a, 'g> Batches<'a, 'g> {
    /// Checks the data, and allocates no batch yet.
    pub fn new(
        arguments: &Arguments,
        options: &Options,
        model: &'a Model<'g>,
        target: Option<Column>,
    ) -> Result<Self> {
        let hint = match target.is_some() && own_loss(model.outputs()).is_some() {
            true => ". To minimise the model's own loss, pass --loss output",
            false => "",
        };
        let columns: Vec<_> = model.inputs().iter().map(Column::of).chain(target).collect();
        let size = columns.iter().find_map(|column| column.shape.first().copied()).unwrap_or(1);
        let steps = arguments.steps.map(|steps| steps as usize);
        let Some(folder) = folder(arguments)? else {
            let shapes = columns.iter().map(|it| format!("{} {:?}", it.name, it.shape));
            let shapes = Vec::from_iter(shapes).join(", ");
            let description = format!("synthetic (one random batch): {shapes}");
            let source = Source::Generated(columns, Random::new(arguments.seed, "data"));
            let steps = steps.unwrap_or(STEPS);
            return Ok(Batches { size, steps, samples: None, description, model, source });
        };
        let mut inputs = model.inputs().iter();
        if let Some((name, other)) = inputs.find_map(|it| Some((&it.name, it.stand_in.as_ref()?))) {
            bail!(
                "{}: `{name}` and `{other}` were exported as one tensor, so the model reads `{other}` \
                 for both; export it again with a .clone() for one of them",
                options.file.display()
            );
        }
        let set = Set::open(folder, &columns, size, hint)?;
        let (samples, epochs) = (set.samples, options.epochs.unwrap_or(1) as usize);
        let steps = steps.unwrap_or(samples.saturating_mul(epochs).div_ceil(size));
        let order = if options.shuffle { "shuffled" } else { "in order" };
        let description =
            format!("{samples} samples from {}, {order}, in batches of {size}", folder.display());
        let loader = Loader::new(set, steps, options.shuffle.then_some(arguments.seed))?;
        let (samples, source) = (Some(samples), Source::Folder(folder.into(), loader));
        Ok(Batches { size, steps, samples, description, model, source })
    }

    /// Whether a file is one of the folder's arrays, which includes a target that is not read.
    pub fn is_data(&self, path: &Path) -> bool {
        let Source::Folder(folder, _) = &self.source else { return false };
        let names = self.model.inputs().iter().map(|input| &*input.name).chain(["target"]);
        let mut arrays = names.flat_map(|name| folder.join(format!("{name}.npy")).canonicalize());
        path.canonicalize().is_ok_and(|path| arrays.any(|array| array == path))
    }

    pub fn say_wait(&self, timed: &Timed) -> Result<()> {
        let Source::Folder(_, loader) = &self.source else { return Ok(()) };
        let [all, waited] = [timed.elapsed, loader.waited].map(|time| time.as_secs_f64());
        say(format!("all steps: {all:.2} s; waiting for data: {waited:.2} s"))
    }
}

impl Feed for Batches<'_, '_> {
    fn advance(&mut self, engine: &mut Engine) -> Result<()> {
        let batch = match &mut self.source {
            Source::Generated(columns, random) => {
                columns.drain(..).map(|column| column.generate(random)).collect()
            }
            Source::Folder(_, loader) => loader.next()?,
        };
        for (place, values) in batch.iter().enumerate() {
            match (self.model.inputs().get(place), values) {
                (Some(input), Values::Floats(values)) => input.write_floats(engine, values)?,
                (Some(input), Values::Integers(values)) => input.write_integers(engine, values)?,
                (None, Values::Floats(values)) => engine.write(TARGET, values)?,
                (None, Values::Integers(values)) => {
                    engine.write(TARGET, &Vec::from_iter(values.iter().map(|&it| it as i32)))?
                }
            }
        }
        Ok(())
    }

    fn is_timed(&self) -> bool {
        matches!(self.source, Source::Folder(..))
    }
}
