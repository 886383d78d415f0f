use super::*;
use crate::testing::graph;

pub(super) fn inference(source: &str) -> Inference {
    Inference::new(Model::from(graph(source)).into(), Vec::new())
}

pub(super) fn port(shapes: &Inference, name: &str) -> Port {
    let (node, slot) = shapes.model.graph.find_tensor(name).unwrap();
    Port::new(node.id(), slot.unwrap_or(0))
}

fn shape_of(source: &str, name: &str) -> String {
    let shapes = inference(source);
    shapes.shape(port(&shapes, name)).to_string()
}

fn reasons(source: &str) -> Vec<String> {
    inference(source).conflicts().into_iter().map(|conflict| conflict.reason).collect()
}

/// The line of an int32 constant.
pub(crate) fn ints(name: &str, dims: &[usize], values: &[i32]) -> String {
    let dims: String = dims.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
    format!(
        "{name} = Const() dtype=int32 value={{tensor {{ dtype: DT_INT32 tensor_shape {{ {dims}}} int_val: {values:?} }}}}\n"
    )
}

#[test]
fn shape_arithmetic_survives_an_unknown_batch() {
    let source = [ints("to", &[1], &[1]), ints("scale", &[3], &[1, 2, 2])].concat()
        + "x = Placeholder() dtype=float shape=[?,4,6]
           any = Placeholder() dtype=float
           s = Shape(x) T=float
           doubled = Mul(s, scale) T=int32
           y = Reshape(any, doubled) T=float
           z = Slice(s, to, to) T=int32 Index=int32
           w = Reshape(any, z) T=float";
    assert_eq!([shape_of(&source, "y"), shape_of(&source, "w")], ["[?,8,12]", "[4]"]);
    // TensorFlow cannot follow that product, so it imports a graph that contradicts it.
    let wrong = source + "\nbias = Placeholder() dtype=float shape=[5]\nsum = BiasAdd(y, bias) T=float";
    assert_eq!(reasons(&wrong), [""; 0]);
}

#[test]
fn a_conflict_is_reported_once() {
    let shapes = inference(
        "a = Placeholder() dtype=float shape=[2,3]
         bad = MatMul(a, a) T=float
         after = AddV2(bad, a) T=float",
    );
    let [conflict] = &shapes.conflicts()[..] else { panic!() };
    assert_eq!(
        (conflict.kind, &conflict.reason[..]),
        (ConflictKind::Inputs, "Dimensions must be equal, but are 3 and 2")
    );
    assert_eq!(conflict.inputs, vec![Shape::known(&[2, 3]); 2]);
}

#[test]
fn stored_shapes_refine_or_conflict() {
    let source = |stored: &str| format!("a = Placeholder() dtype=float shape=[?,3] _output_shapes={stored}");
    assert_eq!(shape_of(&source("{list { shape { dim { size: 5 } dim { size: -1 } } }}"), "a"), "[5,3]");
    assert_eq!(
        reasons(&source("([4])")),
        [
            "Node 'a' has an _output_shapes attribute inconsistent with the GraphDef for output #0: Shapes must be equal rank, but are 2 and 1"
        ]
    );
    assert_eq!(
        reasons(&source("()")),
        ["Node 'a' has 1 outputs but the _output_shapes attribute specifies shapes for 0 outputs"]
    );
}

#[test]
fn broken_graphs_give_unknown_shapes_and_no_conflicts() {
    let source =
        "a = Neg(b) T=float\nb = Neg(a) T=float\nc = AddV2(a, gone) T=float\nd = Mystery(c)\ne = Conv2D(d)";
    assert_eq!((shape_of(source, "e"), reasons(source)), ("<unknown>".into(), Vec::new()));
}

#[test]
fn a_function_sees_what_its_callers_agree_on() {
    let source = "a = Placeholder() dtype=float shape=[2,3]
        b = Placeholder() dtype=float shape=[4,3]
        fa = PartitionedCall(a) Tin=(float) Tout=(float) f=@f
        fb = f(b)
        def f(x: float) -> (y: float = n:y:0) {
        n = Neg(x) T=float
        }";
    assert_eq!(["fa", "fb", "n@f"].map(|name| shape_of(source, name)), ["[2,3]", "[4,3]", "[?,3]"]);
    let shapes = inference(&source.replace("n:y:0", "n:product:0").replace("Neg(x)", "MatMul(x, x)"));
    let found: Vec<_> = shapes
        .conflicts()
        .iter()
        .map(|conflict| shapes.model.graph.node(conflict.node).full_name())
        .collect();
    assert_eq!(found, ["n@f"]);
}

#[test]
fn a_loop_keeps_the_dims_that_do_not_change() {
    let source = ints("axis", &[], &[0])
        + "x = Placeholder() dtype=float shape=[2,3]
           go = Placeholder() dtype=bool shape=[]
           enter = Enter(x) T=float frame_name='f'
           merge = Merge(enter, next) T=float N=2
           switch = Switch(merge, go) T=float
           grown = ConcatV2(switch:1, switch:1, axis) T=float N=2
           next = NextIteration(grown) T=float
           exit = Exit(switch) T=float";
    assert_eq!(["exit", "next", "grown"].map(|name| shape_of(&source, name)), ["[?,3]"; 3]);
}

