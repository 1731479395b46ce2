//! A relay to a port on loopback, to cut one client off from a server, or to put a slow link between them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// How many reads may be on their way in one direction.
const WINDOW: usize = 256;

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Up,
    Refusing,
    Silent,
    /// Up until each of these texts has gone by in turn. The last goes through, but its answer does not.
    LosingAnswerTo(&'static [&'static str]),
}

#[derive(Default)]
struct State {
    mode: Mode,
    /// In each direction.
    delay: Duration,
    bytes_per_second: Option<u32>,
    sockets: Vec<TcpStream>,
    refusals: usize,
}

/// A TCP relay whose network a test can break and mend.
pub struct Proxy {
    /// Where clients connect, on loopback.
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    /// Starts relaying to a server on loopback.
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut locked = state.lock().unwrap();
                if locked.mode == Mode::Refusing {
                    locked.refusals += 1;
                    continue;
                }
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
                relay(&client, &server, &state);
                relay(&server, &client, &state);
                locked.sockets.extend([client, server]);
            }
        });
        proxy
    }

    /// Closes every connection, and refuses new ones.
    pub fn cut(&self) {
        self.close_all_and_set(Mode::Refusing);
    }

    /// How many connections it has refused.
    pub fn refusals(&self) -> usize {
        self.state.lock().unwrap().refusals
    }

    /// Swallows everything, as a broken network does.
    pub fn silence(&self) {
        self.set(Mode::Silent);
    }

    /// Waits for each of `texts` in turn. The request that holds the last goes through, and its answer does not.
    pub fn lose_answer_to(&self, texts: &'static [&'static str]) {
        self.set(Mode::LosingAnswerTo(texts));
    }

    /// Works again. The old connections have lost bytes, so they are closed.
    pub fn restore(&self) {
        self.close_all_and_set(Mode::Up);
    }

    /// Makes a round trip take this much longer.
    pub fn delay(&self, round_trip: Duration) {
        self.state.lock().unwrap().delay = round_trip / 2;
    }

    /// Limits each connection's speed in each direction, or with `None` lifts the limit.
    pub fn throttle(&self, bytes_per_second: Option<u32>) {
        self.state.lock().unwrap().bytes_per_second = bytes_per_second;
    }

    fn set(&self, mode: Mode) {
        self.state.lock().unwrap().mode = mode;
    }

    /// Under one lock, or a connection could carry on for a moment after a gap, which TCP never does.
    fn close_all_and_set(&self, mode: Mode) {
        let mut state = self.state.lock().unwrap();
        state.mode = mode;
        for socket in state.sockets.drain(..) {
            _ = socket.shutdown(Shutdown::Both);
        }
    }
}

/// Bytes, and when they arrive.
type InFlight = (Vec<u8>, Instant);

fn relay(from: &TcpStream, to: &TcpStream, state: &Arc<Mutex<State>>) {
    let (sender, receiver) = mpsc::sync_channel(WINDOW);
    let from = from.try_clone().unwrap();
    let reader_state = state.clone();
    thread::spawn(move || read(from, &sender, &reader_state));
    let to = to.try_clone().unwrap();
    let writer_state = state.clone();
    thread::spawn(move || write(&receiver, to, &writer_state));
}

fn read(mut from: TcpStream, sender: &SyncSender<InFlight>, state: &Mutex<State>) {
    let mut buffer = vec![0; 1 << 16];
    let mut busy_until = Instant::now();
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let bytes = &buffer[..count];
        let mut state = state.lock().unwrap();
        match state.mode {
            Mode::Refusing | Mode::Silent => continue,
            Mode::LosingAnswerTo([text, rest @ ..]) if bytes.windows(text.len()).any(|it| it == text.as_bytes()) => {
                state.mode = if rest.is_empty() { Mode::Silent } else { Mode::LosingAnswerTo(rest) };
            }
            Mode::Up | Mode::LosingAnswerTo(_) => {}
        }
        busy_until = busy_until.max(Instant::now());
        if let Some(rate) = state.bytes_per_second {
            busy_until += Duration::from_secs(count as u64) / rate;
        }
        let arrival = busy_until + state.delay;
        drop(state);
        if sender.send((bytes.to_vec(), arrival)).is_err() {
            return;
        }
    }
}

fn write(receiver: &Receiver<InFlight>, mut to: TcpStream, state: &Mutex<State>) {
    _ = to.set_nodelay(true);
    for (bytes, arrival) in receiver {
        thread::sleep(arrival.saturating_duration_since(Instant::now()));
        if to.write_all(&bytes).is_err() {
            break;
        }
    }
    if state.lock().unwrap().mode != Mode::Silent {
        _ = to.shutdown(Shutdown::Both);
    }
}
