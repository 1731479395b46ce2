//! `cargo bench-all [GROUP [ROW]]`: our own figures.

fn main() -> std::process::ExitCode {
    playkernel_benches::report(playkernel_benches::Mode::Alone)
}
