//! Ops that XLA cannot compile, in functions that were traced with `jit_compile=True`.

use super::kernels::{chosen_by, takes};
use super::{Context, Rule};
use crate::catalog::{Class, Device, kernels, kernels_release};
use crate::graph::{Body, Graph, Node, Origin};
use crate::proto::attr_value::Value;

pub(super) const RULES: &[&Rule] = &[&NOT_COMPILABLE];

const NOT_COMPILABLE: Rule = Rule::error(
    "not-compilable",
    "XLA cannot compile an op under `jit_compile`",
    "A function traced with `jit_compile=True` saves whatever it holds, and is compiled at its first call. XLA has no \
     strings, tables or Python callbacks. Move that part out of the compiled function, or export with \
     `jit_compile=False`. Ops that depend only on constants and shapes are folded first, and are not reported.",
);

const MUST_COMPILE: &str = "_XlaMustCompile";

/// Marks, by body index, the functions that run only as part of something that XLA compiles.
pub(super) fn compiled_bodies(graph: &Graph) -> Vec<bool> {
    let mut marked = vec![false; graph.bodies().len()];
    let asks = |bytes: &[u8]| memchr::memmem::find(bytes, MUST_COMPILE.as_bytes()).is_some();
    let is_marked_itself = |body: Body| {
        // Most headers do not mention it, and need not be decoded.
        asks(body.header_bytes())
            && body.header().attr.get(MUST_COMPILE).is_some_and(|attr| attr.value == Some(Value::B(true)))
    };
    let mut pending: Vec<_> =
        graph.functions().filter(|body| is_marked_itself(*body)).map(Body::id).collect();
    let calls = graph.bodies().flat_map(Body::calls);
    pending.extend(
        calls.filter(|call| graph.node(call.0).attrs().bool(MUST_COMPILE) == Ok(true)).map(|call| call.1),
    );
    while let Some(body) = pending.pop() {
        if !std::mem::replace(&mut marked[body.index()], true) {
            pending.extend(graph.body(body).calls().iter().map(|call| call.1));
        }
    }
    marked
}

/// The nodes that are left of a body once it is pruned and its constants are folded.
fn remaining(body: Body<'_>) -> Vec<Node<'_>> {
    let (graph, first) = (body.graph(), body.ids().start);
    let order = body.order().sorted;
    let mut is_needed = vec![false; body.ids().len()];
    let results = body.returns().iter().filter_map(|value| value.port.source());
    results.chain(body.control_returns().map(Node::id)).for_each(|id| is_needed[id.index() - first] = true);
    for id in order.iter().rev() {
        if is_needed[id.index() - first] {
            graph.node(*id).sources().for_each(|source| is_needed[source.index() - first] = true);
        }
    }
    let mut varies = vec![false; body.ids().len()];
    for node in order.iter().map(|&id| graph.node(id)) {
        let mut sources = node.data_inputs().filter_map(|port| port.source());
        varies[node.id().index() - first] = node.is_argument()
            || (node.class() != Class::ShapeOf && sources.any(|id| varies[id.index() - first]));
    }
    body.nodes()
        .filter(|node| is_needed[node.id().index() - first] && varies[node.id().index() - first])
        .collect()
}

pub(super) fn check(cx: &mut Context) {
    let graph = cx.graph;
    let is_compiled = compiled_bodies(graph);
    let bodies: Vec<_> = graph
        .functions()
        .filter(|body| is_compiled[body.id().index()] && cx.reach.is_reached(body.id()))
        .collect();
    let mut by_kind = foldhash::HashMap::default();
    for node in bodies.into_iter().flat_map(remaining) {
        let kind = node.kind();
        let is_structure =
            matches!(node.class(), Class::Call(_) | Class::Group | Class::PassThrough | Class::Flow(_));
        if is_structure || kind.origin() != Origin::BuiltIn || cx.has_error(node.id()) {
            continue;
        }
        let finding = by_kind.entry(kind.id()).or_insert_with(|| {
            let mut all = kernels(kind.op());
            all.retain(|kernel| kernel.device == Device::Xla);
            let with =
                if all.is_empty() { String::new() } else { format!(" with {}", chosen_by(&all, kind)) };
            let finding = NOT_COMPILABLE
                .finding(format!(
                    "Detected unsupported operations when trying to compile graph: {}{with}",
                    kind.op()
                ))
                .about(kind.op())
                .cause(format!(
                    "the function has jit_compile=True, and TensorFlow {} has no XLA kernel for this",
                    kernels_release()
                ))
                .help("move it out of the compiled function, or export with jit_compile=False");
            (!all.iter().any(|kernel| takes(kernel, kind.attrs()))).then_some(finding)
        });
        if let Some(finding) = finding.clone() {
            cx.report_run(node.id(), finding);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::check::{served_model, verdict};

    #[test]
    fn only_what_depends_on_the_arguments_must_compile() {
        let judge = |input: &str, compiles: bool| {
            let graph = format!(
                "x = Placeholder() dtype=int32
                 y = PartitionedCall(x) Tin=(int32) Tout=(int64) f=@f _XlaMustCompile={compiles}
                 def f(x: int32) -> (y: int64 = hash:output:0) {{
                 size = Size(x) T=int32\n text = AsString({input}) T=int32
                 hash = StringToHashBucketFast(text:output:0) num_buckets=3\n }}"
            );
            verdict(served_model(&graph, ""), None)
        };
        assert_eq!(judge("x", true), ["error not-compilable"; 2]);
        assert!(judge("x", false).is_empty() && judge("size:output:0", true).is_empty());
    }
}
