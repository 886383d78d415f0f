use super::*;
use crate::testing::{run, workspace};

const OLD_LOOP: &str = "x = Placeholder() dtype=float shape=[2]
    zero = Const() dtype=int32 value={tensor { dtype: DT_INT32 int_val: 0 }}
    w/i_in = Enter(zero) T=int32 frame_name='f'
    w/x_in = Enter(x) T=float frame_name='f'
    w/i = Merge(w/i_in, w/i_next) T=int32 N=2
    w/state = Merge(w/x_in, w/x_next) T=float N=2
    w/one = Const(^w/i) dtype=int32 value={tensor { dtype: DT_INT32 int_val: 1 }}
    w/five = Const(^w/i) dtype=int32 value={tensor { dtype: DT_INT32 int_val: 5 }}
    w/less = Less(w/i, w/five) T=int32
    w/cond = LoopCond(w/less)
    w/i_switch = Switch(w/i, w/cond) T=int32
    w/x_switch = Switch(w/state, w/cond) T=float
    w/exit = Exit(w/x_switch) T=float
    w/count = AddV2(w/i_switch:1, w/one) T=int32
    w/square = Square(w/x_switch:1) T=float
    w/i_next = NextIteration(w/count) T=int32
    w/x_next = NextIteration(w/square) T=float
    y = Neg(w/exit) T=float";

const NEW_LOOP: &str = "x = Placeholder() dtype=float shape=[2]
    zero = Const() dtype=int32 value={tensor { dtype: DT_INT32 int_val: 0 }}
    w/loop = While(zero, x) T=(int32,float) body=@step cond=@more
    y = Neg(w/loop:1) T=float
    def step(i: int32, state: float) -> (j: int32 = count:z:0, next: float = square:y:0) {
      one = Const() dtype=int32 value={tensor { dtype: DT_INT32 int_val: 1 }}
      count = AddV2(i, one:output:0) T=int32
      square = Square(state) T=float
    }
    def more(i: int32, state: float) -> (y: bool = less:z:0) {
      five = Const() dtype=int32 value={tensor { dtype: DT_INT32 int_val: 5 }}
      less = Less(i, five:output:0) T=int32
    }";

/// Layers that each feed the next, and the one as far from the end as they are from the start.
fn hourglass(depth: usize) -> String {
    let down = (1..=depth).map(|at| format!("d{at} = Neg(d{}) T=float\n", at - 1));
    let up = (0..depth).rev().map(|at| format!("u{at} = AddV2(u{}, d{at}) T=float\n", at + 1));
    let ends = format!("d0 = Placeholder() dtype=float shape=[2]\n u{depth} = Abs(d{depth}) T=float\n");
    down.chain(up).chain([ends]).collect()
}

#[test]
fn a_loop_of_either_kind_is_one_frame_with_its_state_fed_back() {
    for source in [OLD_LOOP, NEW_LOOP] {
        let text = run(&mut workspace(source), "draw --level ops");
        assert_eq!(text.matches("╭ loop").count(), 1, "{text}");
        assert!(text.contains("5 trips") && text.contains("↻ state ← square"), "{text}");
        assert!(!text.contains("count") && !text.contains("Exit"), "{text}");
    }
}

#[test]
fn a_loop_of_several_layers_is_one_frame_too() {
    let weight = "Const() dtype=float value={tensor { dtype: DT_FLOAT tensor_shape { dim { size: 8 } dim { size: 8 } } float_val: 1 }}";
    let source = format!(
        "x = Placeholder() dtype=float shape=[1,8]\n go = Placeholder() dtype=bool\n p = {weight}\n q = {weight}
         in = Enter(x) T=float frame_name='f'\n cond = LoopCond(go)
         a = Merge(in, a_next) T=float N=2\n a_switch = Switch(a, cond) T=float
         a_step = MatMul(a_switch:1, p) T=float\n a_next = NextIteration(a_step) T=float
         a_out = Exit(a_switch) T=float\n left = Relu(a_out) T=float
         b = Merge(in, b_next) T=float N=2\n b_switch = Switch(b, cond) T=float
         b_step = MatMul(b_switch:1, q) T=float\n b_next = NextIteration(b_step) T=float
         b_out = Exit(b_switch) T=float\n right = Tanh(b_out) T=float"
    );
    for line in ["draw --level layers", "draw --level ops"] {
        let text = run(&mut workspace(&source), line);
        assert_eq!(text.matches("╭ loop").count(), 1, "{text}");
    }
}

