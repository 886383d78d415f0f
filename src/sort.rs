//! Stable sorting whose code is compiled once.
//!
//! The standard sorts are compiled anew for every element type and closure, at about 10 kB each. These share
//! one copy, for the price of an indirect call for each comparison. Keep the standard ones where profiles show.

use std::cmp::Ordering;

/// As the slice methods whose names these end in.
pub(crate) trait SharedSort<T> {
    fn shared_sort_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    fn shared_sort_by_cached_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);

    fn shared_sort_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        self.shared_sort_by(|a, b| key(a).cmp(&key(b)));
    }

    fn shared_sort(&mut self)
    where
        T: Ord,
    {
        self.shared_sort_by(T::cmp);
    }
}

impl<T> SharedSort<T> for [T] {
    fn shared_sort_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        let order = sorted_indexes(self.len(), &mut |a, b| compare(&self[a], &self[b]));
        permute(order, &mut |a, b| self.swap(a, b));
    }

    fn shared_sort_by_cached_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        if self.len() > 1 {
            let keys: Vec<_> = self.iter().map(key).collect();
            let order = sorted_indexes(keys.len(), &mut |a, b| keys[a].cmp(&keys[b]));
            permute(order, &mut |a, b| self.swap(a, b));
        }
    }
}

#[inline(never)]
fn sorted_indexes(len: usize, compare: &mut dyn FnMut(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order: Vec<_> = (0..len).collect();
    order.sort_by(|&a, &b| compare(a, b));
    order
}

/// Brings the element at `order[i]` to `i`, by following each cycle of the permutation.
#[inline(never)]
fn permute(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        let mut at = start;
        while order[at] != start {
            let from = std::mem::replace(&mut order[at], at);
            if from == at {
                break;
            }
            swap(at, from);
            at = from;
        }
        order[at] = at;
    }
}

#[cfg(test)]
mod tests {
    use super::SharedSort;

    #[test]
    fn the_order_is_that_of_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..100 {
            let mut expected: Vec<_> = (0..len).map(|at| (random.u8(..9), at)).collect();
            let [mut whole, mut keyed, mut cached] = [(); 3].map(|()| expected.clone());
            expected.sort_by_key(|pair| pair.0);
            whole.shared_sort();
            keyed.shared_sort_by_key(|pair| pair.0);
            cached.shared_sort_by_cached_key(|pair| pair.0);
            assert_eq!([whole, keyed, cached], [(); 3].map(|()| expected.clone()));
        }
    }
}
