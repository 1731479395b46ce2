//! Real signals and pipes, on a real process: this program, started again as a server.

#[cfg(unix)]
mod process;
#[cfg(unix)]
mod server;
#[cfg(unix)]
mod trials;

#[cfg(unix)]
fn main() -> playkernel::ServiceResult {
    match std::env::var(server::ROLE) {
        Ok(role) => server::serve(&role),
        Err(_) => libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials::all()?).exit(),
    }
}

#[cfg(not(unix))]
fn main() {}
