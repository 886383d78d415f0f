//! Turns variables into constants. Where a handle or a reference was passed on, into loops and
//! branches too, the value now is.

use foldhash::HashMap;

use super::Freezer;
use super::flat::{Edge, Flat, FlatNode, def, passing_on};
use crate::catalog::Class;
use crate::edit::{EditError, Result};
use crate::proto::AttrValue;
use crate::proto::attr_value::{ListValue, Value};
use crate::tensor::{DType, Nested, Shape, Tensor, TensorHandle};

/// The value that an edge carries in place of a variable.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Frozen {
    pub name: String,
    pub dtype: DType,
    pub shape: Shape,
    is_ref: bool,
}

pub type FrozenEdges = HashMap<Edge, Frozen>;

fn scalar(value: impl Nested) -> Result<TensorHandle> {
    Tensor::new(value)
        .map(TensorHandle::new)
        .map_err(|error| EditError::Tensor { name: "a new Const".into(), error })
}

fn list_mut<'a>(item: &'a mut FlatNode, attr: &str) -> Option<&'a mut ListValue> {
    match item.def_mut().attr.get_mut(attr)?.value.as_mut()? {
        Value::List(list) => Some(list),
        _ => None,
    }
}

/// Puts each frozen value's dtype or shape at its position in a list attr.
pub fn restate(list: Option<&mut ListValue>, values: &[Option<Frozen>]) {
    let Some(list) = list else { return };
    for (position, value) in values.iter().enumerate() {
        let Some(value) = value else { continue };
        if let Some(dtype) = list.r#type.get_mut(position) {
            *dtype = value.dtype.0;
        }
        if let Some(shape) = list.shape.get_mut(position) {
            *shape = (&value.shape).into();
        }
    }
}

/// Whether a node makes state that outlives one run.
fn holds_state(item: &FlatNode) -> bool {
    let Some(node) = item.source.filter(|node| item.def.is_none() && !node.is_argument()) else {
        return false;
    };
    let is_state = |dtype: DType| dtype == DType::RESOURCE || dtype.is_ref();
    let per_run = ["TensorArray", "Stack", "TemporaryVariable", "Mutex", "Anonymous", "Dummy", "Placeholder"];
    node.kind().signature().is_some_and(|ports| {
        ports.outputs.dtypes().take(8).any(is_state)
            && !ports.inputs.dtypes().take(node.inputs().len()).any(is_state)
    }) && !per_run.iter().any(|family| node.op().starts_with(family))
}

impl<'g> Freezer<'g> {
    /// Freezes the items in `order`. `marks` starts with the frozen arguments.
    pub(super) fn freeze_items(
        &mut self,
        flat: &mut Flat<'g>,
        order: &[usize],
        marks: &mut FrozenEdges,
    ) -> Result<()> {
        for &index in order {
            let data = flat.items[index].inputs.iter().filter(|edge| edge.slot.is_some());
            let given: Vec<_> = data.map(|edge| marks.get(edge).cloned()).collect();
            let passed = match flat.items[index].op() {
                op if Class::of(op).is_variable() => vec![self.variable(&mut flat.items[index])],
                "While" | "StatelessWhile" => self.repeat(&mut flat.items[index], handles(&given))?,
                "If" | "StatelessIf" | "Case" | "StatelessCase" => {
                    self.branch(&mut flat.items[index], &handles(&given))?
                }
                _ if given.iter().any(Option::is_some) => self.reader(flat, index, given)?,
                _ => {
                    self.note_state(&flat.items[index]);
                    continue;
                }
            };
            let outputs = passed.into_iter().enumerate();
            marks.extend(
                outputs.filter_map(|(slot, value)| Some((Edge { node: index, slot: Some(slot) }, value?))),
            );
        }
        Ok(())
    }

