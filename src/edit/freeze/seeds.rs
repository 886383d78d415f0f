//! Keras 3 steps the seed of a recurrent layer's dropout on every call, even in inference, where the
//! mask that it draws goes unused. That update alone would keep such a model from being frozen.

use super::flat::{Flat, passing_on};

impl Flat<'_> {
    fn is_seed(&self, index: usize) -> bool {
        let item = &self.items[index];
        item.op() == "VarHandleOp" && item.name.contains("seed_generator_state")
    }

    /// Drops the updates of Keras's seeds among `order`, unless a seed's value could bear on `ends`
    /// or on another effect. Says whether it dropped any.
    pub fn drop_idle_seed_updates(&mut self, order: &[usize], ends: &[usize]) -> bool {
        let mut is_seeded = vec![false; self.items.len()];
        let mut updates = Vec::new();
        for &index in order {
            let item = &self.items[index];
            let mut data = item.inputs.iter().filter(|edge| edge.slot.is_some());
            is_seeded[index] = self.is_seed(index) || data.any(|edge| is_seeded[edge.node]);
            let is_pure = || {
                let def = item.source.and_then(|node| node.kind().op_def());
                item.def.is_some() || def.is_some_and(|def| !def.is_stateful)
            };
            match item.op() {
                _ if !is_seeded[index] => {}
                _ if ends.contains(&index) => return false,
                "VarHandleOp" | "ReadVariableOp" => {}
                "AssignVariableOp" if self.origin(index, 0).is_some_and(|held| self.is_seed(held)) => {
                    updates.push(index);
                }
                // A back edge leads to items that have been passed.
                op if op.ends_with("NextIteration") || !is_pure() => return false,
                _ => {}
            }
        }
        for &index in &updates {
            self.items[index].turn_into(passing_on(&[]));
            self.items[index].inputs.retain(|edge| edge.slot.is_none());
        }
        !updates.is_empty()
    }
}
