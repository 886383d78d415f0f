//! Which signature a command means.

use super::CommandError;
use crate::format::Model;
use crate::proto::SignatureDef;

/// The signature with the `wanted` key, or else the default or only one; `None` if the model has none.
pub(super) fn choose<'m>(
    model: &'m Model,
    wanted: Option<&str>,
) -> Result<Option<&'m SignatureDef>, CommandError> {
    let all: Vec<_> = model.signatures().collect();
    let keys = || all.iter().map(|signature| signature.0).collect::<Vec<_>>().join(", ");
    let found = all.iter().find(|signature| signature.0 == wanted.unwrap_or("serving_default"));
    let message = match (found, &all[..], wanted) {
        (Some(only), ..) | (None, [only], None) => return Ok(Some(only.1)),
        (None, [], _) => return Ok(None),
        (None, _, None) => format!("choose a signature with --signature: {}", keys()),
        (None, _, Some(wanted)) => format!("no signature is named '{wanted}'; there are: {}", keys()),
    };
    Err(CommandError::Usage(message))
}
