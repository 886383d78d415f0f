use crate::format::Model;
use crate::testing::graph;

use super::*;

fn diff(old: &str, new: &str) -> Diff {
    let [old, new] = [old, new].map(|source| Arc::new(Model::from(graph(source))));
    compare(&old, &new, &Task::default()).unwrap()
}

fn lines(changes: &[Change]) -> Vec<String> {
    let side = |text: &Option<String>| text.clone().unwrap_or("-".into());
    let line = |Change { name, delta }: &Change| {
        format!("{name}|{}|{}|{}", delta.part, side(&delta.before), side(&delta.after))
    };
    changes.iter().map(line).collect()
}

fn constant(name: &str, size: u64, values: &str) -> String {
    format!(
        "{name} = Const() dtype=float value={{tensor {{dtype: DT_FLOAT tensor_shape {{dim {{size: {size}}}}} float_val: [{values}]}}}}\n"
    )
}

const CHAIN: &str = "x = Placeholder() dtype=float shape=[2]
    a = Neg(x) T=float
    b = Neg(x) T=float
    y = Sub(a, b, ^x, ^a) T=float";

#[test]
fn order_spelling_and_defaults_are_not_differences() {
    let other = "y = Sub(a:0, b, ^a, ^x) T=float\nb = Neg(x) T=float\na = Neg(x) T=float\nx = Placeholder() shape=[2] dtype=float";
    assert!(diff(CHAIN, other).is_empty());
    assert!(diff("m = MatMul(a, b) T=float transpose_a=false", "m = MatMul(a, b) T=float").is_empty());
    assert!(diff(&constant("c", 3, "1"), &constant("c", 3, "1, 1, 1")).is_empty());
}

#[test]
fn twins_are_told_apart_by_their_consumers() {
    let other = "x = Placeholder() dtype=float shape=[2]\nq = Neg(x) T=float\np = Neg(x) T=float\ny = Sub(p, q, ^x, ^p) T=float";
    let found = diff(CHAIN, other);
    let renames: Vec<_> = found.renamed.iter().map(|one| format!("{}>{}", one.before, one.after)).collect();
    assert_eq!(renames, ["b>q", "a>p"]);
    assert!(found.nodes.is_empty() && found.edges.is_empty());
}

#[test]
fn each_kind_of_change_is_found() {
    let other = "x = Placeholder() dtype=float shape=[3]
        a = Abs(x) T=float
        b = Neg(x) T=float device='/cpu:0'
        y = Sub(b, b, ^x) T=float
        z = NoOp()";
    let found = diff(CHAIN, other);
    assert_eq!(lines(&found.nodes), ["z||-|NoOp", "a||Neg|Abs"]);
    assert_eq!(lines(&found.attrs), ["x|shape|[2]|[3]", "b|device|-|/cpu:0"]);
    assert_eq!(lines(&found.edges), ["y|input 0|a|b", "y|control input|^a|-"]);
    assert_eq!(lines(&found.shapes)[0], "x:0||[2]|[3]");
}

#[test]
fn weights_come_largest_first_and_are_never_expanded() {
    let model = |small, large, odd| {
        constant("small", 1 << 50, small) + &constant("large", 2, large) + &constant("odd", 1, odd)
    };
    let found = diff(&model("0, 1", "3, 4", "1"), &model("0, 1.5", "3, 9", "nan"));
    let got: Vec<_> =
        found.weights.iter().map(|one| (one.name.as_str(), one.changed, one.max_change)).collect();
    assert_eq!(got, [("odd", 1, None), ("large", 1, Some(5.0)), ("small", (1 << 50) - 1, Some(0.5))]);
    assert_eq!(found.weights[1].relative_change, Some(1.0));
}

#[test]
fn a_lost_checkpoint_is_a_difference_between_folders() {
    let folder = tempfile::tempdir().unwrap();
    let model = || Model { format: Format::SavedModel, path: folder.path().into(), ..graph(CHAIN).into() };
    let lost = Model { saved: crate::format::Saved::Missing("variables".into()), ..model() };
    let found = compare(&model().with_variables(Vec::new()).into(), &lost.into(), &Task::default()).unwrap();
    assert_eq!(lines(&found.model), ["variables||present|missing"]);
}

fn library(called: u32, negating: u32, squaring: u32, op: &str) -> String {
    let function = |name: String, op: &str| {
        format!(
            "def {name}(arg_{called}: float) -> (y: float = n:y:0) {{\nn = {op}(arg_{called}) T=float\n}}\n"
        )
    };
    format!(
        "x = Placeholder() dtype=float\ncall = PartitionedCall(x) Tin=(float) Tout=(float) f=@f_{called}\n"
    ) + &function(format!("f_{squaring}"), "Square")
        + &function(format!("f_{called}"), op)
        + &function(format!("f_{negating}"), "Neg")
}

#[test]
fn function_numbers_are_not_differences() {
    assert!(diff(&library(1, 2, 3, "Abs"), &library(2, 30, 1, "Abs")).is_empty());
    let found = diff(&library(1, 2, 3, "Abs"), &library(2, 30, 1, "Exp"));
    assert_eq!(lines(&found.nodes), ["n@f_2||Abs|Exp"]);
    assert!(found.functions.is_empty() && found.attrs.is_empty());
}

#[test]
fn eight_bit_floats_are_shown_by_value() {
    let graph =
        |bits| format!("c = Const() value={{tensor {{ dtype: DT_FLOAT8_E4M3FN tensor_content: '{bits}' }}}}");
    assert_eq!(diff(&graph('8'), &graph('@')).weights[0].after.as_deref(), Some("float8_e4m3fn [] 2.0"));
}
