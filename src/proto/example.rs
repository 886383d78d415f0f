//! `tf.Example` and `tf.SequenceExample`, read as TensorFlow's parsing ops read them, and written.

use prost::encoding::encode_varint;

use super::field::{bytes_list, example, feature, feature_list, features, map_entry, sequence_example};
use super::wire::{self, Malformed, WireType};

/// The values of one feature.
#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    Bytes(Vec<Vec<u8>>),
    Floats(Vec<f32>),
    Ints(Vec<i64>),
}

/// A name, and the message that it stands for.
pub type Entry<'a> = (&'a [u8], &'a [u8]);

/// Every list has its values under this number.
const VALUE: u32 = bytes_list::VALUE;

/// The bodies of the fields that have a number.
fn bodies(message: &[u8], number: u32) -> impl Iterator<Item = Result<&[u8], Malformed>> {
    let fields = wire::fields(message);
    fields.filter_map(move |field| {
        field.map(|field| (field.delimited() == number).then_some(field.body)).transpose()
    })
}

/// The entries of the map in a field. Where a name comes twice, the later entry counts.
fn entries(message: &[u8], number: u32) -> Result<Vec<Entry<'_>>, Malformed> {
    let mut found = Vec::new();
    // Examples that are written one after another merge into one.
    for map in bodies(message, number) {
        for entry in bodies(map?, features::FEATURE) {
            let entry = entry?;
            let part = |number| bodies(entry, number).try_fold(&[][..], |_, body| body);
            found.push((part(map_entry::KEY)?, part(map_entry::VALUE)?));
        }
    }
    Ok(found)
}

/// The features of an example, or the context of a sequence example.
pub fn features(example: &[u8]) -> Result<Vec<Entry<'_>>, Malformed> {
    entries(example, example::FEATURES)
}

/// The feature lists of a sequence example.
pub fn feature_lists(example: &[u8]) -> Result<Vec<Entry<'_>>, Malformed> {
    entries(example, sequence_example::FEATURE_LISTS)
}

/// The features of a feature list, one for each step.
pub fn steps(list: &[u8]) -> impl Iterator<Item = Result<&[u8], Malformed>> {
    bodies(list, feature_list::FEATURE)
}

impl Values {
    /// `None` for a feature that has no list of any kind.
    pub fn read(feature: &[u8]) -> Result<Option<Self>, Malformed> {
        let Some(list) = wire::fields(feature).next().transpose()? else { return Ok(None) };
        let mut values = match list.delimited() {
            feature::BYTES_LIST => Self::Bytes(Vec::new()),
            feature::FLOAT_LIST => Self::Floats(Vec::new()),
            feature::INT64_LIST => Self::Ints(Vec::new()),
            _ => return Err(Malformed),
        };
        for field in wire::fields(list.body) {
            let field = field?;
            match (&mut values, field.wire_type, field.number) {
                (Self::Bytes(all), WireType::LengthDelimited, VALUE) => all.push(field.body.into()),
                (Self::Floats(all), WireType::LengthDelimited | WireType::ThirtyTwoBit, VALUE) => {
                    let (floats, []) = field.body.as_chunks() else { return Err(Malformed) };
                    all.extend(floats.iter().map(|&bytes| f32::from_le_bytes(bytes)));
                }
                (Self::Ints(all), WireType::LengthDelimited | WireType::Varint, VALUE) => {
                    let mut rest = field.body;
                    while !rest.is_empty() {
                        let (value, size) = wire::varint(rest).ok_or(Malformed)?;
                        all.push(value as i64);
                        rest = &rest[size..];
                    }
                }
                _ => return Err(Malformed),
            }
        }
        Ok(Some(values))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(all) => all.len(),
            Self::Floats(all) => all.len(),
            Self::Ints(all) => all.len(),
        }
    }

    /// As a `Feature`.
    fn write(&self) -> Vec<u8> {
        let mut list = Vec::new();
        let mut packed = Vec::new();
        let kind = match self {
            Self::Bytes(all) => {
                all.iter().for_each(|bytes| wire::put_bytes(&mut list, VALUE, bytes));
                feature::BYTES_LIST
            }
            Self::Floats(all) => {
                packed.extend(all.iter().flat_map(|value| value.to_le_bytes()));
                feature::FLOAT_LIST
            }
            Self::Ints(all) => {
                all.iter().for_each(|&value| encode_varint(value as u64, &mut packed));
                feature::INT64_LIST
            }
        };
        if !packed.is_empty() {
            wire::put_bytes(&mut list, VALUE, &packed);
        }
        field(kind, &list)
    }
}

fn field(number: u32, body: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    wire::put_bytes(&mut out, number, body);
    out
}

/// An example to be written. With feature lists, it is a sequence example.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Example {
    pub features: Vec<(String, Values)>,
    pub feature_lists: Vec<(String, Vec<Values>)>,
}

impl Example {
    pub fn write(&self) -> Vec<u8> {
        let entry = |name: &str, value: &[u8]| {
            let parts = [field(map_entry::KEY, name.as_bytes()), field(map_entry::VALUE, value)];
            field(features::FEATURE, &parts.concat())
        };
        let own: Vec<_> =
            self.features.iter().flat_map(|(name, values)| entry(name, &values.write())).collect();
        let mut out = field(example::FEATURES, &own);
        let list = |(name, steps): &(String, Vec<Values>)| {
            let steps: Vec<_> =
                steps.iter().flat_map(|step| field(feature_list::FEATURE, &step.write())).collect();
            entry(name, &steps)
        };
        if !self.feature_lists.is_empty() {
            let lists: Vec<_> = self.feature_lists.iter().flat_map(list).collect();
            wire::put_bytes(&mut out, sequence_example::FEATURE_LISTS, &lists);
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_is_read_back() {
        let all = [
            Values::Bytes(vec![vec![], vec![0xff; 200]]),
            Values::Floats(vec![1.5, -0.0]),
            Values::Ints(vec![-1, i64::MAX]),
            Values::Ints(Vec::new()),
        ];
        let example = Example {
            features: all.iter().map(|values| ("é".into(), values.clone())).collect(),
            feature_lists: vec![("steps".into(), all.to_vec())],
        };
        let bytes = example.write();
        let read = |feature| Values::read(feature).unwrap().unwrap();
        assert_eq!(Vec::from_iter(features(&bytes).unwrap().iter().map(|entry| read(entry.1))), all);
        let [(b"steps", list)] = feature_lists(&bytes).unwrap()[..] else { panic!("the list is lost") };
        assert_eq!(Vec::from_iter(steps(list).map(|step| read(step.unwrap()))), all);
    }

    #[test]
    fn numbers_need_not_be_packed() {
        assert_eq!(Values::read(b"\x1a\x04\x08\x07\x08\x09").unwrap(), Some(Values::Ints(vec![7, 9])));
        assert_eq!(Values::read(b"\x12\x05\x0d\0\0\x80\x3f").unwrap(), Some(Values::Floats(vec![1.0])));
        assert!(Values::read(b"\x12\x03\x0a\x01\0").is_err());
    }
}
