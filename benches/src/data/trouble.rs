//! Profiles when things go wrong: a crash, a far database, a slow link and a crowd that waits.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use playkernel_data::DataSettings;
use playkernel_data::admin::Admin;
use playkernel_testkit::Proxy;

use super::milliseconds;
use super::server::{Bag, Database, Server};
use crate::{Figure, timed};

const ROUND_TRIP: Duration = Duration::from_millis(50);

/// Leaves what `kill -9` would: a live lease, and a lock file that nobody holds.
pub fn restart(database: &Database) -> Figure {
    std::mem::forget(Server::with_players(database, 1000));
    for lock in database.settings.unsaved_folder.read_dir().unwrap() {
        let path = lock.unwrap().path();
        std::fs::remove_file(&path).unwrap();
        let number = std::fs::File::create(&path).unwrap().metadata().unwrap().ino();
        std::fs::write(&path, number.to_string()).unwrap();
    }
    let began = Instant::now();
    let mut server = Server::with_players(database, 0);
    server.join(0..1000);
    let took = milliseconds(began.elapsed());
    assert_eq!(server.bag(999).changes, 1);
    Figure { measured: format!("{took:.0} ms from the boot until 1,000 are back"), met: took <= 2000.0 }
}

/// A server with no players, which reaches the database through the proxy.
fn behind_proxy(database: &Database) -> (Server, Proxy) {
    let url = database.settings.url.reveal().unwrap();
    let port = database.port();
    let proxy = Proxy::to(port);
    let url = url.replace(&format!(":{port}/"), &format!(":{}/", proxy.port));
    (Server::boot(DataSettings { url: url.as_str().into(), ..database.settings.clone() }), proxy)
}

/// Changes the server's first player again as soon as the last change is stored, and gives the longest wait.
fn longest_unstored(database: &Database, server: &mut Server, mut goes_on: impl FnMut(&mut Server) -> bool) -> f64 {
    let admin = Admin::open(&database.settings).unwrap();
    let stored = || admin.read("p0").unwrap().unwrap().part::<Bag>().unwrap().unwrap_or_default().changes;
    let mut longest = Duration::ZERO;
    let mut is_over = false;
    while !is_over {
        server.change(0);
        let wait = timed(|| {
            while stored() < server.bag(0).changes {
                server.wait_and_tick();
                is_over |= !goes_on(server);
            }
        });
        longest = longest.max(wait);
    }
    milliseconds(longest)
}

pub fn far_database() -> Figure {
    let database = Database::postgres();
    let (mut server, proxy) = behind_proxy(&database);
    proxy.delay(ROUND_TRIP);
    server.join([0]);
    let began = Instant::now();
    let mut joined = 0;
    let longest = longest_unstored(&database, &mut server, |server| {
        if began.elapsed() > Duration::from_secs(joined) / 3 {
            joined += 1;
            server.kernel.start_session(format!("p{joined}")).unwrap();
        }
        joined < 45
    });
    Figure { measured: format!("stored within {longest:.0} ms"), met: longest < 1000.0 }
}

pub fn slow_link() -> Figure {
    let database = Database::postgres();
    let mut writer = Server::with_players(&database, 31);
    for player in 1..=30 {
        writer.bag(player).grow_to(1 << 20);
    }
    drop(writer);
    let (mut server, proxy) = behind_proxy(&database);
    proxy.throttle(Some(2_000_000));
    server.join([0]);
    let began = Instant::now();
    let large = Vec::from_iter((1..=30).map(|player| server.kernel.start_session(format!("p{player}")).unwrap()));
    let longest = longest_unstored(&database, &mut server, |server| {
        large.iter().any(|&session| !server.kernel.sessions().is_ready(session))
    });
    let measured = format!("all in after {:.0?}; another's changes stored within {longest:.0} ms", began.elapsed());
    Figure { measured, met: longest < 2000.0 }
}

pub fn waiting_crowd() -> Figure {
    let database = Database::postgres();
    // From here on it is not ticked, so its players wait out its lease.
    std::mem::forget(Server::with_players(&database, 3000));
    let (mut server, proxy) = behind_proxy(&database);
    proxy.delay(ROUND_TRIP);
    for player in 0..3000 {
        server.kernel.start_session(format!("p{player}")).unwrap();
    }
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(2) {
        server.wait_and_tick();
    }
    let took = milliseconds(timed(|| server.join(9000..9020)));
    Figure { measured: format!("20 others are in after {took:.0} ms"), met: took <= 500.0 }
}
