//! Puts services in boot order: by their needs, then those that boot first, then by registration.

use std::collections::{BTreeSet, HashMap};

use crate::BootError;
use crate::builder::Registration;

pub(crate) fn boot_order(mut services: Vec<Registration>) -> Result<Vec<Registration>, BootError> {
    services.sort_by_key(|service| !service.needs.boots_first);
    let needs = resolve(&services)?;
    let mut needed_by = vec![Vec::new(); services.len()];
    for (service, needs) in needs.iter().enumerate() {
        for &need in needs {
            needed_by[need].push(service);
        }
    }

    let mut waiting: Vec<_> = needs.iter().map(Vec::len).collect();
    let mut ready: BTreeSet<_> = (0..services.len()).filter(|&service| waiting[service] == 0).collect();
    let mut unplaced: Vec<_> = services.into_iter().map(Some).collect();
    let mut order = Vec::new();
    while let Some(next) = ready.pop_first() {
        order.extend(unplaced[next].take());
        for &service in &needed_by[next] {
            waiting[service] -= 1;
            if waiting[service] == 0 {
                ready.insert(service);
            }
        }
    }
    match cycle(&unplaced, &needs) {
        Some(cycle) => Err(BootError::Cycle { cycle }),
        None => Ok(order),
    }
}

/// Each service's needs, as places in the list.
fn resolve(services: &[Registration]) -> Result<Vec<Vec<usize>>, BootError> {
    let mut places = HashMap::new();
    for (place, service) in services.iter().enumerate() {
        if places.insert(service.provides.type_id, place).is_some() {
            return Err(BootError::Duplicate { service: service.provides.name });
        }
    }
    let needs_of = |service: &Registration| {
        let missing = |needs| BootError::MissingNeed { service: service.identity.name, needs };
        service.needs.services.iter().map(|need| places.get(&need.type_id).copied().ok_or(missing(need.name))).collect()
    };
    services.iter().map(needs_of).collect()
}

/// Every unplaced service needs another unplaced one, so following those needs must come round.
fn cycle(unplaced: &[Option<Registration>], needs: &[Vec<usize>]) -> Option<Vec<&'static str>> {
    let mut path = vec![unplaced.iter().position(Option::is_some)?];
    loop {
        let next = *needs[*path.last()?].iter().find(|&&need| unplaced[need].is_some())?;
        if let Some(start) = path.iter().position(|&seen| seen == next) {
            let members = path[start..].iter().chain([&next]);
            return members.map(|&place| Some(unplaced[place].as_ref()?.identity.name)).collect();
        }
        path.push(next);
    }
}
