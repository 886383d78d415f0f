use std::fs;
use std::path::Path;

use super::tests::{SPLIT, edit, opened, saved_model};
use crate::command::Workspace;
use crate::command::session::run_line;
use crate::proto::descriptor::SAVED_MODEL;
use crate::proto::text;
use crate::testing::run;

#[test]
fn a_saved_model_stays_one_and_replaces_nothing_unasked() {
    let scratch = tempfile::tempdir().unwrap();
    let [old, new, other] = ["old", "new", "other"].map(|name| scratch.path().join(name));
    saved_model(&old, SPLIT, "collection_def { key: 'ops' value { node_list { value: 'other' } } }");
    let workspace = &mut opened(&old);
    edit(workspace, "rename --prefix p/");
    let save = |workspace: &mut Workspace, path: &Path, flag| {
        run(workspace, &format!("save {} {flag}", path.display()))
    };
    assert!(save(workspace, &new, "").contains("Wrote") && !workspace.has_unsaved_edits());
    assert!(save(workspace, &new, "").contains("--force") && run(workspace, "save").contains("--force"));
    assert!(save(workspace, &new, "--force").contains("Wrote"));
    fs::create_dir_all(other.join("precious")).unwrap();
    assert!(save(workspace, &other, "--force").contains("is in use"));
    workspace.task().cancel();
    assert!(save(workspace, &scratch.path().join("cancelled"), "").contains("interrupted"));
    assert_eq!(scratch.path().read_dir().unwrap().count(), 3);

    let reopened = &mut opened(&new);
    assert!(run(reopened, "signatures").contains("p/y:0"));
    assert_eq!(reopened.model().unwrap().meta.as_ref().unwrap().node_list("ops"), ["p/other"]);
    assert_eq!(fs::read(new.join("assets/words")).unwrap(), b"one\r\ntwo\n");
    edit(reopened, "extract --outputs p/y");
    assert!(run(reopened, "save --force").contains("cannot replace the SavedModel"));
}

#[test]
fn a_folder_is_not_replaced_if_more_than_its_model_would_be_lost() {
    let scratch = tempfile::tempdir().unwrap();
    let [target, linked, plain] = ["target", "linked", "plain"].map(|name| scratch.path().join(name));
    let inner = target.join("assets/inner");
    [&target, &linked, &plain, &inner].iter().for_each(|folder| saved_model(folder, SPLIT, ""));
    fs::remove_dir_all(linked.join("assets")).unwrap();
    crate::unix::symlink("../target/assets", linked.join("assets")).unwrap();
    let replace = |from: &Path| run(&mut opened(from), &format!("save {} --force", target.display()));
    assert!(replace(&linked).contains("linked/assets holds"));
    assert!(replace(&inner).contains("inner/saved_model.pb holds"));
    fs::write(target.join("notes"), "").unwrap();
    assert!(replace(&plain).contains("would delete notes"));
    assert!(inner.exists() && target.join("notes").exists());
    fs::write(plain.join("notes"), "").unwrap();
    for nested in ["docs/thesis", "variables/notes", "assets.extra/warmup"] {
        let folder = Path::new(nested).parent().unwrap();
        [&target, &plain].iter().for_each(|model| fs::create_dir(model.join(folder)).unwrap());
        fs::write(target.join(nested), "").unwrap();
        assert!(replace(&plain).contains(&format!("would delete {nested}")));
        fs::remove_file(target.join(nested)).unwrap();
    }
    let latest = scratch.path().join("latest");
    crate::unix::symlink("target", &latest).unwrap();
    assert!(
        run(&mut opened(&plain), &format!("save {}/ --force", latest.display()))
            .contains("is a link to target")
    );
    assert!(replace(&plain).contains("Wrote"));
}

