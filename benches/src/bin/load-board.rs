//! Boots on the database that the environment names, and prints what its board cost. The argument is the board's size.

use std::time::Instant;

use playkernel::prelude::*;
use playkernel_benches::BOARD;
use playkernel_data::Leaderboards;
use playkernel_data::prelude::*;

/// A figure from Linux's `/proc`.
fn mebibytes(name: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once(name).unwrap();
    rest.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
}

fn main() -> ServiceResult {
    let players: usize = std::env::args().nth(1).ok_or("give the number of players")?.parse()?;
    let began = Instant::now();
    let mut kernel =
        Kernel::builder().service(DataDriver::default()).service(Leaderboards::default().board(BOARD)).boot()?;
    let time = began.elapsed();
    assert_eq!(kernel.board(BOARD)?.len(), players);
    println!("it loads in {time:.1?}, into {:.0} MiB, with a peak of {:.0}", mebibytes("VmRSS:"), mebibytes("VmHWM:"));
    Ok(())
}
