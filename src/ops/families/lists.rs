//! Tensor lists, and the TensorArrays and stacks that came before them.

use std::sync::Arc;

use super::arrange::join_shapes;
use super::elementwise::sum;
use super::prelude::*;
use crate::ops::fact::ListFact;
use crate::ops::value::{ITEM_OVERHEAD, List, tensor_bytes};
use crate::ops::{Fact, Machine, Resource};

pub static ROWS: &[Row] = &[
    each("TensorListReserve EmptyTensorList", |site| {
        new_list(site, element_shape(site, 0)?)?;
        let length = if site.op == "EmptyTensorList" { Known(0) } else { site.only_element(1) };
        set_items(site, 0, ListFact { length, written: None });
        Ok(())
    })
    .run_many(|call| {
        let mut list = List {
            dtype: call.attrs.dtype("element_dtype")?,
            element: call.outputs[0].held_shape(),
            ..List::default()
        };
        if call.op == "TensorListReserve" {
            list.resize(call.scalar(1)?, call.machine)?;
        }
        Ok(vec![list.into()])
    }),
    each("TensorListFromTensor", list_of_rows).run_many(from_rows),
    each("TensorListScatter TensorListScatterV2", |site| new_list(site, element_shape(site, 2)?))
        .run_many(from_rows),
    each("TensorListSplit", |site| new_list(site, Shape::UNKNOWN)),
    each("TensorListSetItem", same_list).run_many(change).splits(Split::Unread),
    each("TensorListPushBack TensorListResize TensorListScatterIntoExistingList", same_list).run_many(change),
    op("TensorListGetItem", |site| element(site, 2))
        .run(|call| list(call)?.item(call.scalar(1)?, &call.outputs[0].shape, call.machine)),
    each("TensorListPopBack", |site| {
        same_list(site)?;
        site.beyond_importer()?;
        element(site, 1).map(|shape| site.set(1, shape))
    })
    .run_many(|call| {
        let mut list = take_list(call)?;
        let last = list.item(list.items.len() as i64 - 1, &call.outputs[1].shape, call.machine)?;
        list.resize(list.items.len() as i64 - 1, call.machine)?;
        Ok(vec![list.into(), last.into()])
    }),
    op("TensorListStack", |site| {
        let count = dims::unless_negative(Known(site.attrs.int("num_elements")?)).or(length(site, 0));
        Ok(dims::chain(&shape([count]), &as_written(site, 0, element(site, 1)?)))
    })
    .run(|call| list(call)?.stack(0..list(call)?.items.len() as i64, call)),
    op("TensorListGather", |site| Ok(dims::chain(site.shape(1), &element(site, 2)?)))
        .run(|call| list(call)?.stack(call.ints(1)?.iter().copied(), call)),
    each("TensorListConcat TensorListConcatV2", |site| {
        site.beyond_importer()?;
        let stated = site.attrs.shape("element_shape").or_else(|_| element_shape(site, 1))?;
        let rest = dims::skip(&dims::merge(&site.input(0).held_shape(), &stated)?, 1);
        site.set_from(0, [dims::chain(&shape([Unknown]), &rest), shape([Unknown])]);
        Ok(())
    })
    .run_many(|call| list(call)?.concat(call)),
    each("TensorListLength", |site| set_length(site, 0))
        .run(|call| Ok(Tensor::new(list(call)?.items.len() as i32)?)),
    like("TensorListElementShape", "-> _").run(|call| match list(call)?.element.dims() {
        Some(dims) => {
            narrow(dims.iter().map(|dim| dim.known().unwrap_or(-1)).collect(), call.dtype(), vec![dims.len()])
        }
        None => narrow(vec![-1], call.dtype(), Vec::new()),
    }),
    each("TensorArrayV3", new_array).run_many(|call| {
        let mut list = List {
            dtype: call.attrs.dtype("dtype")?,
            element: call.attrs.shape("element_shape")?,
            ..List::default()
        };
        list.resize(call.scalar(0)?, call.machine)?;
        let array = Resource::Array {
            list,
            grows: call.flag("dynamic_size"),
            sums: false,
            gradients: Default::default(),
        };
        Ok(vec![array.into(), flow()?])
    }),
    each("TensorArrayGradV3", |site| {
        site.outputs[0].held = site.input(0).held.clone();
        site.set_from(0, [Shape::known(&[2]), Shape::scalar()]);
        Ok(())
    })
    .run_many(gradient_array),
    each("TensorArrayWriteV3 TensorArrayScatterV3", |site| {
        let mut element = site.shape(2).clone();
        if site.op == "TensorArrayScatterV3" {
            dims::at_least(&element, 1)?;
            dims::same(site.ranked::<1>(1)?[0], element.dims().map_or(Unknown, |dims| dims[0]))?;
            element = dims::skip(&element, 1);
        }
        dims::merge(&site.input(0).held_shape(), &element)?;
        site.set(0, Shape::scalar());
        add_item(site, 3, element, length(site, 3));
        Ok(())
    })
    .run_many(write_array),
    op("TensorArrayReadV3", |site| Ok(as_written(site, 2, site.input(0).held_shape())))
        .run(|call| with_array(call, |list| list.item(call.scalar(1)?, &Shape::UNKNOWN, call.machine))),
    op("TensorArrayGatherV3", |site| {
        let held = site.input(0).held_shape();
        let stated = site.attrs.shape("element_shape")?;
        let element = if site.input(0).held.is_none() || site.is_precise() {
            held.merge(&stated).unwrap_or(held)
        } else {
            held
        };
        Ok(dims::chain(&shape(site.ranked::<1>(1)?), &as_written(site, 2, element)))
    })
    .run(|call| with_array(call, |list| list.stack(call.ints(1)?.iter().copied(), call))),
    like("TensorArrayConcatV3", "-> _ [?]").run_many(|call| with_array(call, |list| list.concat(call))),
    each("TensorArraySizeV3", |site| set_length(site, 1))
        .run(|call| with_array(call, |list| Ok(Tensor::new(list.items.len() as i32)?))),
    like("TensorArrayCloseV3 StackCloseV2", "->").run_many(|_| Ok(Vec::new())),
    like(
        "TensorArraySplitV3 TensorArrayWriteV2 TensorArrayScatterV2 TensorArraySplitV2 TensorArraySizeV2",
        "-> []",
    ),
    like("TensorArrayV2 TensorArrayGradV2", "-> [2]"),
    like("TensorArray TensorArrayGrad Stack", "~-> [2]"),
    like("TensorArrayWrite TensorArrayScatter TensorArraySplit TensorArrayUnpack TensorArraySize", "~-> []"),
    like("StackV2", "-> [2]").run_many(|_| Ok(vec![Resource::Stack(Vec::new()).into()])),
    like("StackPushV2", "~_ A -> A").run_many(|call| {
        let value = call.take(1);
        ensure_runs!(!matches!(value, Value::Resource(_)), "a stack cannot hold a handle");
        call.machine.keep(value.bytes())?;
        with_stack(call, |stack| stack.push(value.clone())).map(|()| vec![value])
    }),
    like("StackPopV2", "->").run_many(|call| {
        let value = with_stack(call, Vec::pop)?.ok_or_else(|| invalid("the stack is empty"))?;
        call.machine.held = call.machine.held.saturating_sub(value.bytes());
        Ok(vec![value])
    }),
    like("OptionalNone", "-> []").run_many(|_| Ok(vec![List::default().into()])),
    like("OptionalFromValue", "-> []").run_many(|call| {
        // Optionals carry values to a gradient; a list among them is of no use to a forward run.
        let items = call.inputs.iter().map(|input| input.tensor().ok().cloned()).collect();
        Ok(vec![List { items, ..List::default() }.into()])
    }),
    like("OptionalHasValue", "-> []").run(|call| Ok(Tensor::new(!list(call)?.items.is_empty())?)),
    each("OptionalGetValue", super::io::stated_outputs).run_many(|call| {
        let item = |item: &Option<Tensor>| {
            item.clone().map(Value::from).ok_or_else(|| invalid("the value is not a tensor"))
        };
        list(call)?.items.iter().map(item).collect()
    }),
];

