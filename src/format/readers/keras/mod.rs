//! Keras models: `.keras` and `.h5` files, weights or a configuration alone, and TensorFlow.js layers models.
//!
//! Each holds a configuration in JSON, weights, or both. The layers become nodes, and the weights variables.

mod archive;
mod attrs;
mod config;
mod hdf5;
mod slots;
#[cfg(test)]
mod tests;
mod unfold;
mod weights;
mod writer;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use config::Network;
use hdf5::Contents;
use memchr::memmem;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::reader::Reader;
use super::tfjs::weights::Weights;
use crate::format::keras::{Keras, Packaging, json};
use crate::format::model::ExternalWeights;
use crate::format::unpack::Input;
use crate::format::{
    Checkpoint, Editing, Format, Model, OpenError, OpenOptions, Role, Saved, Syntax, Variable, Warning,
    folder,
};
use crate::source::Span;

const LONGEST_CONFIG: u64 = 64 << 20;
/// Parsed, a short value takes far more memory than its text.
const MOST_VALUES: usize = 5_000_000;
const MOST_CONTAINERS: usize = 1_000_000;
const NEEDS_EXPORT: &str = "a Keras model holds layers, not ops, so this needs an export: write a SavedModel \
    with model.export('DIR') in Keras, and open that";
const NO_LAYERS: &str = "this file holds only weights, so this needs an export: load them into their model \
    in Keras, write a SavedModel with model.export('DIR'), and open that";

const KERAS: Format = Format {
    id: "keras",
    label: "Keras model",
    is_for_tensorflow: false,
    syntax: Syntax::Other,
    editing: Editing::Refused(NEEDS_EXPORT),
    why_not_run: Some(NEEDS_EXPORT),
    ..Format::GRAPH_DEF
};

fn format_of(packaging: Packaging) -> Format {
    match packaging {
        Packaging::Archive => KERAS,
        Packaging::Hdf5 => Format { id: "keras-h5", label: "Keras HDF5 model", ..KERAS },
        Packaging::Web => Format { id: "tfjs-layers", label: "TensorFlow.js layers model", ..KERAS },
        Packaging::ConfigAlone => Format { id: "keras-config", label: "Keras configuration", ..KERAS },
        Packaging::WeightsAlone => Format {
            id: "keras-weights",
            label: "Keras weights",
            has_graph: false,
            editing: Editing::Refused(NO_LAYERS),
            why_not_run: Some(NO_LAYERS),
            ..KERAS
        },
    }
}

pub(super) const ARCHIVE_READER: Reader =
    Reader { endings: &[".keras"], ..Reader::new(archive::recognises, read_archive) };

pub(super) const HDF5_READER: Reader = Reader {
    endings: &[".h5", ".hdf5"],
    main_file_for: config_beside,
    ..Reader::new(|input| input.head.starts_with(hdf5::MAGIC), read_hdf5)
};

pub(super) const JSON_READER: Reader = Reader::new(is_keras_json, read_json);

/// Keras can also save a `.keras` file's members into a folder.
fn config_beside(file: &Path) -> Option<PathBuf> {
    let is_whole =
        || [archive::CONFIG, archive::METADATA].iter().all(|name| file.with_file_name(name).is_file());
    (folder::name(file) == archive::WEIGHTS && is_whole()).then(|| file.with_file_name(archive::CONFIG))
}

fn is_keras_json(input: &Input) -> bool {
    let has = |text: &[u8], key: &str| memmem::find(text, key.as_bytes()).is_some();
    let has_layers = |text: &[u8]| has(text, "\"class_name\"") && !has(text, "\"node\"");
    // A long list of weights may come first.
    let further_on = || input.bytes.slice(0..LONGEST_CONFIG).to_vec().is_ok_and(|text| has_layers(&text));
    let start = input.text_start.as_ref().filter(|start| start.starts_with(b"{"));
    let lists_shards = |text: &[u8]| has(text, "\"weight_map\"") && has(text, ".weights.h5\"");
    start.is_some_and(|start| {
        has_layers(start) || lists_shards(start) || !has(start, "\"node\"") && further_on()
    })
}

/// Parses the JSON of a part of the file.
fn parse(input: &Input, part: &str, text: &Span) -> Result<Value, OpenError> {
    if text.len() > LONGEST_CONFIG {
        return Err(input.refuse(format!("its {part} is longer than 64 MiB")));
    }
    let text = text.to_vec()?;
    if memchr::memchr_iter(b',', &text).nth(MOST_VALUES).is_some()
        || memchr::memchr2_iter(b'[', b'{', &text).nth(MOST_CONTAINERS).is_some()
    {
        let why = format!("its {part} has over 5,000,000 values, or 1,000,000 lists and objects");
        return Err(input.refuse(why));
    }
    json::parse(&text).map_err(|error| match part {
        "text" => OpenError::json(input.file, &error),
        _ => input.refuse(format!("its {part} is damaged: {error}")),
    })
}

