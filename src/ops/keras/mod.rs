//! What a Keras layer makes of its inputs' shapes: its outputs, the weights that it needs, and its arithmetic.

mod attention;
mod features;
mod layer;
mod operations;
mod recurrent;
mod spatial;

pub(crate) use layer::Built;
use layer::Layer;

use super::table::{Row, each};
use super::{Fault, Res, Site};
use crate::catalog::keras::Family;
use crate::graph::Kind;
use crate::tensor::Shape;

static FREE: Row = each("", infer);
static COSTLY: Row = each("", infer).costs(macs);

/// The row of a class of layer.
pub(super) fn row(op: &str) -> &'static Row {
    if Family::of(op).may_multiply() { &COSTLY } else { &FREE }
}

/// What a layer of this kind would be once it is built for these inputs, its weights among them.
pub(crate) fn build(kind: Kind, inputs: &[Shape]) -> Res<Built> {
    build_layer(&Layer::of(kind.op(), kind.attrs(), inputs).ok_or(Fault::Unknown)?)
}

fn layer_at<'a>(site: &Site<'a>) -> Option<Layer<'a>> {
    let inputs: Vec<_> = site.inputs.iter().map(|input| input.shape.clone()).collect();
    Layer::of(site.op, site.attrs, &inputs)
}

fn infer(site: &mut Site) -> Res<()> {
    let built = build_layer(&layer_at(site).ok_or(Fault::Unknown)?)?;
    site.set_from(0, built.outputs);
    Ok(())
}

/// An open batch counts as one example: after a layer with no rule, it is open whatever the model is given.
fn macs(site: &Site) -> Option<i64> {
    let mut layer = layer_at(site)?;
    if !layer.flag("_per_step") {
        layer.close_batch();
    }
    build_layer(&layer).ok()?.macs.known()
}

fn build_layer(layer: &Layer) -> Res<Built> {
    let built = match Family::of(layer.class) {
        Family::Input | Family::Weight => Ok(layer.stated_shape("shape")?.into()),
        Family::Activation | Family::SameShape => Ok(layer.input(0)?.clone().into()),
        Family::Dense => features::dense(layer),
        Family::EinsumDense => features::einsum_dense(layer),
        Family::Embedding => features::embedding(layer),
        Family::PRelu => features::prelu(layer),
        Family::Norm(norm) => features::norm(layer, norm),
        Family::Flatten => features::flatten(layer),
        Family::Reshape => features::reshape(layer),
        Family::Permute => features::permute(layer),
        Family::RepeatVector => features::repeat_vector(layer),
        Family::Merge => features::merge(layer),
        Family::Concatenate => features::concatenate(layer.inputs.iter(), layer.int("axis")?),
        Family::Lookup => features::lookup(layer),
        Family::TextVectorization => features::text_vectorization(layer),
        Family::CategoryEncoding => features::category_encoding(layer),
        Family::Lambda => features::lambda(layer),
        Family::Convolution(convolution, rank) => spatial::convolution(layer, convolution, rank),
        Family::Pooling(rank) => spatial::pooling(layer, rank),
        Family::AdaptivePooling(rank) => spatial::adaptive_pooling(layer, rank),
        Family::GlobalPooling(rank) => spatial::global_pooling(layer, rank),
        Family::Padding(rank) => spatial::padding(layer, rank),
        Family::Cropping(rank) => spatial::cropping(layer, rank),
        Family::UpSampling(rank) => spatial::up_sampling(layer, rank),
        Family::Resizing => spatial::resizing(layer),
        Family::Dot => attention::dot(layer),
        Family::Attention | Family::AdditiveAttention => attention::attention(layer),
        Family::MultiHeadAttention => attention::multi_head(layer),
        Family::GroupedQueryAttention => attention::grouped_query(layer),
        Family::Recurrent(cell) => recurrent::recurrent(layer, layer, cell),
        Family::Rnn => recurrent::rnn(layer),
        Family::Bidirectional => recurrent::bidirectional(layer, build_layer),
        Family::TimeDistributed => recurrent::time_distributed(layer, build_layer),
        Family::Operation => operations::operation(layer),
        Family::Unknown => Err(Fault::Unknown),
    }?;
    built.checked()
}