#[test]
fn only_what_is_asked_for_is_worked_out() {
    let chain = (1..50_000).map(|at| format!("n{at} = Neg(n{}) T=float\n", at - 1));
    let shapes =
        inference(&("n0 = Placeholder() dtype=float shape=[7]\n".to_owned() + &chain.collect::<String>()));
    let [middle, last] = ["n40000", "n49999"].map(|name| port(&shapes, name));
    assert_eq!(shapes.cached_shape(middle), None);
    assert_eq!(shapes.shape(middle), Shape::known(&[7]));
    assert_eq!([middle, last].map(|port| shapes.cached_shape(port)), [Some(Shape::known(&[7])), None]);
}

#[test]
fn a_handle_holds_its_variables_shape() {
    let shapes = inference(
        "w = VarHandleOp() dtype=float shape=[3,3,4,8]
         read = ReadVariableOp(w) dtype=float
         x = Placeholder() dtype=float shape=[1,10,10,4]
         y = Conv2D(x, read) T=float strides=(1,2,2,1) padding='SAME'",
    );
    assert_eq!(shapes.held(port(&shapes, "w")), Some((DType::FLOAT, Shape::known(&[3, 3, 4, 8]))));
    assert_eq!(shapes.shape(port(&shapes, "y")), Shape::known(&[1, 5, 5, 8]));
}

#[test]
fn a_sequence_must_suit_its_lengths_and_its_array() {
    let source = ints("two", &[], &[2])
        + &ints("rows", &[2], &[0, 1])
        + "x = Placeholder() dtype=float shape=[?,3]
           y = ReverseSequence(x, rows) T=float Tlen=int32 seq_dim=1
           array = TensorArrayV3(two) dtype=float element_shape=[4]
           all = TensorArrayScatterV3(array, rows, x, array:1) T=float";
    assert_eq!(shape_of(&source, "y"), "[2,3]");
    assert!(reasons(&source)[0].contains("must be equal, but are 4 and 3"));
    assert_eq!(reasons(&source.replace("[4]", "[3]")), [""; 0]);
}

#[test]
fn a_shape_for_an_absurd_slot_takes_no_room() {
    let mut workspace = crate::testing::workspace("a = Mine()");
    assert!(crate::testing::run(&mut workspace, "find --input-shape a:2000000000=1").starts_with("a  Mine"));
}

#[test]
fn outputs_that_are_claimed_past_the_caps_get_unknown_shapes() {
    let source = |counts: &[usize]| {
        let unpack = |(at, count)| format!("u{at} = Unpack(x) T=float num={count}\n");
        "x = Placeholder() dtype=float shape=[?,3]\n".to_owned()
            + &counts.iter().enumerate().map(unpack).collect::<String>()
    };
    let firsts = |counts: &[usize]| {
        let shapes = inference(&source(counts));
        (0..counts.len()).map(|at| shapes.shape(port(&shapes, &format!("u{at}"))).rank()).collect::<Vec<_>>()
    };
    let most = crate::ops::MOST_OUTPUTS;
    assert_eq!(firsts(&[most, most + 1, 2_000_000_000]), [Some(1), None, None]);
    let many: Vec<_> = (0..17).map(|at| most - at).chain([2]).collect();
    assert_eq!(firsts(&many)[15..], [Some(1), None, Some(1)]);

    let mut workspace = crate::testing::workspace(&source(&[2_000_000_000]));
    let mut run = |line| crate::testing::run(&mut workspace, line);
    assert!(run("eval u0 --random").contains("more than 131072 outputs"));
    assert!(
        ["node u0", "summary", "check", "find --long --json"].into_iter().all(|line| run(line).len() < 4000)
    );
}

/// Each input is a shape, or after `=` the elements of an int32 vector, or after `#` an int32 scalar.
fn one_op(op: &str, inputs: &str) -> String {
    let (name, attrs) = op.split_once(' ').unwrap_or((op, ""));
    let input = |(at, input): (usize, &str)| match input.split_at(1) {
        ("=", list) => {
            let values: Vec<_> = list.split(',').map(|value| value.parse().unwrap()).collect();
            ints(&format!("i{at}"), &[values.len()], &values)
        }
        ("#", value) => ints(&format!("i{at}"), &[], &[value.parse().unwrap()]),
        _ => format!("i{at} = PlaceholderV2() dtype=float shape={input}\n"),
    };
    let names: Vec<_> = (0..inputs.split(' ').count()).map(|at| format!("i{at}")).collect();
    inputs.split(' ').enumerate().map(input).collect::<String>()
        + &format!("y = {name}({}) {attrs}", names.join(","))
}