fn read_archive(input: &Input, options: &OpenOptions) -> Result<Model, OpenError> {
    let keras = Keras {
        members: archive::stored_members(input),
        unread_weights: archive::other_weights(input),
        ..Keras::default()
    };
    read_members(input, options, keras, |name| archive::member(input, name, options))
}

fn read_members(
    input: &Input,
    options: &OpenOptions,
    keras: Keras,
    member: impl Fn(&str) -> Result<Option<Span>, OpenError>,
) -> Result<Model, OpenError> {
    let json = |name| parse(input, name, &member(name)?.unwrap_or_default());
    let mut config = json(archive::CONFIG)?;
    let keras = Keras {
        packaging: Packaging::Archive,
        version: json(archive::METADATA)?["keras_version"].as_str().map(Into::into),
        training: config.get_mut("compile_config").map(Value::take).unwrap_or_default(),
        config,
        ..keras
    };
    if keras.unread_weights.is_some() {
        return assemble(input, keras, Contents::default(), |_, _| Vec::new());
    }
    let weights = member(archive::WEIGHTS)?.ok_or_else(|| format!("it has no {}", archive::WEIGHTS));
    let contents = weights.and_then(|bytes| hdf5::read(&bytes, &options.task));
    options.task.advance(0)?;
    let contents = contents.unwrap_or_else(Contents::lost);
    let keras = Keras { by_path: weights::by_path(contents.datasets.clone()).collect(), ..keras };
    let is_one_object = !json::is_network(&keras.config);
    assemble(input, keras, contents, |network, contents| {
        weights::from_object_groups(network, contents, is_one_object)
    })
}

fn read_hdf5(input: &Input, options: &OpenOptions) -> Result<Model, OpenError> {
    let contents = hdf5::read(&input.bytes, &options.task);
    options.task.advance(0)?;
    let contents = contents.map_err(|why| input.refuse(why))?;
    let json =
        |name| contents.text("", name).map(|text| parse(input, name, &text.as_bytes().to_vec().into()));
    let config = json("model_config").transpose()?;
    let root =
        ["model_weights/", ""].into_iter().find(|root| !contents.names(root, "layer_names").is_empty());
    let has_objects = contents.datasets.keys().any(|path| path.split('/').any(|part| part == "vars"));
    if config.is_none()
        && (root.is_none() && !has_objects || root == Some("model_weights/") && !contents.damage.is_empty())
    {
        let foreign = "this is an HDF5 file, but it holds neither a Keras model nor its weights";
        return Err(input.refuse(contents.damage.first().map_or(foreign, String::as_str)));
    }
    let keras = Keras {
        packaging: if config.is_some() { Packaging::Hdf5 } else { Packaging::WeightsAlone },
        version: contents.text("", "keras_version").map(Into::into),
        training: json("training_config").transpose()?.unwrap_or_default(),
        config: config.unwrap_or_default(),
        hdf5: input.bytes.clone(),
        ..Keras::default()
    };
    assemble(input, keras, contents, |network, contents| match root {
        Some(root) => weights::from_named_groups(network, contents, root),
        None => weights::from_object_groups(network, contents, false),
    })
}

/// Opens the files that `save_weights` with a `max_shard_size` lists for each group of weights.
fn read_shards(
    input: &Input,
    groups: &Map<String, Value>,
    options: &OpenOptions,
) -> Result<Model, OpenError> {
    // Early releases name one file, where later ones have a list.
    let names = groups.values().flat_map(|files| json::items(files).iter().chain([files]));
    let mut keras = Keras::default();
    let mut contents = Contents::default();
    for name in names.filter_map(Value::as_str).collect::<BTreeSet<_>>() {
        let Some(path) = folder::inside(folder::parent(input.file), name) else {
            return Err(input.refuse(format!("its shard '{name:.200}' is outside its folder")));
        };
        let bytes = folder::open_regular(&path).map_err(|error| error.to_string());
        match bytes.and_then(|bytes| hdf5::read(&bytes, &options.task)) {
            Ok(shard) => {
                contents.datasets.extend(shard.datasets);
                contents.links.extend(shard.links);
                contents.damage.extend(shard.damage.iter().map(|why| format!("in {name}, {why}")));
            }
            Err(why) => contents.damage.push(format!("the shard {name:.200} cannot be read: {why}")),
        }
        options.task.advance(0)?;
        keras.files.push(path);
    }
    assemble(input, keras, contents, |network, contents| {
        weights::from_object_groups(network, contents, false)
    })
}

