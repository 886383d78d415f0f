//! Commands on stored tensors and source traces.

pub mod list;
mod lookup;
pub mod tensor;
pub mod trace;
pub mod variables;
pub mod watches;

use regex::{Regex, RegexBuilder};

use super::{Entry, Place};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<variables::Variables>("variables", &[], Place::OnModel),
    Entry::new::<list::Tensors>("tensors", &["lt"], Place::OnModel),
    Entry::new::<tensor::ShowTensor>("tensor", &["pt"], Place::OnModel),
    Entry::new::<watches::Watches>("watches", &[], Place::OnModel),
    Entry::new::<trace::Trace>("trace", &[], Place::OnModel),
];

/// Part of a name, or a whole one with `*` and `?`. Capitals make the case matter.
fn name_pattern(pattern: &str) -> Result<Regex, regex::Error> {
    let source = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    let source = if pattern.contains(['*', '?']) { format!("^(?s){source}$") } else { source };
    RegexBuilder::new(&source).case_insensitive(!pattern.contains(char::is_uppercase)).build()
}
