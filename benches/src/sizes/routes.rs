//! An HTTP route, called over one real connection at a time.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::mpsc::channel;

use playkernel::prelude::*;
use playkernel_bridge::BridgeSettings;
use playkernel_bridge::http::{Callers, Response};
use playkernel_bridge::prelude::*;

use super::{Timed, sweeps};
use crate::{Trial, timed};

const CALLS: usize = 200;

struct Webhook;
impl Service for Webhook {
    fn needs(needs: &mut Needs) {
        needs.service::<Bridge>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_request("POST /hook", Callers::anyone(), |_, _, request| {
            ensure!(!request.json::<String>()?.is_empty());
            Ok(Response::empty())
        })?;
        Ok(())
    }
}

fn call(bytes: usize) -> Timed {
    let (booted, has_booted) = channel();
    let server = std::thread::spawn(move || {
        let settings = BridgeSettings { address: ([127, 0, 0, 1], 0).into(), ..Default::default() };
        let builder = Kernel::builder().section(settings).service(Bridge::default().guests());
        let mut kernel = builder.service(Webhook).boot().unwrap();
        booted.send((kernel.service().and_then(Bridge::address).unwrap(), kernel.handle())).unwrap();
        allocation_counter::opt_out(|| kernel.run().unwrap());
    });
    let (address, handle) = has_booted.recv().unwrap();
    let body = format!("{:?}", "x".repeat(bytes - 2));
    let request = format!("POST /hook HTTP/1.1\r\nHost: {address}\r\nContent-Length: {bytes}\r\n\r\n{body}");
    let socket = TcpStream::connect(address).unwrap();
    let mut lines = BufReader::new(&socket).lines().map(Result::unwrap);
    let time = timed(|| {
        for _ in 0..CALLS {
            (&socket).write_all(request.as_bytes()).unwrap();
            let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            assert!(head[0].contains("204"), "{head:?}");
        }
    });
    handle.request_shutdown();
    server.join().unwrap();
    (time, CALLS)
}

pub fn trials() -> Vec<Trial> {
    sweeps! {
        "HTTP: a call with a body of so many bytes" [100, 5_000, 50_000] call;
    }
}
