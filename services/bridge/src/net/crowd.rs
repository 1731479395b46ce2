//! How many connections each remote address has, so that one machine cannot take every place.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex};

use super::lock;

#[derive(Clone, Default)]
pub(super) struct Crowd(Arc<Mutex<HashMap<IpAddr, u32>>>);

/// Counts until it is dropped.
pub(super) struct Place(Crowd, Option<IpAddr>);

/// `None` for this machine and its own network, where a proxy speaks for many.
fn household(address: IpAddr) -> Option<IpAddr> {
    match address.to_canonical() {
        IpAddr::V4(address) => (!address.is_loopback() && !address.is_private()).then_some(address.into()),
        IpAddr::V6(address) if address.is_loopback() || address.is_unique_local() => None,
        // One subscriber has a whole /64.
        IpAddr::V6(address) => Some(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()),
    }
}

impl Crowd {
    pub(super) fn admit(&self, address: IpAddr, limit: u32) -> Option<Place> {
        let Some(household) = household(address) else { return Some(Place(self.clone(), None)) };
        let mut counts = lock(&self.0);
        let count = counts.get(&household).map_or(1, |count| count + 1);
        (count <= limit).then(|| counts.insert(household, count)).map(|_| Place(self.clone(), Some(household)))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let (Some(household), mut counts) = (self.1, lock(&self.0.0)) else { return };
        counts.remove(&household).filter(|&count| count > 1).map(|count| counts.insert(household, count - 1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_household_has_its_limit_and_a_proxy_has_none() {
        let crowd = Crowd::default();
        let admit = |address: &str| crowd.admit(address.parse().unwrap(), 2);
        for [first, second, third] in
            [["192.0.2.1", "::ffff:192.0.2.1", "192.0.2.1"], ["2001:db8::1", "2001:db8::2", "2001:db8::3"]]
        {
            let mut places = vec![admit(first).unwrap(), admit(second).unwrap()];
            assert!(admit(third).is_none() && admit("192.0.2.2").is_some() && admit("2001:db8:1::1").is_some());
            places.pop();
            assert!(admit(third).is_some());
        }
        assert!(
            [["127.0.0.1"; 3], ["10.0.0.1"; 3], ["fd00::1"; 3]]
                .concat()
                .into_iter()
                .map(admit)
                .collect::<Option<Vec<_>>>()
                .is_some()
        );
        assert!(lock(&crowd.0).is_empty());
    }
}