    fn note_state(&mut self, item: &FlatNode) {
        let Some(node) = item.source.filter(|_| item.def.is_none()) else { return };
        if let Some(file) = self.assets.get(&node.id()).map(|asset| &asset.filename) {
            self.obstacles.push(format!(
                "'{}' is the path of the asset {file}, which a GraphDef cannot hold",
                item.name
            ));
        } else if holds_state(item) && !self.filled_tables.contains(&node.id()) {
            let is_pipeline = ["Iterator", "Queue", "Reader"].iter().any(|word| node.op().contains(word));
            let hint = if is_pipeline { "; --inputs can cut it off" } else { "" };
            self.obstacles.push(format!("'{}' ({}) keeps state between runs{hint}", item.name, node.op()));
        }
    }

    fn variable(&mut self, item: &mut FlatNode) -> Option<Frozen> {
        let node = item.source?;
        let stated = node.attrs().dtype("dtype").ok();
        let fits = |value: &TensorHandle| {
            Some(value.dtype()) == stated
                && (node.op() == "Variable"
                    || node.attrs().shape("shape").is_ok_and(|shape| shape.merge(&value.shape()).is_some()))
        };
        let why = match self.model.variable_value(node.id()) {
            _ if self.set_on_load.contains(&node.id()) => "is set when the model loads".into(),
            None if self.model.variables().is_empty() => "has no saved value: no checkpoint was found".into(),
            None => "has no saved value".into(),
            Some(value) if !fits(&value) => {
                format!("does not fit its saved value, which is {} {}", value.dtype(), value.shape())
            }
            Some(value) => {
                let name = item.name.clone();
                let is_ref = node.op() != "VarHandleOp";
                let frozen = Frozen { name, dtype: value.dtype(), shape: value.shape(), is_ref };
                item.turn_into_const(value);
                self.variables += 1;
                return Some(frozen);
            }
        };
        self.obstacles.push(format!("the variable '{}' {why}", item.name));
        None
    }

    /// Has a node that took a variable take its value, and gives what its outputs pass on.
    fn reader(
        &mut self,
        flat: &mut Flat<'g>,
        index: usize,
        given: Vec<Option<Frozen>>,
    ) -> Result<Vec<Option<Frozen>>> {
        let item = &mut flat.items[index];
        let expected = item.source.filter(|_| item.def.is_none()).and_then(|node| node.kind().signature());
        let needs_change = |(position, value): &(usize, &Frozen)| {
            !value.is_ref
                || expected.and_then(|ports| ports.inputs.dtype(*position)).is_some_and(DType::is_ref)
        };
        let values =
            given.iter().enumerate().filter_map(|(position, value)| Some((position, value.as_ref()?)));
        let Some((_, value)) = { values }.find(needs_change) else { return Ok(Vec::new()) };
        let op = item.op().to_owned();
        let dtype = AttrValue::from(value.dtype);
        let attr = |name: &str| item.attrs().get(name).cloned().unwrap_or_default();
        match op.strip_prefix("Ref").unwrap_or(&op) {
            plain @ ("Identity" | "Enter" | "Exit" | "Switch" | "Merge" | "NextIteration") => {
                item.def_mut().op = plain.into();
                item.def_mut().set_attr("T", dtype);
                return Ok(vec![Some(value.clone()); if plain == "Switch" { 2 } else { 1 }]);
            }
            "IdentityN" => {
                restate(list_mut(item, "T"), &given);
                return Ok(given);
            }
            "ReadVariableOp" => item.turn_into(passing_on(&[value.dtype])),
            "_ReadVariablesOp" => item.turn_into(def("IdentityN", [("T", attr("dtypes"))])),
            "VariableShape" => item.turn_into(def("Shape", [("T", dtype), ("out_type", attr("out_type"))])),
            "ResourceGatherNd" => {
                item.turn_into(def("GatherNd", [("Tparams", dtype), ("Tindices", attr("Tindices"))]))
            }
            "ResourceGather"
                if item.attrs().int("batch_dims").is_ok_and(|dims| dims >= 0) && given.len() == 2 =>
            {
                let axis = item.attrs().int("batch_dims").unwrap_or(0);
                let types =
                    [("Tparams", dtype), ("Tindices", attr("Tindices")), ("Taxis", DType::INT64.into())];
                item.turn_into(def(
                    "GatherV2",
                    types.into_iter().chain((axis > 0).then(|| ("batch_dims", axis.into()))),
                ));
                let name = format!("{}/axis", item.name);
                let after = Edge::control(item.inputs[0].node);
                let axis = flat.add_const(name, scalar(axis)?, vec![after]);
                flat.items[index].inputs.insert(2, axis);
            }
            "VarIsInitializedOp" | "IsVariableInitialized" => item.turn_into_const(scalar(true)?),
            "DisableCopyOnRead" => {
                item.turn_into(passing_on(&[]));
                item.inputs.iter_mut().for_each(|edge| edge.slot = None);
            }
            _ => {
                let writes = ["Assign", "Apply", "Scatter", "CountUpTo"].iter().any(|word| op.contains(word));
                let verb = if writes { "changes" } else { "needs more than the value of" };
                self.obstacles.push(format!("'{}' ({op}) {verb} the variable '{}'", item.name, value.name));
            }
        }
        Ok(Vec::new())
    }

