//! An exported program: its graph, what it takes and gives, and its stored tensors.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::archive::Archive;
use crate::error::{Error, Fault, Result};
use crate::graph::{Argument, Graph, Kind, Node, TensorId, TensorMeta};
use crate::payload::{Payloads, Place};
use crate::schema::{self, InputSpec, OutputSpec, Version};
use crate::{Array, ScalarType, pytree};

const PROGRAM: &str = "models/model.json";
const SAMPLE_INPUTS: &str = "data/sample_inputs/model.pt";

/// A `.pt2` file. Its weights stay on disk until they are asked for.
pub struct Export {
    path: PathBuf,
    archive: Archive,
    graph: Graph,
    inputs: Vec<Named>,
    outputs: Vec<Named>,
    stored: Vec<Stored>,
    /// By the place that they stand in for, so that tied weights stay tied.
    replaced: HashMap<Place, (ScalarType, Vec<u8>)>,
}

/// A tensor that `forward` takes or gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Named {
    /// An argument's name, or an output's key or number. Dots part the levels of a nested one.
    pub name: String,
    /// Its tensor in the graph.
    pub tensor: TensorId,
}

/// A tensor whose values are in the file.
#[non_exhaustive]
pub struct Stored {
    /// Its name in the model, such as `layer1.0.conv1.weight`.
    pub name: String,
    /// What it is to the model.
    pub role: Role,
    /// Its tensor in the graph.
    pub tensor: TensorId,
    /// Its value after a call, if the graph gives that as an output. Otherwise ops that work in place
    /// may change it.
    pub updated: Option<TensorId>,
    place: Place,
}

/// What a stored tensor is to its model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A parameter that is trained.
    Parameter,
    /// The rest of `state_dict()`: a buffer, or a parameter with `requires_grad=False`.
    Buffer,
    /// A tensor that is no part of `state_dict()`.
    Constant,
}

impl Export {
    /// Reads the graph, and checks that every stored tensor is whole.
    pub fn open(path: impl AsRef<Path>) -> std::result::Result<Export, Error> {
        let path = path.as_ref();
        Export::read(path).map_err(|fault| Error { path: path.into(), fault })
    }

    /// The file, as it was named.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Every tensor of the graph.
    pub fn tensors(&self) -> &[TensorMeta] {
        &self.graph.tensors
    }

    /// The calls, in the order that PyTorch made them.
    pub fn nodes(&self) -> &[Node] {
        &self.graph.nodes
    }

    /// The tensors that `forward` takes.
    pub fn inputs(&self) -> &[Named] {
        &self.inputs
    }

    /// The argument that the graph reads in the place of this one. That happens if the model was
    /// exported with one tensor for both.
    pub fn stand_in(&self, input: &Named) -> Option<&Named> {
        let is_read = |input: &Named| {
            let arguments = self.nodes().iter().flat_map(|node| &node.arguments);
            arguments.flat_map(|(_, it)| it.tensors()).any(|tensor| tensor == input.tensor)
        };
        let is_alike =
            |other: &&Named| self.tensors()[other.tensor] == self.tensors()[input.tensor];
        let other = self.inputs.iter().filter(is_alike).rfind(|other| is_read(other));
        let other = other.filter(|_| !is_read(input))?;
        // Otherwise `forward` just ignores it.
        (self.archive.storages(SAMPLE_INPUTS)? < self.inputs.len()).then_some(other)
    }

    /// The tensors that it gives.
    pub fn outputs(&self) -> &[Named] {
        &self.outputs
    }

    /// The parameters, buffers and constants. A tied weight is there under each of its names.
    pub fn stored(&self) -> &[Stored] {
        &self.stored
    }

