use std::collections::BTreeMap;

use playkernel_bridge::TypeScriptError;
use ts_rs::TS;

use crate::support::*;

mod shop {
    #[derive(Debug, serde::Serialize, ts_rs::TS)]
    pub struct Item(pub u32);
}

mod bag {
    #[derive(Debug, serde::Serialize, ts_rs::TS)]
    pub struct Item(pub String);
}

#[derive(Debug, Serialize, TS)]
struct Stack<T>(T, u32);

#[derive(Debug, Serialize, Topic, TS)]
#[topic("Shop.Stock")]
struct Stock(shop::Item, Stack<shop::Item>, Stack<bool>);

#[derive(Debug, Serialize, Topic, TS)]
#[topic("Bag.Contents")]
struct Contents(Vec<bag::Item>);

#[test]
fn a_type_that_is_used_twice_is_declared_once() {
    let module = Bridge::typed().forward::<Stock>().typescript().unwrap();
    assert_eq!(module.matches("export type Item ").count(), 1, "{module}");
    assert_eq!(module.matches("export type Stack<T> ").count(), 1, "{module}");
}

#[test]
fn two_types_with_one_name_are_an_error() {
    let error = Bridge::typed().forward::<Stock>().forward::<Contents>().typescript().unwrap_err().to_string();
    assert!(error.contains("shop::Item` and `") && error.contains("bag::Item` would both be `Item`"), "{error}");
}

#[test]
fn a_type_called_game_is_an_error() {
    #[derive(Debug, Serialize, Topic, TS)]
    #[topic("Lobby.Game")]
    struct Game(u32);

    assert!(matches!(Bridge::typed().forward::<Game>().typescript(), Err(TypeScriptError::CalledGame(_))));
}

#[test]
fn a_large_integer_may_be_a_bigint_except_as_a_key() {
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, TS)]
    struct Account(u64);

    #[derive(Debug, Serialize, Topic, TS)]
    #[topic("Bank.Books")]
    struct Books {
        total: i128,
        count: u32,
        by_id: BTreeMap<u64, bool>,
        by_account: BTreeMap<Account, bool>,
    }

    let module = Bridge::typed().forward::<Books>().typescript().unwrap();
    assert!(module.contains("type Account = number | bigint;"), "{module}");
    assert!(module.contains("total: number | bigint, count: number,"), "{module}");
    assert!(module.contains("by_id: { [key in string]: boolean }"), "{module}");
    assert!(module.contains("by_account: { [key in string]: boolean }"), "{module}");
}
