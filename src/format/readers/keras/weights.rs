//! Gives each layer its stored weights. Each function returns the tensors that belong to no layer.

use foldhash::HashMap;

use super::config::{Layer, Network};
use super::hdf5::Contents;
use super::slots::{GroupNames, Slot, slots};
use crate::catalog::keras::{Family, OPERATION_PREFIX};
use crate::format::{Role, Variable};
use crate::tensor::TensorHandle;

/// Tensors under the names that the file has for them.
pub type Stored = Vec<(String, TensorHandle)>;

pub fn variable(name: String, role: Role, tensor: TensorHandle) -> Variable {
    Variable { key: name.clone(), name, role, tensor }
}

fn loose(stored: Stored, role: Role) -> impl Iterator<Item = Variable> {
    stored.into_iter().map(move |(name, tensor)| variable(name, role, tensor))
}

/// A stored name without its `:0`, and without the scopes down to its layer's.
fn short_name<'a>(stored: &'a str, layer: &str) -> &'a str {
    let name = stored.strip_suffix(":0").unwrap_or(stored);
    let scope = format!("{layer}/");
    name.strip_prefix(&scope).or_else(|| Some(name.split_once(&format!("/{scope}"))?.1)).unwrap_or(name)
}

/// Gives a layer its weights: under the names of its slots if they fill those.
fn give(layer: &mut Layer, stored: Stored) {
    let slots = slots(layer.json).filter(|slots| slots.len() == stored.len());
    let name = |index: usize, stored: &str| match &slots {
        Some(slots) => slots[index].name.clone(),
        None => short_name(stored, &layer.name).into(),
    };
    layer.weights = stored
        .into_iter()
        .enumerate()
        .map(|(index, (stored, tensor))| (name(index, &stored), tensor))
        .collect();
}

/// The layers at any depth that are not models, each with whether it and all around it are trainable.
fn leaves<'n, 'j>(layers: &'n mut [Layer<'j>], is_trainable: bool) -> Vec<(&'n mut Layer<'j>, bool)> {
    let mut found = Vec::new();
    for layer in layers {
        let is_trainable = is_trainable && layer.is_trainable();
        match layer {
            Layer { network: Some(network), .. } => found.extend(leaves(&mut network.layers, is_trainable)),
            _ if layer.family() == Family::Input => {}
            _ => found.push((layer, is_trainable)),
        }
    }
    found
}

/// The layer that each weight belongs to, if they come in Keras's order: all trainable ones first.
fn owners_by_position(leaves: &[(&mut Layer, bool)], stored: &Stored) -> Option<Vec<Option<usize>>> {
    let mut trainable = Vec::new();
    let mut frozen = Vec::new();
    for (owner, (layer, is_trainable)) in leaves.iter().enumerate() {
        let own = if layer.family() == Family::SameShape { Vec::new() } else { slots(layer.json)? };
        for slot in own {
            (if *is_trainable && slot.is_trainable { &mut trainable } else { &mut frozen })
                .push((owner, slot));
        }
    }
    trainable.append(&mut frozen);
    let fits = |((_, slot), (name, _)): (&(usize, Slot), &(String, _))| {
        slot.name
            .rsplit(['/', '_'])
            .next()
            .is_some_and(|word| name.rsplit('/').next().is_some_and(|leaf| leaf.contains(word)))
    };
    let is_sound = trainable.len() == stored.len() && trainable.iter().zip(stored).all(fits);
    is_sound.then(|| trainable.iter().map(|slot| Some(slot.0)).collect())
}

/// The layer that each weight's name mentions. Of layers with one name, each takes its turn.
fn owners_by_name(leaves: &[(&mut Layer, bool)], stored: &Stored) -> Vec<Option<usize>> {
    const MOST_SCOPES: usize = 16;
    let mut named = HashMap::<&str, Vec<usize>>::default();
    leaves.iter().enumerate().for_each(|(owner, leaf)| named.entry(&leaf.0.name).or_default().push(owner));
    let mut turns = HashMap::<(&str, &str), usize>::default();
    let mut owners = Vec::new();
    for (name, _) in stored {
        let ends: Vec<_> = name.match_indices('/').map(|slash| slash.0).take(MOST_SCOPES).collect();
        let starts = [0].into_iter().chain(ends.iter().map(|end| end + 1));
        let scopes = starts.flat_map(|start| {
            ends.iter().rev().filter_map(move |&end| Some((name.get(start..end)?, &name[end..])))
        });
        // TensorFlow numbers a scope whose name is taken.
        let unnumbered = scopes.clone().filter_map(|(scope, rest)| {
            Some((scope.rsplit_once('_').filter(|parts| parts.1.parse::<u32>().is_ok())?.0, rest))
        });
        owners.push(scopes.chain(unnumbered).find(|scope| named.contains_key(scope.0)).and_then(|scope| {
            let turn = turns.entry(scope).and_modify(|turn| *turn += 1).or_default();
            named[scope.0].get(*turn).copied()
        }));
    }
    owners
}

/// Shares weights out among the layers at any depth.
fn share_out(layers: &mut [Layer], stored: Stored, is_in_order: bool) -> Vec<Variable> {
    let leaves = leaves(layers, true);
    let owners = match leaves.len() {
        1 => vec![Some(0); stored.len()],
        _ => is_in_order
            .then(|| owners_by_position(&leaves, &stored))
            .flatten()
            .unwrap_or_else(|| owners_by_name(&leaves, &stored)),
    };
    let mut shares = vec![Vec::new(); leaves.len()];
    let mut rest = Vec::new();
    for (owner, weight) in owners.into_iter().zip(stored) {
        owner.map_or(&mut rest, |owner| &mut shares[owner]).push(weight);
    }
    leaves.into_iter().zip(shares).for_each(|(leaf, share)| give(leaf.0, share));
    loose(rest, Role::Weight).collect()
}

