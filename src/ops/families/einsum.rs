//! `Einsum`, which is brought into the form of one batched matrix product.

use std::collections::BTreeMap;

use super::linalg::multiply;
use super::prelude::*;
use super::reduce::fold_axes;

pub static ROWS: &[Row] =
    &[op("Einsum", einsum_shape).run(einsum).splits(Split::Axes(kept_axis)).costs(|site| {
        let sizes = label_sizes(site).ok()?.1;
        if site.inputs.len() == 2 {
            dims::product(&sizes.into_values().collect::<Vec<_>>()).known()
        } else {
            Some(0)
        }
    })];

/// A letter, or below zero one of the dims that `...` stands for, counted from the last.
type Label = i32;

/// The labels of each input's axes, and of the output's.
struct Equation {
    inputs: Vec<Vec<Label>>,
    output: Vec<Label>,
}

fn labels(term: &str, spare: usize) -> Vec<Label> {
    let letters = |text: &str| text.bytes().map(Label::from).collect::<Vec<_>>();
    match term.split_once("...") {
        Some((before, after)) => [letters(before), (-(spare as Label)..0).collect(), letters(after)].concat(),
        None => letters(term),
    }
}

fn parse(equation: &str, ranks: &[Option<usize>]) -> Res<Equation> {
    let sides = equation.split_once("->").filter(|sides| !sides.1.contains("->"));
    let (left, right) =
        sides.ok_or_else(|| conflict!("Expecting exactly one '->' in einsum equation: {equation}"))?;
    let terms: Vec<_> = left.split(',').collect();
    ensure_runs!(
        terms.len() == ranks.len() && ranks.len() <= 2,
        "the equation {equation} does not suit {} inputs",
        ranks.len()
    );
    let mut inputs = Vec::new();
    let mut most_spare = 0;
    for (index, (term, rank)) in terms.into_iter().zip(ranks).enumerate() {
        let named = labels(term, 0).len();
        let which = if ranks.len() == 1 { "".into() } else { format!(" {index}th") };
        let rank = if term.contains("...") { rank.ok_or(Fault::Unknown)? } else { rank.unwrap_or(named) };
        let context = format!("\n\t for{which} input and equation: {equation}");
        ensure_imports!(
            rank == named || term.contains("..."),
            "Shape must be rank {named} but is rank {rank}{context}"
        );
        ensure_imports!(rank >= named, "Shape must be at least rank {named} but is rank {rank}{context}");
        most_spare = most_spare.max(rank - named);
        inputs.push(labels(term, rank - named));
    }
    ensure_runs!(
        most_spare == 0 || right.contains("..."),
        "the output of {equation} leaves out the dims of `...`"
    );
    Ok(Equation { inputs, output: labels(right, most_spare) })
}

fn label_sizes(site: &Site) -> Res<(Equation, BTreeMap<Label, Dim>)> {
    let ranks: Vec<_> = site.inputs.iter().map(|input| input.shape.rank()).collect();
    if ranks.contains(&None) && !site.is_precise() {
        return parse(site.attrs.str("equation")?, &ranks).and(Err(Fault::Unknown));
    }
    let equation = parse(site.attrs.str("equation")?, &ranks)?;
    let mut sizes = BTreeMap::new();
    for (index, labels) in equation.inputs.iter().enumerate() {
        for (&label, size) in labels.iter().zip(dims::ranked(site.shape(index), labels.len())?) {
            let known = sizes.entry(label).or_insert(size);
            *known = match label < 0 {
                true => dims::product(
                    dims::broadcast(&shape([*known]), &shape([size]))?.dims().unwrap_or_default(),
                ),
                false => dims::same(*known, size)?,
            };
        }
    }
    Ok((equation, sizes))
}

fn einsum_shape(site: &Site) -> Res<Shape> {
    let (equation, sizes) = label_sizes(site)?;
    let size =
        |label| sizes.get(label).copied().ok_or_else(|| invalid("an output label is in none of the inputs"));
    equation.output.iter().map(size).collect()
}

