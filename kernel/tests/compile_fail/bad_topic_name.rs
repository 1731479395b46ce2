use playkernel::prelude::*;

#[derive(Debug, serde::Serialize, Topic)]
#[topic("Combat.*")]
struct Wildcard;

#[derive(Debug, serde::Serialize, Topic)]
#[topic("Combat..Hit")]
struct EmptySegment;

#[derive(Hook)]
#[hook("Shop.May Buy")]
struct Space;

#[derive(Debug, serde::Serialize, Topic)]
struct Nameless;

fn main() {}
