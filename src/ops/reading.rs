//! What an op makes of the strings that it is given, for telling what a model's input must hold.

use super::features::PARSERS;
use crate::media::FileType;

/// How an op reads one of its inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Examples {
        is_sequence: bool,
    },
    /// As a file of one of these types.
    File(&'static [FileType]),
    Base64,
    /// As a line of CSV, whose defaults are the other inputs.
    Csv,
    /// As the digits of a number.
    Number,
    /// As the bytes of numbers of its output's dtype.
    Raw,
    /// As keys of the table that is its first input.
    Keys,
    /// As text to cut into words.
    Words,
    /// It puts the values in an array, or takes them out, whatever the dtype of the output that says so.
    Stored,
    /// It only rearranges the values.
    Moved,
    /// In some other way, so that its outputs hold something else.
    Other,
}

impl Reading {
    pub fn of(op: &str, input: usize) -> Option<Self> {
        use FileType::{Bmp, Gif, Jpeg, Png, Wav};
        Some(match (op, input) {
            ("DecodeJpeg" | "DecodeAndCropJpeg" | "ExtractJpegShape", 0) => Self::File(&[Jpeg]),
            ("DecodePng", 0) => Self::File(&[Png]),
            ("DecodeGif", 0) => Self::File(&[Gif]),
            ("DecodeBmp", 0) => Self::File(&[Bmp]),
            ("DecodeImage", 0) => Self::File(&[Jpeg, Png, Gif, Bmp]),
            ("DecodeWav", 0) => Self::File(&[Wav]),
            ("DecodeBase64", 0) => Self::Base64,
            ("DecodeCSV", 0) => Self::Csv,
            ("StringToNumber", 0) => Self::Number,
            ("DecodeRaw" | "DecodePaddedRaw", 0) => Self::Raw,
            ("LookupTableFind" | "LookupTableFindV2", 1) => Self::Keys,
            ("StringSplit" | "StringSplitV2", 0) => Self::Words,
            ("SparseToDense", 2) | ("RaggedTensorToTensor", 1) | ("Select" | "SelectV2", 1 | 2) => {
                Self::Moved
            }
            ("Gather" | "GatherV2" | "GatherNd" | "StridedSlice" | "Slice" | "Unpack", 0) => Self::Moved,
            (_, 0) if PARSERS.contains(&op) => Self::Examples { is_sequence: op.contains("Sequence") },
            _ if op.starts_with("TensorArray") && !op.contains("Size") => Self::Stored,
            _ if ["Decode", "Encode", "Parse", "Read"].iter().any(|start| op.starts_with(start)) => {
                Self::Other
            }
            _ => return None,
        })
    }

    /// Whether an op can say anything of what its input holds.
    pub fn is_telling(op: &str) -> bool {
        (0..2)
            .filter_map(|input| Self::of(op, input))
            .any(|reading| !matches!(reading, Self::Stored | Self::Moved | Self::Other))
    }
}
