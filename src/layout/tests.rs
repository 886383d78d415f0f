use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::graph::Entry;
use crate::tensor::Shape;
use crate::testing::{graph, run, workspace};

fn drawn(source: &str, options: &str) -> String {
    run(&mut workspace(source), &format!("draw --level all {options}"))
}

#[test]
fn a_residual_block_has_a_straight_spine_and_folded_weights() {
    insta::assert_snapshot!(drawn(
        "x = Placeholder() dtype=float shape=[?,8]
         w = VariableV2() dtype=float shape=[8,8]
         w/read = Identity(w) T=float
         dense = MatMul(x, w/read) T=float
         act = Relu(dense) T=float
         add = AddV2(act, x) T=float
         done = NoOp(^add)",
        ""
    ));
}

#[test]
fn a_loop_runs_back_up() {
    insta::assert_snapshot!(drawn(
        "x = Placeholder() dtype=float
         enter = Enter(x) T=float frame_name='f'
         merge = Merge(enter, next) T=float N=2
         test = IsFinite(merge) T=float
         cond = LoopCond(test)
         switch = Switch(merge, cond) T=float
         exit = Exit(switch) T=float
         body = Square(switch:1) T=float
         next = NextIteration(body) T=float",
        "--no-control"
    ));
}

#[test]
fn a_wide_fan_is_a_count() {
    let users: String = (0..1500).map(|index| format!("n{index} = Neg(x) T=float\n")).collect();
    let text = drawn(&format!("x = Placeholder() dtype=float\n{users}"), "x");
    assert!(text.contains("+1,497") && text.matches("Neg").count() == 3, "{text}");
}

#[test]
fn a_wide_fan_is_counted_again_when_the_view_changes() {
    let users: String = (0..2500).map(|index| format!("s/n{index} = NoOp(^x)\n")).collect();
    let outline = Outline::new(Arc::new(graph(&format!("x = NoOp()\n{users}")).into()));
    let focus = Entry::Node(crate::graph::NodeId::new(0));
    let all = outline.graph().scopes().all();
    let all: Arc<OpenScopes> = Arc::new(all.collect());
    for (open, shows_control, want) in
        [(&all, true, (4, 2497)), (&all, false, (1, 0)), (&Arc::default(), true, (2, 0))]
    {
        let open = open.clone();
        let view = View {
            focus,
            open,
            within: None,
            depth: Some(1),
            most_boxes: 99,
            shows_control,
            is_compact: false,
            width: 80,
        };
        for _ in 0..2 {
            let blocks = Diagram::new(&outline, None, &view, &|_| None).blocks;
            assert_eq!((blocks.len(), blocks[0].hidden[1]), want);
        }
    }
}

#[test]
fn a_call_is_drawn_past_its_wrappers_with_its_weights() {
    let source = "x = Placeholder() dtype=float
         v = VarHandleOp() dtype=float shape=[4,2]
         y = StatefulPartitionedCall(x, v) Tin=(float,resource) Tout=(float) f=@wrapper
         def wrapper(x: float, v: resource) -> (y: float = call:output:0) {
           call = StatefulPartitionedCall(x, v) Tin=(float,resource) Tout=(float) f=@model
         }
         def model(x: float, v: resource) -> (y: float = dense:product:0) {
           read = ReadVariableOp(v) dtype=float
           dense = MatMul(x, read:value:0) T=float
         }";
    let outline = Outline::new(workspace(source).model().unwrap().clone());
    let function = |name| outline.graph().function(name).unwrap().id();
    assert_eq!(outline.past_wrappers(function("wrapper")), function("model"));
    let text = drawn(source, "model");
    assert!(
        text.contains("MatMul ⟨4×2⟩") && text.contains("dense ⇒ out 0") && !text.contains("Read"),
        "{text}"
    );
}

