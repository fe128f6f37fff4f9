// A large audit spent a third of its CPU time in glibc's allocator, so the CLI uses mimalloc.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tagwright::run_cli()
}
