//! A short, seeded run of the fuzzer's modes on damaged copies of good inputs.

#[path = "fuzz/modes.rs"]
mod modes;

fn mutated(good: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = good.to_vec();
    for _ in 0..random.usize(1..4) {
        let (at, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
        bytes[at] = [random.u8(..), bytes[from], bytes[at].wrapping_add(1), 0][random.usize(..4)];
    }
    bytes
}

/// The TFLite model with this name among the fixtures.
fn lite(name: &str) -> Vec<u8> {
    let mut archive =
        tar::Archive::new(flate2::read::GzDecoder::new(&include_bytes!("fixtures/lite.tar.gz")[..]));
    let mut entries = archive.entries().unwrap().map(Result::unwrap);
    let mut entry = entries.find(|entry| entry.path().unwrap().ends_with(format!("{name}.tflite"))).unwrap();
    let mut bytes = Vec::new();
    std::io::copy(&mut entry, &mut bytes).unwrap();
    bytes
}

fn unzipped(archive: &[u8], name: &str) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(archive)).unwrap();
    let mut bytes = Vec::new();
    std::io::copy(&mut archive.by_name(name).unwrap(), &mut bytes).unwrap();
    bytes
}

/// The Keras file with this name among the fixtures.
fn keras(name: &str) -> Vec<u8> {
    unzipped(include_bytes!("fixtures/keras.zip"), name)
}

fn in_tar(content: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_size(content.len() as u64);
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_data(&mut header, "folder/model.tflite", content).unwrap();
    archive.into_inner().unwrap()
}

#[test]
fn damaged_inputs_are_refused_or_opened_without_a_panic() {
    let text = include_bytes!("../assets/samples/broken.pbtxt");
    let graph = tfscope::graph::Graph::from_text(str::from_utf8(text).unwrap()).unwrap();
    let binary = graph.bytes().to_vec().unwrap();
    let cases: [(&str, &[u8]); _] = [
        ("names", b"T: {float, int32} = DT_FLOAT"),
        ("lines", b"find --op 'Conv*' --attr padding=SAME; cd stem; ls -S"),
        ("file", text),
        ("file", &binary),
        ("edit", &binary),
        ("diff", &[b"\0\x80\x01", &binary[..]].concat()),
        ("eval", include_bytes!("../assets/samples/sample.pb")),
        ("request", br#"{"signature_name":"pair","instances":[{"a":[1.00000,2.00000],"b":[3.00000,4.00000]}]}"#),
        ("request", br#"{"examples":[{"age":31.000000,"colour":"a long name for a colour","tags":[{"b64":"YWJj"}]}]}"#),
        ("example", b"\n\x21\n\x0f\n\x03age\x12\x08\x12\x06\n\x04\0\0\xf8A\n\x0e\n\x04tags\x12\x06\n\x04\n\x02ab"),
        ("media", b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;"),
        ("lite", &lite("metadata")),
        ("lite", &lite("flow")),
        ("lite", &lite("storage")),
        ("lite", &lite("custom")),
        ("hdf5", &keras("keras2-trained.h5")),
        ("hdf5", &keras("unusual.h5")),
        ("keras", &unzipped(&keras("keras2-nested.keras"), "config.json")),
        ("keras", &unzipped(&keras("keras3-operations.keras"), "config.json")),
        ("archive", &in_tar(&lite("custom"))),
    ];
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    for (mode, good) in cases {
        let accepted = (0..40).filter(|_| modes::feed(mode, &mutated(good, &mut random), folder.path()));
        // Otherwise the damage never gets past the first check.
        assert!(accepted.count() > 0, "{mode}");
    }
}
