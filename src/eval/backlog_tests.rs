//! A run in pieces, with fused tails, against the same run one op at a time.

use super::*;
use crate::infer::tests::ints;
use crate::tensor::{DType, Shape};
use crate::testing::graph;

const CONV: &str = "T=float strides=(1,1,1,1) padding='SAME'";

/// A convolution `y` of a batch of images `x`, a vector `v` for its channels, and then `rest`.
fn network(batch: usize, rest: &str) -> String {
    format!(
        "x = Placeholder() dtype=float shape=[{batch},16,16,1]
         w = Placeholder() dtype=float shape=[2,2,1,16]
         v = Placeholder() dtype=float shape=[16]
         y = Conv2D(x, w) {CONV}
         {rest}"
    )
}

fn request(model: &Model, fetches: &str) -> Request {
    let port = |name| {
        let (node, slot) = model.graph.find_tensor(name).unwrap();
        Port::new(node.id(), slot.unwrap_or(0))
    };
    let mut request = Request { fetches: fetches.split(' ').map(port).collect(), ..Request::default() };
    for (seed, port) in (0..).zip(request.unfed(model, std::iter::empty())) {
        let shape: Shape = model.graph.node(port.source().unwrap()).attrs().shape("shape").unwrap();
        request.feeds.push((port, random_tensor(DType::FLOAT, &shape, seed, u64::MAX).unwrap()));
    }
    request
}

fn assert_same(source: &str, fetches: &str) {
    let model = Model::from(graph(source));
    let request = request(&model, fetches);
    let options = Options::default();
    let together = evaluate(&model, request.clone(), &options).unwrap();
    let singly = observe(&model, request, &options, Some(Observer::Values(&mut |_, _, _| {}))).unwrap();
    for (ours, plain) in together.tensors.iter().zip(&singly.tensors) {
        assert_eq!(ours.dims(), plain.dims(), "{source}");
        let pairs = ours.as_slice::<f32>().unwrap().iter().zip(plain.as_slice::<f32>().unwrap());
        assert!(pairs.into_iter().all(|(a, b)| (a - b).abs() <= 1e-4 * b.abs().max(1.0)), "{source}");
    }
}

#[test]
fn tails_give_what_their_ops_do() {
    let tail = "b = BiasAdd(y, v) T=float
                m = Mul(v, b) T=float
                s = Sub(m, v) T=float
                q = Square(v) T=float
                n = FusedBatchNormV3(s, v, v, v, q) T=float U=float is_training=false
                r = Relu6(n) T=float
                z = Sub(v, r) T=float";
    for batch in [4, 5] {
        assert_same(&network(batch, tail), "z");
    }
    // What is fetched, or read twice, is not fused away.
    assert_same(&network(4, tail), "z m n:1");
    assert_same(&network(4, "r = Relu(y) T=float\nz = AddV2(r, y) T=float"), "z");
}

#[test]
fn ops_that_mix_examples_see_the_whole_batch() {
    let constants = ints("zero", &[], &[0])
        + &ints("edges", &[4, 2], &[1, 0, 0, 0, 0, 0, 0, 0])
        + &ints("flat", &[2], &[16, -1]);
    for rest in [
        "m = Mean(y, zero) T=float keep_dims=true\nz = Sub(y, m) T=float",
        "z = FusedBatchNormV3(y, v, v, v, v) T=float U=float is_training=true",
        "z = ConcatV2(y, y, zero) T=float N=2",
        "z = Pad(y, edges) T=float",
        "f = Reshape(y, flat) T=float\nz = Softmax(f) T=float",
        "z = Split(zero, y) T=float num_split=2",
    ] {
        assert_same(&(constants.clone() + &network(4, rest)), "z");
    }
}

#[test]
fn examples_are_followed_to_other_axes() {
    let constants = ints("order", &[4], &[1, 2, 0, 3])
        + &ints("rows", &[2], &[-1, 16])
        + &ints("blocks", &[2], &[2, 2])
        + &ints("none", &[2, 2], &[0, 0, 0, 0])
        + &ints("one", &[], &[1]);
    for rest in [
        "t = Transpose(y, order) T=float
         other = Placeholder() dtype=float shape=[16,1,4,1]
         a = Mul(t, other) T=float
         f = Reshape(a, rows) T=float
         z = Softmax(f) T=float",
        "s = SpaceToBatchND(y, blocks, none) T=float
         k = Placeholder() dtype=float shape=[2,1,16,1]
         d = DepthwiseConv2dNative(s, k) T=float strides=(1,1,1,1) padding='SAME'
         z = BatchToSpaceND(d, blocks, none) T=float",
        "p = Pack(y, y) T=float N=2 axis=0
         u = Unpack(p) T=float num=2 axis=0
         m = Sum(u:1, one) T=float
         z = Einsum(m, m) T=float N=2 equation='aij,akj->iak'",
        "m = Max(y, one) T=float
         z = Einsum(m, m) T=float N=2 equation='aij,bij->ab'",
    ] {
        assert_same(&(constants.clone() + &network(4, rest)), "z");
    }
}

