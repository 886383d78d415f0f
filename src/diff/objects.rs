//! Compares the Python objects of two TensorFlow 2 exports, which `tf.saved_model.load` rebuilds.
//! Objects are paired by the names that lead to them, since their numbers shift.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;

use foldhash::{HashMap, HashSet};
use prost::{DecodeError, Message};

use super::identity::{stem, unnumbered};
use super::kinds::missing_function;
use super::matching::Matching;
use super::printed::first_difference;
use super::{Change, Delta, joined, note};
use crate::graph::BodyId;
use crate::proto::descriptor::{SAVED_CONCRETE_FUNCTION, SAVED_OBJECT};
use crate::proto::field::{map_entry, saved_object, saved_object_graph};
use crate::proto::saved_object::Kind;
use crate::proto::trackable_object_graph::trackable_object::ObjectReference;
use crate::proto::wire::{self, WireError};
use crate::proto::{SavedConcreteFunction, SavedObject};
use crate::sort::SharedSort;
use crate::source::Span;

/// The objects that one refers to, by what it calls them.
type References = BTreeMap<String, i32>;

/// An object without its numbers.
struct Parts {
    rest: SavedObject,
    /// Its traced functions, with their names in the graph.
    traces: Vec<(String, SavedConcreteFunction)>,
    /// Those other than its attributes.
    references: References,
}

#[derive(Default)]
pub struct ObjectDiff {
    pub changes: Vec<Change>,
    /// The functions that both have in the same place.
    pub functions: Vec<[BodyId; 2]>,
}

/// Two objects that stand for each other, and how they were reached.
struct Pair {
    ids: [usize; 2],
    parent: usize,
    label: String,
}

/// A SavedObjectGraph, whose parts are decoded one at a time: together they take many times its size.
#[derive(Default)]
struct Objects<'a> {
    nodes: Vec<&'a [u8]>,
    concrete_functions: HashMap<&'a [u8], &'a [u8]>,
}

impl<'a> Objects<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let mut objects = Self::default();
        for field in wire::fields(bytes).flatten() {
            let part = |number| wire::last_body(field.body, number).unwrap_or_default();
            match field.delimited() {
                saved_object_graph::NODES => objects.nodes.push(field.body),
                saved_object_graph::CONCRETE_FUNCTIONS => {
                    objects.concrete_functions.insert(part(map_entry::KEY), part(map_entry::VALUE));
                }
                _ => {}
            }
        }
        objects
    }

    fn children(&self, id: usize) -> References {
        let children = wire::fields(self.nodes[id])
            .flatten()
            .filter(|field| field.delimited() == saved_object::CHILDREN);
        children
            .flat_map(|child| ObjectReference::decode(child.body))
            .map(|one| (one.local_name, one.node_id))
            .collect()
    }
}

struct Pairing<'a> {
    graphs: [Objects<'a>; 2],
    pairs: Vec<Pair>,
    /// For each object, the position of its pair.
    pair_of: [Vec<Option<usize>>; 2],
    /// Private attributes, with their owners. They wait until all the public ones have been followed.
    private: VecDeque<(usize, [References; 2])>,
    changes: Vec<Change>,
}

fn function_names(object: &mut SavedObject) -> &mut [String] {
    match &mut object.kind {
        Some(Kind::Function(function)) => &mut function.concrete_functions,
        Some(Kind::BareConcreteFunction(bare)) => std::slice::from_mut(&mut bare.concrete_function_name),
        Some(Kind::CapturedTensor(tensor)) => std::slice::from_mut(&mut tensor.concrete_function),
        _ => &mut [],
    }
}

