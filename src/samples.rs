//! The sample models that are built into the program.

use std::path::Path;

use crate::source::Span;

/// Each sample's name, which stands wherever a path does, and its bytes.
pub(crate) static SAMPLES: [(&str, &[u8]); 2] = [
    (":sample", include_bytes!("../assets/samples/sample.pb")),
    (":broken", include_bytes!("../assets/samples/broken.pbtxt")),
];

/// The bytes of the sample that a path names.
pub(crate) fn sample(path: &Path) -> Option<Span> {
    SAMPLES.iter().find(|sample| Path::new(sample.0) == path).map(|sample| sample.1.to_vec().into())
}
