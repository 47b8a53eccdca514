//! The same program, under the name by which `kubectl federation` finds it.

fn main() -> std::process::ExitCode {
    federation_controller::main()
}
