//! A real server process, stopped by real signals.

#[cfg(unix)]
mod unix;

#[cfg(unix)]
fn main() -> playkernel::ServiceResult {
    unix::main()
}

#[cfg(not(unix))]
fn main() {}
