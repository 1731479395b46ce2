//! Two kernels, each under `run` on a thread of its own.

use std::sync::mpsc::{Sender, channel};
use std::time::Instant;

use playkernel::Handle;
use playkernel::prelude::*;
use playkernel_cluster::Cluster;

use super::{Moved, Order, Pair, settings};

struct Game {
    finished: Sender<Vec<Instant>>,
    times: Vec<Instant>,
    expected: Option<u64>,
}

impl Game {
    fn hear(&mut self, io: &mut Io, moved: &Moved) {
        if io.origin().is_none() {
            return;
        }
        let left = moved.left;
        let is_returned = !self.times.is_empty();
        assert!(self.expected.is_none_or(|expected| expected == left), "a fact was lost or repeated");
        self.expected = left.checked_sub(1);
        if moved.echo {
            io.out.post_remote(Moved { left, echo: false, note: moved.note.clone() });
        } else if is_returned || left == 0 {
            self.times.push(Instant::now());
            match self.expected {
                Some(left) => io.out.post_remote(Moved { left, echo: true, note: moved.note.clone() }),
                None => self.finished.send(std::mem::take(&mut self.times)).unwrap(),
            }
        }
    }
}

impl Service for Game {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::hear);
        Ok(())
    }
}

struct Server(Handle);

impl Server {
    fn start(port: u16, finished: Sender<Vec<Instant>>) -> Self {
        let (booted, handle) = channel();
        std::thread::spawn(move || {
            let builder = Kernel::builder().section(settings(port));
            let game = Game { finished, times: Vec::new(), expected: None };
            let mut kernel = builder.service(Cluster::default().share::<Moved>()).service(game).boot().unwrap();
            booted.send(kernel.handle()).unwrap();
            allocation_counter::opt_out(|| kernel.run().unwrap());
        });
        Self(handle.recv().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.request_shutdown();
    }
}

pub fn pair(port: u16) -> Pair {
    let (finishing, finished) = channel();
    let servers = [(); 2].map(|()| Server::start(port, finishing.clone()));
    let obey = |cx: &mut Cx<Game>, order| match order {
        Order::Burst(count, note) => {
            let mut moved = Moved { left: 0, echo: false, note: "x".repeat(note) };
            for left in (0..count).rev() {
                moved.left = left;
                cx.publish_remote(&moved);
            }
        }
        Order::Rally(left) => {
            cx.times.push(Instant::now());
            cx.publish_remote(&Moved { left, echo: true, note: "x".repeat(8) });
        }
    };
    Pair { order: Box::new(move |order| servers[0].0.with(move |cx| obey(cx, order)).unwrap()), finished }
}