    /// Freezes each function in these attrs, and gives what each returns.
    fn freeze_callees(
        &mut self,
        item: &mut FlatNode,
        attrs: &[&str],
        given: &[Option<Frozen>],
    ) -> Result<Vec<Vec<Option<Frozen>>>> {
        let mut returned = Vec::new();
        for (_, attr) in item.def_mut().attr.iter_mut().filter(|attr| attrs.contains(&attr.0.as_str())) {
            let functions = match &mut attr.value {
                Some(Value::Func(function)) => std::slice::from_mut(function),
                Some(Value::List(list)) => &mut list.func,
                _ => continue,
            };
            for function in functions {
                let (name, values) = self.function(&function.name, given)?;
                function.name = name;
                returned.push(values);
            }
        }
        Ok(returned)
    }

    fn repeat(&mut self, item: &mut FlatNode, given: Vec<Option<Frozen>>) -> Result<Vec<Option<Frozen>>> {
        self.freeze_callees(item, &["cond"], &given)?;
        if self.freeze_callees(item, &["body"], &given)?.iter().any(|returned| !same_types(returned, &given))
        {
            self.obstacles.push(format!("the loop '{}' swaps variables between iterations", item.name));
        }
        restate(list_mut(item, "T"), &given);
        restate(list_mut(item, "output_shapes"), &given);
        Ok(given)
    }

    fn branch(&mut self, item: &mut FlatNode, given: &[Option<Frozen>]) -> Result<Vec<Option<Frozen>>> {
        let given = given.get(1..).unwrap_or_default();
        let mut returned = self.freeze_callees(item, &["then_branch", "else_branch", "branches"], given)?;
        let passed = returned.pop().unwrap_or_default();
        if !returned.iter().all(|other| same_types(other, &passed)) {
            self.obstacles
                .push(format!("the branches of '{}' return variables of different types", item.name));
        }
        restate(list_mut(item, "Tin"), given);
        restate(list_mut(item, "Tout"), &passed);
        restate(list_mut(item, "output_shapes"), &passed);
        Ok(passed)
    }
}

/// The values that need a change of type when passed to a function, which takes no references.
fn handles(values: &[Option<Frozen>]) -> Vec<Option<Frozen>> {
    values.iter().map(|value| value.clone().filter(|value| !value.is_ref)).collect()
}

fn same_types(a: &[Option<Frozen>], b: &[Option<Frozen>]) -> bool {
    let kind = |value: &Option<Frozen>| value.as_ref().map(|value| (value.dtype, value.shape.clone()));
    a.iter().map(kind).eq(b.iter().map(kind))
}
