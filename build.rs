//! Notes where each op of the registry starts, and keeps `proto/generated/` in step with `proto/`.
//!
//! That code is checked in so that installing does not have to build a protobuf compiler.

#[cfg(feature = "generate")]
#[path = "proto/generate.rs"]
mod generate;

use std::{env, error::Error, fs, io, path::Path};

use prost::encoding::{decode_key, decode_varint};

const CHECKSUM_FILE: &str = "proto/generated/checksum";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=proto");
    let checksum = format!("{:016x}\n", checksum_of_sources()?);
    #[cfg(feature = "generate")]
    {
        generate::write(Path::new("proto/generated"))?;
        fs::write(CHECKSUM_FILE, &checksum)?;
    }
    if fs::read_to_string(CHECKSUM_FILE)?.trim() != checksum.trim() {
        return Err("proto/ has changed: run `cargo check --features generate`".into());
    }

    println!("cargo:rerun-if-changed=assets/ops.pb");
    let starts = op_starts(&fs::read("assets/ops.pb")?)?;
    let code = format!("static OP_STARTS: [u32; {}] = {starts:?};", starts.len());
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("op_starts.rs"), code)?)
}

/// Of the schemas and their generator, whatever their order and their line ends.
fn checksum_of_sources() -> io::Result<u64> {
    let mut total = 0;
    for entry in fs::read_dir("proto")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "proto" || extension == "rs") {
            let bytes = fs::read(path)?.into_iter().filter(|&byte| byte != b'\r');
            total ^= bytes.fold(0u64, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
        }
    }
    Ok(total)
}

/// The offset of each `History` in a serialized `OpRegistry`.
fn op_starts(registry: &[u8]) -> Result<Vec<usize>, Box<dyn Error>> {
    let (mut rest, mut starts) = (registry, Vec::new());
    while !rest.is_empty() {
        let start = registry.len() - rest.len();
        starts.extend((decode_key(&mut rest)?.0 == 2).then_some(start));
        let len = decode_varint(&mut rest)? as usize;
        rest = rest.get(len..).ok_or("the op registry is cut short")?;
    }
    Ok(starts)
}
