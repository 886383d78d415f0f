//! States a file's signatures in terms of the top level.

use std::collections::BTreeMap;

use foldhash::HashMap;
use prost::Message;

use super::{Body, Source};
use crate::catalog::lite::{SUBGRAPH_OP, dtype_attr};
use crate::format::readers::lite::file::{Signature, Subgraph, Tensor};
use crate::format::readers::lite::flat::Result;
use crate::format::readers::lite::{attrs, names, values};
use crate::proto::attr_value::Value;
use crate::proto::tensor_info::Encoding;
use crate::proto::{NameAttrList, NodeDef, SignatureDef, TensorInfo, TensorShapeProto};

impl Body<'_, '_> {
    /// Whether this name leads to just one tensor, and is short enough to repeat.
    fn is_named_alone(&self, name: &str) -> bool {
        (1..=names::LONGEST).contains(&name.len()) && !self.names.is_repeated(name)
    }

    /// A signature, in terms of the top level. One for another subgraph gets placeholders and a call there.
    pub(super) fn signature(&mut self, signature: &Signature) -> Result<Option<SignatureDef>> {
        let index = signature.subgraph as usize;
        let Some(subgraph) = self.shared.file.subgraphs.get(index) else { return Ok(None) };
        let entered = (index > 0).then(|| self.enter(signature, subgraph)).transpose()?;
        let side = |side: &BTreeMap<String, u32>, shape: fn(&Tensor) -> TensorShapeProto| {
            let info = |index: u32| {
                let tensor = subgraph.tensors.get(index as usize)?;
                let source = match &entered {
                    Some(entered) => entered.get(&(index as i32)),
                    None => self.sources[index as usize].as_ref(),
                };
                let name = |source: &Source| match entered.is_none() && self.is_named_alone(&tensor.name) {
                    true => tensor.name.clone(),
                    false => format!("{}:{}", source.node, source.slot),
                };
                Some(TensorInfo {
                    encoding: source.map(name).map(Encoding::Name),
                    dtype: values::dtype(tensor).0,
                    tensor_shape: Some(shape(tensor)),
                })
            };
            side.iter().filter_map(|(alias, &index)| Some((alias.clone(), info(index)?))).collect()
        };
        let def = SignatureDef {
            inputs: side(&signature.inputs, attrs::shape),
            outputs: side(&signature.outputs, |tensor| attrs::computed_shape(Some(tensor))),
            ..SignatureDef::default()
        };
        self.shared.flat.spend(def.encoded_len() as u64)?;
        Ok(Some(def))
    }

    /// Calls a signature's subgraph, and says where that one's inputs and outputs now are.
    fn enter(&mut self, signature: &Signature, subgraph: &Subgraph) -> Result<HashMap<i32, Source>> {
        self.spend_on_names(subgraph, subgraph.inputs.iter())?;
        let function = self.shared.functions[signature.subgraph as usize].clone();
        let name = self.names.give("", || signature.key.clone().unwrap_or_default());
        let mut call = NodeDef { name, op: SUBGRAPH_OP.into(), ..NodeDef::default() };
        let outputs = subgraph.outputs.iter().enumerate();
        let mut sources: HashMap<_, _> =
            outputs.map(|(slot, &index)| (index, Source::new(&call.name, slot))).collect();
        let mut dtypes = Vec::new();
        for (index, tensor) in
            subgraph.inputs.iter().filter_map(|&index| Some((index, subgraph.tensor(index)?)))
        {
            let name = self.names.give("", || tensor.name.clone());
            sources.insert(index, Source::new(&name, 0));
            dtypes.push(values::dtype(tensor));
            call.input.push(name.clone());
            self.add_placeholder(name, subgraph, tensor)?;
        }
        call.set_attr(&dtype_attr("inputs"), &dtypes[..]);
        call.set_attr("f", Value::Func(NameAttrList { name: function, ..NameAttrList::default() }));
        self.shared.ops.define(SUBGRAPH_OP).options.insert("f".into(), "func");
        let stored = self.set_results(&mut call, subgraph, &subgraph.outputs)?;
        self.push(&call, stored)?;
        Ok(sources)
    }
}
