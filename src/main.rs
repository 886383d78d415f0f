//! The `tfscope` program.

fn main() -> std::process::ExitCode {
    tfscope::cli::run(std::env::args_os().collect())
}
