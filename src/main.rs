fn main() -> std::process::ExitCode {
    resptap::cli::main()
}