/// An element shape as an input spells it: a vector, or the scalar -1 for an unknown rank.
fn element_shape(site: &Site, index: usize) -> Res<Shape> {
    if site.shape(index).rank() == Some(1) { site.shape_from_value(index) } else { Ok(Shape::UNKNOWN) }
}

fn new_list(site: &mut Site, element: Shape) -> Res<()> {
    site.set_handle(0, [(site.attrs.dtype("element_dtype")?, element)]);
    Ok(())
}

fn list_of_rows(site: &mut Site) -> Res<()> {
    let row = dims::merge(&dims::skip(site.shape(0), 1), &element_shape(site, 1)?)?;
    let length = site.shape(0).dims().and_then(|dims| dims.first().copied()).unwrap_or_default();
    new_list(site, row.clone())?;
    set_items(site, 0, ListFact { length, written: Some(row) });
    Ok(())
}

fn same_list(site: &mut Site) -> Res<()> {
    site.set(0, Shape::scalar());
    site.outputs[0].held = site.input(0).held.clone();
    match site.op {
        "TensorListSetItem" => {
            let length = if site.flag("resize_if_index_out_of_bounds") { Unknown } else { length(site, 0) };
            add_item(site, 0, site.shape(2).clone(), length);
        }
        "TensorListPushBack" => add_item(site, 0, site.shape(1).clone(), length(site, 0) + Known(1)),
        _ => {}
    }
    Ok(())
}

