use playkernel::prelude::*;
use playkernel_derive::{Command, Letter, Part, Query};

#[derive(Section)]
#[section("Daily-Rewards")]
struct Rewards;

#[derive(Part)]
#[part("")]
struct Wallet;

#[derive(Letter)]
struct Gift;

#[derive(Command)]
#[command("Shop.Buy", per_minute = 5)]
struct Buy;

#[derive(Query)]
#[query("Shop.Price")]
struct Price;

fn main() {}
