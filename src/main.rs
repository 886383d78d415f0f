//! The `tfscope` program.

/// Decoding attrs makes many small allocations, and indexing touches many fresh pages. Both are
/// markedly cheaper with this than with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tfscope::cli::run(std::env::args_os().collect())
}
