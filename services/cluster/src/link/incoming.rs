//! What waits for the kernel's thread.

use std::collections::VecDeque;

use super::{Link, lock};
use crate::packet::Packet;

/// How much is heard in one turn, so that a flood cannot hold up a tick.
const BYTES_PER_TURN: usize = 1 << 20;

pub(crate) enum News {
    Packet(Packet),
    /// No server took the question with this id.
    Unheard(u64),
    Up,
    Down(String),
    Trouble(String),
}

impl News {
    fn weight(&self) -> usize {
        if let Self::Packet(packet) = self { packet.weight() } else { 256 }
    }
}

#[derive(Default)]
pub(super) struct Incoming {
    queue: VecDeque<News>,
    bytes: usize,
    /// Whether a call is on its way to the kernel.
    is_called: bool,
}

impl Link {
    /// Returns false if any was dropped.
    pub(super) fn bring(&self, packets: impl IntoIterator<Item = Packet>) -> bool {
        let (mut incoming, mut all_fit) = (lock(&self.incoming), true);
        for packet in packets {
            if incoming.bytes + packet.weight() <= self.max_bytes {
                incoming.bytes += packet.weight();
                incoming.queue.push_back(News::Packet(packet));
            } else {
                self.metrics.missed.add(packet.kind.facts());
                self.metrics.incoming_full.hit();
                all_fit = false;
            }
        }
        self.call(&mut incoming);
        all_fit
    }

    pub(super) fn tell(&self, news: News) {
        let mut incoming = lock(&self.incoming);
        if incoming.bytes < self.max_bytes || matches!(news, News::Up | News::Down(_)) {
            incoming.bytes += news.weight();
            incoming.queue.push_back(news);
            self.call(&mut incoming);
        } else {
            self.metrics.incoming_full.hit();
        }
    }

    /// One turn's worth. Another call follows if more is left.
    pub(crate) fn take_news(&self) -> Vec<News> {
        let (incoming, mut taken) = (&mut *lock(&self.incoming), 0);
        let news = std::iter::from_fn(|| {
            incoming.queue.pop_front_if(|_| taken < BYTES_PER_TURN).inspect(|news| taken += news.weight())
        });
        let news = news.collect();
        (incoming.bytes, incoming.is_called) = (incoming.bytes - taken, false);
        self.call(incoming);
        news
    }

    /// For when the kernel's inbox was full the last time.
    pub(crate) fn call_again(&self) {
        self.call(&mut lock(&self.incoming));
    }

    fn call(&self, incoming: &mut Incoming) {
        if !incoming.is_called && !incoming.queue.is_empty() {
            incoming.is_called = self.kernel.with(crate::cluster::hear_news).is_ok();
        }
    }
}
