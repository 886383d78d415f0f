//! The program as a shell sees it: exit statuses, streams, pipes and scripts.

use std::io::Write;
use std::process::{Command, Stdio};

fn tfscope(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tfscope"));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(arguments: &[&str], input: &str) -> (i32, String, String) {
    let mut child = tfscope(arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let done = child.wait_with_output().unwrap();
    (
        done.status.code().unwrap(),
        String::from_utf8(done.stdout).unwrap(),
        String::from_utf8(done.stderr).unwrap(),
    )
}

#[test]
fn piped_output_is_the_plain_summary() {
    let (status, out, err) = run(&[":sample"], "");
    assert_eq!((status, err.as_str()), (0, ""));
    assert!(
        out.contains("image  float [?,32,32,3]")
            && out.contains("scores  float [?,10]")
            && !out.contains('\x1b'),
        "{out}"
    );
}

#[test]
fn the_status_tells_findings_from_failures() {
    for (arguments, want) in [
        (&["check", ":sample"][..], 0),
        (&["op", "Relu"], 0),
        (&["check", ":broken"], 1),
        (&["find", ":sample", "no_such_node"], 1),
        (&["node", ":sample", "scroes"], 2),
        (&["summary", "Cargo.toml"], 2),
        (&["summary", "absent.pb"], 2),
        (&["sumary", ":sample"], 2),
        (&["cd", ":sample"], 2),
        (&[":sample", "summary"], 2),
        (&[":sample", "repl"], 2),
        (&["--json", "summary", ":sample"], 2),
        (&["--input-shape", "image=1,32,32,3", "summary", ":sample"], 2),
    ] {
        let (status, out, err) = run(arguments, "");
        assert_eq!(
            (status, out.is_empty(), err.lines().count()),
            (want, want == 2, usize::from(want == 2)),
            "{arguments:?}: {err}"
        );
    }
}

#[test]
fn findings_survive_a_closed_pipe() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let done = tfscope(&["check", ":broken"]).stdout(writer).output().unwrap();
    assert_eq!((done.status.code(), &done.stderr[..]), (Some(1), &b""[..]));
}

#[test]
fn scripts_come_from_arguments_and_from_a_pipe() {
    assert_eq!(run(&["repl", ":sample", "-c", "cd stem; pwd"], ""), (0, "/stem\n".into(), String::new()));
    let (status, out, err) = run(&["repl"], "open :sample\r\ncd haed\npwd");
    assert_eq!((status, out.lines().count()), (2, 1));
    assert_eq!(err, "error: no scope is named 'haed'; did you mean 'head'?\n  at stdin:2\n");
}

#[test]
fn supplied_ops_are_checked_like_any_other() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "op Addons>Mish\ninput x: T\noutput y: T\nattr T: {double}").unwrap();
    let out = run(&["check", ":broken", "--ops", file.path().to_str().unwrap()], "").1;
    assert!(
        !out.contains("unknown-op")
            && out.contains("Value for attr 'T' of float is not in the list of allowed values: double"),
        "{out}"
    );
}

#[test]
fn a_models_text_stays_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        r"node { name: '\033[2J\302\233\377' op: 'A\033]0;x\007' input: '\033c' device: '\r' }",
    )
    .unwrap();
    for command in ["summary", "ls", "find", "check", "compat"] {
        for format in ["--ascii", "--json"] {
            let out = run(&[command, file.path().to_str().unwrap(), format], "").1;
            assert!(
                out.len() > 20 && !out.contains(|c: char| c.is_control() && c != '\n'),
                "{command} {format}: {out:?}"
            );
        }
    }
}

#[test]
fn completions_and_the_manual_know_every_command() {
    let (completions, manual) = (run(&["completions", "bash"], "").1, run(&["man"], "").1);
    for entry in tfscope::command::entries()
        .filter(|entry| entry.availability != tfscope::command::Availability::Session)
    {
        assert!(completions.contains(&format!("tfscope,{})", entry.name)), "{}", entry.name);
        assert!(manual.contains(&format!(".SH \"TFSCOPE {}\"", entry.name.to_uppercase())), "{}", entry.name);
    }
}

#[test]
fn help_is_a_command_in_the_shell_too() {
    for (arguments, want) in
        [(&["help"][..], "Exit status"), (&["help", "check"], "--target"), (&["man"], ".B tfscope path")]
    {
        let (status, out, err) = run(arguments, "");
        assert!(status == 0 && out.contains(want), "{arguments:?}: {out}{err}");
    }
}

/// Runs a line of shell in an empty folder, with the program as `$0`. Gives the status, the errors and what is left.
fn in_shell(line: &str) -> (Option<i32>, String, usize) {
    let folder = tempfile::tempdir().unwrap();
    let done = Command::new("sh")
        .args(["-c", line, env!("CARGO_BIN_EXE_tfscope")])
        .current_dir(&folder)
        .output()
        .unwrap();
    (
        done.status.code(),
        String::from_utf8_lossy(&done.stderr).into(),
        folder.path().read_dir().unwrap().count(),
    )
}

#[test]
fn a_limit_on_file_size_is_an_error_and_leaves_nothing() {
    let (status, err, left) = in_shell(r#"ulimit -f 2; exec "$0" convert :sample -o m.pb"#);
    assert_eq!((status, left), (Some(2), 0), "{err}");
    assert!(err.starts_with("error: cannot write m.pb"), "{err}");
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_is_an_error() {
    let fill = "node { name: 'c' op: 'Const' attr { key: 'dtype' value { type: DT_FLOAT } }
        attr { key: 'value' value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 500000000 } } float_val: 1 } } } }
        node { name: 'y' op: 'Neg' input: 'c' attr { key: 'T' value { type: DT_FLOAT } } }";
    let (status, err, _) =
        in_shell(&format!(r#"echo "{fill}" >m; ulimit -v 1000000; exec "$0" eval m y --max-memory 99999"#));
    assert_eq!(status, Some(2), "{err}");
    assert!(err.contains("memory"), "{err}");
}

#[test]
fn the_current_folder_is_not_made_anew() {
    let model = "meta_graphs { graph_def { node { name: 'a' op: 'NoOp' } } }";
    let (status, err, _) = in_shell(&format!(
        r#"mkdir a b; echo "{model}" >a/saved_model.pbtxt; cd b; exec "$0" convert ../a -o ."#
    ));
    assert!(status == Some(2) && err.contains("holds the current folder"), "{err}");
}

/// `>>` copies the old file into a draft first, which takes long if that file is large.
#[test]
fn a_signal_during_a_write_leaves_no_draft() {
    for signal in ["-HUP", "-TERM", "-INT"] {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        std::fs::File::create(&log).unwrap().set_len(4 << 30).unwrap();
        let script = format!("summary >> '{}'", log.display());
        let mut child = tfscope(&["repl", ":sample", "-c", &script]).spawn().unwrap();
        let files = || folder.path().read_dir().unwrap().count();
        while files() == 1 {
            assert!(child.try_wait().unwrap().is_none(), "{signal}");
            std::thread::yield_now();
        }
        // Under `nohup`, a hang-up is rightly ignored, and the second signal ends it.
        let kill = format!("kill {signal} {0}; kill -TERM {0}", child.id());
        Command::new("sh").args(["-c", &kill]).output().unwrap();
        assert!(!child.wait().unwrap().success(), "{signal}");
        assert_eq!(files(), 1, "{signal}");
    }
}
