//! Which layer of one model stands for which layer of another.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::parting::{Distance, Side};
use crate::anatomy::{Anatomy, LayerId, LayerKind};

/// How many unpaired layers are looked through for a partner.
const FARTHEST: usize = 64;

/// By layer of each model, its partner in the other.
pub struct Partners(pub [Vec<Option<LayerId>>; 2]);

impl Partners {
    fn join(&mut self, old: LayerId, new: LayerId) {
        if self.0[0][old.index()].is_none() && self.0[1][new.index()].is_none() {
            self.0[0][old.index()] = Some(new);
            self.0[1][new.index()] = Some(old);
        }
    }
}

/// The layers that have each name once its number is taken off, in the order of their numbers.
fn by_stem(anatomy: &Anatomy) -> BTreeMap<&str, BTreeMap<Option<u64>, LayerId>> {
    let mut stems = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (id, layer) in anatomy.layers().filter(|(_, layer)| layer.kind == LayerKind::Ops) {
        let numbered =
            layer.name.rsplit_once('_').and_then(|(stem, number)| Some((stem, Some(number.parse().ok()?))));
        let (stem, number) = numbered.unwrap_or((&layer.name, None));
        stems.entry(stem).or_default().insert(number, id);
    }
    stems
}

/// Pairs layers by name, and the rest by where they stand. `inputs` are fed the same.
pub fn pair(sides: [&Side; 2], inputs: &[[LayerId; 2]]) -> Partners {
    let new = sides[1];
    let mut partners = Partners(sides.map(|side| vec![None; side.values.len()]));
    inputs.iter().for_each(|&[old, new]| partners.join(old, new));

    let [old_stems, new_stems] = sides.map(|side| by_stem(side.anatomy));
    for (own, others) in old_stems.iter().filter_map(|(stem, own)| Some((own, new_stems.get(stem)?))) {
        // Keras numbers layers on from those of any model that the same process built before.
        if own.len() == others.len() {
            own.values().zip(others.values()).for_each(|(&old, &new)| partners.join(old, new));
        } else {
            let shared = own.iter().filter_map(|(number, &old)| Some((old, *others.get(number)?)));
            shared.for_each(|(old, new)| partners.join(old, new));
        }
    }

    // By layer of the new model, the partners of the nearest paired layers before it.
    let mut anchors = Vec::<BTreeSet<LayerId>>::with_capacity(new.values.len());
    for (id, layer) in new.anatomy.layers() {
        let before = layer.inputs.iter().filter_map(|input| anchors.get(input.index()));
        let before: BTreeSet<_> = before.flatten().copied().take(FARTHEST).collect();
        if partners.0[1][id.index()].is_none()
            && let Some(found) = nearest_alike(sides, &partners, &before, id)
        {
            partners.join(found, id);
        }
        anchors.push(partners.0[1][id.index()].map_or(before, |partner| [partner].into()));
    }

    // A layer that does something else in the same place still stands for the other.
    for (id, _) in new.anatomy.layers() {
        if let Some(partner) = partners.0[1][id.index()]
            && let ([own], [other]) = (&sides[0].readers[partner.index()][..], &new.readers[id.index()][..])
            && sides[0]
                .value(*own)
                .zip(new.value(*other))
                .is_some_and(|(own, other)| own.dims() == other.dims())
        {
            partners.join(*own, *other);
        }
    }
    partners
}

/// The unpaired layer that comes soonest after the anchors and does what a layer of the new model does.
/// Of several, such as an attention's query and key, it is the one whose values are nearest.
fn nearest_alike(
    [old, new]: [&Side; 2],
    partners: &Partners,
    anchors: &BTreeSet<LayerId>,
    wanted: LayerId,
) -> Option<LayerId> {
    let value = new.value(wanted)?;
    let label = new.anatomy.layer_label(wanted);
    let first_word = |label: &str| label.split(' ').next().unwrap_or_default().to_lowercase();
    let multiplies = |side: &Side, id: LayerId| side.anatomy.layer(id).totals.cost.macs > 0;
    let is_alike = |id: LayerId| {
        let does_the_same = first_word(&old.anatomy.layer_label(id)) == first_word(&label)
            || multiplies(old, id) && multiplies(new, wanted);
        does_the_same && old.value(id).is_some_and(|own| own.dims() == value.dims())
    };

    let mut seen = BTreeSet::new();
    let mut pending: VecDeque<_> = anchors.iter().copied().collect();
    let mut found = Vec::new();
    while let Some(from) = pending.pop_front().filter(|_| seen.len() < FARTHEST) {
        for &next in old.readers[from.index()].iter().filter(|next| partners.0[0][next.index()].is_none()) {
            match seen.insert(next) {
                true if is_alike(next) => found.push(next),
                true => pending.push_back(next),
                false => {}
            }
        }
    }
    if let [only] = found[..] {
        return Some(only);
    }
    found.into_iter().min_by_key(|&id| old.value(id).map(|own| Distance::between(own, value).error.to_bits()))
}