/// The importer knows nothing of a list's items.
fn set_items(site: &mut Site, output: usize, items: ListFact) {
    let is_precise = site.is_precise();
    if let Some(output) = site.outputs.get_mut(output).filter(|_| is_precise) {
        output.list = Some(items.into());
    }
}

/// Makes the first output the list at an input, with one more item written.
fn add_item(site: &mut Site, input: usize, item: Shape, length: Dim) {
    if let Some(before) = &site.input(input).list {
        set_items(site, 0, ListFact { length, ..before.either(&ListFact { length, written: Some(item) }) });
    }
}

fn length(site: &Site, input: usize) -> Dim {
    site.input(input).list.as_ref().map_or(Unknown, |list| dims::unless_negative(list.length))
}

fn set_length(site: &mut Site, input: usize) -> Res<()> {
    site.set_scalar(0, length(site, input));
    Ok(())
}

/// An element shape, refined by what has been written. An item that has not been takes their shape.
fn as_written(site: &Site, input: usize, element: Shape) -> Shape {
    let written = site.input(input).list.as_ref().and_then(|list| list.written.as_ref());
    written.and_then(|written| element.merge(written)).unwrap_or(element)
}

/// The shape of a list's elements, refined by the one that an input spells.
fn element(site: &Site, stated_at: usize) -> Res<Shape> {
    dims::merge(&site.input(0).held_shape(), &element_shape(site, stated_at)?)
}

fn new_array(site: &mut Site) -> Res<()> {
    site.ranked::<0>(0)?;
    let element = site.attrs.shape("element_shape")?;
    if site.is_precise() || element.elements().is_some() || site.flag("identical_element_shapes") {
        site.set_handle(0, [(site.attrs.dtype("dtype")?, element)]);
    }
    site.set_from(0, [Shape::known(&[2]), Shape::scalar()]);
    let length = if site.flag("dynamic_size") { Unknown } else { site.only_element(0) };
    set_items(site, 1, ListFact { length, written: None });
    Ok(())
}

impl List {
    fn resize(&mut self, len: i64, machine: &Machine) -> Res<()> {
        let len = moves::checked(len, 1 << 31)
            .map_err(|_| invalid(format!("a list cannot have {len} elements")))?;
        machine.afford(len as u64 * ITEM_OVERHEAD)?;
        self.item_bytes -=
            self.items.iter().skip(len).flatten().map(tensor_bytes).sum::<u64>().min(self.item_bytes);
        self.items.resize(len, None);
        Ok(())
    }

