//! The JSON of an archive, as `torch/_export/serde/schema.py` defines it, less what is not needed.

use std::collections::HashMap;
use std::fmt;

use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, PartialOrd)]
pub struct Version {
    /// It changes when older readers would go wrong.
    pub major: u32,
    minor: u32,
}

impl Version {
    /// That of PyTorch 2.11.
    pub const KNOWN: Version = Version { major: 8, minor: 17 };
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.major, self.minor)
    }
}

/// What a program of any schema has.
#[derive(Deserialize)]
pub struct Header {
    pub schema_version: Version,
}

#[derive(Deserialize)]
pub struct ExportedProgram {
    pub graph_module: GraphModule,
}

#[derive(Deserialize)]
pub struct GraphModule {
    pub graph: Graph,
    pub signature: Signature,
    pub module_call_graph: Vec<ModuleCall>,
    #[serde(default)]
    pub treespec_namedtuple_fields: HashMap<String, NamedTuple>,
}

#[derive(Deserialize)]
pub struct Graph {
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub nodes: Vec<Node>,
    pub tensor_values: HashMap<String, TensorMeta>,
}

#[derive(Deserialize)]
pub struct Node {
    pub target: String,
    pub inputs: Vec<NamedArgument>,
    pub outputs: Vec<Argument>,
    pub metadata: Metadata,
}

#[derive(Deserialize)]
pub struct Metadata {
    /// `key,path,class` for each module around the node, the outermost first, between semicolons.
    #[serde(default)]
    pub nn_module_stack: String,
}

#[derive(Deserialize)]
pub struct NamedArgument {
    pub name: String,
    pub arg: Argument,
}

#[derive(Deserialize)]
pub struct Name {
    pub name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    AsNone(IgnoredAny),
    AsTensor(Name),
    AsTensors(Vec<Name>),
    AsOptionalTensor(Box<Argument>),
    AsOptionalTensors(Vec<Argument>),
    AsBool(bool),
    AsInt(i64),
    AsInts(Vec<i64>),
    AsFloat(Float),
    AsFloats(Vec<Float>),
    AsString(String),
    AsSymInt(Box<Argument>),
    AsSymInts(Vec<Argument>),
    AsSymFloat(Box<Argument>),
    AsSymBool(Box<Argument>),
    AsGraph {
        graph: Graph,
    },
    #[serde(untagged)]
    Other(IgnoredAny),
}

#[derive(Clone, Copy, Deserialize)]
pub enum Float {
    Infinity,
    #[serde(rename = "-Infinity")]
    NegativeInfinity,
    NaN,
    #[serde(untagged)]
    Finite(f64),
}

impl From<Float> for f64 {
    fn from(float: Float) -> f64 {
        match float {
            Float::Infinity => f64::INFINITY,
            Float::NegativeInfinity => f64::NEG_INFINITY,
            Float::NaN => f64::NAN,
            Float::Finite(value) => value,
        }
    }
}

#[derive(Deserialize)]
pub struct TensorMeta {
    pub dtype: u32,
    pub sizes: Vec<SymInt>,
    pub strides: Vec<SymInt>,
    pub storage_offset: SymInt,
    pub requires_grad: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SymInt {
    AsInt(usize),
    AsExpr(IgnoredAny),
}

#[derive(Deserialize)]
pub struct Signature {
    pub input_specs: Vec<InputSpec>,
    pub output_specs: Vec<OutputSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputSpec {
    UserInput(IgnoredAny),
    ConstantInput(IgnoredAny),
    Parameter { parameter_name: String },
    Buffer { buffer_name: String, persistent: bool },
    TensorConstant { tensor_constant_name: String },
    CustomObj(IgnoredAny),
    Token(IgnoredAny),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputSpec {
    UserOutput(IgnoredAny),
    LossOutput(IgnoredAny),
    BufferMutation {
        buffer_name: String,
    },
    ParameterMutation {
        parameter_name: String,
    },
    #[serde(untagged)]
    Other(IgnoredAny),
}

#[derive(Deserialize)]
pub struct ModuleCall {
    pub signature: Option<CallSignature>,
}

#[derive(Deserialize)]
pub struct CallSignature {
    /// This and the next are pytrees, as JSON.
    pub in_spec: String,
    pub out_spec: String,
    pub forward_arg_names: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct NamedTuple {
    pub field_names: Vec<String>,
}

#[derive(Deserialize)]
pub struct PayloadConfig {
    pub config: HashMap<String, Payload>,
}

#[derive(Deserialize)]
pub struct Payload {
    pub path_name: String,
    pub use_pickle: bool,
    pub tensor_meta: Option<TensorMeta>,
}