    /// The values of one of this export's stored tensors.
    pub fn values(&self, Stored { place, .. }: &Stored) -> Array<'_> {
        let TensorMeta { dtype, shape, strides, .. } = &place.meta;
        if let Some((dtype, bytes)) = self.replaced.get(place) {
            return Array::dense(*dtype, shape, bytes);
        }
        let axes = shape.iter().copied().zip(strides.iter().copied()).collect();
        Array { dtype: *dtype, axes, bytes: &self.archive.bytes[place.bytes.clone()] }
    }

    /// Gives a stored tensor other values, in row-major order, as `load_state_dict` would. The file
    /// stays as it is.
    pub fn replace(
        &mut self,
        name: &str,
        dtype: ScalarType,
        shape: &[usize],
        bytes: Vec<u8>,
    ) -> std::result::Result<(), Error> {
        let fault = match self.stored.iter().find(|stored| stored.name == name) {
            None => format!("it has no `{name}`"),
            Some(Stored { place: Place { meta, .. }, .. })
                if meta.shape != shape || bytes.len() != meta.elements() * dtype.size() =>
            {
                format!("its `{name}` is {:?}, not {shape:?}", meta.shape)
            }
            Some(stored) => {
                self.replaced.insert(stored.place.clone(), (dtype, bytes));
                return Ok(());
            }
        };
        Err(Error { path: self.path.clone(), fault: Fault::OtherWeights(fault) })
    }

    fn read(path: &Path) -> Result<Export> {
        let archive = Archive::open(path)?;
        let module = read_program(&archive)?.graph_module;
        let call = module.module_call_graph.first().and_then(|call| call.signature.as_ref());
        let classes = &module.treespec_namedtuple_fields;
        let [mut input_names, mut output_names] =
            [pytree::input_names, pytree::output_names].map(|names| {
                call.and_then(|call| names(call, classes)).unwrap_or_default().into_iter()
            });

        let (mut graph, mut payloads) = (Graph::default(), Payloads::read(&archive)?);
        let (mut arguments, mut inputs, mut stored) = (Vec::new(), Vec::new(), Vec::new());
        for (spec, formal) in module.signature.input_specs.iter().zip(&module.graph.inputs) {
            let is_users = matches!(spec, InputSpec::UserInput(_) | InputSpec::ConstantInput(_));
            let users_name = is_users.then(|| input_names.next()).flatten();
            let schema::Argument::AsTensor(schema::Name { name: own_name }) = formal else {
                continue;
            };
            let name = users_name.unwrap_or_else(|| own_name.clone());
            let tensor = graph.declare(&module.graph, own_name)?;
            arguments.push(Argument::Tensor(tensor));
            let meta = &graph.tensors[tensor];
            match (Stored::read(spec, tensor, meta, &mut payloads)?, meta.kind) {
                (Some(it), Kind::Complex) if it.role != Role::Constant => {
                    return Err(Fault::Complex(it.name));
                }
                (Some(it), _) => stored.push(it),
                (None, Kind::Plain) => inputs.push(Named { name, tensor }),
                (None, Kind::Complex) => return Err(Fault::Complex(name)),
                (None, Kind::Quantised) => return Err(Fault::Quantised(name)),
                (None, Kind::Dynamic) => {
                    return Err(Fault::Dynamic(
                        name,
                        sketch(&module.graph.tensor_values[own_name]),
                    ));
                }
            }
        }

        let results = graph.inline(&module.graph, &arguments, true)?;
        let mut outputs = Vec::new();
        for (spec, result) in module.signature.output_specs.iter().zip(results) {
            let tensor = result.tensors().next();
            match spec {
                OutputSpec::UserOutput(_) | OutputSpec::LossOutput(_) => {
                    let name = output_names.next().unwrap_or_else(|| outputs.len().to_string());
                    outputs.extend(tensor.map(|tensor| Named { name, tensor }));
                }
                OutputSpec::BufferMutation { buffer_name: name }
                | OutputSpec::ParameterMutation { parameter_name: name } => {
                    let named = stored.iter_mut().filter(|stored| stored.name == *name);
                    named.for_each(|stored| stored.updated = tensor);
                }
                OutputSpec::Other(_) => {}
            }
        }
        Ok(Export {
            path: path.into(),
            archive,
            graph,
            inputs,
            outputs,
            stored,
            replaced: HashMap::new(),
        })
    }
}

impl Stored {
    /// None if the input is the user's.
    fn read(
        spec: &InputSpec,
        tensor: TensorId,
        traced: &TensorMeta,
        payloads: &mut Payloads,
    ) -> Result<Option<Stored>> {
        let (name, role) = match spec {
            InputSpec::Parameter { parameter_name } => (parameter_name, Role::Parameter),
            InputSpec::Buffer { buffer_name, persistent: true } => (buffer_name, Role::Buffer),
            InputSpec::Buffer { buffer_name: name, persistent: false }
            | InputSpec::TensorConstant { tensor_constant_name: name } => (name, Role::Constant),
            _ => return Ok(None),
        };
        let (place, requires_grad) = payloads.place(name)?;
        if (place.meta.dtype, &place.meta.shape) != (traced.dtype, &traced.shape) {
            return Err(Fault::Malformed(format!("`{name}` is not stored as the graph has it")));
        }
        let role = if role == Role::Parameter && !requires_grad { Role::Buffer } else { role };
        Ok(Some(Stored { name: name.clone(), role, tensor, updated: None, place }))
    }
}

/// A later minor version only adds to the schema, so it is refused only if it cannot be read.
fn read_program(archive: &Archive) -> Result<schema::ExportedProgram> {
    if !archive.has(PROGRAM) {
        return Err(archive.what_else());
    }
    let version = archive.json::<schema::Header>(PROGRAM)?.schema_version;
    if version.major != Version::KNOWN.major {
        return Err(Fault::Schema(version));
    }
    let program = archive.json(PROGRAM);
    program.map_err(|fault| if version > Version::KNOWN { Fault::Schema(version) } else { fault })
}

/// A shape such as `[?, 3, 224, 224]`.
fn sketch(meta: &schema::TensorMeta) -> String {
    let length = |it| crate::graph::fixed(it).map_or("?".to_owned(), |it| it.to_string());
    format!("[{}]", meta.sizes.iter().map(length).collect::<Vec<_>>().join(", "))
}
