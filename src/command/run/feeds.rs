//! Gathers `eval`'s feeds from files, literals, earlier results and chance.

use std::collections::BTreeMap;
use std::path::Path;

use crate::command::{CommandError, Workspace};
use crate::eval::{self, EvalError, Options, Request};
use crate::format::SignatureTensor;
use crate::graph::Port;
use crate::tensor::{DType, Shape, Tensor, npy};

pub fn parse_feed(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=FILE.npy or NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

/// A tensor by its own name or by a signature's alias. `prefers_alias` decides when both exist.
pub fn resolve(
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

pub struct Feeder<'a> {
    workspace: &'a Workspace,
    aliases: &'a [SignatureTensor],
    prefers_alias: bool,
    options: &'a Options,
    /// A later feed of a tensor replaces an earlier one.
    pub fed: BTreeMap<Port, Tensor>,
    /// The first random input whose shape had to be made up.
    pub guessed: Option<String>,
}

impl<'a> Feeder<'a> {
    pub fn new(
        workspace: &'a Workspace,
        aliases: &'a [SignatureTensor],
        prefers_alias: bool,
        options: &'a Options,
    ) -> Self {
        Self { workspace, aliases, prefers_alias, options, fed: BTreeMap::new(), guessed: None }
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
    fn declared(&self, port: Port) -> Result<(DType, Shape), CommandError> {
        let (dtype, shape) = self.expected(port)?;
        Ok((dtype, self.alias(port).and_then(|input| shape.merge(&input.shape)).unwrap_or(shape)))
    }

    /// What a person would call a tensor: its alias if it has one.
    fn name(&self, port: Port) -> Result<String, CommandError> {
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
        if value.ends_with(".npy") {
            return self.add_tensor(name, npy::load(Path::new(value))?);
        }
        if value.ends_with(".npz") {
            return Err(CommandError::Usage(format!(
                "{value} holds arrays by name; pass it as --feeds {value}"
            )));
        }
        let max_memory = self.options.max_memory;
        let (_, declared) =
            self.declared(resolve(self.workspace, name, self.aliases, self.prefers_alias)?)?;
        self.add(name, |dtype, shape| {
            let dtype = if dtype.is_valid() { dtype } else { DType::FLOAT };
            // One value fills the signature's shape, but TensorFlow holds a list only to the graph's.
            eval::parse_literal(value, dtype, &declared, max_memory)
                .or_else(|_| eval::parse_literal(value, dtype, shape, max_memory))
        })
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
            let tensor = eval::random_tensor(dtype, &shape, seed, room)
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
