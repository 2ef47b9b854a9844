//! The reader and the importer, on exports that the tests write. Whether ops compute what PyTorch's do
//! is for apps/single-gpu/tests/architectures.rs.

mod files;
mod forms;
mod noise;
mod refusals;
mod writer;

use xrun_engine::{DType, Engine, Graph, Options, cpu::Cpu};
use xrun_import::{Mode, Model};
use xrun_pt2::Export;
use xrun_testing::Folder;

use writer::Writer;

fn open(bytes: &[u8]) -> Result<Export, String> {
    let folder = Folder::empty();
    folder.write("model.pt2", bytes);
    Export::open(folder.path("model.pt2")).map_err(|error| error.to_string())
}

/// What a model came to.
struct Ran {
    output: Vec<f32>,
    kernels: usize,
    batched_matmuls: usize,
    parameters: Vec<String>,
}

/// Runs the forward pass once, on inputs of ones.
fn run(bytes: &[u8], mode: Mode) -> Result<Ran, String> {
    run_in(DType::F32, bytes, mode)
}

fn run_in(dtype: DType, bytes: &[u8], mode: Mode) -> Result<Ran, String> {
    let (graph, export) = (Graph::mixed(dtype).simplified(), open(bytes)?);
    let model = Model::new(&graph, &export, mode).map_err(|error| error.to_string())?;
    graph.output("y", model.outputs()[0].tensor());
    let mut engine = Engine::new(Box::new(Cpu::with_threads(1)), 0);
    let step = engine.compile(&graph, &Options::default()).map_err(|error| error.to_string())?;
    model.load(&mut engine).map_err(|error| error.to_string())?;
    for input in model.inputs() {
        input.write_floats(&mut engine, &vec![1.0; input.shape.iter().product()]).unwrap();
    }
    engine.run(step).unwrap();
    let parameters = model.parameters().iter().map(|it| it.name.clone()).collect();
    let (output, kernels) = (engine.read("y").unwrap(), engine.summary(step).kernels);
    let spans = engine.timeline(step).unwrap();
    let batched_matmuls = spans.iter().filter(|it| it.kernel.kind() == "batched matmul").count();
    Ok(Ran { output, kernels, batched_matmuls, parameters })
}

#[track_caller]
fn assert_refused(bytes: &[u8], mode: Mode, words: &[&str]) {
    let message = run(bytes, mode).err().expect("it should be refused");
    for word in ["model.pt2"].iter().chain(words) {
        assert!(message.contains(word), "no `{word}` in: {message}");
    }
}

/// `relu(linear(x))`
fn layer() -> Writer {
    let mut model = Writer::default();
    let (x, weight) = (model.input("x", &[2, 3]), model.parameter("fc.weight", &[4, 3]));
    let y = model.call("linear.default", [("input", x), ("weight", weight)], &[2, 4]);
    model.call("relu.default", [("self", y)], &[2, 4]);
    model
}
