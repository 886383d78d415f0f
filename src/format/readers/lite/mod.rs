//! TensorFlow Lite models: a FlatBuffer of subgraphs, whose operators become the nodes of a GraphDef.

mod attrs;
mod build;
mod faults;
mod file;
mod flat;
mod flex;
mod metadata;
mod names;
mod ops;
mod options;
mod scheme;
mod sparse;
mod values;

use build::{Builder, Built};
use file::File;
use flat::{Flat, FlatError};

use super::reader::Reader;
use crate::catalog::Dialect;
use crate::catalog::lite::FLEX_PREFIX;
use crate::format::lite::{End, Lite, LiteFault, LiteFaultKind, Runtime};
use crate::format::unpack::Input;
use crate::format::{Editing, Format, Meta, Model, OpenError, OpenOptions, Syntax};
use crate::graph::{Definitions, Graph, Port};

const FORMAT: Format = Format {
    id: "tflite",
    label: "TFLite model",
    is_for_tensorflow: false,
    syntax: Syntax::Other,
    editing: Editing::Refused(
        "a TFLite model cannot be edited or converted; edit the model that it was made from",
    ),
    ..Format::GRAPH_DEF
};

/// A model's signatures may each have a tensor for every buffer. Far more than that is a file made to be slow.
const MOST_SHARERS: u64 = 256;
const FREE_BYTES: u64 = 1 << 30;

pub(super) const READER: Reader = Reader {
    endings: &[".tflite", ".lite"],
    ..Reader::new(|input| input.head.get(4..8) == Some(b"TFL3"), read)
};

fn read(input: &Input, _: &OpenOptions) -> Result<Model, OpenError> {
    let unreadable = |error| match error {
        FlatError::Read(error) => OpenError::Read(error),
        damage => input.refuse(format!("this TFLite model cannot be read: {damage}")),
    };
    let flat = Flat::new(input.bytes.clone());
    let file = File::read(&flat).map_err(unreadable)?;
    if file.claimed_bytes().saturating_sub(FREE_BYTES) / MOST_SHARERS > input.bytes.len() {
        return Err(unreadable(FlatError::Repetitive));
    }
    let mut builder = Builder::new(&file, &flat);
    let Built { graph_def, sources, signatures } = builder.build().map_err(unreadable)?;
    let Builder { ops, stored, tensor_names, mut faults, .. } = builder;

    let native = ops.into_defs();
    let definitions = Definitions { native, dialect: Dialect::Lite, ..Definitions::default() };
    let mut graph = Graph::index(graph_def.into(), definitions)
        .map_err(|error| OpenError::Damaged { path: input.file.into(), error })?;
    for (node, (attr, values)) in stored {
        graph
            .find(&node)
            .map(|node| node.id())
            .into_iter()
            .for_each(|node| graph.attach(node, &attr, values.clone()));
    }
    for (name, node, slot) in tensor_names {
        graph
            .find(&node)
            .map(|node| node.id())
            .into_iter()
            .for_each(|node| graph.name_tensor(&name, Port::new(node, slot)));
    }
    let end = |&index: &i32| {
        let tensor = file.subgraphs.first()?.tensor(index)?;
        let source = sources[index as usize].as_ref()?;
        let node = graph.top().find(&source.node)?;
        Some(End {
            name: if tensor.name.is_empty() { source.node.clone() } else { tensor.name.clone() },
            port: Port::new(node.id(), source.slot),
            shape: (&attrs::computed_shape(Some(tensor))).into(),
            quantization: node.kind().quantization(source.slot).and_then(Result::ok),
        })
    };
    let main = file.subgraphs.first();
    let sides = main.map_or([&[][..]; 2], |main| [&main.inputs, &main.outputs]);
    for tensor in sides.iter().copied().flatten().filter_map(|&index| main?.tensor(index)) {
        flat.spend(tensor.name.len() as u64 + tensor.described_bytes()).map_err(unreadable)?;
    }
    let [inputs, outputs]: [Vec<_>; 2] = sides.map(|side| side.iter().filter_map(end).collect());
    graph.state_outputs(outputs.iter().filter_map(|end| end.port.source()).collect());
    faults.extend(unused_code_faults(&file));
    // A constant that is cut off has been reported by its name.
    if let Some((flaw, at)) = flat.flaw().filter(|_| faults.is_empty()) {
        let message = format!("The model is not a valid FlatBuffer: it has {flaw}, at byte {at}");
        faults.push(LiteFault { kind: LiteFaultKind::Structure, node: None, message });
    }
    let entry = |(name, buffer): &(String, u32)| Some((name.clone(), file.buffer(*buffer)?.clone()));
    let tensors = file.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors);
    let mut lite = Lite {
        description: file.description.clone(),
        quantization: scheme::of(&file, &graph),
        runtime: needed_ops(&file),
        files: metadata::packed_files(&input.bytes),
        sparse_tensors: tensors.filter(|tensor| tensor.sparsity.is_some()).count(),
        entries: file.metadata.iter().filter_map(entry).collect(),
        inputs,
        outputs,
        faults,
        ..Lite::default()
    };
    lite.runtime.oldest = metadata::oldest_runtime(&lite);
    metadata::describe(&mut lite);
    let mut meta = Meta { signature_defs: signatures.into_iter().collect(), ..Meta::default() };
    meta.info.tensorflow_version = metadata::converter_version(&lite).unwrap_or_default();
    Ok(Model { format: FORMAT, meta: Some(meta), lite: Some(lite.into()), ..graph.into() })
}

/// By code, whether any operator has it.
fn used_codes(file: &File) -> Vec<bool> {
    let mut is_used = vec![false; file.codes.len()];
    for operator in file.subgraphs.iter().flat_map(|subgraph| &subgraph.operators) {
        is_used.get_mut(operator.code as usize).into_iter().for_each(|is_used| *is_used = true);
    }
    is_used
}

fn unused_code_faults(file: &File) -> impl Iterator<Item = LiteFault> {
    let unused = file.codes.iter().zip(used_codes(file)).filter(|(_, is_used)| !is_used);
    let messages = unused.filter_map(|(code, _)| faults::of_code(code));
    messages.map(|message| LiteFault { kind: LiteFaultKind::Op, node: None, message })
}

fn needed_ops(file: &File) -> Runtime {
    let mut runtime = Runtime::default();
    for (code, _) in
        file.codes.iter().zip(used_codes(file)).filter(|(code, is_used)| *is_used && ops::is_custom(code))
    {
        match code.custom.strip_prefix(FLEX_PREFIX) {
            Some(op) => runtime.flex_ops.insert(op.into()),
            None => runtime.custom_ops.insert(code.custom.clone()),
        };
    }
    runtime
}