    fn set(&mut self, index: i64, item: impl Into<Value>, grows: bool, machine: &Machine) -> Res<()> {
        let item = item.into();
        let Fact { dtype, shape, .. } = item.fact();
        ensure_runs!(
            dtype == self.dtype && self.element.merge(&shape).is_some(),
            "a {dtype} {shape} tensor does not suit a list of {} {}",
            self.dtype,
            self.element
        );
        if grows && index >= self.items.len() as i64 {
            self.resize(index.saturating_add(1), machine)?;
        }
        let index = moves::checked(index, self.items.len())?;
        self.item_bytes -= self.items[index].take().as_ref().map_or(0, tensor_bytes).min(self.item_bytes);
        if let Value::Pending(_) = item {
            self.owed.insert(index, item);
            return Ok(());
        }
        self.owed.remove(&index);
        self.item_bytes += tensor_bytes(self.items[index].insert(item.tensor()?.clone()));
        Ok(())
    }

    /// The dims of an item that was never written.
    fn blank(&self, stated: &Shape) -> Res<Vec<usize>> {
        let written = || Some(self.items.iter().flatten().next()?.dims().to_vec());
        let dims = dims::merge(&self.element, stated)?.sizes().or_else(written);
        dims.ok_or_else(|| {
            invalid(format!("it reads an element that was never written, of shape {}", self.element))
        })
    }

    fn item(&self, index: i64, stated: &Shape, machine: &Machine) -> Res<Tensor> {
        if let Some(item) = &self.items[moves::checked(index, self.items.len())?] {
            return Ok(item.clone());
        }
        let dims = self.blank(stated)?;
        machine.afford_tensor(self.dtype, &dims)?;
        zeros(self.dtype, dims)
    }

    fn stack(&self, indexes: impl Iterator<Item = i64>, call: &Call) -> Res<Tensor> {
        let stated = dims::skip(&call.outputs[0].shape, 1);
        let indexes = indexes.collect::<Vec<_>>();
        let element = match indexes.first() {
            Some(&first) => self.item(first, &stated, call.machine)?.dims().to_vec(),
            None => self.blank(&stated)?,
        };
        let dims = [&[indexes.len()], &element[..]].concat();
        let element = Shape::known(&element);
        call.machine.afford_tensor(self.dtype, &dims)?;
        let items =
            indexes.iter().map(|&index| self.item(index, &element, call.machine)).collect::<Res<Vec<_>>>()?;
        items.iter().try_for_each(|item| dims::merge(&element, &item.shape()).map(drop))?;
        if items.is_empty() { zeros(self.dtype, dims) } else { moves::join(&Vec::from_iter(&items), 1, dims) }
    }

    fn concat(&self, call: &Call) -> Res<Vec<Value>> {
        let items: Vec<_> = self.items.iter().flatten().collect();
        ensure_runs!(
            items.len() == self.items.len() && !items.is_empty(),
            "every element must have been written"
        );
        let shapes: Vec<_> = items.iter().map(|item| item.shape()).collect();
        let dims = join_shapes(&Vec::from_iter(&shapes), Some(0))?.sizes().ok_or(Fault::Unknown)?;
        call.machine.afford_tensor(self.dtype, &dims)?;
        let lengths = Tensor::new(items.iter().map(|item| item.dims()[0] as i64).collect::<Vec<_>>())?;
        Ok(vec![moves::join(&items, 1, dims)?.into(), lengths.into()])
    }
}

/// A list as long as this one, whose items all read as zeros.
pub fn emptied(list: &List) -> List {
    let element =
        list.blank(&Shape::UNKNOWN).map_or_else(|_| list.element.clone(), |dims| Shape::known(&dims));
    List { dtype: list.dtype, element, items: vec![None; list.items.len()], item_bytes: 0, ..List::default() }
}

fn not_a_list() -> Fault {
    invalid("its first input is not a tensor list")
}

fn list<'a>(call: &'a Call) -> Res<&'a List> {
    match call.value(0)? {
        Value::List(list) => Ok(list),
        _ => Err(not_a_list()),
    }
}

/// The list to be changed, which is copied only if something else still holds it.
fn take_list(call: &mut Call) -> Res<List> {
    match call.take(0) {
        Value::List(list) => Ok(Arc::unwrap_or_clone(list)),
        _ => Err(not_a_list()),
    }
}

