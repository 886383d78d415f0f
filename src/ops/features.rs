//! The features that a node which parses examples asks for.

use super::{Res, ensure_runs, invalid};
use crate::schema::Attrs;
use crate::tensor::{DType, Shape, Tensor};

/// The ops whose first input is serialized examples.
pub(crate) const PARSERS: [&str; 5] = [
    "ParseExample",
    "ParseExampleV2",
    "ParseSingleExample",
    "ParseSequenceExampleV2",
    "ParseSingleSequenceExample",
];

/// How a feature's values come out.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Layout {
    /// Any number of values, as indices, values and a shape.
    Sparse,
    /// Any number of values, with splits of this dtype.
    Ragged(DType),
    /// Values that fill a shape. If its first dim is open, shorter examples are padded with the default.
    /// A feature with no default is required.
    Dense { shape: Shape, default: Option<Tensor> },
}

/// One feature.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Feature {
    pub key: Vec<u8>,
    pub dtype: DType,
    pub layout: Layout,
    /// Whether it is a feature list of a sequence example, with values for each step.
    pub is_list: bool,
    /// The outputs that it fills, in the order of its parts.
    pub outputs: Vec<usize>,
}

impl Feature {
    /// The output that holds its values.
    pub fn values_output(&self) -> usize {
        self.outputs[usize::from(self.layout == Layout::Sparse)]
    }
}

/// Goes through a node's inputs and outputs, which come in groups.
struct Reader<'a> {
    attrs: Attrs<'a>,
    input: &'a dyn Fn(usize) -> Res<Tensor>,
    is_list: bool,
    outputs: usize,
    features: Vec<Feature>,
}

type Keys = Vec<Vec<u8>>;

impl Reader<'_> {
    /// The strings of some inputs.
    fn keys(&self, first: usize, count: usize) -> Res<Keys> {
        let mut keys = Vec::new();
        for index in first..first + count {
            let input = (self.input)(index)?;
            keys.extend_from_slice(input.as_slice().ok_or_else(|| invalid("its keys are not strings"))?);
        }
        Ok(keys)
    }

    fn keys_in_attr(&self, attr: &str) -> Res<Keys> {
        Ok(self.attrs.list(attr)?.s.iter().map(|key| key.to_vec()).collect())
    }

    fn count(&self, types: &str) -> Res<usize> {
        Ok(self.attrs.dtypes(types)?.len())
    }

    /// Adds features that have `parts` outputs each. All the first parts come before the second ones.
    fn add(&mut self, keys: Keys, types: &str, layouts: Vec<Layout>, parts: usize) -> Res<()> {
        let dtypes = self.attrs.dtypes(types)?;
        let count = dtypes.len();
        ensure_runs!(
            keys.len() == count && layouts.len() == count,
            "its keys and attrs do not match {types}"
        );
        for (at, ((key, dtype), layout)) in keys.into_iter().zip(dtypes).zip(layouts).enumerate() {
            let outputs = (0..parts).map(|part| self.outputs + part * count + at).collect();
            self.features.push(Feature { key, dtype, layout, is_list: self.is_list, outputs });
        }
        self.outputs += parts * count;
        Ok(())
    }

    fn sparse(&mut self, keys: Keys, prefix: &str) -> Res<()> {
        let layouts = vec![Layout::Sparse; keys.len()];
        self.add(keys, &format!("{prefix}sparse_types"), layouts, 3)
    }

    fn ragged(&mut self, keys: Keys, prefix: &str) -> Res<()> {
        let splits = self.attrs.dtypes(&format!("{prefix}ragged_split_types"))?;
        let layouts = splits.into_iter().map(Layout::Ragged).collect();
        self.add(keys, &format!("{prefix}ragged_value_types"), layouts, 2 + usize::from(self.is_list))
    }

    fn dense(&mut self, keys: Keys, prefix: &str, first_default: usize) -> Res<()> {
        let layout = |(shape, index)| {
            let default = Some((self.input)(index)?).filter(|default| !default.is_empty());
            Ok(Layout::Dense { shape, default })
        };
        let shapes = self.attrs.shapes(&format!("{prefix}dense_shapes"))?;
        let layouts = shapes.into_iter().zip(first_default..).map(layout).collect::<Res<_>>()?;
        self.add(keys, &format!("T{prefix}dense"), layouts, 1)
    }

    /// A list that may be left out has no steps by default.
    fn dense_lists(&mut self, keys: Keys, is_optional: &dyn Fn(usize) -> bool, parts: usize) -> Res<()> {
        let no_steps = Tensor::new(Vec::<i64>::new())?;
        let layout =
            |(at, shape)| Layout::Dense { shape, default: is_optional(at).then(|| no_steps.clone()) };
        let layouts = self.attrs.shapes("feature_list_dense_shapes")?.into_iter().enumerate().map(layout);
        self.add(keys, "feature_list_dense_types", layouts.collect(), parts)
    }

    fn sequences(&mut self) -> Res<()> {
        self.sparse(self.keys(2, 1)?, "context_")?;
        self.dense(self.keys(3, 1)?, "context_", 9)?;
        self.ragged(self.keys(4, 1)?, "context_")?;
        self.is_list = true;
        let optional = (self.input)(8)?;
        self.sparse(self.keys(5, 1)?, "feature_list_")?;
        self.dense_lists(self.keys(6, 1)?, &|at| optional.data().integer(at) == Some(1), 2)?;
        self.ragged(self.keys(7, 1)?, "feature_list_")
    }

    fn single_sequence(&mut self) -> Res<()> {
        let mut next = 2;
        let mut keys_for = |types| {
            let count = self.count(types)?;
            next += count;
            self.keys(next - count, count)
        };
        let sparse = keys_for("context_sparse_types")?;
        let dense = keys_for("Tcontext_dense")?;
        let sparse_lists = keys_for("feature_list_sparse_types")?;
        let dense_lists = keys_for("feature_list_dense_types")?;
        self.sparse(sparse, "context_")?;
        self.dense(dense, "context_", next)?;
        self.is_list = true;
        self.sparse(sparse_lists, "feature_list_")?;
        let optional = self.keys(1, 1)?;
        let is_optional = |at| dense_lists.get(at).is_some_and(|key| optional.contains(key));
        self.dense_lists(dense_lists.clone(), &is_optional, 1)
    }
}

/// The features of a node whose op is one of [`PARSERS`]. `input` gives the value of any input but the first.
pub(crate) fn asked_for(op: &str, attrs: Attrs, input: &dyn Fn(usize) -> Res<Tensor>) -> Res<Vec<Feature>> {
    let mut reader = Reader { attrs, input, is_list: false, outputs: 0, features: Vec::new() };
    match op {
        "ParseExample" => {
            let sparse = reader.count("sparse_types")?;
            let dense = reader.count("Tdense")?;
            reader.sparse(reader.keys(2, sparse)?, "")?;
            reader.dense(reader.keys(2 + sparse, dense)?, "", 2 + sparse + dense)?;
        }
        "ParseExampleV2" => {
            reader.sparse(reader.keys(2, 1)?, "")?;
            reader.dense(reader.keys(3, 1)?, "", 5)?;
            reader.ragged(reader.keys(4, 1)?, "")?;
        }
        "ParseSingleExample" => {
            reader.sparse(reader.keys_in_attr("sparse_keys")?, "")?;
            reader.dense(reader.keys_in_attr("dense_keys")?, "", 1)?;
        }
        "ParseSequenceExampleV2" => reader.sequences()?,
        _ => reader.single_sequence()?,
    }
    Ok(reader.features)
}
