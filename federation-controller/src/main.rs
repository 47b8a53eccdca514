fn main() -> std::process::ExitCode {
    federation_controller::main()
}
