//! The function library, and the calls into it.

use super::{Context, Rule, did_you_mean};
use crate::check::cycles::{cycle_text, find_cycles};
use crate::diagnostic::Finding;
use crate::graph::{Body, Kind, NodeId, Origin, Return, nearest};
use crate::proto::{FunctionDef, wire};
use crate::tensor::DType;

pub(super) const RULES: &[&Rule] = &[&MISSING, &DUPLICATE, &RECURSIVE, &CALL_MISMATCH, &BAD_RETURN];

const MISSING: Rule = Rule::error(
    "missing-function",
    "A node calls a function that the library lacks",
    "The graph imports, and fails once a session is created or the node runs. Scripts that copy `graph.node` into a new \
     GraphDef but forget `graph.library` cause this. `extract` keeps the functions that its nodes call.",
);

const DUPLICATE: Rule = Rule::error(
    "duplicate-function",
    "Two different functions, or gradients, have one name",
    "Identical copies are allowed, but these differ, or the name is an op's. It happens when the libraries of two \
     exports are merged. Rename one function and its callers.",
);

const RECURSIVE: Rule = Rule::error(
    "recursive-function",
    "A function calls itself",
    "Shape inference follows direct calls without end, which crashes the import. Recursion that passes through an If \
     or a While can end, and is only a warning. Write it as a loop.",
);

const CALL_MISMATCH: Rule = Rule::error(
    "call-mismatch",
    "A call does not fit its function",
    "The dtypes that the node passes or expects differ from the function's signature. The graph imports, and fails when \
     the call runs. Usually one side was edited or converted without the other. Inside a function, which is \
     judged only as instantiation would, it is a warning.",
);

const BAD_RETURN: Rule = Rule::error(
    "bad-return",
    "A function does not return what it declares",
    "An output of the function has no entry in `ret`, or the entry names a tensor that does not exist or has another \
     dtype. A node of the body was removed or changed without `ret` being updated.",
);

pub(super) fn check(cx: &mut Context) {
    let mut suggestions_left = 100;
    cx.report_kinds(|cx, kind, in_function| {
        let names = kind
            .called_names()
            .into_iter()
            .filter(|name| cx.graph.function(name).is_none() && cx.release.op(name).is_none());
        let mut findings: Vec<_> = names
            .filter(|_| cx.model.cut.is_none())
            .map(|name| missing(cx, name, &mut suggestions_left))
            .collect();
        findings.extend(mismatch(cx, kind).map(|finding| finding.warning_if(in_function)));
        findings
    });
    for body in cx.graph.functions() {
        for finding in duplicate(cx, body).into_iter().chain(bad_returns(cx, body)) {
            cx.report_model(finding);
        }
    }
    let mut gradients = foldhash::HashMap::default();
    for pair in cx.graph.gradients() {
        let (function, new, old) = (
            &pair.function_name,
            &pair.gradient_func,
            *gradients.entry(&pair.function_name).or_insert(&pair.gradient_func),
        );
        if new != old {
            let message = format!(
                "Cannot assign gradient function '{new}' to '{function}' because it already has gradient function '{old}'"
            );
            cx.report_model(DUPLICATE.finding(message).about(function));
        }
    }
    recursion(cx);
}

fn missing(cx: &Context, name: &str, suggestions_left: &mut usize) -> Finding {
    *suggestions_left = suggestions_left.saturating_sub(1);
    let known = cx.graph.functions().take_while(|_| *suggestions_left > 0).filter_map(Body::name);
    let near = did_you_mean(&nearest(name, known.map(|name| (name, name))));
    let finding =
        MISSING.finding(format!("Failed to find function \"{name}\" in function library")).about(name);
    finding.help(near.unwrap_or_else(|| "copy `library` from the graph that this node came from".into()))
}

fn duplicate(cx: &Context, body: Body) -> Option<Finding> {
    let name = body.name()?;
    let decode = |body: Body| wire::decode::<FunctionDef>(&cx.graph.bytes().slice(body.byte_range())).ok();
    let rival = match cx.graph.function(name)? {
        _ if cx.release.op(name).is_some() => "an op",
        first if first.id() != body.id() && decode(first) != decode(body) => "a different function",
        _ => return None,
    };
    Some(
        DUPLICATE
            .finding(format!(
                "Cannot add function '{name}' because {rival} with the same name already exists."
            ))
            .about(name),
    )
}

fn bad_returns(cx: &Context, body: Body) -> Vec<Finding> {
    let function = body.name().unwrap_or_default();
    let judge = |value: &Return| {
        let name = &value.name;
        let Some(text) = &value.text else { return Some(format!("Return {name} missing.")) };
        // Nothing is known of what a faulty node gives, and a list has no one dtype.
        let source =
            value.port.source().map(|id| cx.signature(cx.graph.node(id)).ok_or(())).transpose().ok()?;
        let wanted = value.dtype?;
        match source.zip(value.port.slot()).and_then(|(source, slot)| source.outputs.dtype(slot)) {
            None => Some(match body.outputs_named(text).and_then(|named| named.1).map(|slots| slots.len()) {
                Some(count @ 2..) => format!("Invalid ret types {name} : {wanted} vs. {count} tensors"),
                _ => format!("Return {name} -> {text} is not found."),
            }),
            Some(given) => {
                (given.base() != wanted).then(|| format!("Invalid ret types {name} : {wanted} vs. {given}"))
            }
        }
    };
    let finding = |message| {
        cx.of_body(
            BAD_RETURN.finding(format!("{message}\n\tIn function {function}")).about(function),
            body.id(),
        )
    };
    body.returns().iter().filter_map(judge).map(finding).collect()
}