#[test]
fn any_chain_of_ops_gives_the_same_fused_as_observed() {
    const STEPS: [&str; 16] = [
        "Relu($) T=float",
        "Relu6($) T=float",
        "Tanh($) T=float",
        "Softmax($) T=float",
        "BiasAdd($, v) T=float",
        "Mul(v, $) T=float",
        "Sub($, v) T=float",
        "AddV2($, y) T=float",
        "Maximum(x, $) T=float",
        "Transpose($, order) T=float",
        "BatchMatMulV2($, square) T=float",
        "Cumsum($, zero) T=float",
        "Identity($) T=float",
        "MaxPool($) T=float ksize=(1,2,1,1) strides=(1,1,1,1) padding='SAME'",
        "DepthwiseConv2dNative($, k) T=float strides=(1,1,1,1) padding='SAME'",
        "FusedBatchNorm($, v, v, v, positive) T=float is_training=false",
    ];
    let shared = ints("order", &[4], &[0, 3, 1, 2])
        + &ints("zero", &[], &[0])
        + "k = Placeholder() dtype=float shape=[1,2,16,1]
           square = Placeholder() dtype=float shape=[16,16]
           positive = Exp(v) T=float\n";
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..12 {
        let mut source = shared.clone() + "n0 = Identity(y) T=float\n";
        for step in 1..=6 {
            let op = STEPS[random.usize(..STEPS.len())].replace('$', &format!("n{}", step - 1));
            source += &format!("n{step} = {op}\n");
        }
        assert_same(&network(random.usize(4..8), &source), &format!("n6 n{}", random.usize(..6)));
    }
}

#[test]
fn a_list_takes_items_that_are_still_owed() {
    let constants = ints("any", &[], &[-1])
        + &ints("zero", &[], &[0])
        + &ints("one", &[], &[1])
        + &ints("two", &[], &[2]);
    let rest = "list = TensorListReserve(any, two) element_dtype=float shape_type=int32
                r = Relu(y) T=float
                a = TensorListSetItem(list, zero, y) element_dtype=float
                b = TensorListSetItem(a, one, y) element_dtype=float
                c = TensorListSetItem(b, zero, r) element_dtype=float
                z = TensorListStack(c, any) element_dtype=float";
    assert_same(&(constants + &network(4, rest)), "z");
}

#[test]
fn only_a_piece_of_the_batch_need_fit_in_memory() {
    let source = ints("all", &[3], &[1, 2, 3]) + &network(256, "z = Max(y, all) T=float");
    let model = Model::from(graph(&source));
    let options = Options { max_memory: 3_500_000, ..Options::default() };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let result = pool.install(|| evaluate(&model, request(&model, "z"), &options)).unwrap();
    assert_eq!(result.tensors[0].dims(), [256]);
    let whole = evaluate(&model, request(&model, "y"), &options);
    assert!(matches!(whole, Err(EvalError::TooMuchMemory { node, .. }) if node == "y"));
}

#[test]
fn an_observer_is_told_which_call_an_op_is_in() {
    let source = "def twice(a: float) -> (b: float = sum:z:0) {
                  sum = AddV2(a, a) T=float
                  }
                  x = Placeholder() dtype=float shape=[2]
                  first = PartitionedCall(x) f=@twice Tin=(float) Tout=(float)
                  second = PartitionedCall(first) f=@twice Tin=(float) Tout=(float)";
    let model = Model::from(graph(source));
    let mut calls = Vec::new();
    let mut tell = |event: Event, _| calls.push((model.graph.node(event.node).name(), event.within.call));
    observe(&model, request(&model, "second"), &Options::default(), Some(Observer::Times(&mut tell)))
        .unwrap();
    assert_eq!(calls, [("sum", 0), ("sum", 1)]);
}