#[test]
fn a_fingerprint_stays_only_with_the_model_that_it_describes() {
    let scratch = tempfile::tempdir().unwrap();
    let at = |name: &str| scratch.path().join(name);
    saved_model(&at("binary"), SPLIT, "");
    fs::write(at("binary/fingerprint.pb"), "").unwrap();
    for (from, line, to, is_kept) in [
        ("binary", "convert", "text/saved_model.pbtxt", true),
        ("text", "convert", "back/saved_model.pb", true),
        ("text", "rename --prefix p/", "edited/saved_model.pbtxt", false),
        ("binary", "rename --prefix p/", "binary/saved_model.pbtxt", true),
        ("binary", "strip --devices", "binary/saved_model.pb", true),
        ("binary", "rename --prefix p/", "binary/saved_model.pb", false),
        ("text", "rename --prefix p/", "text/saved_model.pbtxt", false),
    ] {
        let said = run(&mut opened(&at(from)), &format!("{line} -o {} --force", at(to).display()));
        assert!(said.contains("Wrote"), "{said}");
        assert_eq!(at(to).with_file_name("fingerprint.pb").exists(), is_kept, "{line} to {to}");
    }
}

#[test]
fn a_copy_of_a_private_model_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = tempfile::tempdir().unwrap();
    let [old, new] = ["old", "new"].map(|name| scratch.path().join(name));
    saved_model(&old, SPLIT, "");
    let modes = [("", 0o700), ("assets", 0o700), ("assets/words", 0o600), ("saved_model.pb", 0o600)];
    for (name, mode) in modes {
        fs::set_permissions(old.join(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    edit(&mut opened(&old), &format!("save {}", new.display()));
    for (name, mode) in modes {
        assert_eq!(new.join(name).metadata().unwrap().permissions().mode() & 0o777, mode, "{name}");
    }
}

#[test]
fn whatever_is_made_from_a_private_file_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = tempfile::tempdir().unwrap();
    let model = scratch.path().join("model.pb");
    fs::copy("assets/samples/sample.pb", &model).unwrap();
    fs::set_permissions(&model, fs::Permissions::from_mode(0o600)).unwrap();
    let lines =
        ["save", "convert -o", "strip --devices -o", "tensor head/kernel -o", "export -o", "summary >"];
    for (number, line) in lines.iter().enumerate() {
        let made = scratch.path().join(number.to_string());
        run_line(&mut opened(&model), &format!("{line} {}", made.display()), &mut Vec::new()).unwrap();
        assert_eq!(made.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{line}");
    }
}

#[test]
fn nothing_is_read_or_written_once_any_file_of_the_model_has_changed() {
    let asset = "asset_file_def { filename: 'words' } saver_def {}";
    for changed in ["saved_model.pb", "assets/words", "variables/variables.index", "keras_metadata.pb"] {
        let scratch = tempfile::tempdir().unwrap();
        let [model, copy] = ["model", "copy"].map(|name| scratch.path().join(name));
        saved_model(&model, SPLIT, asset);
        let workspace = &mut opened(&model);
        edit(workspace, "rename --prefix p/");
        // What the session writes itself is no change.
        edit(workspace, "save --force");
        edit(workspace, "rename --prefix q/");

        // As an exporter does: the old file lives on for whoever has it open.
        let graph = fs::read(model.join("saved_model.pb")).unwrap();
        fs::create_dir(model.join("variables")).unwrap();
        fs::write(&copy, &graph).unwrap();
        fs::rename(&copy, model.join(changed)).unwrap();
        for line in
            ["save --force", "save COPY", "freeze -o COPY", "convert -o COPY", "diff", "tensors", "eval y"]
        {
            let said = run(workspace, &line.replace("COPY", copy.to_str().unwrap()));
            assert!(said.contains(&format!("{changed} has changed")), "{line}: {said}");
            assert!(said.contains("`reload --force`"), "{line}: {said}");
        }
        assert!(!copy.exists() && fs::read(model.join("saved_model.pb")).unwrap() == graph);
        assert!(run(workspace, "reload").contains("unsaved edits"));
        edit(workspace, "reload --force");
        assert!(run(workspace, "ls").starts_with("p/"));
    }
}

#[test]
fn a_saved_model_is_not_copied_without_a_file_that_it_had() {
    let scratch = tempfile::tempdir().unwrap();
    let [model, copy] = ["model", "copy"].map(|name| scratch.path().join(name));
    saved_model(&model, SPLIT, "asset_file_def { filename: 'words' }");
    let workspace = &mut opened(&model);
    fs::remove_file(model.join("assets/words")).unwrap();
    assert!(run(workspace, &format!("save {}", copy.display())).contains("words: the file has changed"));
    assert!(!copy.exists());
}

#[test]
fn a_name_that_promises_something_else_is_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let model = scratch.path().join("model");
    let meta = scratch.path().join("meta.pb");
    saved_model(&model, SPLIT, "");
    let before = fs::read(model.join("saved_model.pb")).unwrap();
    let said = |from: &Path, line: &str, name: &str| {
        run(&mut opened(from), &format!("{line} {}/{name} --force", scratch.path().display()))
    };
    for (line, name, want) in [
        ("extract --outputs y -o", "model/saved_model.pb", "cannot replace the SavedModel"),
        ("export -o", "model/saved_model.pb", "is part of the model"),
        ("eval y --random -o", "model/saved_model.pb", "is part of the model"),
        ("extract --outputs y -o", "saved_model.pb", "names a SavedModel"),
        ("extract --outputs y -o", "y.meta", "names a meta graph"),
        ("extract --outputs y -o", "new/", "names a folder"),
        ("convert -o", "model.json", "format is not written"),
        ("convert -o", "graph.pb.gz", "uncompressed"),
    ] {
        let got = said(&model, line, name);
        assert!(got.contains(want), "{got}");
    }
    assert_eq!(scratch.path().read_dir().unwrap().count(), 1);
    assert_eq!(fs::read(model.join("saved_model.pb")).unwrap(), before);

    said(&model, "convert -o", "y.meta");
    fs::rename(scratch.path().join("y.meta"), &meta).unwrap();
    assert!(said(&meta, "convert -o", "meta.pb").contains("cannot replace"));
    assert!(said(&meta, "strip --devices -o", "meta.pb").contains("Wrote"));
}

#[test]
fn no_output_replaces_a_file_of_the_model() {
    let scratch = tempfile::tempdir().unwrap();
    let source = "x = Placeholder() dtype=string
        !node { name: 'y' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_FLOAT } } } }";
    saved_model(scratch.path(), source, "asset_file_def { tensor_info { name: 'x:0' } filename: 'words' }");
    let words = scratch.path().join("assets/words");
    for line in [
        "tensor y --force -o",
        "summary >!",
        "summary >>",
        "convert --force -o",
        "extract --outputs y --force -o",
    ] {
        let line = format!("{line} {}", words.display());
        let said = run_line(&mut opened(scratch.path()), &line, &mut Vec::new()).unwrap_err().to_string();
        assert!(said.contains("is part of the model"), "{line}: {said}");
    }
    assert_eq!(fs::read(words).unwrap(), b"one\r\ntwo\n");
}

