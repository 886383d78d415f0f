//! Writes nodes as a GraphDef, with a definition for each class that fits how the file uses it.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::Message;

use crate::catalog::Dialect;
use crate::graph::{Definitions, Graph};
use crate::proto::attr_value::ListValue;
use crate::proto::field::graph_def;
use crate::proto::op_def::{ArgDef, AttrDef};
use crate::proto::{AttrValue, NodeDef, OpDef};
use crate::tensor::DType;

/// A model that is called twice at each level of nesting doubles at each.
const MOST_NODES: usize = 500_000;
const MOST_BYTES: usize = 256 << 20;
const MOST_ARGS: usize = 64;
const OUTPUTS: &str = "outputs";

/// One output of a node that has been written.
#[derive(Clone)]
pub struct Output {
    pub node: usize,
    pub slot: usize,
    pub dtype: DType,
}

struct Written {
    name: String,
    op: String,
    /// All but its inputs and their dtypes, which wait for the op's definition.
    bytes: Vec<u8>,
    inputs: Vec<(String, Output)>,
    outputs: Vec<DType>,
}

impl Written {
    fn given(&self, arg: &str) -> impl Iterator<Item = &Output> {
        self.inputs.iter().filter(move |input| input.0 == arg).map(|input| &input.1)
    }

    fn dtypes(&self, arg: &str) -> Vec<DType> {
        if arg == OUTPUTS { self.outputs.clone() } else { self.given(arg).map(|input| input.dtype).collect() }
    }
}

fn dtype_list(dtypes: &[DType]) -> AttrValue {
    ListValue { r#type: dtypes.iter().map(|dtype| dtype.0).collect(), ..ListValue::default() }.into()
}

/// An arg has a fixed dtype if all nodes agree. Otherwise it is a list, whose default is the first node's.
fn define(op: &str, nodes: &[&Written]) -> Result<OpDef, String> {
    let mut args = Vec::new();
    for (arg, _) in nodes.iter().flat_map(|node| &node.inputs) {
        args.extend((!args.contains(&arg.as_str())).then_some(arg.as_str()));
        if args.len() > MOST_ARGS {
            return Err(format!("its {op} layers have more than {MOST_ARGS} named inputs"));
        }
    }
    let mut def = OpDef { name: op.into(), ..OpDef::default() };
    for name in args.into_iter().chain([OUTPUTS]) {
        let usual = nodes[0].dtypes(name);
        let mut arg = ArgDef { name: name.into(), ..ArgDef::default() };
        match usual[..] {
            [only] if only.is_valid() && nodes.iter().all(|node| node.dtypes(name) == usual) => {
                arg.r#type = only.0
            }
            _ => {
                arg.type_list_attr = format!("T{name}");
                let name = arg.type_list_attr.clone();
                let default_value = Some(dtype_list(&usual));
                def.attr.push(AttrDef {
                    name,
                    r#type: "list(type)".into(),
                    default_value,
                    ..AttrDef::default()
                });
            }
        }
        (if name == OUTPUTS { &mut def.output_arg } else { &mut def.input_arg }).push(arg);
    }
    Ok(def)
}

#[derive(Default)]
pub struct Writer {
    nodes: Vec<Written>,
    bytes: usize,
    work: usize,
}

impl Writer {
    /// Counts work that may write no node.
    pub fn spend(&mut self, work: usize) -> Result<(), String> {
        self.work += work;
        match self.work > 8 * MOST_NODES || self.nodes.len() > MOST_NODES || self.bytes > MOST_BYTES {
            true => Err("its layers unfold to more than 500,000 nodes or 256 MiB".into()),
            false => Ok(()),
        }
    }

    /// Adds a node, with each input under its arg's name, and gives its position and its outputs.
    pub fn add(
        &mut self,
        node: NodeDef,
        inputs: Vec<(String, Output)>,
        dtypes: Vec<DType>,
    ) -> Result<(usize, Vec<Output>), String> {
        let position = self.nodes.len();
        let bytes = node.encode_to_vec();
        self.bytes += bytes.len()
            + inputs.iter().map(|input| input.0.len() + self.nodes[input.1.node].name.len()).sum::<usize>();
        self.spend(inputs.len() + dtypes.len())?;
        let outputs =
            dtypes.iter().enumerate().map(|(slot, &dtype)| Output { node: position, slot, dtype }).collect();
        self.nodes.push(Written { name: node.name, op: node.op, bytes, inputs, outputs: dtypes });
        Ok((position, outputs))
    }

    pub fn finish(self) -> Result<Graph, String> {
        let mut by_op = BTreeMap::<&str, Vec<&Written>>::new();
        self.nodes.iter().for_each(|node| by_op.entry(&node.op).or_default().push(node));
        let defs = by_op.iter().map(|(&op, nodes)| Ok((op, Arc::new(define(op, nodes)?))));
        let defs = defs.collect::<Result<BTreeMap<_, _>, String>>()?;
        let mut bytes = Vec::with_capacity(self.bytes);
        for node in &self.nodes {
            let def = &defs[node.op.as_str()];
            let mut rest = NodeDef::default();
            for input in def.input_arg.iter().flat_map(|arg| node.given(&arg.name)) {
                let name = &self.nodes[input.node].name;
                rest.input.push(if input.slot == 0 {
                    name.clone()
                } else {
                    format!("{name}:{}", input.slot)
                });
            }
            for attr in &def.attr {
                let own = dtype_list(&node.dtypes(&attr.name[1..]));
                if attr.default_value.as_ref() != Some(&own) {
                    rest.set_attr(&attr.name, own);
                }
            }
            // Two messages in a row read as one.
            let whole = [&node.bytes[..], &rest.encode_to_vec()].concat();
            prost::encoding::bytes::encode(graph_def::NODE, &whole, &mut bytes);
        }
        let definitions = Definitions {
            native: defs.into_values().collect(),
            dialect: Dialect::Keras,
            ..Definitions::default()
        };
        Graph::index(bytes.into(), definitions).map_err(|error| error.to_string())
    }
}
