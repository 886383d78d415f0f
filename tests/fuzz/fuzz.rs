//! Hands libFuzzer's bytes to the mode that `FUZZ_MODE` names.

#![no_main]

mod modes;

use std::sync::LazyLock;

static RIG: LazyLock<(String, tempfile::TempDir)> =
    LazyLock::new(|| (std::env::var("FUZZ_MODE").expect("FUZZ_MODE is set"), tempfile::tempdir().unwrap()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    modes::feed(&RIG.0, bytes, RIG.1.path());
});
