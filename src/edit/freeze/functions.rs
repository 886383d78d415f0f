//! The functions of a frozen graph: loop bodies and branches, remade to take values instead of
//! variables, and whatever else is called, as it was.

use prost::Message;

use super::Freezer;
use super::flat::{DEEPEST, Edge, Flat, too_deep};
use super::variables::{Frozen, FrozenEdges, restate};
use crate::edit::rewrite::functions_needed;
use crate::edit::splice::{Splice, wrapped};
use crate::edit::{EditError, Result};
use crate::graph::Body;
use crate::proto::FunctionDef;
use crate::proto::attr_value::Value;
use crate::proto::field::function_def_library;
use crate::proto::op_def::ArgDef;
use crate::source::Span;

/// A frozen function's name, and the variables that it returns.
pub type FrozenFunction = (String, Vec<Option<Frozen>>);

fn retype(args: &mut [ArgDef], values: &[Option<Frozen>]) {
    for (arg, value) in args.iter_mut().zip(values) {
        if let Some(value) = value {
            *arg = ArgDef { name: std::mem::take(&mut arg.name), r#type: value.dtype.0, ..ArgDef::default() };
        }
    }
}

/// The FunctionDef without nodes, for these arguments and results.
fn header(body: Body, name: &str, given: &[Option<Frozen>], returned: &[Option<Frozen>]) -> FunctionDef {
    let mut header = body.header().clone();
    let signature = header.signature.get_or_insert_default();
    signature.name = name.into();
    signature.control_output.clear();
    retype(&mut signature.input_arg, given);
    retype(&mut signature.output_arg, returned);
    let is_kept = |position: &u32| given.get(*position as usize).is_none_or(Option::is_none);
    header.arg_attr.retain(|position, _| is_kept(position));
    header.resource_arg_unique_id.retain(|position, _| is_kept(position));
    header.control_ret.clear();
    if let Some(Value::List(shapes)) =
        header.attr.get_mut("_input_shapes").and_then(|attr| attr.value.as_mut())
    {
        restate(Some(shapes), given);
    }
    header
}

impl<'g> Freezer<'g> {
    /// Remakes a function for these arguments, unless that has been done.
    pub(super) fn function(&mut self, name: &str, given: &[Option<Frozen>]) -> Result<FrozenFunction> {
        let missing = || EditError::Refused(format!("cannot freeze: the function '{name}' does not exist"));
        let body = self.model.graph.function(name).ok_or_else(missing)?;
        let key = (body.id(), given.to_vec());
        if let Some(remade) = self.remade.get(&key) {
            return Ok(remade.clone());
        }
        if !body.signature().attr.is_empty() {
            return Err(EditError::Refused(format!(
                "cannot freeze: the loop body or branch '{name}' takes attrs"
            )));
        }
        // Each level of nesting takes far more stack than an inlined call does.
        if self.nesting > DEEPEST / 2 {
            return Err(too_deep(body));
        }
        self.nesting += 1;
        let remade = self.remake(body, &key.1)?;
        self.nesting -= 1;
        self.remade.insert(key, remade.clone());
        Ok(remade)
    }

    fn remake(&mut self, body: Body<'g>, given: &[Option<Frozen>]) -> Result<FrozenFunction> {
        let mut flat = Flat::new(body, &mut self.budget)?;
        let results = flat.results()?;
        let arguments = Vec::from_iter(body.nodes().len()..body.ids().len());
        let frozen = arguments.iter().zip(given);
        let mut marks: FrozenEdges =
            frozen.filter_map(|(&at, value)| Some((Edge::first_of(at), value.clone()?))).collect();
        let order = self.freeze_body(&mut flat, &results, &mut marks)?;
        flat.settle_names(&arguments, &order);

        let (values, effects) = results.split_at(body.returns().len());
        let returned: Vec<_> = values.iter().map(|edge| marks.get(edge).cloned()).collect();
        let name = self.function_names.unique(&format!("{}_frozen", body.name().unwrap_or_default()));
        let mut header = header(body, &name, given, &returned);
        for (output, &edge) in body.returns().iter().zip(values) {
            header.ret.insert(output.name.clone(), flat.spell(edge, true)?);
        }
        for effect in effects.iter().map(|edge| &flat.items[edge.node].name) {
            if header.control_ret.insert(effect.clone(), effect.clone()).is_none() {
                header.signature.get_or_insert_default().control_output.push(effect.clone());
            }
        }
        let mut out = Splice::new(self.model.graph.bytes());
        header.encode_raw(out.out()?);
        flat.emit(&order, true, &mut out, self.task)?;
        self.library.push(wrapped(function_def_library::FUNCTION, out.finish()?));
        Ok((name, returned))
    }

    /// The FunctionDefLibrary.
    pub(super) fn finish_library(&mut self) -> Span {
        let graph = &self.model.graph;
        let needed = functions_needed(graph, self.untouched.iter().copied());
        for body in graph.functions().filter(|body| needed[body.id().index()]) {
            let variables = body.nodes().filter(|node| node.is_variable());
            self.obstacles.extend(
                variables.map(|node| format!("the variable '{}' has no saved value", node.full_name())),
            );
            self.library
                .push(wrapped(function_def_library::FUNCTION, graph.bytes().slice(body.byte_range())));
        }
        Span::concat(std::mem::take(&mut self.library))
    }
}
