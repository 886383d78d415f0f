//! Commands on stored tensors and source traces.

pub mod list;
mod lookup;
pub mod ranges;
pub mod tensor;
pub mod trace;
pub mod variables;
pub mod watches;

use super::{Availability, Entry};
use crate::report::{Cell, Table, Text, Tone, byte_size, counted};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<variables::Variables>("variables", &[], Availability::OnModel),
    Entry::new::<list::Tensors>("tensors", &["lt", "list_tensors"], Availability::OnModel),
    Entry::new::<tensor::ShowTensor>("tensor", &["pt", "print_tensor"], Availability::OnModel),
    Entry::new::<watches::Watches>("watches", &[], Availability::OnModel),
    Entry::new::<trace::Trace>("trace", &[], Availability::OnModel),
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