/// A label of the output passes through, unless some term walks a diagonal along it.
fn kept_axis(site: &Site, input: usize, axis: usize) -> Option<usize> {
    let ranks: Vec<_> = site.inputs.iter().map(|input| input.shape.rank()).collect();
    let Equation { inputs, output } = parse(site.attrs.str("equation").ok()?, &ranks).ok()?;
    let label = inputs.get(input)?.get(axis)?;
    let is_plain =
        inputs.iter().chain([&output]).all(|term| term.iter().filter(|&own| own == label).count() < 2);
    output.iter().position(|own| own == label).filter(|_| is_plain)
}

/// The strides that step through a tensor by label. A repeated label walks the diagonal.
fn label_strides(dims: &[usize], own: &[Label], wanted: &[Label]) -> Vec<isize> {
    let strides = moves::broadcast_strides(dims, dims.len());
    wanted
        .iter()
        .map(|label| own.iter().zip(&strides).filter(|axis| axis.0 == label).map(|axis| axis.1).sum())
        .collect()
}

fn einsum(call: &mut Call) -> Res<Tensor> {
    let tensors = call.tensors(0..call.inputs.len())?;
    let ranks: Vec<_> = tensors.iter().map(|tensor| Some(tensor.dims().len())).collect();
    let Equation { inputs, output } = parse(call.attrs.str("equation")?, &ranks)?;
    let mut sizes = BTreeMap::new();
    for (&label, &size) in
        inputs.iter().zip(&tensors).flat_map(|(labels, tensor)| labels.iter().zip(tensor.dims()))
    {
        sizes
            .entry(label)
            .and_modify(|known| *known = if *known == 1 { size } else { *known })
            .or_insert(size);
    }
    let dims_of = |labels: &[Label]| labels.iter().map(|label| sizes[label]).collect::<Vec<_>>();
    let among = |place: [bool; 3]| -> Vec<Label> {
        let is_in =
            |label: &Label, index: usize| inputs.get(index).is_some_and(|labels| labels.contains(label));
        sizes
            .keys()
            .copied()
            .filter(|label| [is_in(label, 0), is_in(label, 1), output.contains(label)] == place)
            .collect()
    };
    // One input as three groups of labels, with those that nothing else mentions summed away.
    let operand = |index: usize, groups: [&[Label]; 3]| {
        let kept = groups.concat();
        let alone = among([index == 0, index == 1, false]);
        let order = [&kept[..], &alone].concat();
        call.machine.afford_tensor(call.dtype(), &dims_of(&order))?;
        let strides = label_strides(tensors[index].dims(), &inputs[index], &order);
        let moved = moves::strided(tensors[index], 0, &dims_of(&order), &strides)?;
        let dims = groups.map(|group| dims_of(group).iter().product::<usize>()).to_vec();
        if alone.is_empty() {
            return Ok(moved.reshaped(dims)?);
        }
        let is_gone: Vec<_> = (0..order.len()).map(|axis| axis >= kept.len()).collect();
        with_number!(moved.dtype(), T => {
            let sums = fold_axes(&view::<T>(&moved)?, moved.dims(), &is_gone, T::ZERO, T::plus);
            narrow(sums, moved.dtype(), dims)
        })
    };
    let [batch, left, right, shared] =
        [[true; 3], [true, false, true], [false, true, true], [true, true, false]].map(among);
    let mut result = operand(0, [&batch, &left, &shared])?;
    if tensors.len() == 2 {
        let other = operand(1, [&batch, &shared, &right])?;
        let dims = vec![result.dims()[0], result.dims()[1], other.dims()[2]];
        // Weights that did not have to move are packed only once.
        let is_unmoved = other.shares_data_with(tensors[1]);
        let value = if is_unmoved { call.value(1)?.clone() } else { other.clone().into() };
        result = multiply(call, &result, (&value, other.dims()), false, dims)?;
    }
    let order = [batch, left, right].concat();
    let dims = call.dims()?;
    let result = result.reshaped(dims_of(&order))?;
    if order.len() == output.len() {
        return moves::strided(&result, 0, &dims, &label_strides(result.dims(), &order, &output));
    }
    moves::place(zeros(call.dtype(), dims.clone())?, &result, 0, &label_strides(&dims, &output, &order))
}