/// The verdicts and their words are those of TensorFlow 2.22.
#[test]
fn the_importer_s_demands_are_met_or_reported() {
    let cases = [
        (
            "TensorScatterAdd T=float Tindices=int32",
            "[4,3] [2,1] [2,3]",
            "[4,3] [2,1] [5,3]",
            "Dimensions [0,1) of indices[shape=[2,1]] = [2] must match",
        ),
        (
            "ScatterNd T=float Tindices=int32",
            "[2,1] [2,3] =4,3",
            "[2,1] [2,3] =4,2",
            "Dimensions [1,2) of input[shape=[4,2]] = [2] must match",
        ),
        (
            "SparseApplyAdagrad T=float Tindices=int32",
            "[9,3] [9,3] [] [2,3] [2]",
            "[9,3] [9,3] [] [2,4] [2]",
            "Dimension 1 in both shapes",
        ),
        (
            "Dequantize T=qint8 axis=1",
            "[2,3] [3] [3]",
            "[2,3] [2] [2]",
            "Dimensions must be equal, but are 2 and 3",
        ),
        ("StatelessRandomUniform Tseed=int32", "=3 [2]", "=3 [3]", "Dimension must be 2 but is 3"),
        (
            "Reshape T=float",
            "[?,4] =2,4",
            "[?,4] =2,3",
            "Dimension size must be evenly divisible by 4 but is 6",
        ),
        ("FakeQuantWithMinMaxVarsPerChannel", "[3,?] [4] [4]", "[3,2] [4] [4]", "Dimensions must be equal"),
        ("ScatterAdd T=float Tindices=int32", "[5,3] [2] [2,3]", "[] [2] [2,3]", "Shapes must be equal rank"),
        (
            "Conv2D T=float strides=(1,1,1,1) padding='VALID'",
            "[1,5,5,0] [3,0,1,?]",
            "[1,5,5,0] [3,3,1,2]",
            "Number of groups",
        ),
        ("Split T=float num_split=2", "#0 [4]", "=0 [4]", "Input must be scalar but has rank 1"),
        ("ReverseV2 T=float", "[2,2] =0,1", "[2,2] =1,-1", "axis 1 specified more than once."),
        (
            "TensorListReserve element_dtype=float shape_type=int32",
            "#-1 #2",
            "#4 #2",
            "Received an invalid shape scalar",
        ),
        ("MatrixSetDiagV3 T=float", "[3,2,2] [4,2] #0", "[3,2,?] [4,2] #0", "Dimension 0 in both shapes"),
        (
            "Conv T=float strides=(1,1,1,1) padding='SAME'",
            "[1,5,5,4] [3,3,4,8]",
            "[1,5,5,4] [3,3,2,8]",
            "Input depth divided by",
        ),
    ];
    for (op, sound, wrong, words) in cases {
        assert_eq!(reasons(&one_op(op, sound)), [""; 0], "{op}");
        let found = reasons(&one_op(op, wrong));
        assert!(found.first().is_some_and(|reason| reason.starts_with(words)), "{op}: {found:?}");
    }
}

#[test]
fn the_importer_holds_slots_against_a_resource_variable_but_not_the_gradient() {
    let source = |slot, gradient| {
        format!(
            "w = VarHandleOp() dtype=float shape=[2,3]
             m = VarHandleOp() dtype=float shape={slot}
             s = PlaceholderV2() dtype=float shape=[]
             g = PlaceholderV2() dtype=float shape={gradient}
             step = ResourceApplyAdam(w, m, m, s, s, s, s, s, s, g) T=float"
        )
    };
    assert_eq!([source("[2,3]", "[7]"), source("[7]", "[2,3]")].map(|source| reasons(&source).len()), [0, 1]);
}

#[test]
fn the_generic_convolution_has_any_number_of_batch_dims() {
    let conv = |attrs: &str, inputs| {
        shape_of(&one_op(&format!("Conv T=float padding='VALID' {attrs}"), inputs), "y")
    };
    assert_eq!(conv("strides=(1,2,2,1) batch_dims=2 groups=2", "[?,7,9,9,4] [3,3,2,8]"), "[?,7,4,4,8]");
    assert_eq!(
        conv("strides=(1,1,1,1,2) data_format='CHANNELS_FIRST'", "[1,4,5,5,5] [2,2,2,4,8]"),
        "[1,8,4,4,2]"
    );
}

#[test]
fn ranks_that_follow_from_attrs_are_not_demanded() {
    let gather = "RaggedGather Tvalues=float Tindices=int32 PARAMS_RAGGED_RANK=1 OUTPUT_RAGGED_RANK=2";
    let unpack = "RaggedTensorFromVariant Tvalues=float input_ragged_rank=0 output_ragged_rank=1";
    for (op, inputs) in [(gather, "[4] [6] [2,2]"), (unpack, "[2]")] {
        assert_eq!(reasons(&one_op(op, inputs)), [""; 0], "{op}");
    }
}
