//! The variables that Kubernetes gives every pod for each Service of its namespace.
//!
//! A Service called `playkernel-bridge` sets `PLAYKERNEL_BRIDGE_PORT` and others, which look like overrides.

use std::ffi::OsStr;

const PROTOCOLS: [&str; 3] = ["TCP", "UDP", "SCTP"];

/// Whether a variable has one of the shapes that Kubernetes makes.
pub(super) fn is_service_variable(name: &str, value: &OsStr) -> bool {
    let words: Vec<_> = name.split('_').collect();
    let is_number = |text: &str| text.parse::<u16>().is_ok();
    match words[..] {
        [.., "SERVICE", "HOST"] => true,
        [.., "PORT", port, protocol] | [.., "PORT", port, protocol, "PROTO" | "PORT" | "ADDR"]
            if is_number(port) && PROTOCOLS.contains(&protocol) =>
        {
            true
        }
        // A port's name may follow.
        _ if words.windows(2).any(|pair| pair == ["SERVICE", "PORT"]) && value.to_str().is_some_and(is_number) => true,
        _ => service_of_port(name, value).is_some(),
    }
}

/// The Service's name, if this is its `<NAME>_PORT=tcp://10.0.0.1:80`. A person would have written a bare number.
pub(super) fn service_of_port<'a>(name: &'a str, value: &OsStr) -> Option<&'a str> {
    let (scheme, _) = value.to_str()?.split_once("://")?;
    if !PROTOCOLS.iter().any(|protocol| protocol.eq_ignore_ascii_case(scheme)) {
        return None;
    }
    name.strip_suffix("_PORT")
}
