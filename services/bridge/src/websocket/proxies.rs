//! Finds a client's real address behind the proxies that the settings trust.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use playkernel_http::http::HeaderMap;

#[derive(Debug, thiserror::Error)]
#[error("`trusted_proxies` holds {0:?}; write an address or a range, such as \"10.0.0.0/8\"")]
pub(super) struct BadProxy(String);

pub(super) struct Proxies(Vec<IpNet>);

impl Proxies {
    pub(super) fn parse(entries: &[String]) -> Result<Self, BadProxy> {
        let mut ranges = Vec::new();
        for entry in entries {
            let range = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from));
            ranges.push(range.map_err(|_| BadProxy(entry.clone()))?);
        }
        Ok(Self(ranges))
    }

    pub(super) fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|range| range.contains(&address))
    }

    /// Each proxy appends the address that it saw, and a client can write anything to the left of that. So this is the
    /// last address that is not a trusted proxy's.
    pub(super) fn client_address(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lines = headers.get_all("x-forwarded-for").iter().rev();
        // As bytes, or a client could make the whole line unreadable.
        let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
        let mut address = peer;
        while self.contains(address)
            && let Some(hop) = hops.next().and_then(parse_hop)
        {
            address = hop.to_canonical();
        }
        address
    }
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
}
