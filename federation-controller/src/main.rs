fn main() -> std::process::ExitCode {
    federation_controller::cli::main()
}
