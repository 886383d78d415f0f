use crate::infer::tests::ints;
use crate::testing::{run, workspace};

/// Each product of `x` and `w` takes 16 multiply-accumulates.
const OPERANDS: &str =
    "x = Placeholder() dtype=float shape=[1,4]\n w = Placeholder() dtype=float shape=[4,4]\n";

/// The line that `summary --cost` adds.
fn cost(source: &str) -> String {
    let summary = run(&mut workspace(source), "summary --cost");
    summary.lines().find(|line| line.contains("ultiply-accumulates")).unwrap_or(&summary).into()
}

fn scalar(name: &str, value: i32) -> String {
    ints(name, &[], &[value])
}

/// A `While` that counts from `start` by `step`, and multiplies once on each trip.
fn while_loop(start: i32, step: i32, condition: &str) -> String {
    let arguments = "i: int32, x: float, w: float";
    [
        OPERANDS,
        &scalar("start", start),
        "loop = StatelessWhile(start, x, w) T=(int32, float, float) cond=@test body=@step
         y = Identity(loop:1) T=float\n",
        &format!("def test({arguments}) -> (go: bool = go:z:0) {{\n{}{condition}\n}}\n", scalar("ten", 10)),
        &format!("def step({arguments}) -> (j: int32 = next:z:0, y: float = m:product:0, v: float = w) {{\n"),
        &scalar("by", step),
        "next = AddV2(i, by:output:0) T=int32\n m = MatMul(x, w) T=float\n}",
    ]
    .concat()
}

#[test]
fn a_loop_counts_once_for_each_trip() {
    for (start, step, op, trips) in [
        (0, 1, "Less", 10),
        (1, 4, "Less", 3),
        (0, 5, "LessEqual", 3),
        (14, -1, "Greater", 4),
        (10, 1, "Less", 0),
    ] {
        let source = while_loop(start, step, &format!("go = {op}(i, ten:output:0) T=int32"));
        assert_eq!(cost(&source), format!("{} multiply-accumulates", 16 * trips), "{start} {step} {op}");
    }
}

#[test]
fn a_loop_that_the_data_ends_is_bounded_or_unknown() {
    let from_data = "some = Cast(x) SrcT=float DstT=bool\n more = Less(i, ten:output:0) T=int32\n";
    let bounded = while_loop(0, 1, &format!("{from_data}go = LogicalAnd(more:z:0, some:y:0)"));
    assert!(cost(&bounded).starts_with("At most 160 multiply-accumulates"));
    let endless = while_loop(0, -1, "go = Less(i, ten:output:0) T=int32");
    assert!(cost(&endless).contains("unknown: a loop whose trip count is unknown"));
}

#[test]
fn a_switch_and_merge_loop_counts_once_for_each_trip() {
    let source = [OPERANDS, &scalar("zero", 0), &scalar("one", 1), &scalar("seven", 7)].concat()
        + "i_in = Enter(zero) T=int32 frame_name='f'
           x_in = Enter(x) T=float frame_name='f'
           w_in = Enter(w) T=float frame_name='f' is_constant=true
           by = Enter(one) T=int32 frame_name='f' is_constant=true
           limit = Enter(seven) T=int32 frame_name='f' is_constant=true
           i = Merge(i_in, i_back) T=int32 N=2
           state = Merge(x_in, x_back) T=float N=2
           less = Less(i, limit) T=int32
           go = LoopCond(less)
           i_on = Switch(i, go) T=int32
           x_on = Switch(state, go) T=float
           next = AddV2(i_on:1, by) T=int32
           m = MatMul(x_on:1, w_in) T=float
           i_back = NextIteration(next) T=int32
           x_back = NextIteration(m) T=float
           out = Exit(x_on) T=float
           y = MatMul(out, w) T=float";
    assert_eq!(cost(&source), "128 multiply-accumulates");
}

#[test]
fn each_call_counts_with_its_own_shapes_and_without_dead_nodes() {
    let source = OPERANDS.to_owned()
        + "small = f(x, w)\n large = f(w, w)\n y = AddV2(small, large) T=float
           def f(a: float, b: float) -> (used: float = m:product:0, unused: float = n:product:0) {
             m = MatMul(a, b) T=float\n n = MatMul(b, b) T=float\n dead = MatMul(b, b) T=float
           }";
    assert_eq!(cost(&source), "80 multiply-accumulates");
}

#[test]
fn only_one_branch_counts() {
    let with = |predicate: &str| {
        cost(&format!(
            "{OPERANDS}p = {predicate}
             y = StatelessIf(p, x, w) Tcond=bool Tin=(float, float) Tout=(float) then_branch=@f else_branch=@g
             def f(a: float, b: float) -> (y: float = m:product:0) {{\n m = MatMul(b, b) T=float\n }}
             def g(a: float, b: float) -> (y: float = m:product:0) {{\n m = MatMul(a, b) T=float\n }}"
        ))
    };
    assert!(with("Placeholder() dtype=bool shape=[]").starts_with("At most 64 "));
    assert_eq!(
        with("Const() dtype=bool value={tensor { dtype: DT_BOOL bool_val: false }}"),
        "16 multiply-accumulates"
    );
}

#[test]
fn an_open_batch_is_one_example_and_other_open_dims_stay_unknown() {
    let product = |shape: &str| cost(&(OPERANDS.replace("[1,4]", shape) + "y = BatchMatMulV2(x, w) T=float"));
    assert_eq!(product("[?,3,4]"), "48 multiply-accumulates for one example");
    assert!(product("[?,?,4]").contains("unknown: 1 node of unknown size"));
}

#[test]
fn a_convolution_counts_each_tap_of_each_output() {
    let source =
        "x = Placeholder() dtype=float shape=[1,4,4,2]\n w = Placeholder() dtype=float shape=[3,3,2,5]
        y = Conv2D(x, w) T=float strides=(1,2,2,1) padding='SAME'";
    assert_eq!(cost(source), format!("{} multiply-accumulates", 2 * 2 * 5 * 3 * 3 * 2));
}
