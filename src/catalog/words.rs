//! What people call an op.

use super::{keras, lite, unversioned};

/// An op's name as words: `ResizeBilinear` gives "resize bilinear", and `AddV2` gives "add".
pub(crate) fn words(op: &str) -> String {
    let op = lite::spoken_as(op).unwrap_or(op);
    let stem = unversioned(op.rsplit('>').next().unwrap_or(op)).trim_start_matches('_');
    let usual = match stem {
        "AddN" => "add",
        "AvgPool" | "AvgPool3D" => "average pool",
        "Erf" | "Erfc" => "gelu",
        "LookupTableFind" => "lookup",
        "Merge" | "If" | "StatelessIf" | "Case" | "StatelessCase" => "conditional",
        "Mul" => "multiply",
        "RealDiv" => "divide",
        "ResourceGather" => "gather",
        "StridedSlice" => "slice",
        "Sub" => "subtract",
        _ if let Some(words) = keras::words(op) => words,
        _ => return spaced(stem.trim_start_matches(keras::OPERATION_PREFIX)),
    };
    usual.into()
}

fn spaced(name: &str) -> String {
    let mut words = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter == '_' || (letter.is_uppercase() && previous.is_lowercase()) {
            words.push(' ');
        }
        words.extend(letter.to_lowercase().filter(|&letter| letter != '_'));
        previous = letter;
    }
    words
}

/// The kinds of recurrent cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Cell {
    Lstm,
    Gru,
    Simple,
}

/// The kinds of convolution.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ConvolutionKind {
    Plain,
    Depthwise,
    Transposed,
}

impl ConvolutionKind {
    pub fn of(op: &str) -> Self {
        let op = op.to_ascii_lowercase();
        match () {
            () if op.contains("depthwise") => Self::Depthwise,
            () if op.contains("backpropinput") || op.contains("transpose") => Self::Transposed,
            () => Self::Plain,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_become_words() {
        let ops = ["NonMaxSuppressionV3", "AddV2", "Relu6", "Addons>Gelu", "MAX_POOL_2D"];
        assert_eq!(ops.map(super::words), ["non max suppression", "add", "relu6", "gelu", "max pool"]);
    }
}