#[test]
fn at_every_level_each_edge_between_layers_joins_their_rows() {
    let mut sample = crate::command::Workspace::default();
    sample.open(":sample".as_ref()).unwrap();
    for workspace in [sample, workspace(OLD_LOOP), workspace(NEW_LOOP), workspace(&hourglass(30))] {
        let structure = Structure::new(workspace.shapes().unwrap());
        let anatomy = &structure.anatomy;
        for level in [Level::Outline, Level::Layers, Level::Ops] {
            let chart = Chart::new(&structure, &Folding::new(level), anatomy.rows(), 4);
            let rows = |layer| {
                let rows = structure.ops.of(layer).map(|op| chart.row_of(&structure, Item::Op(op)).unwrap());
                rows.collect::<Vec<_>>()
            };
            for (id, layer) in anatomy.layers() {
                for sources in layer.inputs.iter().map(|&input| rows(input)) {
                    let is_fed = |&row: &usize| chart.neighbours(row, true).any(|own| sources.contains(&own));
                    assert!(
                        rows(id).contains(&sources[0]) || rows(id).iter().any(is_fed),
                        "{} at {level:?}",
                        layer.name
                    );
                }
            }
        }
    }
}

#[test]
fn an_overlay_adds_up_alike_by_layer_by_op_and_by_scope() {
    let mut workspace = crate::command::Workspace::default();
    workspace.open(":sample".as_ref()).unwrap();
    let outline = Outline::new(workspace.model().unwrap().clone());
    let structure = Structure::new(workspace.shapes().unwrap());
    for measure in [Measure::Macs, Measure::Parameters, Measure::Bytes] {
        let overlay = Overlay::of_measure(measure, &outline, &structure);
        let by_op: u64 = structure.ops.all().map(|op| overlay.read(Item::Op(op)).amount).sum();
        let top = crate::graph::Entry::Scope(outline.graph().scopes().root(crate::graph::BodyId::TOP));
        let whole = measure.total(&structure.anatomy).amount;
        assert_eq!([overlay.total.amount, by_op, overlay.read(top).amount], [whole; 3], "{measure:?}");
    }
}

#[test]
fn long_skips_are_marked_rather_than_make_a_picture_wide() {
    let mut workspace = workspace(&hourglass(300));
    for (line, mark) in
        [("draw --level ops", "← d0"), ("draw --limit 2000", "+1"), ("draw --level ops --boxes", "+1")]
    {
        let text = run(&mut workspace, line);
        let widest = text.lines().map(|line| line.chars().count()).max().unwrap();
        assert!(widest <= 160 && text.contains(mark), "{line}: {widest}");
    }
}

#[test]
fn a_dim_that_is_a_sum_has_brackets() {
    let source = "x = Placeholder() dtype=float shape=[?,2]
        one = Placeholder() dtype=float shape=[1,2]
        axis = Const() dtype=int32 value={tensor { dtype: DT_INT32 int_val: 0 }}
        y = ConcatV2(x, one, axis) T=float N=2 Tidx=int32";
    let text = run(&mut workspace(source), "draw --level ops");
    assert!(text.contains("(batch+1)×2"), "{text}");
}

#[test]
fn a_one_line_box_counts_its_hidden_edges_too() {
    let users: String = (0..20).map(|index| format!("n{index} = Neg(x) T=float\n")).collect();
    let text = run(&mut workspace(&format!("x = Placeholder() dtype=float\n{users}")), "draw x --compact");
    assert!(text.contains("Placeholder +17↓"), "{text}");
}
