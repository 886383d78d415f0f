//! The members of a `.keras` file.

use std::io::Read;

use crate::format::keras::Member;
use crate::format::unpack::{Input, longest_unpacked};
use crate::format::{OpenError, OpenOptions};
use crate::source::{ReadError, Span};

pub const CONFIG: &str = "config.json";
pub const METADATA: &str = "metadata.json";
pub const WEIGHTS: &str = "model.weights.h5";
/// What may stand in place of that: numpy arrays, or the list of several HDF5 files.
const OTHER_WEIGHTS: [&str; 2] = ["model.weights.npz", "model.weights.json"];

/// A zip file lists its members at its end, so one that is cut short is told by its first.
pub fn recognises(input: &Input) -> bool {
    let is_first = |name: &str| input.head.get(30..).is_some_and(|rest| rest.starts_with(name.as_bytes()));
    input.head.starts_with(b"PK\x03\x04")
        && match zip::ZipArchive::new(input.bytes.reader()) {
            Ok(zip) => [CONFIG, METADATA].iter().all(|name| zip.index_for_name(name).is_some()),
            Err(_) => is_first(METADATA),
        }
}

/// The member with this name. It stays on disk unless it is compressed, which Keras does not do.
pub fn member(input: &Input, name: &str, options: &OpenOptions) -> Result<Option<Span>, OpenError> {
    let damaged = |error: &dyn std::fmt::Display| {
        input.refuse(format!("this .keras file is damaged or cut short ({error}); download or copy it again"))
    };
    let mut zip = zip::ZipArchive::new(input.bytes.reader()).map_err(|error| damaged(&error))?;
    let Some(index) = zip.index_for_name(name) else { return Ok(None) };
    let mut file = zip.by_index(index).map_err(|error| damaged(&error))?;
    if let Some(bytes) = stored_bytes(input, &file) {
        return Ok(Some(bytes));
    }
    let longest = longest_unpacked(input.bytes.len());
    if file.size() > longest {
        let why = format!(
            "its {name} unpacks to over {} MiB; unzip it into a folder if you trust it",
            longest >> 20
        );
        return Err(input.refuse(why));
    }
    input.inflate(&mut file, &options.task).map(Some).map_err(|error| match error {
        OpenError::Read(ReadError::Io { path, cause }) if path == input.file => {
            damaged(&format_args!("{name}: {cause}"))
        }
        other => other,
    })
}

/// The member that has the weights, if it is not the usual one.
pub fn other_weights(input: &Input) -> Option<&'static str> {
    let zip = zip::ZipArchive::new(input.bytes.reader()).ok()?;
    let has = |name: &&str| zip.index_for_name(name).is_some();
    OTHER_WEIGHTS.into_iter().find(has).filter(|_| !has(&WEIGHTS))
}

fn stored_bytes<R: Read>(input: &Input, file: &zip::read::ZipFile<R>) -> Option<Span> {
    let start = file.data_start().filter(|_| file.compression() == zip::CompressionMethod::Stored)?;
    Some(input.bytes.slice(start..start.saturating_add(file.size())))
}

/// Those that are not compressed. Unpacking the others verifies them.
pub fn stored_members(input: &Input) -> Vec<Member> {
    let Ok(mut zip) = zip::ZipArchive::new(input.bytes.reader()) else { return Vec::new() };
    let member = |name| {
        let file = zip.by_name(name).ok()?;
        Some(Member { name, bytes: stored_bytes(input, &file)?, crc32: file.crc32() })
    };
    [CONFIG, METADATA, WEIGHTS].into_iter().filter_map(member).collect()
}
