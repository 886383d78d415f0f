//! Times commands on graphs of awkward shapes, from opening the file to the last line of text: through
//! the library, as a process of their own, and as a process that gives them to the REPL.
//!
//! The library's time is also given as a ratio to prost decoding the same file in the same run, and to
//! the command's own time on a graph a tenth of the size. Arguments select graphs by name.

mod graphs;

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use prost::Message;
use tfscope::command::{Invocation, Workspace};
use tfscope::proto::GraphDef;
use tfscope::report::{Look, write_report};

type Outcome<T> = Result<T, Box<dyn Error>>;

const COMMANDS: [&str; 17] = [
    "summary",
    "check",
    "compat",
    "ls",
    "find last",
    "node last",
    "inputs -r last",
    "path first last",
    "functions",
    "tensors",
    "draw last",
    "export --dot",
    "eval last --random",
    "rename --prefix p/",
    "strip --defaults",
    "extract --outputs last",
    "diff FILE",
];

fn seconds(work: impl Fn() -> Outcome<()>) -> Outcome<f64> {
    let once = || {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64())
    };
    Ok(once()?.min(once()?))
}

fn words(command: &str, file: &Path) -> Vec<String> {
    command.split(' ').map(|word| word.replace("FILE", &file.to_string_lossy())).collect()
}

fn in_library(command: &str, file: &Path) -> Outcome<()> {
    let mut workspace = Workspace::default();
    workspace.is_session = true;
    workspace.open(file)?;
    let report = Invocation::parse(&words(command, file))?.run(&mut workspace)?;
    Ok(write_report(&mut std::io::sink(), &*report, false, false, Look::default())?)
}

fn as_process(name: &str, file: &Path, arguments: &[String]) -> Outcome<()> {
    let mut process = Command::new(env!("CARGO_BIN_EXE_tfscope"));
    let ended = process.arg(name).arg(file).args(arguments).stdout(Stdio::null()).output()?;
    match ended.status.code() {
        Some(0 | 1) => Ok(()),
        _ => Err(String::from_utf8_lossy(&ended.stderr).into()),
    }
}

fn in_shell(command: &str, file: &Path) -> Outcome<()> {
    let mut words = words(command, file);
    if ["rename", "strip", "extract"].contains(&words[0].as_str()) {
        words.extend(["--force".into(), "-o".into(), file.with_extension("out.pb").display().to_string()]);
    }
    as_process(&words[0], file, &words[1..])
}

fn in_repl(command: &str, file: &Path) -> Outcome<()> {
    as_process(
        "repl",
        file,
        &["-c".into(), shlex::try_join(words(command, file).iter().map(String::as_str))?],
    )
}

fn main() -> Outcome<()> {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, make) in graphs::GRAPHS
        .into_iter()
        .filter(|graph| wanted.is_empty() || wanted.iter().any(|name| name == graph.0))
    {
        let [small, large] = [format!("{name}-tenth.pb"), format!("{name}.pb")]
            .map(|file| Path::new(env!("CARGO_TARGET_TMPDIR")).join(file));
        std::fs::write(&small, make(10))?;
        std::fs::write(&large, make(100))?;
        let decoding = seconds(|| Ok(GraphDef::decode(&std::fs::read(&large)?[..]).map(drop)?))?;
        println!("\n{name}: prost decodes it in {:.0} ms", decoding * 1e3);
        println!("{:26}  library ms    shell ms     REPL ms  x decoding   x a tenth", "");
        for command in COMMANDS {
            let measure = || -> Outcome<String> {
                let time = seconds(|| in_library(command, &large))?;
                let shell = seconds(|| in_shell(command, &large))?;
                let repl = seconds(|| in_repl(command, &large))?;
                let growth = time / seconds(|| in_library(command, &small))?;
                let times = [time, shell, repl].map(|time| format!("{:12.0}", time * 1e3)).concat();
                Ok(format!("{times}{:12.2}{growth:12.1}", time / decoding))
            };
            let refusal =
                |error: Box<dyn Error>| format!("refused: {:.70}", error.to_string().replace('\n', " "));
            println!("{command:26}{}", measure().unwrap_or_else(refusal));
        }
    }
    Ok(())
}
