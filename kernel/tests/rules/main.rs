//! The rules of the kernel, each as a claim, through the API that users call.

mod bus;
mod faults;
mod hooks;
mod lifecycle;
mod milestones;
mod model;
mod remote;
mod runaway;
mod scopes;
mod sessions;
mod sig;
mod signal;
mod support;
mod test_kernel;
mod wiring;
