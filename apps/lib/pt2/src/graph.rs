//! The graph as one list of nodes, whose tensors are numbered.

use std::collections::HashMap;

use crate::error::{Fault, Result};
use crate::{ScalarType, schema};

/// An index into [`Export::tensors`](crate::Export::tensors).
pub type TensorId = usize;

/// What PyTorch knew of a tensor when it traced the model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TensorMeta {
    /// The type of its elements.
    pub dtype: ScalarType,
    /// The length of each axis. Their product does not overflow.
    pub shape: Vec<usize>,
    /// For each axis, in elements.
    pub strides: Vec<usize>,
    /// How far the fields above describe it.
    pub kind: Kind,
}

/// What sort of tensor it is. Inputs, parameters and buffers are always plain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// It is as described.
    Plain,
    /// It is described as `torch.view_as_real` shows it, with a last axis of two.
    Complex,
    /// Its type is none of [`ScalarType`].
    Quantised,
    /// Some of its lengths are not fixed, and are given as one.
    Dynamic,
}

/// One call of an op.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// The op and its overload, such as `aten.add.Tensor`.
    pub target: String,
    /// By their names in the op's schema, and in its order. Those at their defaults may be missing.
    pub arguments: Vec<(String, Argument)>,
    /// The tensors that it gives. Those of a list follow each other.
    pub results: Vec<TensorId>,
    /// The innermost module that called it, such as `layer1.0.conv1 (Conv2d)`.
    pub module: String,
    /// False within `torch.no_grad()`.
    pub tracks_gradients: bool,
}

/// What an op is given.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it")]
pub enum Argument {
    None,
    Tensor(TensorId),
    Tensors(Vec<Option<TensorId>>),
    Bool(bool),
    Int(i64),
    Ints(Vec<i64>),
    Float(f64),
    Floats(Vec<f64>),
    Text(String),
    /// A device, a type, a layout, a subgraph, or a number that is known only at run time.
    Other,
}

impl Argument {
    /// The tensors in it.
    pub fn tensors(&self) -> impl Iterator<Item = TensorId> {
        let (one, many) = match self {
            Argument::Tensor(tensor) => (Some(*tensor), &[][..]),
            Argument::Tensors(tensors) => (None, &tensors[..]),
            _ => (None, &[][..]),
        };
        one.into_iter().chain(many.iter().flatten().copied())
    }

    /// The same with other tensors.
    pub fn map_tensors(&self, mut map: impl FnMut(TensorId) -> TensorId) -> Argument {
        match self {
            Argument::Tensor(tensor) => Argument::Tensor(map(*tensor)),
            Argument::Tensors(all) => {
                Argument::Tensors(all.iter().map(|tensor| tensor.map(&mut map)).collect())
            }
            other => other.clone(),
        }
    }
}

impl TensorMeta {
    /// The product of its lengths.
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn read(name: &str, meta: &schema::TensorMeta) -> Result<TensorMeta> {
        let [mut shape, mut strides] = [&meta.sizes, &meta.strides]
            .map(|all| all.iter().map(|it| fixed(it).unwrap_or(1)).collect::<Vec<_>>());
        let (dtype, mut kind) = ScalarType::numbered(meta.dtype);
        if kind == Kind::Complex {
            shape.push(2);
            strides = strides.iter().map(|stride| stride.saturating_mul(2)).chain([1]).collect();
        }
        if meta.sizes.iter().any(|length| fixed(length).is_none()) {
            kind = Kind::Dynamic;
        }
        let mut lengths = shape.iter().map(|&length| length.max(1));
        let bytes = lengths.try_fold(size_of::<f64>(), usize::checked_mul);
        if bytes.is_none() || strides.len() != shape.len() {
            return Err(Fault::Malformed(format!("`{name}` cannot have the shape {shape:?}")));
        }
        Ok(TensorMeta { dtype, shape, strides, kind })
    }
}

pub(crate) fn fixed(length: &schema::SymInt) -> Option<usize> {
    match length {
        schema::SymInt::AsInt(length) => Some(*length),
        schema::SymInt::AsExpr(_) => None,
    }
}

/// A graph under construction.
#[derive(Default)]
pub(crate) struct Graph {
    pub tensors: Vec<TensorMeta>,
    pub nodes: Vec<Node>,
}

/// The tensors of one graph or subgraph, by name.
type Names<'s> = HashMap<&'s str, TensorId>;

impl Graph {
    pub fn declare(&mut self, graph: &schema::Graph, name: &str) -> Result<TensorId> {
        let missing = || Fault::Malformed(format!("the tensor `{name}` has no shape"));
        self.tensors
            .push(TensorMeta::read(name, graph.tensor_values.get(name).ok_or_else(missing)?)?);
        Ok(self.tensors.len() - 1)
    }

