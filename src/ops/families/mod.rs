//! One file for each family of ops. To add an op, add a row to its family's `ROWS`.

pub mod arrange;
mod blocks;
pub mod complex;
pub mod control;
mod conv;
mod convolve;
mod counts;
mod decode;
mod diagonals;
mod einsum;
mod elementwise;
pub mod encodings;
mod entries;
mod examples;
mod gather;
mod hashes;
mod image;
mod io;
pub mod linalg;
mod lists;
mod nn;
mod pool;
mod quantized;
mod ragged;
pub mod random;
mod reduce;
mod resample;
mod shapes;
mod signal;
mod slices;
mod sparse;
mod stateless;
pub mod tables;
mod text;
mod tokens;
pub mod variables;
mod window;

use super::Row;

pub static ALL: &[&[Row]] = &[
    arrange::ROWS,
    blocks::ROWS,
    complex::ROWS,
    control::ROWS,
    conv::ROWS,
    counts::ROWS,
    decode::ROWS,
    diagonals::ROWS,
    einsum::ROWS,
    elementwise::ROWS,
    encodings::ROWS,
    entries::ROWS,
    examples::ROWS,
    gather::ROWS,
    hashes::ROWS,
    image::ROWS,
    io::ROWS,
    linalg::ROWS,
    lists::ROWS,
    nn::ROWS,
    pool::ROWS,
    quantized::ROWS,
    random::ROWS,
    ragged::ROWS,
    reduce::ROWS,
    resample::ROWS,
    shapes::ROWS,
    signal::ROWS,
    slices::ROWS,
    sparse::ROWS,
    stateless::ROWS,
    tables::ROWS,
    text::ROWS,
    tokens::ROWS,
    variables::ROWS,
];

/// What every family needs.
mod prelude {
    pub(super) use crate::ops::backlog::Split;
    pub(super) use crate::ops::call::Call;
    pub(super) use crate::ops::dims::{self, Dims, shape};
    pub(super) use crate::ops::fold::Fold;
    pub(super) use crate::ops::number::{Number, narrow, view, with_number, with_real, zeros};
    pub(super) use crate::ops::table::{Scratch, each, like, op};
    pub(super) use crate::ops::{
        Fault, Res, Row, Site, Value, conflict, ensure_imports, ensure_runs, invalid, moves,
    };
    pub(super) use crate::tensor::Dim::{Known, Unknown};
    pub(super) use crate::tensor::{DType, Dim, Shape, Tensor};
}
