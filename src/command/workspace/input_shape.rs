//! The `--input-shape` option.

use std::str::FromStr;

use clap::{Arg, ArgAction, ArgMatches};

use super::Workspace;
use super::lookup::input_port;
use crate::command::CommandError;
use crate::infer::Inference;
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

impl std::fmt::Display for InputShape {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}={}", self.name, self.shape)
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

impl Workspace {
    /// Fixes the shapes of inputs from now on.
    pub fn add_input_shapes(&mut self, shapes: &[InputShape]) -> Result<(), CommandError> {
        for InputShape { name, shape } in shapes {
            let model = self.model()?.clone();
            let stated = Inference::new(model.clone(), Vec::new()).shape(input_port(&model, name)?);
            let shape = stated.merge(shape).ok_or_else(|| {
                CommandError::Usage(format!("'{name}' has shape {stated}, which {shape} does not fit"))
            })?;
            self.input_shapes.insert(0, InputShape { name: name.clone(), shape });
            self.replace_model(model);
        }
        Ok(())
    }

    /// Runs `work` with the shapes of some inputs fixed just for it.
    pub(in crate::command) fn with_input_shapes<T>(
        &mut self,
        shapes: &[InputShape],
        work: impl FnOnce(&mut Self) -> Result<T, CommandError>,
    ) -> Result<T, CommandError> {
        if shapes.is_empty() {
            return work(self);
        }
        let before = self.input_shapes.clone();
        let outcome = self.add_input_shapes(shapes).and_then(|()| work(self));
        self.input_shapes = before;
        self.replace_model(self.model()?.clone());
        outcome
    }
}
