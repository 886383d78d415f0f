//! The `--input-shape` option.

use std::str::FromStr;

use clap::{Arg, ArgAction, ArgMatches};

use crate::tensor::Shape;

/// `NAME=1,224,224,3`: a shape that the user gives a tensor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputShape {
    /// The tensor, or its alias in a signature.
    pub name: String,
    /// Its shape.
    pub shape: Shape,
}

impl FromStr for InputShape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, dims) = text.rsplit_once('=').ok_or("write it as NAME=1,224,224,3")?;
        let dim = |dim: &str| match dim {
            "?" | "-1" | "None" => Ok(None),
            _ => dim
                .parse()
                .ok()
                .filter(|&size: &i64| size >= 0)
                .map(Some)
                .ok_or(format!("'{dim}' is not a size or `?`")),
        };
        let dims = dims.trim_matches(['[', ']', '(', ')']).split_terminator([',', 'x']);
        Ok(Self { name: name.into(), shape: dims.map(str::trim).map(dim).collect::<Result<_, _>>()? })
    }
}

impl InputShape {
    /// The `--input-shape` option.
    pub(crate) fn arg() -> Arg {
        let arg =
            Arg::new("input-shape").long("input-shape").value_name("NAME=DIMS").action(ArgAction::Append);
        arg.value_parser(Self::from_str).help("Fix an input's unknown dims, as in image=1,224,224,3")
    }

    /// The values given for [`Self::arg`].
    pub(crate) fn all_in(matches: &ArgMatches) -> Vec<Self> {
        matches.try_get_many("input-shape").ok().flatten().into_iter().flatten().cloned().collect()
    }
}
