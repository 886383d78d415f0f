//! Every kernel against the results that `scripts/record_kernels.py` recorded from TensorFlow.

use std::collections::BTreeMap;
use std::path::Path;

use super::*;
use crate::graph::Node;
use crate::tensor::DType;

fn recorded() -> Model {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/kernel-results.pb.gz");
    crate::format::open(&path, &Default::default()).unwrap()
}

/// The elements of a tensor of floats. A complex number gives two.
fn floats(tensor: &Tensor) -> Option<Vec<f64>> {
    if let Some(pairs) = tensor.as_slice::<[f32; 2]>() {
        return Some(pairs.as_flattened().iter().map(|&part| part.into()).collect());
    }
    let dtype = Some(tensor.dtype()).filter(|dtype| dtype.is_float())?;
    (0..tensor.len()).map(|at| tensor.data().number(dtype, at)).collect()
}

fn matches(actual: &Tensor, expected: &Tensor) -> bool {
    let Some((ours, theirs)) = floats(actual).zip(floats(expected)) else { return actual == expected };
    let tolerance = match expected.dtype() {
        DType::DOUBLE => 1e-12,
        DType::HALF => 2e-3,
        _ => 1e-5,
    };
    let is_close = |(&ours, &theirs): (&f64, &f64)| match theirs.is_finite() {
        true => (ours - theirs).abs() <= tolerance * theirs.abs().max(1.0),
        false => ours == theirs || ours.is_nan() && theirs.is_nan(),
    };
    actual.dtype() == expected.dtype()
        && actual.dims() == expected.dims()
        && ours.iter().zip(&theirs).all(is_close)
}

/// Runs one case, whose results are these constants.
fn run_case(model: &Model, results: &[Node]) -> Result<(), String> {
    let port = |result: &Node| {
        let (node, slot) = model.graph.find_tensor(result.attrs().str("_result_of").unwrap()).unwrap();
        Port::new(node.id(), slot.unwrap())
    };
    let request = Request { fetches: results.iter().map(port).collect(), ..Request::default() };
    let evaluation = evaluate(model, request, &Options::default()).map_err(|error| error.to_string())?;
    for (result, actual) in results.iter().zip(evaluation.tensors) {
        let expected = result.constant().unwrap().unwrap().to_tensor().unwrap();
        if !matches(&actual, &expected) {
            return Err(format!("{} is\n  {expected:?}, not\n  {actual:?}", result.name()));
        }
    }
    Ok(())
}

#[test]
fn kernels_give_the_recorded_results() {
    let model = recorded();
    let mut cases = BTreeMap::<_, Vec<_>>::new();
    for result in model.graph.nodes().filter(|node| node.attrs().get("_result_of").is_some()) {
        cases.entry(result.name().split_once('/').unwrap().0).or_default().push(result);
    }
    assert!(!cases.is_empty());
    let failure =
        |(name, results): (_, Vec<_>)| Some(format!("{name}: {}", run_case(&model, &results).err()?));
    let failures: Vec<_> = cases.into_iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The script keeps only the nodes that a result depends on, so every op in the file is run.
#[test]
fn every_kernel_has_a_recorded_case() {
    let model = recorded();
    let is_recorded = |op: &str| model.graph.ops().iter().any(|recorded| *recorded.name == *op);
    let missing: Vec<_> = ops::ops_with_kernels().filter(|op| !is_recorded(op)).collect();
    assert!(missing.is_empty(), "add cases for {missing:?} to scripts/record_kernels.py, and run it");
}