impl Pairing<'_> {
    /// The path of attributes to a pair, and on to `last`.
    fn name(&self, pair: usize, last: &str) -> String {
        const DEEPEST: usize = 32;
        let up = std::iter::successors(Some(pair), |&pair| Some(self.pairs[pair].parent));
        let mut labels: Vec<_> =
            up.take_while(|&pair| pair > 0).take(DEEPEST).map(|pair| &*self.pairs[pair].label).collect();
        labels.reverse();
        labels.extend(Some(last).filter(|last| !last.is_empty()));
        if labels.is_empty() { "root object".into() } else { format!("object {}", labels.join(".")) }
    }

    fn describe(&self, side: usize, id: i32) -> String {
        let object = usize::try_from(id).ok().and_then(|id| self.graphs[side].nodes.get(id));
        match &object.and_then(|&bytes| SavedObject::decode(bytes).ok()?.kind) {
            Some(Kind::UserObject(object)) => &object.identifier,
            Some(Kind::Variable(_)) => "variable",
            Some(Kind::Function(_) | Kind::BareConcreteFunction(_)) => "function",
            Some(Kind::Asset(_)) => "asset",
            Some(Kind::Constant(_) | Kind::CapturedTensor(_)) => "tensor",
            Some(Kind::Resource(_)) => "resource",
            None => "object",
        }
        .into()
    }

    /// Follows a pair's public attributes, and puts off the private ones.
    fn follow_children(&mut self, pair: usize) {
        let mut children = [0, 1].map(|side| self.graphs[side].children(self.pairs[pair].ids[side]));
        // Keras fills this list from a set, in another order each time.
        if self.pairs[pair].label == "_all_variables" {
            children = self.without_common_items(children);
        }
        let private =
            children.each_mut().map(|all| all.extract_if(.., |label, _| label.starts_with('_')).collect());
        self.private.push_back((pair, private));
        self.follow(pair, children);
    }

    /// What is left of two lists, numbered anew, without the objects that are known to be in both.
    fn without_common_items(&self, lists: [References; 2]) -> [References; 2] {
        let pair_of = |side: usize, id: i32| *self.pair_of[side].get(usize::try_from(id).ok()?)?;
        let held = [0, 1]
            .map(|side| lists[side].values().filter_map(|&id| pair_of(side, id)).collect::<HashSet<_>>());
        [0, 1].map(|side| {
            let rest = lists[side]
                .values()
                .filter(|&&id| pair_of(side, id).is_none_or(|pair| !held[1 - side].contains(&pair)));
            rest.enumerate().map(|(at, &id)| (format!("(other {at})"), id)).collect()
        })
    }

    /// Pairs the objects that a pair refers to by the same label, and notes those that do not match.
    fn follow(&mut self, parent: usize, references: [References; 2]) {
        for (label, ids) in joined(references) {
            let pair_of = |side: usize| self.pair_of[side].get(usize::try_from(ids[side]?).ok()?).copied();
            let delta = match [0, 1].map(pair_of) {
                [Some(None), Some(None)] => {
                    let ids = ids.map(|id| id.unwrap_or(0) as usize);
                    [0, 1]
                        .into_iter()
                        .for_each(|side| self.pair_of[side][ids[side]] = Some(self.pairs.len()));
                    self.pairs.push(Pair { ids, parent, label });
                    continue;
                }
                [Some(old), Some(new)] if old == new => continue,
                [Some(old), Some(new)] => Delta::of(
                    "refers to",
                    [old, new].map(|pair| {
                        Some(pair.map_or("an object of its own".into(), |pair| self.name(pair, "")))
                    }),
                ),
                _ => Delta::of("", [0, 1].map(|side| Some(self.describe(side, ids[side]?)))),
            };
            let change = delta.map(|delta| Change { layer: None, name: self.name(parent, &label), delta });
            self.changes.extend(change);
        }
    }

    fn take_apart(&self, side: usize, id: usize) -> Result<Parts, DecodeError> {
        let mut object = SavedObject::decode(self.graphs[side].nodes[id])?;
        let mut references = References::new();
        if let Some(Kind::Variable(variable)) = &mut object.kind {
            variable.name = unnumbered(&variable.name).into();
        }
        object.children.clear();
        for dependency in take(&mut object.dependencies) {
            references.insert(format!("(needs {})", dependency.local_name), dependency.node_id);
        }
        for (name, saveable) in take(&mut object.saveable_objects) {
            references.insert(format!("(saves {name})"), saveable.save_function);
            references.insert(format!("(restores {name})"), saveable.restore_function);
        }
        for slot in take(&mut object.slot_variables) {
            let pair_of = self.pair_of[side].get(slot.original_variable_node_id as usize).copied().flatten();
            let owner = pair_of.map_or("another variable".into(), |pair| self.name(pair, ""));
            references.insert(format!("(slot {} of {owner})", slot.slot_name), slot.slot_variable_node_id);
        }
        let mut traces = Vec::new();
        for (trace, name) in function_names(&mut object).iter_mut().enumerate() {
            let bytes = self.graphs[side].concrete_functions.get(name.as_bytes());
            let mut function = SavedConcreteFunction::decode(bytes.copied().unwrap_or_default())?;
            let captures = take(&mut function.bound_inputs).into_iter().enumerate();
            references.extend(captures.map(|(at, id)| (format!("(capture {at} of trace {trace})"), id)));
            traces.push((name.clone(), function));
            *name = stem(name).into();
        }
        Ok(Parts { rest: object, traces, references })
    }
}