#[test]
fn a_saved_model_that_only_we_can_read_is_an_error_until_converted() {
    use std::io::Write;
    let text = "meta_graphs { meta_info_def { tags: 'serve' } graph_def { node { name: 'a' op: 'NoOp' } } }";
    let binary = text::to_binary(text.as_bytes(), &SAVED_MODEL).unwrap().bytes;
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&binary).unwrap();
    for (name, bytes, cause) in [
        ("saved_model.pb", packed.finish().unwrap(), "is gzipped"),
        ("saved_model.pb", text.into(), "holds text"),
        ("saved_model.pbtxt", binary, "does not hold the text format"),
        ("saved_model.pbtxt", format!("\u{feff}{text}").into(), "byte-order mark"),
    ] {
        let old = tempfile::tempdir().unwrap();
        let new = tempfile::tempdir().unwrap();
        fs::write(old.path().join(name), bytes).unwrap();
        let said = run(&mut opened(old.path()), "check");
        assert!(said.contains("error[bad-encoding]") && said.contains(cause), "{said}");
        edit(&mut opened(old.path()), &format!("convert -o {}", new.path().display()));
        assert!(!run(&mut opened(new.path()), "check").contains("error["), "{cause}");
    }
}

#[test]
fn a_json_graph_is_not_replaced_by_binary() {
    let folder = tempfile::tempdir().unwrap();
    let json = r#"{"node": [{"name": "a", "op": "NoOp"}]}"#;
    let file = folder.path().join("graph.json");
    fs::write(&file, json).unwrap();
    let mut workspace = opened(&file);
    edit(&mut workspace, "rename --prefix b/");
    assert!(run(&mut workspace, "save --force").contains("this file is JSON"));
    assert_eq!(fs::read_to_string(&file).unwrap(), json);
}
