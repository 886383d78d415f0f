//! Commands on stored tensors and source traces.

pub mod list;
mod lookup;
pub mod ranges;
pub mod tensor;
pub mod trace;
pub mod variables;
pub mod watches;

use super::{Entry, Place};
use crate::report::{Cell, Table, Text, Tone, byte_size, counted};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<variables::Variables>("variables", &[], Place::OnModel),
    Entry::new::<list::Tensors>("tensors", &["lt", "list_tensors"], Place::OnModel),
    Entry::new::<tensor::ShowTensor>("tensor", &["pt", "print_tensor"], Place::OnModel),
    Entry::new::<watches::Watches>("watches", &[], Place::OnModel),
    Entry::new::<trace::Trace>("trace", &[], Place::OnModel),
];

/// Lists asset files with their sizes: they hold what other models keep in tensors, such as a vocabulary.
fn write_assets(out: &mut Text, assets: &[(String, u64)]) {
    if assets.is_empty() {
        return;
    }
    out.line(Tone::Dim, format_args!("and {}:", counted(assets.len(), "asset")));
    let cells = |(name, bytes): &(String, u64)| {
        [Cell::new(Tone::Plain, name), Cell::right(Tone::Plain, byte_size(*bytes))]
    };
    Table::stream(out, 2, assets.iter().map(cells));
}