/// From one list for the whole model, as TensorFlow.js has it.
pub fn from_list(network: &mut Network, stored: Stored) -> Vec<Variable> {
    share_out(&mut network.layers, stored, false)
}

/// The layer of each group. Keras pairs them in order, and an early nested Sequential states no name.
fn positions_of_groups(network: &Network, groups: &[String]) -> HashMap<String, usize> {
    let by_name: HashMap<_, _> = network.layers.iter().map(|layer| layer.name.clone()).zip(0..).collect();
    let is_input = |position: usize| network.layers[position].family() == Family::Input;
    let groups: Vec<_> =
        groups.iter().filter(|group| !by_name.get(*group).copied().is_some_and(is_input)).collect();
    let positions: Vec<_> = (0..network.layers.len()).filter(|&position| !is_input(position)).collect();
    if groups.len() == positions.len() {
        groups.into_iter().cloned().zip(positions).collect()
    } else {
        by_name
    }
}

/// From the layout of `.h5` files, in which a group for each layer lists its weights.
pub fn from_named_groups(network: &mut Network, contents: &mut Contents, root: &str) -> Vec<Variable> {
    let names = contents.names(root, "layer_names");
    let positions = positions_of_groups(network, &names);
    let mut rest = Vec::new();
    for name in names.into_iter().chain(["top_level_model_weights".into()]) {
        let group = format!("{root}{name}/");
        let listed = contents.names(&group, "weight_names").into_iter();
        let stored: Stored = listed
            .filter_map(|name| {
                Some((name.clone(), contents.datasets.get(&format!("{group}{name}"))?.clone()))
            })
            .collect();
        stored.iter().for_each(|weight| drop(contents.datasets.remove(&format!("{group}{}", weight.0))));
        match positions.get(&name) {
            Some(&at) if !stored.is_empty() => {
                rest.extend(share_out(&mut network.layers[at..=at], stored, true))
            }
            _ => rest.extend(stored.into_iter().map(|(stored, tensor)| {
                variable(format!("{name}/{}", short_name(&stored, &name)), Role::Weight, tensor)
            })),
        }
    }
    let state = contents.take_below("optimizer_weights/").into_iter();
    rest.extend(state.map(|(name, tensor)| {
        variable(format!("optimizer/{}", name.trim_end_matches(":0")), Role::Optimizer, tensor)
    }));
    rest.extend(loose(contents.take_below(""), Role::Other));
    rest
}

/// The role of a tensor in a `.keras` file, by the Python attributes that lead to it.
fn role_at(path: &str) -> Role {
    let mut parts = path.split('/').map(|part| part.trim_start_matches('_'));
    let is_state =
        |part: &str| part.ends_with("metrics") || part.ends_with("_tracker") || part == "seed_generator";
    match () {
        () if parts.clone().any(|part| part.ends_with("optimizer")) => Role::Optimizer,
        () if parts.any(is_state) => Role::Other,
        () => Role::Weight,
    }
}

/// The datasets of a `.keras` file, named by their paths.
pub fn by_path(datasets: impl IntoIterator<Item = (String, TensorHandle)>) -> impl Iterator<Item = Variable> {
    datasets.into_iter().map(|(path, tensor)| variable(path.clone(), role_at(&path), tensor))
}

/// From the layout of `.keras` files, whose groups follow the layers' classes and attributes.
pub fn from_object_groups(
    network: &mut Network,
    contents: &mut Contents,
    is_one_object: bool,
) -> Vec<Variable> {
    let state = contents.datasets.extract_if(.., |path, _| role_at(path) != Role::Weight);
    let mut rest: Vec<_> = by_path(state).collect();
    match network.layers.last_mut() {
        Some(model) if is_one_object => take_own(model, contents.take_below("")),
        _ => take_layers(network, contents, ""),
    }
    rest.extend(loose(contents.take_below(""), Role::Weight));
    rest
}

fn take_layers(network: &mut Network, contents: &mut Contents, group: &str) {
    let mut names = GroupNames::default();
    for layer in network.layers.iter_mut().filter(|layer| !layer.op.starts_with(OPERATION_PREFIX)) {
        let name = names.next(layer.class);
        let is_wrapper = layer.family() == Family::TimeDistributed;
        let mut stored = Vec::new();
        // Keras 2.12 and 2.13 reach the layers by another attribute.
        for list in ["layers", "_layer_checkpoint_dependencies"] {
            let own = format!("{group}{list}/{name}/");
            let is_there =
                contents.datasets.range(own.clone()..).next().is_some_and(|next| next.0.starts_with(&own));
            match &mut layer.network {
                _ if !is_there => {}
                Some(inner) => take_layers(inner, contents, &if is_wrapper { own + "layer/" } else { own }),
                None => stored.extend(contents.take_below(&own)),
            }
        }
        take_own(layer, stored);
    }
}

/// Gives a layer the datasets below its group, whose paths are like `cell/vars/0`.
fn take_own(layer: &mut Layer, stored: Stored) {
    let slots = slots(layer.json).unwrap_or_default();
    let mut placed = std::collections::BTreeMap::new();
    for (path, tensor) in stored {
        let (owner, number) = path.rsplit_once("vars/").unwrap_or(("", &path));
        let owner = owner.trim_start_matches('_').replace("/_", "/");
        let rank = slots.iter().position(|slot| slot.owner == owner).unwrap_or(slots.len());
        let name = format!("{owner}{number}");
        placed.insert((rank, owner, number.len(), path), (name, tensor));
    }
    give(layer, placed.into_values().collect());
}
