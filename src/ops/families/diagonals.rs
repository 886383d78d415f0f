//! Making, reading and replacing one diagonal of each matrix in a batch.

use super::gather::overwrite;
use super::prelude::*;

pub static ROWS: &[Row] = &[
    like("MatrixDiag", "[A,n] -> [A,n,n]").run(spread),
    op("MatrixDiagV2 MatrixDiagV3", spread_shape).run(spread),
    op("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", |site| {
        site.beyond_importer()?;
        let [batch @ .., rows, columns] = site.at_least(0, 2)? else { return Err(Fault::Unknown) };
        let k = if site.inputs.len() > 1 { offset(site.ints(1).as_deref())? } else { 0 };
        let length = (*rows + Known(k.min(0))).min(*columns - Known(k.max(0)));
        Ok(shape([batch, &[length]].concat()))
    })
    .run(|call| moves::take(call.tensor(0)?, &places(call, call.tensor(0)?.dims(), 1)?, 1, call.dims()?)),
    like("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", "!A -> A")
        .run(|call| write(call, call.tensor(0)?.clone(), call.tensor(1)?, 2)),
];

/// How far above the main diagonal the chosen one lies. A band of several is not followed.
fn offset(k: Option<&[i64]>) -> Res<i64> {
    match k {
        Some(&[k]) => Ok(k),
        Some(&[low, high]) if low == high => Ok(low),
        _ => Err(Fault::Unknown),
    }
}

fn spread_shape(site: &Site) -> Res<Shape> {
    site.beyond_importer()?;
    let ([batch @ .., length], k) = (site.at_least(0, 1)?, offset(site.ints(1).as_deref())?) else {
        return Err(Fault::Unknown);
    };
    let side = |index, shift: i64| match (site.only_element(index), site.only_element(5 - index)) {
        (Known(-1), Known(-1)) => *length + Known(k.abs()),
        (Known(-1), Known(_)) => *length + Known(shift.max(0)),
        (given @ Known(_), Known(_)) => given,
        _ => Unknown,
    };
    Ok(shape([batch, &[side(2, -k), side(3, k)]].concat()))
}

/// Where the diagonal that input `k_at` chooses lies in matrices of these dims.
fn places(call: &Call, dims: &[usize], k_at: usize) -> Res<Vec<usize>> {
    let [ref batch @ .., rows, columns] = dims[..] else {
        return Err(invalid("its input holds no matrices"));
    };
    let k = if k_at < call.inputs.len() { offset(Some(&call.ints(k_at)?)) } else { Ok(0) };
    let k = k.map_err(|_| invalid("there is no kernel for a band of several diagonals"))?;
    let top = (-k).max(0) as usize;
    let left = k.max(0) as usize;
    let within = (top..rows).zip(left..columns).map(|(row, column)| row * columns + column);
    let matrices = 0..batch.iter().product();
    Ok(matrices
        .flat_map(|matrix: usize| within.clone().map(move |at| matrix * rows * columns + at))
        .collect())
}

fn write(call: &Call, onto: Tensor, diagonal: &Tensor, k_at: usize) -> Res<Tensor> {
    let places = places(call, onto.dims(), k_at)?;
    ensure_runs!(
        places.len() == diagonal.len(),
        "a diagonal of shape {} does not fit {}",
        diagonal.shape(),
        onto.shape()
    );
    overwrite(onto, &places, 1, diagonal)
}

fn spread(call: &mut Call) -> Res<Tensor> {
    let background = match call.inputs.get(4) {
        Some(padding) => moves::broadcast_to(padding.tensor()?, &call.dims()?)?,
        None => zeros(call.dtype(), call.dims()?)?,
    };
    write(call, background, call.tensor(0)?, 1)
}
