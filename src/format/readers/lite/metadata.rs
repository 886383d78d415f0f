//! The entries of metadata that are understood, and the files that are packed behind a model.

use super::flat::{Flat, Result, Table};
use crate::format::lite::{Lite, Normalization, PackedFile};
use crate::source::Span;

const CONVERSION: &str = "CONVERSION_METADATA";
const DESCRIPTION: &str = "TFLITE_METADATA";

fn entry(lite: &Lite, name: &str) -> Option<Span> {
    lite.entries.iter().find(|entry| entry.0 == name).map(|entry| entry.1.clone())
}

/// The version is padded with zeros, so that it can be filled in after the file is written.
pub(super) fn oldest_runtime(lite: &Lite) -> Option<String> {
    let bytes = entry(lite, Lite::OLDEST_RUNTIME)?.slice(0..64).to_vec().ok()?;
    let version = str::from_utf8(bytes.split(|&byte| byte == 0).next()?).ok()?;
    (!version.is_empty()).then(|| version.into())
}

/// The version of TensorFlow that converted the model.
pub(super) fn converter_version(lite: &Lite) -> Option<String> {
    Flat::new(entry(lite, CONVERSION)?).root().ok()?.table(0).ok()??.text(0).ok()
}

/// Adds what the model's publisher says of it. LiteRT does not read this, so damage in it stops nothing.
pub(super) fn describe(lite: &mut Lite) {
    if let Some(flat) = entry(lite, DESCRIPTION).map(Flat::new)
        && flat.root().and_then(|root| read_description(&root, lite)).is_err()
    {
        lite.metadata.insert("damaged", format!("{DESCRIPTION} cannot be read to its end"));
    }
}

fn read_description(root: &Table, lite: &mut Lite) -> Result<()> {
    for (slot, key) in [(0, "name"), (1, "description"), (2, "version"), (4, "author"), (5, "license")] {
        let text = root.text(slot)?;
        lite.metadata.extend((!text.is_empty()).then_some((key, text)));
    }
    let by_subgraph = root.each(3, |subgraph| subgraph.each(2, |input| input.each(4, normalization)))?;
    for (input, steps) in lite.inputs.iter().zip(by_subgraph.into_iter().next().unwrap_or_default()) {
        let found = steps.into_iter().flatten().next();
        lite.normalization.extend(found.map(|[mean, std]| Normalization {
            input: input.name.clone(),
            mean,
            std,
        }));
    }
    Ok(())
}

/// The mean and the deviation, if a step of processing is a normalisation.
fn normalization(step: Table) -> Result<Option<[Vec<f32>; 2]>> {
    const NORMALIZATION: u8 = 1;
    match (step.number(0)?, step.table(1)?) {
        (NORMALIZATION, Some(options)) => Ok(Some([options.numbers(0)?, options.numbers(1)?])),
        _ => Ok(None),
    }
}

/// The files of the zip archive that a model may end with.
pub(super) fn packed_files(bytes: &Span) -> Vec<PackedFile> {
    // Without this look at the end, the search for an archive would go through all the weights.
    const END_RECORD: u64 = 22;
    let end = bytes.slice(bytes.len().saturating_sub(END_RECORD)..u64::MAX).to_vec();
    if !end.is_ok_and(|end| end.starts_with(b"PK\x05\x06")) {
        return Vec::new();
    }
    let Ok(mut archive) = zip::ZipArchive::new(bytes.reader()) else { return Vec::new() };
    let count = archive.len();
    let describe = |index| {
        let file = archive.by_index_raw(index).ok().filter(|file| file.is_file())?;
        let name = String::from_utf8_lossy(file.name_raw()).into();
        Some(PackedFile { name, bytes: file.size(), crc32: file.crc32(), archive: bytes.clone() })
    };
    (0..count).filter_map(describe).collect()
}