    /// Adds the nodes of a graph that is called with `inputs`, and gives its outputs.
    pub fn inline(
        &mut self,
        graph: &schema::Graph,
        inputs: &[Argument],
        tracks_gradients: bool,
    ) -> Result<Vec<Argument>> {
        let mut names = Names::new();
        bind(&mut names, &graph.inputs, inputs);
        for node in &graph.nodes {
            let target = node.target.trim_start_matches("torch.ops.");
            let arguments = node.inputs.iter().map(|input| argument(&input.arg, &names));
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            if let Some((at, body)) = context_body(target, node) {
                let tracks_gradients = match (target, &arguments[0]) {
                    ("higher_order.wrap_with_set_grad_enabled", &Argument::Bool(is_on)) => is_on,
                    _ => tracks_gradients,
                };
                let outputs = self.inline(body, &arguments[at + 1..], tracks_gradients)?;
                bind(&mut names, &node.outputs, &outputs);
                continue;
            }
            let module = innermost_module(&node.metadata.nn_module_stack);
            let mut results = Vec::new();
            for name in node.outputs.iter().flat_map(tensor_names) {
                let result = self.declare(graph, name)?;
                names.insert(name, result);
                results.push(result);
            }
            let arguments = node.inputs.iter().map(|it| it.name.clone()).zip(arguments).collect();
            let target = target.to_owned();
            self.nodes.push(Node { target, arguments, results, module, tracks_gradients });
        }
        graph.outputs.iter().map(|output| argument(output, &names)).collect()
    }
}

/// The body of a `with` block that sets gradients or autocast, and its place among the arguments.
fn context_body<'s>(target: &str, node: &'s schema::Node) -> Option<(usize, &'s schema::Graph)> {
    target.strip_prefix("higher_order.wrap_with_")?;
    node.inputs.iter().enumerate().find_map(|(at, input)| match &input.arg {
        schema::Argument::AsGraph { graph } => Some((at, graph)),
        _ => None,
    })
}

fn bind<'s>(names: &mut Names<'s>, formal: &'s [schema::Argument], actual: &[Argument]) {
    names.extend(
        formal.iter().flat_map(tensor_names).zip(actual.iter().flat_map(Argument::tensors)),
    );
}

fn tensor_names(argument: &schema::Argument) -> Vec<&str> {
    match argument {
        schema::Argument::AsTensor(tensor) => vec![&tensor.name],
        schema::Argument::AsTensors(tensors) => tensors.iter().map(|it| &*it.name).collect(),
        _ => Vec::new(),
    }
}

fn argument(given: &schema::Argument, names: &Names) -> Result<Argument> {
    use schema::Argument::*;
    let find = |name: &str| {
        let unknown = || Fault::Malformed(format!("`{name}` is used before it is made"));
        names.get(name).copied().ok_or_else(unknown)
    };
    Ok(match given {
        AsNone(_) => Argument::None,
        AsTensor(tensor) => Argument::Tensor(find(&tensor.name)?),
        AsTensors(all) => {
            Argument::Tensors(all.iter().map(|it| find(&it.name).map(Some)).collect::<Result<_>>()?)
        }
        AsOptionalTensors(all) => {
            let all = all.iter().map(|it| Ok(argument(it, names)?.tensors().next()));
            Argument::Tensors(all.collect::<Result<_>>()?)
        }
        AsOptionalTensor(inner) | AsSymInt(inner) | AsSymFloat(inner) | AsSymBool(inner) => {
            argument(inner, names)?
        }
        AsSymInts(all) => {
            let ints = all.iter().map(|it| if let AsInt(int) = it { Some(*int) } else { None });
            ints.collect::<Option<_>>().map_or(Argument::Other, Argument::Ints)
        }
        AsBool(flag) => Argument::Bool(*flag),
        AsInt(int) => Argument::Int(*int),
        AsInts(ints) => Argument::Ints(ints.clone()),
        AsFloat(float) => Argument::Float((*float).into()),
        AsFloats(floats) => Argument::Floats(floats.iter().map(|&it| it.into()).collect()),
        AsString(text) => Argument::Text(text.clone()),
        AsGraph { .. } | Other(_) => Argument::Other,
    })
}

fn innermost_module(stack: &str) -> String {
    let mut fields = stack.rsplit(';').next().unwrap_or_default().rsplit(',');
    let class = fields.next().and_then(|class| class.rsplit('.').next()).unwrap_or_default();
    match fields.next() {
        None => "forward".to_owned(),
        Some("") => format!("{class}.forward"),
        Some(path) => format!("{path} ({class})"),
    }
}
