//! Lets commands that work at the top level take the names of tensors in functions.

use super::Workspace;
use crate::catalog::Class;
use crate::command::CommandError;
use crate::edit::{self, InnerTensor};
use crate::format::signature_tensors;
use crate::graph::{Graph, Port};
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
        let mut outer = Vec::<(&str, String)>::new();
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
        let signature = signature.or(model.signatures().next().map(|first| first.1));
        let outputs = signature.map(|def| signature_tensors(&def.outputs));
        let results: Vec<_> = match &outputs {
            Some(outputs) => {
                outputs.iter().filter_map(|output| Some(graph.find_tensor(&output.tensor)?.0.id())).collect()
            }
            None => graph.top().nodes().map(|node| node.id()).collect(),
        };
        let wanted: Vec<_> = inner.iter().map(|(_, tensor)| *tensor).collect();
        let (inlined, tensors) =
            edit::inline_calls(model, &results, &wanted, self.task()).map_err(CommandError::failed)?;
        let mut copy = self.clone();
        let port = |tensor: &str| {
            inlined.graph.find_tensor(tensor).map(|(node, slot)| Port::new(node.id(), slot.unwrap_or(0)))
        };
        let is_call = |tensor: &str| {
            graph.find_tensor(tensor).is_some_and(|(node, _)| node.kind().direct_callee().is_some())
        };
        let (mut calls, others): (Vec<_>, Vec<_>) = outer.into_iter().partition(|named| is_call(&named.1));
        for output in outputs.iter().flatten().filter(|output| is_call(&output.tensor)) {
            let is_free = graph.find_tensor(&output.alias).is_none()
                && signature.is_some_and(|def| !def.inputs.contains_key(&output.alias));
            calls.push((&output.tensor, output.tensor.clone()));
            calls.extend(is_free.then(|| (output.alias.as_str(), output.tensor.clone())));
        }
        for (name, tensor) in inner.into_iter().map(|(name, _)| name).zip(tensors).chain(others) {
            copy.lifted.extend(port(&tensor).map(|port| (name.to_owned(), port)));
        }
        let named: Vec<_> = copy.lifted.iter().map(|lifted| lifted.1).collect();
        for (name, tensor) in calls {
            let found = port(&tensor).map(|port| computed_at(&inlined.graph, port, &named));
            copy.lifted.extend(found.map(|port| (name.to_owned(), port)));
        }
        copy.replace_model(inlined);
        Ok(Some(copy))
    }
}

/// The tensor that an inlined call passes on, or one of `named` on the way to it. The call itself also waits for
/// every lookup and read in its function, and so would need the inputs that a feed further in replaces.
fn computed_at(graph: &Graph, result: Port, named: &[Port]) -> Port {
    let before = |port: &Port| {
        let node = graph.node(port.source()?);
        node.data_inputs()
            .nth(port.slot()?)
            .filter(|_| node.class() == Class::PassThrough && !named.contains(port))
    };
    std::iter::successors(Some(result), before).take(graph.len()).last().unwrap_or(result)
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

    #[test]
    fn a_feed_in_a_function_replaces_the_inputs_before_it() {
        let source = "x = Placeholder() dtype=float shape=[]\n call = f(x)
            def f(p: float) -> (r: float = done:output:0) {\n early/Abs = Abs(p) T=float
            inner/Square = Square(early/Abs:y:0) T=float\n out/Neg = Neg(inner/Square:y:0) T=float
            done = Identity(out/Neg:y:0, ^early/Abs) T=float\n }";
        let said = run(&mut workspace(source), "eval call --feed inner=5");
        assert!(said.contains("-5."), "{said}");
    }

    #[test]
    fn a_feed_of_one_result_of_a_call_does_not_wait_for_the_others() {
        let source = "x = Placeholder() dtype=float shape=[]\n call = f(x)\n y = Neg(call) T=float
            def f(p: float) -> (r: float = inner/Square:y:0, state: float = other/Abs:y:0) {
            inner/Square = Square(p) T=float\n other/Abs = Abs(p) T=float\n }";
        let said = run(&mut workspace(source), "eval y --feed inner=5");
        assert!(said.contains("-5."), "{said}");
    }
}
