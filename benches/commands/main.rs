//! Times commands, from opening the file to the last line of text, on graphs of awkward shapes.
//!
//! Each time is also given as a ratio to prost decoding the same file in the same run, and to the
//! command's own time on a graph a tenth of the size. Arguments select graphs by name.

mod graphs;

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use prost::Message;
use tfscope::command::{Invocation, Workspace};
use tfscope::proto::GraphDef;
use tfscope::report::{Look, write_report};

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

fn seconds(work: impl Fn() -> Result<(), Box<dyn Error>>) -> Result<f64, Box<dyn Error>> {
    let once = || {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64())
    };
    Ok(once()?.min(once()?))
}

fn run(command: &str, file: &Path) -> Result<(), Box<dyn Error>> {
    let words: Vec<String> =
        command.split(' ').map(|word| word.replace("FILE", &file.to_string_lossy())).collect();
    let mut workspace = Workspace::default();
    workspace.is_session = true;
    workspace.open(file)?;
    let report = Invocation::parse(&words)?.run(&mut workspace)?;
    Ok(write_report(&mut std::io::sink(), &*report, false, false, Look::default())?)
}

fn main() -> Result<(), Box<dyn Error>> {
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
        println!(
            "\n{name}: prost decodes it in {:.0} ms\n{:26}{:>8}{:>12}{:>12}",
            decoding * 1e3,
            "",
            "ms",
            "x decoding",
            "x a tenth"
        );
        for command in COMMANDS {
            match seconds(|| run(command, &large))
                .and_then(|time| Ok((time, seconds(|| run(command, &small))?)))
            {
                Ok((time, tenth)) => {
                    println!("{command:26}{:8.0}{:12.2}{:12.1}", time * 1e3, time / decoding, time / tenth)
                }
                Err(error) => println!(
                    "{command:26}refused: {:.70}",
                    error.to_string().lines().next().unwrap_or_default()
                ),
            }
        }
    }
    Ok(())
}
