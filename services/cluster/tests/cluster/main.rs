//! Kernels on one thread, joined by a real `nats-server`.

mod asking;
mod connecting;
mod draining;
mod inputs;
mod operating;
mod outages;
mod replay;
mod sharing;
mod support;
mod taps;
