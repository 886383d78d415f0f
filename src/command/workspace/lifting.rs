//! Lets commands that work at the top level take the names of tensors in functions.

use super::Workspace;
use crate::command::CommandError;
use crate::edit::{self, InnerTensor};
use crate::format::signature_tensors;
use crate::graph::Port;
use crate::proto::SignatureDef;

impl Workspace {
    /// A workspace like this one, for this model or another.
    pub(in crate::command) fn with_model(&self, model: &std::sync::Arc<crate::format::Model>) -> Self {
        let mut copy = self.clone();
        if !self.model().is_ok_and(|own| std::sync::Arc::ptr_eq(own, model)) {
            copy.replace_model(model.clone());
        }
        copy
    }

    /// If some of these names stand for tensors in functions: a copy in which the calls that lead to them from
    /// `signature` are inlined, and in which the same names stand for top-level tensors.
    pub(in crate::command) fn with_calls_inlined<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
        signature: Option<&SignatureDef>,
    ) -> Result<Option<Self>, CommandError> {
        let model = self.model()?;
        let graph = &model.graph;
        let mut inner = Vec::new();
        let mut outer = Vec::new();
        for name in names.into_iter().filter(|_| graph.functions().len() > 0) {
            let found = match self.graph_node(name) {
                Ok((node, slot)) => Ok((Port::new(node.id(), slot.unwrap_or(0)), None)),
                Err(_) => self.layer_tensor(name, Vec::new()).map(|(port, call)| (port, Some(call))),
            };
            // The command has its own words for a name that it cannot find.
            let Ok((port, call)) = found else { continue };
            match port.source().is_some_and(|node| graph.node(node).body().name().is_some()) {
                true => inner.push((name, InnerTensor { port, call })),
                false => outer.extend(graph.port_name(port).map(|tensor| (name, tensor))),
            }
        }
        if inner.is_empty() {
            return Ok(None);
        }
        let outputs = signature
            .or(model.signatures().next().map(|first| first.1))
            .map(|def| signature_tensors(&def.outputs));
        let results: Vec<_> = match outputs {
            Some(outputs) => {
                outputs.iter().filter_map(|output| Some(graph.find_tensor(&output.tensor)?.0.id())).collect()
            }
            None => graph.top().nodes().map(|node| node.id()).collect(),
        };
        let wanted: Vec<_> = inner.iter().map(|(_, tensor)| *tensor).collect();
        let (inlined, tensors) =
            edit::inline_calls(model, &results, &wanted, self.task()).map_err(CommandError::failed)?;
        let mut copy = self.clone();
        for (name, tensor) in inner.into_iter().map(|(name, _)| name).zip(tensors).chain(outer) {
            let found = inlined
                .graph
                .find_tensor(&tensor)
                .map(|(node, slot)| Port::new(node.id(), slot.unwrap_or(0)));
            copy.lifted.extend(found.map(|port| (name.to_owned(), port)));
        }
        copy.replace_model(inlined);
        Ok(Some(copy))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    const TWICE: &str = "x = Placeholder() dtype=float shape=[]\n first/call = f(x)\n second/call = f(first/call)
        def f(p: float) -> (r: float = out/Neg:y:0) {\n inner/Square = Square(p) T=float\n out/Neg = Neg(inner/Square:y:0) T=float\n }";

    #[test]
    fn a_layer_in_a_function_is_fetched_and_fed() {
        let once = TWICE.replace("second/call = f(first/call)", "");
        let said = |line| run(&mut workspace(&once), line);
        assert!(
            said("eval inner/Square@f --feed x=3").contains("9."),
            "{}",
            said("eval inner/Square@f --feed x=3")
        );
        assert!(said("eval first/call --feed inner/Square@f=5").contains("-5."));
    }

    #[test]
    fn a_layers_name_tells_which_call_is_meant() {
        let said = |line| run(&mut workspace(TWICE), line);
        assert!(said("eval second --feed x=2").contains("-16."), "{}", said("eval second --feed x=2"));
        assert!(said("eval first --feed x=2").contains("-4."));
        assert!(said("eval inner/Square@f --feed x=2").contains("runs 2 times"));
    }
}
