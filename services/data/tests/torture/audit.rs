//! Compares what the servers confirmed with what the database holds in the end.

use std::collections::{BTreeMap, BTreeSet};

use playkernel::prelude::*;
use playkernel_data::admin::Admin;
use playkernel_data::{Letter, Part};
use serde::{Deserialize, Serialize};

use crate::server::{BANKS, Bank, GOLD, Gift, ITEMS_PER_BANK, MARKS, PLAYERS, Payment, STARTING_GOLD, Wallet};

/// The faults that these mishaps should cause: a part of each, and its name in the summary.
const EXPECTED_FAULTS: [(&str, &str); 9] = [
    ("another server took over", "fenced saves"),
    ("`stop` failed", "stranded shutdowns"),
    ("profile is damaged", "damaged loads"),
    ("could not be loaded", "refused loads"),
    ("is kept and retried", "saves held back"),
    ("is refusing what is saved", "trades refused"),
    ("refuses the last changes", "recoveries put off"),
    ("did not load in", "late loads"),
    ("could not run in", "late transactions"),
];

/// What the servers have printed.
#[derive(Default)]
pub struct Heard {
    marks: Vec<(String, u64)>,
    /// Each with its bank and its number.
    bank_changes: Vec<(u32, u64)>,
    paid: Vec<u64>,
    /// The orders that were answered as paid already.
    repeated: Vec<u64>,
    faults: Vec<String>,
}

impl Heard {
    pub fn add(&mut self, line: String) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["confirmed", player, mark] => self.marks.push((player.to_owned(), mark.parse().unwrap())),
            ["banked", bank, change] => self.bank_changes.push((bank.parse().unwrap(), change.parse().unwrap())),
            ["paid", order] => self.paid.push(order.parse().unwrap()),
            ["repeated", order] => self.repeated.push(order.parse().unwrap()),
            _ => self.faults.push(line),
        }
    }

    /// A run in which little was confirmed would prove little.
    pub fn is_enough(&self) -> bool {
        self.marks.len() >= 100 && self.bank_changes.len() >= 20 && self.paid.len() >= 10 && self.repeated.len() >= 10
    }
}

/// The copy of a player's scores that the next one is worked out from.
#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("playkernel.scores")]
struct Scores(BTreeMap<String, Score>);

#[derive(Clone, Serialize, Deserialize)]
struct Score {
    period: u64,
    points: i64,
    at: u64,
}

/// What the database holds, with waiting letters counted in.
#[derive(Default)]
struct Found {
    gold: i64,
    marks: BTreeSet<(String, u64)>,
    items: Vec<u32>,
    orders: Vec<u64>,
    /// The number of each bank's last change.
    bank_changes: Vec<u64>,
    scores: usize,
    wrong_scores: Vec<String>,
}

impl Found {
    fn read(admin: &Admin) -> ServiceResult<Self> {
        let mut found = Self::default();
        for number in 0..PLAYERS {
            found.add_player(admin, &format!("p{number}"))?;
        }
        for number in 0..BANKS {
            let bank: Bank = admin.read_record("bank", &number.to_string())?.ok_or("a bank is missing")?.value()?;
            found.items.extend(bank.items);
            found.bank_changes.push(bank.changes);
        }
        Ok(found)
    }

    fn add_player(&mut self, admin: &Admin, player: &str) -> ServiceResult {
        let (profile, scores) = admin.export(player)?.map(|export| (export.profile, export.scores)).unwrap_or_default();
        let wallet = profile.part::<Wallet>()?.unwrap_or_default();
        let in_profile = profile.part::<Scores>()?.unwrap_or_default().0;
        self.scores += scores.len();
        for (board, earned, at_first) in [(GOLD, wallet.gold, STARTING_GOLD), (MARKS, wallet.marks.len() as i64, 0)] {
            let shown = scores.iter().find(|score| score.board == board.name()).map(|score| score.points);
            let kept = in_profile.get(board.name()).map(|score| score.points);
            if shown != kept || shown.unwrap_or(at_first) != earned {
                self.wrong_scores.push(format!("{player} has {earned} {}: {shown:?} and {kept:?}", board.name()));
            }
        }
        self.gold += wallet.gold;
        self.marks.extend(wallet.marks.into_iter().map(|mark| (player.to_owned(), mark)));
        self.items.extend(wallet.items);
        self.orders.extend(wallet.orders);
        for (kind, body) in &profile.letters {
            if kind == Gift::NAME {
                self.gold += rmp_serde::from_slice::<Gift>(body)?.0;
            } else {
                self.orders.push(rmp_serde::from_slice::<Payment>(body)?.0);
            }
        }
        Ok(())
    }
}

/// Makes every check, and fails with all those that do not hold.
pub fn audit(admin: &Admin, heard: &Heard) -> ServiceResult {
    let found = Found::read(admin)?;
    let mut expected_faults = BTreeMap::<_, u32>::new();
    let mut other_faults = Vec::new();
    for fault in &heard.faults {
        match EXPECTED_FAULTS.iter().find(|(part, _)| fault.contains(part)) {
            Some((_, name)) => *expected_faults.entry(name).or_default() += 1,
            None => other_faults.push(fault),
        }
    }
    println!(
        "{} gold, {} items, {} orders, {} scores",
        found.gold,
        found.items.len(),
        found.orders.len(),
        found.scores
    );
    println!(
        "confirmed: {} marks, {} changes to banks, {} payments and {} repeats; faults: {expected_faults:?}",
        heard.marks.len(),
        heard.bank_changes.len(),
        heard.paid.len(),
        heard.repeated.len(),
    );

    let orders = BTreeSet::from_iter(&found.orders);
    let extra_gold = found.gold - i64::from(PLAYERS) * STARTING_GOLD;
    let is_lost = |&&(bank, change): &&(u32, u64)| change > found.bank_changes[bank as usize];
    let complaints = [
        any("gold made or lost", Some(extra_gold).filter(|&gold| gold != 0)),
        any("items lost", (0..BANKS * ITEMS_PER_BANK).filter(|item| !found.items.contains(item))),
        any("items doubled", repeats(&found.items)),
        any("orders paid twice", repeats(&found.orders)),
        any("orders confirmed twice", repeats(&heard.paid)),
        any("payments lost", heard.paid.iter().chain(&heard.repeated).filter(|order| !orders.contains(order))),
        any("marks lost", heard.marks.iter().filter(|mark| !found.marks.contains(mark))),
        any("changes to banks confirmed twice", repeats(&heard.bank_changes)),
        any("changes to banks lost", heard.bank_changes.iter().filter(is_lost)),
        any("scores at odds with their profiles", &found.wrong_scores),
        any("faults", other_faults),
    ];
    let complaints: Vec<_> = complaints.into_iter().flatten().collect();
    ensure!(complaints.is_empty(), "{}", complaints.join("\n"));
    ensure!(heard.is_enough());
    Ok(())
}

/// A complaint that shows the first few cases, if there are any.
fn any(what: &str, cases: impl IntoIterator<Item = impl std::fmt::Debug>) -> Option<String> {
    let cases = Vec::from_iter(cases);
    if cases.is_empty() { None } else { Some(format!("{} {what}: {:?}", cases.len(), &cases[..cases.len().min(5)])) }
}

fn repeats<T: Ord>(values: &[T]) -> Vec<&T> {
    let mut seen = BTreeSet::new();
    let mut repeats = Vec::new();
    for value in values {
        if !seen.insert(value) {
            repeats.push(value);
        }
    }
    repeats
}
