//! Gathers a run's feeds from files, literals, requests, earlier results and chance.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use super::pixels::PixelRange;
use super::pixels::{Pixels, image_paths};
use super::written::Strings;
use crate::command::{CommandError, Workspace};
use crate::eval::{self, EvalError, Options, Request};
use crate::format::SignatureTensor;
use crate::graph::Port;
use crate::ops;
use crate::serving::{self, Body, Content, Contents, SIZES};
use crate::tensor::{DType, Shape, Tensor, npy};

/// The options that give inputs their values.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Feeds {
    /// Feed a tensor: `x=a.npy`, `x=0.5`, `x=[[1,2],[3,4]]`, `x=cat.jpg`, `x=@FILE`, `x={"age":31}` or `x=$1`
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_feed)]
    pub feed: Vec<(String, String)>,
    /// Feed each array of a .npz file to the tensor that its key names
    #[arg(long, value_name = "FILE")]
    pub feeds: Vec<PathBuf>,
    /// The values of black and white in an image that is fed as pixels [default: 0..255]
    #[arg(long, value_name = "LOW..HIGH", allow_hyphen_values = true)]
    pub pixels: Option<PixelRange>,
}

impl Feeds {
    /// The arrays of the .npz files.
    pub(crate) fn archives(&self) -> Result<Vec<(String, Tensor)>, CommandError> {
        Ok(self.feeds.iter().map(|path| npy::load_npz(path)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// As they would be typed.
    pub(super) fn options(&self) -> impl Iterator<Item = String> {
        let typed = self.feed.iter().map(|(name, value)| format!("--feed={name}={value}"));
        let files = self.feeds.iter().map(|path| format!("--feeds={}", path.display()));
        typed.chain(files).chain(self.pixels.map(|range| format!("--pixels={range}")))
    }
}

pub(crate) fn parse_feed(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=FILE.npy or NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

/// A tensor by its own name or by a signature's alias. `prefers_alias` decides when both exist.
pub(crate) fn resolve(
    workspace: &Workspace,
    name: &str,
    aliases: &[SignatureTensor],
    prefers_alias: bool,
) -> Result<Port, CommandError> {
    match (aliases.iter().find(|tensor| tensor.alias == name), workspace.port(name)) {
        (Some(aliased), own) if prefers_alias || own.is_err() => workspace.port(&aliased.tensor),
        (None, Err(CommandError::Unknown { .. })) if prefers_alias && !aliases.is_empty() => {
            let known: Vec<_> = aliases.iter().map(|tensor| tensor.alias.as_str()).collect();
            Err(CommandError::Usage(format!(
                "no tensor is named '{name}'; the signature has: {}",
                known.join(", ")
            )))
        }
        (_, own) => own,
    }
}

pub(crate) struct Feeder<'a> {
    workspace: &'a Workspace,
    aliases: &'a [SignatureTensor],
    prefers_alias: bool,
    options: &'a Options,
    /// A later feed of a tensor replaces an earlier one.
    pub fed: BTreeMap<Port, Tensor>,
    /// The first random input whose shape had to be made up.
    pub guessed: Option<String>,
    /// What was done to the images that were fed.
    pub notes: Vec<String>,
    pixels: Option<PixelRange>,
    contents: Option<Contents<'a>>,
}

impl<'a> Feeder<'a> {
    pub fn new(
        workspace: &'a Workspace,
        aliases: &'a [SignatureTensor],
        prefers_alias: bool,
        options: &'a Options,
    ) -> Self {
        let contents = workspace.model().ok().map(|model| Contents::new(model));
        let fed = BTreeMap::new();
        Self {
            workspace,
            aliases,
            prefers_alias,
            options,
            fed,
            guessed: None,
            notes: Vec::new(),
            pixels: None,
            contents,
        }
    }

    /// What the strings of a tensor hold.
    fn content(&self, port: Port, dtype: DType) -> Option<Content> {
        self.contents.as_ref().filter(|_| dtype == DType::STRING)?.of(port)
    }

    /// Feeds what the options give. `archives` are the arrays of their files.
    pub fn add_all(&mut self, feeds: &Feeds, archives: Vec<(String, Tensor)>) -> Result<(), CommandError> {
        self.pixels = feeds.pixels;
        archives.into_iter().try_for_each(|(name, tensor)| self.add_tensor(&name, tensor))?;
        feeds.feed.iter().try_for_each(|(name, value)| self.add_typed(name, value))
    }

    /// Feeds every input of the signature from the body that is in this file.
    pub fn add_request(&mut self, file: &Path, body: Body) -> Result<(), CommandError> {
        let refused = |why| CommandError::Usage(format!("{}: {why}", file.display()));
        let aliases: Vec<_> = self.aliases.iter().map(|input| input.alias.as_str()).collect();
        for (alias, given) in body.values(&aliases).map_err(refused)? {
            let port = resolve(self.workspace, &alias, self.aliases, true)?;
            let (dtype, shape) = self.expected(port)?;
            let tensor = given.into_tensor(dtype, &shape, self.content(port, dtype).as_ref());
            self.fed.insert(port, tensor.map_err(|why| refused(format!("for '{alias}', {why}")))?);
        }
        Ok(())
    }

    /// The dtype and shape that a tensor, or the variable behind it, must be fed.
    fn expected(&self, port: Port) -> Result<(DType, Shape), CommandError> {
        let shapes = self.workspace.shapes()?;
        Ok(match self.workspace.graph()?.dtype(port).unwrap_or_default().base() {
            DType::RESOURCE => shapes.held(port).unwrap_or((DType::RESOURCE, Shape::UNKNOWN)),
            dtype => (dtype, shapes.shape(port)),
        })
    }

    /// The signature's input that a tensor is.
    fn alias(&self, port: Port) -> Option<&'a SignatureTensor> {
        self.aliases.iter().find(|input| self.workspace.port(&input.tensor).is_ok_and(|own| own == port))
    }

    /// As [`Self::expected`], with the dims that only the signature gives.
    pub fn declared(&self, port: Port) -> Result<(DType, Shape), CommandError> {
        let (dtype, shape) = self.expected(port)?;
        Ok((dtype, self.alias(port).and_then(|input| shape.merge(&input.shape)).unwrap_or(shape)))
    }

    /// What a person would call a tensor: its alias if it has one.
    pub fn name(&self, port: Port) -> Result<String, CommandError> {
        let own = self.workspace.graph()?.port_name(port).unwrap_or_default();
        Ok(self.alias(port).map_or_else(|| own.trim_end_matches(":0").into(), |input| input.alias.clone()))
    }

    fn add(
        &mut self,
        name: &str,
        make: impl FnOnce(DType, &Shape) -> Result<Tensor, String>,
    ) -> Result<(), CommandError> {
        let port = resolve(self.workspace, name, self.aliases, self.prefers_alias)?;
        let (dtype, shape) = self.expected(port)?;
        let tensor = make(dtype, &shape)
            .map_err(|reason| CommandError::failed(EvalError::Feed { name: name.into(), reason }))?;
        self.fed.insert(port, tensor);
        Ok(())
    }

    pub fn add_tensor(&mut self, name: &str, tensor: Tensor) -> Result<(), CommandError> {
        // An op that nothing describes has outputs of no known dtype, and takes what it is given.
        self.add(name, |dtype, shape| {
            eval::fit(&tensor, if dtype.is_valid() { dtype } else { tensor.dtype() }, shape)
        })
    }

    pub fn add_typed(&mut self, name: &str, value: &str) -> Result<(), CommandError> {
        if let Some((_, handle)) = self.workspace.result(value)? {
            let tensor = handle.to_tensor().map_err(|error| CommandError::tensor(value, error))?;
            return self.add_tensor(name, tensor);
        }
        if value.ends_with(".npy") && !value.starts_with('@') {
            return self.add_tensor(name, npy::load(Path::new(value))?);
        }
        if value.ends_with(".npz") && !value.starts_with('@') {
            return Err(CommandError::Usage(format!(
                "{value} holds arrays by name; pass it as --feeds {value}"
            )));
        }
        let max_memory = self.options.max_memory;
        let port = resolve(self.workspace, name, self.aliases, self.prefers_alias)?;
        let (dtype, declared) = self.declared(port)?;
        let content = self.content(port, dtype);
        let pixels = Pixels { model: self.workspace.model()?, port, range: self.pixels, max_memory };
        let mut note = None;
        self.add(name, |dtype, shape| {
            let dtype = if dtype.is_valid() { dtype } else { DType::FLOAT };
            if let Some(paths) = image_paths(value).filter(|_| dtype != DType::STRING) {
                let (tensor, said) = pixels.tensor(&paths, dtype, &declared)?;
                note = Some(format!("{name} is {said}"));
                return Ok(tensor);
            }
            // One value fills the signature's shape, but TensorFlow holds a list only to the graph's.
            let shape = if value.trim_start().starts_with('[') { shape } else { &declared };
            match dtype {
                DType::STRING => Strings { content: content.as_ref(), max_memory }.tensor(value, shape),
                _ => eval::parse_literal(value, dtype, shape, max_memory),
            }
        })?;
        self.notes.extend(note);
        Ok(())
    }

    /// Feeds all that still lacks a value, and describes each.
    pub fn add_random(&mut self, request: &Request) -> Result<Vec<String>, CommandError> {
        let mut described = Vec::new();
        let mut room = self.options.max_memory;
        for port in request.unfed(self.workspace.model()?, self.fed.keys().copied()) {
            let name = self.name(port)?;
            let (dtype, shape) = self.declared(port)?;
            // Going by the name gives an input the same values whatever else is fetched or fed.
            let seed = self.options.seed.wrapping_add(farmhash::fingerprint64(name.as_bytes()));
            let tensor = match self.content(port, dtype) {
                Some(content) => serving::sample(dtype, &shape, Some(&content), [1, SIZES[1].into()], room),
                // Other integers are often indexes, but these are the steps of a real range.
                None if dtype == DType::INT16
                    && ops::own_quantization(self.workspace.graph()?, port).is_some() =>
                {
                    eval::random_tensor(DType::INT8, &shape, seed, room).and_then(|bytes| {
                        let all = bytes
                            .as_slice::<i8>()
                            .unwrap_or_default()
                            .iter()
                            .map(|&byte| i16::from(byte) << 8);
                        Tensor::from_vec(bytes.dims(), all.collect()).map_err(|error| error.to_string())
                    })
                }
                None => eval::random_tensor(dtype, &shape, seed, room),
            };
            let tensor = tensor
                .map_err(|reason| CommandError::failed(EvalError::Feed { name: name.clone(), reason }))?;
            room = room.saturating_sub(tensor.data().as_bytes().map_or(0, <[u8]>::len) as u64);
            if shape.sizes().is_none() {
                self.guessed.get_or_insert_with(|| format!("'{name}' the shape {}", tensor.shape()));
            }
            described.push(format!("{name} {}", tensor.shape()));
            self.fed.insert(port, tensor);
        }
        Ok(described)
    }

    /// An input that lacks a value, by its alias and with what is known of its shape.
    pub fn describe(&self, port: Port) -> Result<(Port, String), CommandError> {
        let (dtype, shape) = self.declared(port)?;
        Ok((port, format!("'{}' ({dtype} {shape})", self.name(port)?)))
    }
}