pub fn compare(sides: [&Span; 2], top: &Matching) -> Result<ObjectDiff, WireError> {
    let bytes = [sides[0].to_vec()?, sides[1].to_vec()?];
    let graphs = bytes.each_ref().map(|bytes| Objects::new(bytes));
    let find = |side: usize, name: &str| Some(top.bodies[side].graph().function(name)?.id());
    let mut functions = Vec::new();
    if bytes[0] == bytes[1] {
        let names = graphs[0].concrete_functions.keys().flat_map(|name| str::from_utf8(name));
        functions.extend(names.filter_map(|name| Some([find(0, name)?, find(1, name)?])));
        functions.shared_sort();
        return Ok(ObjectDiff { changes: Vec::new(), functions });
    }
    let mut pair_of = graphs.each_ref().map(|graph| vec![None; graph.nodes.len()]);
    let [[old_root, ..], [new_root, ..]] = pair_of.each_mut().map(Vec::as_mut_slice) else {
        let delta = Delta::of("", graphs.map(|graph| (!graph.nodes.is_empty()).then(|| "object".into())));
        let changes =
            Vec::from_iter(delta.map(|delta| Change { layer: None, name: "root object".into(), delta }));
        return Ok(ObjectDiff { changes, functions });
    };
    *old_root = Some(0);
    *new_root = Some(0);
    let root = Pair { ids: [0, 0], parent: 0, label: String::new() };
    let mut pairing =
        Pairing { graphs, pairs: vec![root], pair_of, private: VecDeque::new(), changes: Vec::new() };
    // All attributes are followed before any other reference, so that objects get the names they have in Python.
    let mut followed = 0;
    let mut compared = 0;
    while let Some(ids) = pairing.pairs.get(compared).map(|pair| pair.ids) {
        loop {
            if followed < pairing.pairs.len() {
                pairing.follow_children(followed);
                followed += 1;
            } else if let Some((owner, private)) = pairing.private.pop_front() {
                pairing.follow(owner, private);
            } else {
                break;
            }
        }
        let parts = |side: usize| {
            pairing.take_apart(side, ids[side]).map_err(|_| WireError::Malformed(sides[side].offset()))
        };
        let mut old = parts(0)?;
        let new = parts(1)?;
        pairing.follow(compared, [old.references, new.references]);
        if let Some(Kind::Constant(constant)) = &mut old.rest.kind {
            constant.operation = top.new_name(&constant.operation).into();
        }
        let mut deltas = Vec::from_iter(first_difference("", [&old.rest, &new.rest], &SAVED_OBJECT));
        for ((old_name, old_trace), (new_name, new_trace)) in old.traces.iter().zip(&new.traces) {
            let delta = first_difference("", [old_trace, new_trace], &SAVED_CONCRETE_FUNCTION);
            match [find(0, old_name), find(1, new_name)] {
                [Some(old), Some(new)] if delta.is_none() && stem(old_name) == stem(new_name) => {
                    functions.push([old, new]);
                }
                [Some(_), None] => deltas.extend(missing_function([old_name, new_name], [true, false])),
                [None, Some(_)] => deltas.extend(missing_function([old_name, new_name], [false, true])),
                _ => {}
            }
            deltas.extend(delta);
        }
        let mut changes = take(&mut pairing.changes);
        note(&mut changes, || pairing.name(compared, ""), deltas);
        pairing.changes = changes;
        compared += 1;
    }
    Ok(ObjectDiff { changes: pairing.changes, functions })
}
