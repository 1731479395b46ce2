//! The rules of the kernel, each as a claim, through the API that users call.

mod bus;
mod faults;
mod handle;
mod hooks;
mod jobs;
mod lifecycle;
mod milestones;
mod model;
mod monitor;
mod remote;
mod rollback;
mod runaway;
mod scopes;
mod sessions;
mod settings;
mod settings_merge;
mod sig;
mod signal;
mod support;
mod tasks;
mod test_kernel;
mod ticks;
mod timer_model;
mod timers;
mod wiring;
