//! Archives, sound and hostile.

use std::io::{Cursor, Write};
use std::path::Path;

use super::{Model, OpenError, OpenOptions, open};
use crate::testing::text;

fn graph(name: &str) -> Vec<u8> {
    text(&format!("{name} = NoOp()")).into_bytes()
}

/// A member, written by hand since the `tar` crate refuses to write some of these names.
fn member(name: &str, kind: tar::EntryType, content: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(content.len() as u64);
    header.set_cksum();
    let padding = vec![0; content.len().next_multiple_of(512) - content.len()];
    [header.as_bytes(), content, &padding].concat()
}

fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let members = files.iter().flat_map(|(name, content)| member(name, tar::EntryType::Regular, content));
    members.chain([0; 1024]).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Opens a member of an archive, or with no name all of it. An error's paths start at the archive.
fn opened(archive: &[u8], member: &str) -> Result<Model, String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("packed");
    std::fs::write(&file, archive).unwrap();
    let path = if member.is_empty() { file } else { file.join(member) };
    let relative = |error: OpenError| error.to_string().replace(&format!("{}/", folder.path().display()), "");
    open(&path, &OpenOptions::default()).map_err(relative)
}

#[test]
fn a_model_is_found_below_its_folders_and_leaves_nothing_behind() {
    let files = [("a/b/m.pbtxt", &graph("found")[..]), ("a/b/._m.pbtxt", b"?"), ("__MACOSX/a/._b", b"?")];
    for archive in [tar(&files), gzip(&tar(&files)), zip(&files)] {
        let model = opened(&archive, "").unwrap();
        assert!(model.graph.find("found").is_some());
        assert!(model.with_shown_paths(model.file.display()).ends_with("/packed/a/b/m.pbtxt"));
        let file = model.file.clone();
        assert!(file.exists());
        drop(model);
        assert!(!file.ancestors().nth(4).is_some_and(Path::exists));
    }
}

#[test]
fn one_of_several_models_is_opened_by_its_path() {
    let archive = zip(&[("x/one.pbtxt", &graph("one")), ("x/two.pbtxt", &graph("two"))]);
    let error = opened(&archive, "").unwrap_err();
    assert_eq!(
        error,
        "packed/x: this folder holds 2 models; open one:\n  packed/x/one.pbtxt\n  packed/x/two.pbtxt"
    );
    assert!(opened(&archive, "x/two.pbtxt").unwrap().graph.find("two").is_some());
    assert!(opened(&archive, "x/../../y").unwrap_err().ends_with("leads out of the archive"));
}

#[test]
fn names_that_lead_out_are_refused() {
    let outside = tempfile::tempdir().unwrap();
    let absolute = outside.path().join("m.pbtxt");
    for name in ["../m.pbtxt", "a/../../m.pbtxt", "..\\m.pbtxt", absolute.to_str().unwrap()] {
        for archive in [tar(&[(name, b"x")]), zip(&[(name, b"x")])] {
            assert!(opened(&archive, "").unwrap_err().ends_with("leads out of it"), "{name}");
        }
    }
    assert!(!absolute.exists());
}

#[test]
fn a_link_is_not_made_so_nothing_is_written_through_it() {
    let outside = tempfile::tempdir().unwrap();
    let mut link = tar::Header::new_gnu();
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_path("out").and_then(|()| link.set_link_name(outside.path())).unwrap();
    link.set_size(0);
    link.set_cksum();
    let model = opened(&[link.as_bytes(), &tar(&[("out/m.pbtxt", &graph("a"))])[..]].concat(), "").unwrap();
    assert!(model.warnings[0].to_string().ends_with("packed/out: it is a link or a device"));
    assert_eq!(outside.path().read_dir().unwrap().count(), 0);
}

#[test]
fn bombs_are_refused() {
    let mebibytes = |count: usize| gzip(&[0; 1 << 20]).repeat(count);
    let claiming = |kind| {
        let mut header = tar::Header::new_gnu();
        header.set_path("._large").unwrap();
        header.set_entry_type(kind);
        header.set_size(8 << 30);
        header.set_cksum();
        [gzip(header.as_bytes()), mebibytes(400)].concat()
    };
    let mut large_zip = zip(&[("m.pb", b"x")]);
    let listing = memchr::memmem::rfind(&large_zip, b"PK\x01\x02").unwrap();
    large_zip[listing + 24..][..4].copy_from_slice(&(3u32 << 30).to_le_bytes());
    let folder = member("folder", tar::EntryType::Directory, b"");
    for (archive, want) in [
        (claiming(tar::EntryType::Regular), "unpack it yourself"),
        (claiming(tar::EntryType::GNULongName), "header is too long"),
        (large_zip, "unpacks to over 256 MiB"),
        (gzip(&folder.repeat(1000)).repeat(51), "over 50,000 members"),
        (tar(&[(&"a/".repeat(40), b"")]), "over 32 deep"),
        (tar(&[("inner.tar", &tar(&[("m.pbtxt", &graph("a"))]))]), "a tar archive inside another"),
    ] {
        let error = opened(&archive, "").unwrap_err();
        assert!(error.contains(want), "{error}");
    }
}

#[test]
fn an_archive_that_is_cut_anywhere_is_refused() {
    let files = [("m.pbtxt", &graph("a")[..]), ("notes.txt", &[b'x'; 700])];
    for archive in [tar(&files), gzip(&tar(&files)), zip(&files)] {
        let step = if archive.len() > 1024 { 256 } else { 7 };
        for end in (archive.len() / 2..archive.len()).step_by(step).chain([archive.len() - 1]) {
            assert!(opened(&archive[..end], "").is_err(), "{end} of {}", archive.len());
        }
    }
}
