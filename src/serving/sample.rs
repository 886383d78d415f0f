//! Plausible values for an input.

use serde_json::Value as Json;

use super::body::bytes_to_json;
use super::{Column, Content, Feature};
use crate::eval;
use crate::media::{FileType, grey_jpeg, grey_png, wav};
use crate::ops::{WEB_SAFE_BASE64, cast};
use crate::proto::example::{Example, Values};
use crate::tensor::{DType, Shape, Tensor};

/// The sizes to try for an image's sides and for open dims: the shortest first, then those that models fix.
pub(crate) const SIZES: [u16; 10] = [8, 32, 224, 28, 64, 128, 256, 299, 512, 1024];

/// A second of sound, at the rate of most speech models.
const SAMPLE_RATE: u16 = 16_000;

/// A feature gets no more values than this, whatever its shape claims.
const MOST_VALUES: usize = 1 << 20;

/// Neither of these is padding, and neither has an infinite logarithm.
const REAL: f32 = 0.5;
const WHOLE: i64 = 1;

/// A tensor that the model should take. An open batch is `rows`. Other open dims, and the sides of an image
/// file, are `size`.
pub(crate) fn sample(
    dtype: DType,
    shape: &Shape,
    content: Option<&Content>,
    [rows, size]: [usize; 2],
    max_memory: u64,
) -> Result<Tensor, String> {
    let is_batched = shape.rank().is_none() && content.is_some_and(|content| content.features().is_some());
    let open = |axis| {
        if axis == 0 {
            rows
        } else if dtype == DType::STRING {
            1
        } else {
            size
        }
    };
    let dims = shape.dims().unwrap_or_default().iter().enumerate();
    let dims = dims.map(|(axis, dim)| dim.known().map_or(open(axis), |size| size as usize));
    let dims: Vec<_> = dims.chain(is_batched.then_some(rows)).collect();
    let one = match dtype {
        DType::STRING => Tensor::from_vec([], vec![bytes(content, size as u16)]),
        _ if dtype.is_float() => Tensor::new(REAL),
        DType::BOOL => Tensor::new(false),
        _ => Tensor::new(whole(content)),
    };
    let one = one.ok().and_then(|one| cast(&one, dtype).ok());
    eval::fill(
        &one.ok_or_else(|| format!("there are no values of type {dtype} to make up"))?,
        &dims,
        max_memory,
    )
}

fn whole(content: Option<&Content>) -> i64 {
    match content {
        Some(Content::Words { first, .. }) => first.iter().find_map(|key| key.parse().ok()).unwrap_or(WHOLE),
        _ => WHOLE,
    }
}

fn bytes(content: Option<&Content>, size: u16) -> Vec<u8> {
    use base64::Engine;
    let has = |types: &[&str], wanted: FileType| types.contains(&wanted.name());
    match content {
        None => b"text".into(),
        Some(Content::Example { features, .. }) => example(features, size).write(),
        Some(Content::File { types }) if has(types, FileType::Wav) => {
            wav::tone(SAMPLE_RATE, SAMPLE_RATE.into())
        }
        Some(Content::File { types }) if has(types, FileType::Jpeg) => grey_jpeg(size, size),
        Some(Content::File { .. }) => grey_png(size, size, 3).unwrap_or_default(),
        Some(Content::Base64 { holds }) => WEB_SAFE_BASE64.encode(bytes(holds.as_deref(), size)).into(),
        Some(Content::Csv { delimiter, columns }) => {
            let field = |column: &Column| match column.dtype {
                Some(DType::STRING) => bytes(column.holds.as_ref(), size),
                _ => whole(column.holds.as_ref()).to_string().into(),
            };
            columns.iter().map(field).collect::<Vec<_>>().join(delimiter.as_bytes())
        }
        Some(Content::Number) => WHOLE.to_string().into(),
        Some(Content::Raw { dtype }) => vec![0; usize::from(size) * dtype.width().unwrap_or(1)],
        Some(Content::Words { is_split: true, first, .. }) => first.join(" ").into(),
        Some(Content::Words { first, .. }) => first.first().cloned().unwrap_or_default().into(),
    }
}

/// The values of a feature, or of one step of a feature list.
fn values(feature: &Feature, size: u16) -> Values {
    let known = feature.shape.dims().unwrap_or_default().iter().filter_map(|dim| dim.known());
    let count = known.fold(1usize, |count, size| count.saturating_mul(size as usize)).min(MOST_VALUES);
    match feature.dtype {
        DType::FLOAT => Values::Floats(vec![REAL; count]),
        DType::INT64 => Values::Ints(vec![whole(feature.holds.as_ref()); count]),
        _ => {
            let one = bytes(feature.holds.as_ref(), size);
            let count = count.min(16 * MOST_VALUES / one.len().max(1));
            Values::Bytes(vec![one; count])
        }
    }
}

fn example(features: &[Feature], size: u16) -> Example {
    let mut example = Example::default();
    let mut room = 16 * MOST_VALUES;
    for feature in features {
        let values = values(feature, size);
        let Some(left) = room.checked_sub(values.len()) else { break };
        room = left;
        match feature.is_list {
            true => example.feature_lists.push((feature.name.clone(), vec![values])),
            false => example.features.push((feature.name.clone(), values)),
        }
    }
    example
}

/// An example as a feed would spell it, with a made-up path for each file.
pub(crate) fn example_json(features: &[Feature]) -> String {
    let entry = |feature: &Feature| {
        let one = |items: Vec<Json>| {
            if let [only] = &items[..] { only.to_string() } else { Json::from(items).to_string() }
        };
        let value = match (feature.holds.as_ref().map(Content::decoded), values(feature, SIZES[0])) {
            (Some(content), _) if content.is_binary() => "@FILE".into(),
            (_, Values::Bytes(all)) => one(all.iter().map(|text| bytes_to_json(text, false)).collect()),
            (_, Values::Floats(all)) => one(all.into_iter().map(Json::from).collect()),
            (_, Values::Ints(all)) => one(all.into_iter().map(Json::from).collect()),
        };
        let value = if feature.is_list { format!("[{value}]") } else { value };
        format!("{}: {value}", Json::from(&*feature.name))
    };
    format!("{{{}}}", features.iter().map(entry).collect::<Vec<_>>().join(", "))
}