fn mismatch(cx: &Context, kind: Kind) -> Option<Finding> {
    let call = kind.class().call().filter(|_| !matches!(kind.origin(), Origin::Function(_)))?;
    let [passed, expected] = call.dtype_attrs();
    let attrs = kind.attrs();
    // A function whose dtypes come from its caller cannot disagree with it.
    let differs = |side: &str,
                   attr: &str,
                   declared: &mut dyn ExactSizeIterator<Item = Option<DType>>,
                   function: &str| {
        let (dtypes, count) = (&attrs.list(attr).ok()?.r#type, declared.len());
        let mut first = None;
        for (at, own) in declared.enumerate() {
            let (own, given) = (own?, dtypes.get(at).map(|&number| DType(number)));
            first = first.or(given.filter(|given| given.base() != own.base()).map(|given| (at, own, given)));
        }
        let message = if dtypes.len() != count {
            format!("Function {function} has {count} {side}s, but the call has {}", dtypes.len())
        } else {
            let (at, own, given) = first?;
            format!("Function {function} has {side} {at} of type {own}, but the call has {given}")
        };
        Some(CALL_MISMATCH.finding(message).about(function))
    };
    let named = call.function_attrs().iter().filter_map(|attr| attrs.get(attr));
    named.flat_map(|attr| attr.function_names()).find_map(|name| {
        let body = cx.graph.function(name)?;
        differs("input", passed, &mut body.arguments().map(|argument| argument.output_dtype(0)), name)
            .or_else(|| {
                differs("output", expected, &mut body.returns().iter().map(|value| value.dtype), name)
            })
    })
}

fn recursion(cx: &mut Context) {
    let graph = cx.graph;
    let bodies: Vec<_> = graph.bodies().collect();
    let is_direct = |call: NodeId| {
        let kind = graph.node(call).kind();
        kind.direct_callee().is_some() && kind.attrs().bool("_disable_call_shape_inference") != Ok(true)
    };
    for cycle in find_cycles(bodies.len(), 1..bodies.len(), |index| {
        bodies[index].calls().iter().map(|call| call.1.index())
    }) {
        let steps = cycle.iter().zip(cycle.iter().cycle().skip(1));
        let calls: Vec<_> = steps
            .filter_map(|(&from, &to)| bodies[from].calls().iter().find(|call| call.1.index() == to))
            .map(|call| call.0)
            .collect();
        let name = |&index: &usize| bodies[index].name().unwrap_or_default();
        let finding =
            RECURSIVE.finding(format!("Function {} is recursive", name(&cycle[0]))).about(name(&cycle[0]));
        cx.report(
            calls[0],
            finding
                .cause(cycle_text(cycle.iter().map(name)))
                .warning_if(!calls.iter().all(|&call| is_direct(call))),
        );
    }
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    #[test]
    fn calls_and_returns_must_fit() {
        let problems = codes(
            "a = PartitionedCall() Tin=() Tout=() f=@gone
             x = Placeholder() dtype=int32
             b = PartitionedCall(x) Tin=(int32) Tout=(int32,float,float) f=@f
             def f(x: float) -> (y: int32 = x, z: float = lost:y:0, w: float) {
             }",
            None,
        );
        assert_eq!(
            problems,
            [
                "error missing-function: Failed to find function \"gone\" in function library",
                "error call-mismatch: Function f has input 0 of type float, but the call has int32",
                "error bad-return: Invalid ret types y : int32 vs. float In function f",
                "error bad-return: Return z -> lost:y:0 is not found. In function f",
                "error bad-return: Return w missing. In function f",
            ]
        );
    }

    #[test]
    fn recursion_and_rival_definitions() {
        assert_eq!(
            codes("a = f()\n def f() -> () {\n b = g()\n }\n def g() -> () {\n c = f()\n }", None),
            ["error recursive-function: Function f is recursive"]
        );
        assert!(codes("def f() -> () {\n }\n def f() -> () {\n }", None).is_empty());
        assert!(
            codes("def f() -> () {\n }\n def f(x: float) -> () {\n }", None)[0]
                .contains("a different function with the same name")
        );
    }

    #[test]
    fn a_body_names_tensors_just_as_tensorflow_lists_them() {
        let problems = |inputs: &str, result: &str| {
            let body = format!("u = Unpack(x) T=float num=2\n p = Neg({inputs}) T=float");
            codes(&format!("def f(x: float) -> (y: float = {result}) {{\n{body}\n}}"), None).join("; ")
        };
        for inputs in ["u:output:1", "x:0", "x, ^u", "x, ^u:output", "x, ^u:output:1", "x, ^x:0"] {
            assert_eq!(problems(inputs, "p:y"), "", "{inputs}");
        }
        for inputs in ["u:output:01", "x:00", "x, ^u:0", "x, ^u:output:2", "x, ^u:output:00", "x, ^u:"] {
            let said = problems(inputs, "p:y:0");
            assert!(said.contains("not found") && said.contains(inputs.trim_start_matches("x, ")), "{said}");
        }
        assert!(problems("x", "p:y:00").contains("Return y -> p:y:00 is not found"));
        assert!(problems("x", "u:output").contains("Invalid ret types y : float vs. 2 tensors"));
    }
}
