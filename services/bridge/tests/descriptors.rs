//! A real process under `ulimit -n`: this program, started again as a server.

#[cfg(unix)]
fn main() -> playkernel::ServiceResult {
    use libtest_mimic::{Arguments, Trial};

    if std::env::var_os(unix::SERVER).is_some() {
        return unix::serve();
    }
    let trials = vec![
        Trial::test("the_defaults_boot_under_a_hard_limit_of_1024", unix::the_defaults_boot_under_1024),
        Trial::test("sockets_leave_the_last_descriptors_free", unix::sockets_leave_the_last_descriptors_free),
        Trial::test("silent_sockets_give_up_their_descriptors", unix::silent_sockets_give_up_their_descriptors),
        Trial::test("a_failed_accept_is_logged", unix::a_failed_accept_is_logged),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

#[cfg(not(unix))]
fn main() {}

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::{SocketAddr, TcpStream};
    use std::process::{Child, Command, Stdio};
    use std::time::{Duration, Instant};

    use libtest_mimic::Failed;
    use playkernel::prelude::*;
    use playkernel_bridge::{Bridge, BridgeSettings};
    use playkernel_inspector::Inspector;

    pub const SERVER: &str = "DESCRIPTOR_TEST_SERVER";
    const PATIENCE: Duration = Duration::from_secs(60);

    /// Prints its two addresses. After a line of input, it opens all the files that it can, and prints how many.
    pub fn serve() -> ServiceResult {
        let address = ([127, 0, 0, 1], 0).into();
        let settings = BridgeSettings { address, handshake_time: PATIENCE, ..BridgeSettings::default() };
        let builder = Kernel::builder().section(settings).service(Bridge::default().guests());
        let kernel = builder.service(Inspector::on_port(0)).boot()?;
        println!("{}", kernel.service().and_then(Bridge::address).ok_or("no bridge")?);
        println!("{}", kernel.service().and_then(Inspector::address).ok_or("no inspector")?);
        std::io::stdin().read_line(&mut String::new())?;
        let files: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        println!("{}", files.len());
        std::io::stdin().read_line(&mut String::new())?;
        Ok(())
    }

    fn start(soft: u32, hard: u32) -> Result<Child, Failed> {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("ulimit -Sn {soft} && ulimit -Hn {hard} && exec \"$0\"")]);
        shell.arg(std::env::current_exe()?).env(SERVER, "1");
        Ok(shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)
    }

    /// Opens `count` sockets, and checks that the last is closed at once.
    fn overfill(address: SocketAddr, count: usize) -> Result<Vec<TcpStream>, Failed> {
        let sockets = (0..count).map(|_| TcpStream::connect(address)).collect::<Result<Vec<_>, _>>()?;
        let mut last = &sockets[count - 1];
        last.set_read_timeout(Some(PATIENCE))?;
        assert_eq!(last.read(&mut [0])?, 0);
        Ok(sockets)
    }

    pub fn the_defaults_boot_under_1024() -> Result<(), Failed> {
        let output = start(256, 1024)?.wait_with_output()?;
        let log = String::from_utf8(output.stderr)?;
        assert!(output.status.success(), "{log}");
        assert!(log.contains("from 256 to 1024"), "{log}");
        assert!(log.contains("about 704 clients, and `max_connections` is 10000; raise `ulimit -n` to 10320"), "{log}");
        Ok(())
    }

    pub fn a_failed_accept_is_logged() -> Result<(), Failed> {
        let mut server = start(200, 200)?;
        server.stdin.as_mut().ok_or("no input")?.write_all(b"\n")?;
        let output = BufReader::new(server.stdout.take().ok_or("no output")?).lines();
        let output = output.take(3).collect::<Result<Vec<_>, _>>()?;
        let _player = TcpStream::connect(&output[0])?;
        let mut log = BufReader::new(server.stderr.take().ok_or("no log")?).lines().map_while(Result::ok);
        assert!(log.any(|line| line.contains("`failed_accepts`") && line.contains("ulimit -n")));
        assert!(server.wait()?.success());
        Ok(())
    }

    pub fn silent_sockets_give_up_their_descriptors() -> Result<(), Failed> {
        let mut server = start(200, 200)?;
        let mut output = BufReader::new(server.stdout.take().ok_or("no output")?).lines();
        let bridge = output.next().ok_or("no address")??.parse()?;
        let began = Instant::now();
        let _silent = overfill(bridge, 200)?;
        let is_answered = || -> std::io::Result<bool> {
            let mut socket = TcpStream::connect(bridge)?;
            socket.write_all(b"GET / HTTP/1.1\r\n\r\n")?;
            Ok(socket.read(&mut [0])? > 0)
        };
        while !is_answered().unwrap_or(false) {
            std::thread::sleep(Duration::from_millis(100));
        }
        assert!(began.elapsed() < PATIENCE, "they were not evicted, but ran out of time");
        assert!(server.wait()?.success());
        Ok(())
    }

    pub fn sockets_leave_the_last_descriptors_free() -> Result<(), Failed> {
        let mut server = start(200, 200)?;
        let mut output = BufReader::new(server.stdout.take().ok_or("no output")?).lines();
        let bridge = output.next().ok_or("no address")??.parse()?;
        let inspector = output.next().ok_or("no address")??.parse()?;

        let _players = overfill(bridge, 200)?;
        let mut scrape = TcpStream::connect(inspector)?;
        let mut metrics = String::new();
        scrape.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
        scrape.read_to_string(&mut metrics)?;
        let series = "playkernel_turned_away_total{limit=\"open_files\"} ";
        let refused: u32 = metrics.lines().find_map(|line| line.strip_prefix(series)).ok_or("no series")?.parse()?;
        assert!((50..100).contains(&refused), "{refused}");

        let _viewers = overfill(inspector, 40)?;
        drop(server.stdin.take());
        let free: u32 = output.next().ok_or("no count")??.parse()?;
        assert!(free >= 20, "{free}");
        let log = String::from_utf8(server.wait_with_output()?.stderr)?;
        assert_eq!(log.matches("the limit `open_files`").count(), 1, "{log}");
        Ok(())
    }
}