#[test]
fn a_scope_that_data_comes_back_to_is_not_drawn_as_a_loop() {
    let chain: String = (1..60).map(|index| format!("n{index} = Neg(n{})\n", index - 1)).collect();
    let text = drawn(
        &format!(
            "x = Placeholder()\n s/a = Abs(x)\n between = Exp(s/a)\n s/b = Log(between)\n n0 = Neg(s/b)\n{chain}"
        ),
        "",
    );
    assert!(text.contains("s/a") && !text.contains('▲'), "{text}");
}

#[test]
fn names_stay_text_and_keep_their_width() {
    let text = drawn("畳み込み = Placeholder()\n b\\033c = Neg(畳み込み)", "");
    assert!(text.contains("│  畳み込み   │") && text.contains("b\\u{1b}c"), "{text}");
}

#[test]
fn an_empty_graph_and_an_unknown_name_are_said_to_be_so() {
    assert_eq!(drawn("", ""), "There are no nodes to draw.\n");
    assert!(drawn("abc = NoOp()", "abd").contains("did you mean 'abc'"));
}

/// The cells of a wire, each with whether the wire is horizontal there.
fn cells(points: &[(i32, i32)]) -> Vec<(i32, i32, bool)> {
    let stretch = |pair: &[(i32, i32)]| {
        let (x0, y0) = pair[0].min(pair[1]);
        let (x1, y1) = pair[0].max(pair[1]);
        assert!(x0 == x1 || y0 == y1);
        (x0..=x1).flat_map(move |x| (y0..=y1).map(move |y| (x, y, x0 != x1)))
    };
    points.windows(2).flat_map(stretch).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    /// With cycles, repeats and control edges: all edges are drawn or counted, and nothing overlaps.
    #[test]
    fn any_graph_is_drawn_without_ambiguity(
        inputs in prop::collection::vec(prop::collection::vec((0..18usize, 0..5u8), 0..4), 18),
        is_compact: bool,
    ) {
        let line = |(node, inputs): (usize, &Vec<(usize, u8)>)| {
            let inputs: Vec<_> = inputs.iter().map(|(from, kind)| format!("{}n{from}", if *kind == 0 { "^" } else { "" })).collect();
            format!("n{node} = AddN({})\n", inputs.join(", "))
        };
        let outline = Outline::new(Arc::new(graph(&inputs.iter().enumerate().map(line).collect::<String>()).into()));
        let focus = Entry::Node(crate::graph::NodeId::new(0));
        let view = View { focus, open: Arc::default(), within: None, depth: None, most_boxes: 99, shows_control: true, is_compact, width: 80 };
        let diagram = Diagram::new(&outline, None, &view, &|_| Some(Shape::known(&[128, 128])));

        let edges = inputs.iter().enumerate().flat_map(|(to, inputs)| inputs.iter().map(move |input| (input.0, to)));
        let edges: foldhash::HashSet<_> = edges.filter(|(from, to)| from != to).collect();
        let hidden: usize = diagram.blocks.iter().map(|block| block.hidden[0]).sum();
        prop_assert_eq!((diagram.blocks.len(), diagram.wires.len() + hidden), (18, edges.len()));

        let boxes_at = |x, y| diagram.blocks.iter().filter(|block| block.area.contains(x, y)).count();
        for Area { x, y, width, .. } in diagram.blocks.iter().map(|block| block.area) {
            prop_assert!(x >= 0 && x + width <= diagram.width && (x..x + width).all(|x| boxes_at(x, y) == 1));
        }
        let mut owners = foldhash::HashMap::default();
        for wire in &diagram.wires {
            let first = wire.points[0];
            let last = wire.points[wire.points.len() - 1];
            prop_assert!(diagram.blocks[wire.upper].area.contains(first.0, first.1 - 1));
            prop_assert!(diagram.blocks[wire.lower].area.contains(last.0, last.1 + 1));
            for cell in cells(&wire.points) {
                prop_assert_eq!(boxes_at(cell.0, cell.1), 0);
                prop_assert_eq!(*owners.entry(cell).or_insert((wire.upper, wire.stroke)), (wire.upper, wire.stroke));
            }
        }
    }
}
