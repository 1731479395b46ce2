//! `cargo bench-peers [GROUP [ROW]]`: our figures beside the peers' and the targets.

fn main() -> std::process::ExitCode {
    playkernel_benches::report(playkernel_benches::Mode::WithPeers)
}
