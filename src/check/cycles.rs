//! Finds cycles in any directed graph, without recursion.

/// Cycles among the vertices `0..count` that `starts` lead to. Those that share a vertex with one
/// already found are left out, so the work is linear.
pub(super) fn find_cycles<I: Iterator<Item = usize>>(
    count: usize,
    starts: impl Iterator<Item = usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<Vec<usize>> {
    const NEW: usize = usize::MAX;
    const DONE: usize = usize::MAX - 1;
    // Each vertex's place on the path, while it is on it.
    let mut places = vec![NEW; count];
    let mut cycles = Vec::new();
    for start in starts {
        if places[start] != NEW {
            continue;
        }
        places[start] = 0;
        let mut path = vec![(start, successors(start))];
        // Vertices below this place may be in a cycle that was already found.
        let mut floor = 0;
        while let Some((vertex, rest)) = path.last_mut() {
            match rest.next().map(|next| (next, places[next])) {
                None => {
                    places[*vertex] = DONE;
                    path.pop();
                    floor = floor.min(path.len());
                }
                Some((next, NEW)) => {
                    places[next] = path.len();
                    path.push((next, successors(next)));
                }
                Some((_, place)) if place != DONE && place >= floor => {
                    cycles.push(path[place..].iter().map(|step| step.0).collect());
                    floor = path.len();
                }
                Some(_) => {}
            }
        }
    }
    cycles
}

/// `a -> b -> a`, with the middle of a long cycle left out.
pub(super) fn cycle_text<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const MOST: usize = 12;
    let omitted = format!("({} more)", names.len().saturating_sub(MOST));
    let is_long = names.len() > MOST;
    let mut shown: Vec<&str> = names.take(MOST).collect();
    shown.extend(is_long.then_some(omitted.as_str()));
    shown.extend(shown.first().copied());
    shown.join(" -> ")
}
