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