/// Opens a TensorFlow.js `model.json`, a folder's `config.json`, a list of shards, or what `to_json()` gives.
fn read_json(input: &Input, options: &OpenOptions) -> Result<Model, OpenError> {
    let beside = |name: &str| input.file.with_file_name(name);
    if config_beside(&beside(archive::WEIGHTS)).is_some_and(|config| config == input.file)
        && beside(archive::WEIGHTS).is_file()
    {
        let keras =
            Keras { files: [archive::METADATA, archive::WEIGHTS].map(beside).into(), ..Keras::default() };
        return read_members(input, options, keras, |name| Ok(Some(folder::open_regular(&beside(name))?)));
    }
    let json = parse(input, "text", &input.text()?)?;
    if let Some(groups) = json["weight_map"].as_object().filter(|_| json.get("modelTopology").is_none()) {
        return read_shards(input, groups, options);
    }
    let topology = json.get("modelTopology").unwrap_or(&json);
    let config = topology.get("model_config").unwrap_or(topology);
    if json::class_of(config).is_empty() || config["config"].is_null() {
        return Err(input.refuse("this is JSON, but neither a Keras configuration nor a TensorFlow.js model"));
    }
    let manifest = json.get("weightsManifest").map(Vec::deserialize).transpose();
    let manifest =
        manifest.map_err(|error| input.refuse(format!("its weightsManifest is damaged: {error}")))?;
    let (stored, faults) = Weights::locate(folder::parent(input.file), manifest.unwrap_or_default());
    let keras = Keras {
        packaging: if json.get("modelTopology").is_some() { Packaging::Web } else { Packaging::ConfigAlone },
        version: topology["keras_version"].as_str().map(Into::into),
        training: topology.get("training_config").unwrap_or(&json["trainingConfig"]).clone(),
        config: config.clone(),
        files: stored.files().into(),
        ..Keras::default()
    };
    let mut contents = Contents::default();
    let mut tensors = Vec::new();
    for (name, tensor) in stored.listed() {
        match tensor {
            Ok(tensor) => tensors.push((name.to_owned(), tensor)),
            Err(error) => contents.damage.push(format!("the weight {name} cannot be read: {error}")),
        }
    }
    let mut model = assemble(input, keras, contents, |network, _| weights::from_list(network, tensors))?;
    model.warnings.extend(
        faults.first().map(|first| Warning::AbsentWeights { count: faults.len(), first: first.clone() }),
    );
    Ok(model)
}

/// The names of a loss, or of a list or dict of them.
fn loss_names(loss: &Value) -> Vec<String> {
    match (json::name_of(loss), loss) {
        (Some(name), _) => vec![name.into()],
        (None, Value::Array(losses)) => losses.iter().flat_map(loss_names).collect(),
        (None, Value::Object(losses)) => losses.values().flat_map(loss_names).collect(),
        _ => Vec::new(),
    }
}

/// Makes the model. `give_weights` gives the layers their weights, and returns the other tensors.
fn assemble(
    input: &Input,
    mut keras: Keras,
    mut contents: Contents,
    give_weights: impl FnOnce(&mut Network, &mut Contents) -> Vec<Variable>,
) -> Result<Model, OpenError> {
    let format = format_of(keras.packaging);
    if format.has_graph && json::class_of(&keras.config).is_empty() {
        return Err(input.refuse("its configuration names no class of model"));
    }
    let mut network = if format.has_graph { Network::of_model(&keras.config) } else { Network::default() };
    let others = give_weights(&mut network, &mut contents);
    let unfolded = unfold::unfold(&network, others).map_err(|why| input.refuse(why))?;

    let training = &keras.training;
    let optimizer = training.get("optimizer_config").unwrap_or(&training["optimizer"]);
    keras.optimizer = json::name_of(optimizer).map(|name| name.trim_start_matches("Custom>").into());
    keras.losses = loss_names(&training["loss"]);
    let state = unfolded.variables.iter().filter(|variable| variable.role == Role::Optimizer);
    keras.optimizer_bytes = state.filter_map(|variable| variable.tensor.bytes()).fold(0, u64::saturating_add);
    keras.layers = unfolded.layers;
    keras.links = contents.links;
    let saved = match keras.packaging {
        Packaging::ConfigAlone => Saved::NotExpected,
        _ if keras.unread_weights.is_some() => Saved::NotExpected,
        _ => Saved::Found(Checkpoint::new(input.file.into(), unfolded.variables, Vec::new()).into()),
    };
    let damage: Vec<_> = contents.damage.into_iter().chain(unfolded.damage).collect();
    let warning = damage.first().map(|first| Warning::Damaged { count: damage.len(), first: first.clone() });
    Ok(Model {
        format,
        saved,
        warnings: warning.into_iter().chain(keras.unread_weights.map(Warning::UnreadWeights)).collect(),
        keras: Some(keras.into()),
        ..unfolded.graph.into()
    })
}
