//! Many short lists of numbers in one array, and the order in which a graph of them is best read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A list of numbers for each of some things.
#[derive(Debug, Clone, Default)]
pub(super) struct Lists {
    bounds: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    /// Files each pair's second number under its first, in the order given.
    pub fn new(count: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut bounds = vec![0; count + 2];
        pairs.clone().for_each(|(list, _)| bounds[list as usize + 2] += 1);
        (2..bounds.len()).for_each(|index| bounds[index] += bounds[index - 1]);
        let mut items = vec![0; bounds[count + 1] as usize];
        for (list, item) in pairs {
            let next = &mut bounds[list as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        bounds.pop();
        Self { bounds, items }
    }

    pub fn len(&self) -> usize {
        self.bounds.len().saturating_sub(1)
    }

    /// One list; an empty one past the last.
    pub fn get(&self, list: usize) -> &[u32] {
        match self.bounds.get(list..list + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// Sorts things by their `edges`, each a source and its consumer. A chain is kept together, an input comes
/// just before its first use, and otherwise lower numbers go first. What is in or after a cycle is left out.
pub(super) fn reading_order(
    count: usize,
    mut edges: Vec<(u32, u32)>,
    is_input: impl Fn(u32) -> bool,
) -> Vec<u32> {
    edges.sort_unstable();
    edges.dedup();
    let consumers = Lists::new(count, edges.iter().copied());
    let sources = Lists::new(count, edges.iter().map(|&(source, consumer)| (consumer, source)));
    let is_deferred = |id: u32| is_input(id) && !consumers.get(id as usize).is_empty();
    let awaited = |id: usize| sources.get(id).iter().filter(|&&source| !is_deferred(source)).count();
    let mut waiting: Vec<_> = (0..count).map(awaited).collect();
    let is_ready = |id: &u32| waiting[*id as usize] == 0 && !is_deferred(*id);
    let mut ready: BinaryHeap<_> = (0..count as u32).filter(is_ready).map(Reverse).collect();

    let mut order = Vec::with_capacity(count);
    let mut is_placed = vec![false; count];
    let mut next_in_chain = None;
    while let Some(id) = next_in_chain.take().or_else(|| ready.pop().map(|first| first.0)) {
        for &source in sources.get(id as usize).iter().filter(|&&source| is_deferred(source)) {
            if !std::mem::replace(&mut is_placed[source as usize], true) {
                order.push(source);
            }
        }
        order.push(id);
        let consumers = consumers.get(id as usize);
        for &consumer in consumers {
            waiting[consumer as usize] -= 1;
            match waiting[consumer as usize] {
                0 if consumers.len() == 1 && sources.get(consumer as usize).len() <= 2 => {
                    next_in_chain = Some(consumer)
                }
                0 => ready.push(Reverse(consumer)),
                _ => {}
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    #[test]
    fn towers_are_not_interleaved() {
        let edges = vec![(0, 2), (1, 3), (2, 4), (3, 5), (4, 6), (5, 6)];
        assert_eq!(super::reading_order(7, edges, |id| id < 2), [0, 2, 4, 1, 3, 5, 6]);
    }
}
