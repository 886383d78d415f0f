//! Chooses names for operators and constants from their tensors' names and uses.

use super::{Body, Source};
use crate::catalog::lite::{self, Count, traits};
use crate::catalog::{Category, Class};
use crate::format::readers::lite::file::Operator;
use crate::format::readers::lite::names;

impl Body<'_, '_> {
    /// The converter renames the last operator's tensor. Its filter still tells its layer, and an
    /// activation or a conversion is in the layer before it.
    fn result_scope(&self, operator: &Operator, op: &str) -> Option<String> {
        let name = match traits(op).category {
            category if category == Category::Activation || traits(op).class == Class::Convert => {
                &self.sources.get(*operator.inputs.first()? as usize)?.as_ref()?.node
            }
            category if category.is_heavy() => {
                let filter = self.subgraph.tensor(*operator.inputs.get(1)?)?;
                self.shared.file.is_constant(filter).then(|| names::main_part(&filter.name, op))?
            }
            _ => return None,
        };
        Some(name.split(';').next()?.rsplit_once('/')?.0.into())
    }

    pub(super) fn name_operator(&mut self, operator: &Operator) -> String {
        let first = operator.outputs.first().and_then(|&index| self.subgraph.tensor(index));
        let op = self.shared.ops.name(operator.code);
        let tensor = first.map_or("", |tensor| &tensor.name);
        let name = match names::tells_no_layer(tensor).then(|| self.result_scope(operator, op)).flatten() {
            Some(scope) => self.names.give("", || format!("{scope}/{}", op.to_lowercase())),
            None if tensor.contains(';') => self.names.give("", || names::main_part(tensor, op).into()),
            None => self.names.give(tensor, || op.to_lowercase()),
        };
        for (slot, &index) in operator.outputs.iter().enumerate() {
            if let Some(source) =
                usize::try_from(index).ok().and_then(|position| self.sources.get_mut(position))
            {
                source.get_or_insert_with(|| Source::new(&name, slot));
            }
        }
        name
    }

    /// By tensor: its first user's scope and the input that it is there, as in `conv1/filter`.
    pub(super) fn names_by_use(&self, operators: &[String]) -> Vec<Option<String>> {
        let mut by_use = vec![None; self.subgraph.tensors.len()];
        let converts =
            |operator: &Operator| traits(self.shared.ops.name(operator.code)).class == Class::Convert;
        for (operator, name) in self.subgraph.operators.iter().zip(operators) {
            let op = self.shared.ops.name(operator.code);
            let scope = name.rsplit_once('/').map_or(&**name, |(scope, _)| scope);
            let args = lite::inputs(op).filter(|arg| arg.1 != Count::Many && !converts(operator));
            for ((arg, _), &index) in args.zip(&operator.inputs) {
                if let Some(name @ None) = by_use.get_mut(index as usize) {
                    *name = Some(format!("{scope}/{arg}"));
                }
            }
        }
        // A half-precision or sparse weight is used through a conversion.
        for operator in self.subgraph.operators.iter().rev().filter(|operator| converts(operator)) {
            if let (&[input], &[output]) = (&operator.inputs[..], &operator.outputs[..])
                && let Some(name) = by_use.get(output as usize).cloned()
                && let Some(own @ None) = by_use.get_mut(input as usize)
            {
                *own = name;
            }
        }
        by_use
    }

    /// Notes the tensors whose names are not simply their nodes'.
    pub(super) fn name_tensors(&mut self) {
        for (tensor, source) in self.subgraph.tensors.iter().zip(&self.sources) {
            if let Some(Source { node, slot, .. }) = source
                && !tensor.name.is_empty()
                && tensor.name != *node
            {
                let named = (self.full_name(&tensor.name), self.full_name(node), *slot);
                self.shared.tensor_names.push(named);
            }
        }
    }
}
