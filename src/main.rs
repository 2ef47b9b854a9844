//! The `xrun` command.

fn main() -> std::process::ExitCode {
    xrun::main()
}
