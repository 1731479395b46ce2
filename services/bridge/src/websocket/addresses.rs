//! How many connections each remote address has, so that one machine cannot take them all.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex};

use super::lock::lock;

/// How many sockets past its limit an address may have, so that they can resume a session, or be told `full`.
const SPARE: u32 = 32;

#[derive(Clone, Default)]
pub(super) struct AddressCounts(Arc<Mutex<HashMap<IpAddr, u32>>>);

/// Counts against its address until it is dropped.
pub(super) struct AddressPermit {
    counts: AddressCounts,
    subscriber: Option<IpAddr>,
    /// Whether it is one of the spare ones.
    pub(super) is_over_limit: bool,
}

/// Whether this is the machine itself or its own network, where a proxy may speak for many.
pub(super) fn is_local(address: IpAddr) -> bool {
    subscriber(address).is_none()
}

/// `None` for a local address.
fn subscriber(address: IpAddr) -> Option<IpAddr> {
    match address.to_canonical() {
        IpAddr::V4(address) if address.is_loopback() || address.is_private() => None,
        IpAddr::V4(address) => Some(address.into()),
        IpAddr::V6(address) if address.is_loopback() || address.is_unique_local() => None,
        // One subscriber has a whole /64.
        IpAddr::V6(address) => Some(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()),
    }
}

impl AddressCounts {
    /// Gives `None` once the address has used up its spare sockets too.
    pub(super) fn admit(&self, address: IpAddr, limit: u32) -> Option<AddressPermit> {
        let Some(subscriber) = subscriber(address) else { return Some(self.exempt()) };
        let mut counts = lock(&self.0);
        let count = counts.get(&subscriber).copied().unwrap_or(0);
        if count >= limit.saturating_add(SPARE) {
            return None;
        }
        counts.insert(subscriber, count + 1);
        Some(AddressPermit { counts: self.clone(), subscriber: Some(subscriber), is_over_limit: count >= limit })
    }

    /// A permit that counts against nothing.
    pub(super) fn exempt(&self) -> AddressPermit {
        AddressPermit { counts: self.clone(), subscriber: None, is_over_limit: false }
    }
}

impl Drop for AddressPermit {
    fn drop(&mut self) {
        let Some(subscriber) = self.subscriber else { return };
        let mut counts = lock(&self.counts.0);
        if let Some(count) = counts.remove(&subscriber)
            && count > 1
        {
            counts.insert(subscriber, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subscriber_has_its_limit_and_a_proxy_has_none() {
        let counts = AddressCounts::default();
        let admit = |address: &str| counts.admit(address.parse().unwrap(), 2).filter(|permit| !permit.is_over_limit);
        for [first, second, third] in
            [["192.0.2.1", "::ffff:192.0.2.1", "192.0.2.1"], ["2001:db8::1", "2001:db8::2", "2001:db8::3"]]
        {
            let mut permits = vec![admit(first).unwrap(), admit(second).unwrap()];
            assert!(admit(third).is_none());
            assert!(admit("192.0.2.2").is_some());
            assert!(admit("2001:db8:1::1").is_some());
            permits.pop();
            assert!(admit(third).is_some());
        }
        for proxy in ["127.0.0.1", "10.0.0.1", "fd00::1"] {
            let permits = [admit(proxy), admit(proxy), admit(proxy)];
            assert!(permits.iter().all(Option::is_some));
        }
        assert!(lock(&counts.0).is_empty());
    }

    #[test]
    fn an_address_past_its_limit_has_only_a_few_spare_sockets() {
        let counts = AddressCounts::default();
        let permits: Vec<_> = (0..100).filter_map(|_| counts.admit([192, 0, 2, 1].into(), 2)).collect();
        assert_eq!(permits.len(), 34);
        assert_eq!(permits.iter().filter(|permit| permit.is_over_limit).count(), 32);
    }
}
