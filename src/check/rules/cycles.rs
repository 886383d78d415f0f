//! Nodes that wait for themselves.

use super::{Context, Rule};
use crate::check::cycles::{cycle_text, find_cycles};
use crate::graph::{Node, NodeId};

pub(super) const RULES: &[&Rule] = &[&CYCLE];

const CYCLE: Rule = Rule::error(
    "cycle",
    "Nodes depend on themselves",
    "The only legal cycle is a loop, closed by a NextIteration that feeds a Merge. Others come from rewiring an input \
     or adding a control edge in the wrong direction. TensorFlow's count includes the nodes downstream of the cycle.",
);

pub(super) fn check(cx: &mut Context) {
    let graph = cx.graph;
    for body in graph.bodies().filter(|body| !body.is_sorted()) {
        let (stuck, first) = (body.order().stuck, body.ids().start);
        if stuck.is_empty() {
            continue;
        }
        let node = |index: usize| graph.node(NodeId::new(first + index));
        // A Merge that has another way in does not wait for its back edge.
        let waits_for = |index| {
            let has_way_in = node(index).is_merge()
                && node(index)
                    .data_inputs()
                    .filter_map(|port| port.source())
                    .any(|id| !graph.node(id).is_next_iteration());
            node(index)
                .sources()
                .filter(move |&id| !(has_way_in && graph.node(id).is_next_iteration()))
                .map(|id| id.index() - first)
        };
        for mut cycle in find_cycles(body.ids().len(), stuck.iter().map(|id| id.index() - first), waits_for) {
            cycle.reverse();
            let earliest = cycle.iter().enumerate().min_by_key(|step| step.1).map_or(0, |step| step.0);
            cycle.rotate_left(earliest);
            let (start, last) = (node(cycle[0]), node(cycle[cycle.len() - 1]));
            let finding = CYCLE.finding(format!("{} nodes in a cycle", stuck.len())).about(start.full_name());
            let help = format!(
                "'{}' is fed by '{}', which is no earlier in the file; start with that edge",
                start.name(),
                last.name()
            );
            cx.report(
                start.id(),
                finding.cause(cycle_text(cycle.iter().map(|&index| node(index)).map(Node::name))).help(help),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::check::codes;
    use crate::testing::{run, workspace};

    #[test]
    fn each_cycle_is_shown_as_a_path() {
        let graph = "after = NoOp(^c)\n a = NoOp(^c)\n b = NoOp(^a)\n c = NoOp(^b)\n me = NoOp(^me)";
        assert_eq!(codes(graph, None), ["error cycle: 5 nodes in a cycle"; 2]);
        let text = run(&mut workspace(graph), "check");
        assert!(text.contains("cause: a -> b -> c -> a\n") && text.contains("cause: me -> me\n"), "{text}");
    }

    #[test]
    fn a_loop_is_legal_only_with_a_way_in() {
        let graph = |inputs, count| {
            format!(
                "x = Placeholder() dtype=float\n m = Merge({inputs}) T=float N={count}\n n = NextIteration(m) T=float"
            )
        };
        assert!(codes(&graph("x, n", 2), None).is_empty());
        assert_eq!(codes(&graph("n", 1), None), ["error cycle: 2 nodes in a cycle"]);
    }
}