/// Each row of one input with its index from another.
fn indexed_rows(call: &Call, rows_at: usize, indexes_at: Option<usize>) -> Res<Vec<(i64, Tensor)>> {
    let tensor = call.tensor(rows_at)?;
    call.machine
        .afford(*tensor.dims().first().unwrap_or(&0) as u64 * 2 * ITEM_OVERHEAD + tensor_bytes(tensor))?;
    let rows = moves::rows(tensor)?;
    let indexes = indexes_at.map_or_else(|| Ok((0..rows.len() as i64).collect()), |at| call.ints(at))?;
    ensure_runs!(indexes.len() == rows.len(), "there are {} indices for {} rows", indexes.len(), rows.len());
    Ok(indexes.iter().copied().zip(rows).collect())
}

fn from_rows(call: &mut Call) -> Res<Vec<Value>> {
    let mut list =
        List { dtype: call.tensor(0)?.dtype(), element: call.outputs[0].held_shape(), ..List::default() };
    if call.op == "TensorListScatterV2" {
        list.resize(call.scalar::<i64>(3)?.max(0), call.machine)?;
    }
    let rows = indexed_rows(call, 0, (call.op != "TensorListFromTensor").then_some(1))?;
    rows.into_iter().try_for_each(|(index, row)| list.set(index, row, true, call.machine))?;
    Ok(vec![list.into()])
}

fn change(call: &mut Call) -> Res<Vec<Value>> {
    let mut list = take_list(call)?;
    match call.op {
        "TensorListSetItem" => {
            list.set(
                call.scalar(1)?,
                call.value(2)?.clone(),
                call.flag("resize_if_index_out_of_bounds"),
                call.machine,
            )?;
        }
        // Loops that keep their values for a gradient push lists too, which a forward run never reads.
        "TensorListPushBack" if list.dtype == DType::VARIANT || list.dtype == DType::RESOURCE => {
            list.items.push(None)
        }
        "TensorListPushBack" => {
            list.set(list.items.len() as i64, call.tensor(1)?.clone(), true, call.machine)?
        }
        "TensorListResize" => list.resize(call.scalar(1)?, call.machine)?,
        _ => indexed_rows(call, 1, Some(2))?
            .into_iter()
            .try_for_each(|(index, row)| list.set(index, row, true, call.machine))?,
    }
    Ok(vec![list.into()])
}

/// The scalar that orders a TensorArray's ops.
fn flow() -> Res<Value> {
    Ok(Tensor::new(0f32)?.into())
}

fn not_an_array() -> Fault {
    invalid("its first input is not a TensorArray")
}

fn with_array<T>(call: &Call, read: impl FnOnce(&List) -> Res<T>) -> Res<T> {
    if let Resource::Array { list, .. } = &*call.value(0)?.resource()? {
        read(list)
    } else {
        Err(not_an_array())
    }
}

fn with_stack<T>(call: &Call, change: impl FnOnce(&mut Vec<Value>) -> T) -> Res<T> {
    match &mut *call.value(0)?.resource()? {
        Resource::Stack(stack) => Ok(change(stack)),
        _ => Err(invalid("its first input is not a stack")),
    }
}

fn write_array(call: &mut Call) -> Res<Vec<Value>> {
    let rows = match call.op {
        "TensorArrayWriteV3" => vec![(call.scalar(1)?, call.tensor(2)?.clone())],
        _ => indexed_rows(call, 2, Some(1))?,
    };
    let handle = call.take(0);
    let Resource::Array { list, grows, sums, .. } = &mut *handle.resource()? else {
        return Err(not_an_array());
    };
    for (index, mut row) in rows {
        if let Some(Some(earlier)) = usize::try_from(index).ok().and_then(|index| list.items.get(index)) {
            ensure_runs!(
                *sums,
                "Could not write to TensorArray index {index} because it has already been written to."
            );
            row = sum(&[earlier, &row])?;
        }
        call.machine.keep(tensor_bytes(&row))?;
        list.set(index, row, *grows, call.machine)?;
    }
    Ok(vec![flow()?])
}

fn gradient_array(call: &mut Call) -> Res<Vec<Value>> {
    let Resource::Array { list, gradients, .. } = &mut *call.value(0)?.resource()? else {
        return Err(not_an_array());
    };
    let new = || {
        Resource::Array { list: emptied(list), grows: false, sums: true, gradients: Default::default() }
            .into()
    };
    Ok(vec![gradients.entry(call.attrs.str("source")?.into()).or_insert_with(new).clone(), flow()?])
}
