//! Writes small exports as PyTorch would. A model's output is its last call's result.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

pub const BOOL: u32 = 12;
pub const I64: u32 = 5;
const F32: u32 = 7;

#[derive(Clone, Default)]
pub struct Writer {
    inputs: Vec<Value>,
    specs: Vec<Value>,
    pub nodes: Vec<Value>,
    pub tensors: BTreeMap<String, Value>,
    pub weights: BTreeMap<String, Value>,
    pub data: BTreeMap<String, Vec<u8>>,
    /// The module that makes the next calls.
    pub module: String,
}

impl Writer {
    fn tensor(&mut self, name: &str, shape: &[usize]) -> Value {
        let int = |length: usize| json!({ "as_int": length });
        let strides = (0..shape.len()).map(|axis| int(shape[axis + 1..].iter().product()));
        let meta = json!({
            "dtype": F32,
            "sizes": Vec::from_iter(shape.iter().copied().map(int)),
            "strides": Vec::from_iter(strides),
            "storage_offset": int(0),
            "requires_grad": true,
        });
        self.tensors.insert(name.into(), meta);
        json!({ "as_tensor": { "name": name } })
    }

    pub fn input(&mut self, name: &str, shape: &[usize]) -> Value {
        let tensor = self.tensor(name, shape);
        self.inputs.push(tensor.clone());
        self.specs.push(json!({ "user_input": {} }));
        tensor
    }

    /// Its values are small, and differ from those of the others.
    pub fn parameter(&mut self, name: &str, shape: &[usize]) -> Value {
        let tensor = self.input(name, shape);
        *self.specs.last_mut().unwrap() = json!({ "parameter": { "parameter_name": name } });
        let meta = &self.tensors[name];
        self.weights.insert(
            name.into(),
            json!({ "path_name": name, "use_pickle": false, "tensor_meta": meta }),
        );
        let mut rng = fastrand::Rng::with_seed(self.weights.len() as u64);
        let values = (0..shape.iter().product()).flat_map(|_| (rng.f32() - 0.3).to_le_bytes());
        self.data.insert(name.into(), values.collect());
        tensor
    }

    pub fn call<const N: usize>(
        &mut self,
        op: &str,
        arguments: [(&str, Value); N],
        shape: &[usize],
    ) -> Value {
        let result = self.tensor(&format!("t{}", self.nodes.len()), shape);
        self.nodes.push(json!({
            "target": format!("torch.ops.aten.{op}"),
            "inputs": Vec::from(arguments.map(|(name, arg)| json!({ "name": name, "arg": arg }))),
            "outputs": [result],
            "metadata": { "nn_module_stack": format!("key,,Model;key,{},torch.nn.Layer", self.module) },
        }));
        result
    }

    /// Gives the last result another type.
    pub fn typed(&mut self, dtype: u32) {
        self.tensors.get_mut(&format!("t{}", self.nodes.len() - 1)).unwrap()["dtype"] =
            dtype.into();
    }

    pub fn program(&self) -> Value {
        json!({
            "schema_version": { "major": 8, "minor": 17 },
            "graph_module": {
                "graph": {
                    "inputs": self.inputs,
                    "outputs": self.nodes.last().unwrap()["outputs"],
                    "nodes": self.nodes,
                    "tensor_values": self.tensors,
                },
                "signature": { "input_specs": self.specs, "output_specs": [{ "user_output": {} }] },
                "module_call_graph": [],
            },
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.bytes_with(&self.program())
    }

    pub fn bytes_with(&self, program: &Value) -> Vec<u8> {
        let texts = [
            ("models/model.json", program.to_string()),
            (
                "data/weights/model_weights_config.json",
                json!({ "config": self.weights }).to_string(),
            ),
            ("data/constants/model_constants_config.json", json!({ "config": {} }).to_string()),
        ];
        let data =
            self.data.iter().map(|(name, bytes)| (format!("data/weights/{name}"), bytes.clone()));
        archive(
            texts.into_iter().map(|(name, text)| (name.to_owned(), text.into_bytes())).chain(data),
        )
    }
}

pub fn archive(entries: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    // PyTorch always writes zip64 records.
    zip.set_raw_zip64_extensible_data_sector(Box::default());
    for (name, bytes) in entries {
        zip.start_file(format!("model/{name}"), SimpleFileOptions::default()).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn int(int: i64) -> Value {
    json!({ "as_int": int })
}

pub fn ints(ints: &[i64]) -> Value {
    json!({ "as_ints": ints })
}

pub fn float(float: f64) -> Value {
    json!({ "as_float": float })
}

pub fn flag(flag: bool) -> Value {
    json!({ "as_bool": flag })
}
