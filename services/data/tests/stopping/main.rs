//! A real server process, stopped by real signals.

#[cfg(unix)]
mod folders;
#[cfg(all(unix, feature = "test-postgres"))]
mod outage;
#[cfg(unix)]
mod unix;

#[macro_export]
#[doc(hidden)]
macro_rules! trials {
    ($($name:ident),* $(,)?) => {
        vec![$(libtest_mimic::Trial::test(stringify!($name), || Ok($name()?))),*]
    };
}

#[cfg(unix)]
fn main() -> playkernel::ServiceResult {
    unix::main()
}

#[cfg(not(unix))]
fn main() {}
