fn main() -> std::process::ExitCode {
    tagwright::run_cli()
}
