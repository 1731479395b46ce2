//! Finds a client's real address behind the proxies that the settings trust.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use playkernel_http::http::HeaderMap;

use super::addresses::is_local;

#[derive(Debug, thiserror::Error)]
pub(super) enum BadProxy {
    #[error("`trusted_proxies` holds {0:?}; write an address or a range, such as \"10.0.0.0/8\"")]
    Malformed(String),
    #[error("`trusted_proxies` holds {0:?}, which would let any client choose its address; list only your proxies")]
    Everyone(String),
}

pub(super) struct Proxies(Vec<IpNet>);

impl Proxies {
    pub(super) fn parse(entries: &[String]) -> Result<Self, BadProxy> {
        let mut ranges = Vec::new();
        for entry in entries {
            let range = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from));
            let range: IpNet = range.map_err(|_| BadProxy::Malformed(entry.clone()))?;
            if range.prefix_len() == 0 {
                return Err(BadProxy::Everyone(entry.clone()));
            }
            ranges.push(range);
        }
        Ok(Self(ranges))
    }

    pub(super) fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|range| range.contains(&address))
    }

    /// Whether a socket from here may carry many clients' requests.
    pub(super) fn may_be_proxy(&self, address: IpAddr) -> bool {
        self.contains(address) || is_local(address)
    }

    /// The address that the game is told. Only a listed proxy is believed.
    pub(super) fn client_address(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        follow_hops(peer, headers, |address| self.contains(address))
    }

    /// The address whose limit a request counts against. A local peer has no limit to escape, so it is believed too.
    pub(super) fn limited_address(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        follow_hops(peer, headers, |address| self.may_be_proxy(address))
    }
}

/// Each proxy appends the address that it saw, and a client can write anything to the left of that. So this is the last
/// address that is not a proxy's.
fn follow_hops(peer: IpAddr, headers: &HeaderMap, is_proxy: impl Fn(IpAddr) -> bool) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    // As bytes, or a client could make the whole line unreadable.
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
    let mut address = peer;
    while is_proxy(address)
        && let Some(hop) = hops.next().and_then(parse_hop)
    {
        address = hop.to_canonical();
    }
    address
}

/// Some proxies add the port.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().ok().or_else(|| Some(hop.parse::<SocketAddr>().ok()?.ip()))
}

#[cfg(test)]
mod tests {
    use playkernel_http::http::HeaderValue;

    use super::*;

    #[test]
    fn the_client_is_the_last_address_that_is_not_a_trusted_proxy() {
        let proxies = Proxies::parse(&["100.64.0.0/10".into(), "fd00::1".into()]).unwrap();
        let cases: [(&str, &[&str], &str); 8] = [
            ("192.0.2.9", &["192.0.2.1"], "192.0.2.9"),
            ("100.64.0.1", &[], "100.64.0.1"),
            ("100.64.0.1", &["192.0.2.7, 192.0.2.1"], "192.0.2.1"),
            ("100.64.0.1", &["192.0.2.7", "192.0.2.1,100.127.0.2"], "192.0.2.1"),
            ("100.64.0.1", &["épée, 192.0.2.1:4711"], "192.0.2.1"),
            ("100.64.0.1", &["192.0.2.7, unknown"], "100.64.0.1"),
            ("fd00::1", &["[2001:db8::1]:4711"], "2001:db8::1"),
            ("fd00::1", &["::ffff:192.0.2.1"], "192.0.2.1"),
        ];
        for (peer, lines, client) in cases {
            let mut headers = HeaderMap::new();
            for line in lines {
                headers.append("x-forwarded-for", HeaderValue::from_bytes(line.as_bytes()).unwrap());
            }
            assert_eq!(proxies.client_address(peer.parse().unwrap(), &headers).to_string(), client, "{lines:?}");
        }
    }

    #[test]
    fn no_header_frees_a_public_address_from_its_limit() {
        let proxies = Proxies::parse(&[]).unwrap();
        for (peer, line, limited) in [
            ("192.0.2.9", "10.0.0.1", "192.0.2.9"),
            ("192.0.2.9", "192.0.2.1", "192.0.2.9"),
            ("10.0.0.1", "127.0.0.1, 192.0.2.9", "192.0.2.9"),
            ("10.0.0.1", "192.0.2.1, 192.0.2.9, 10.0.0.2", "192.0.2.9"),
        ] {
            let mut headers = HeaderMap::new();
            headers.append("x-forwarded-for", HeaderValue::from_static(line));
            assert_eq!(proxies.limited_address(peer.parse().unwrap(), &headers).to_string(), limited, "{line}");
        }
        for everyone in ["0.0.0.0/0", "::/0"] {
            assert!(matches!(Proxies::parse(&[everyone.into()]), Err(BadProxy::Everyone(_))));
        }
    }
}
