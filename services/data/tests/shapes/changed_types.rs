//! A type has changed, and nobody has written a migration.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Debug;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Storable, load_as};

#[track_caller]
fn is_refused<T: Storable + Debug>(old: impl Serialize, cause: &str) {
    let error = load_as::<T>(old).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sword {
    jewel: Option<u32>,
}

#[test]
fn a_renamed_field_is_refused_under_any_attribute() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Tagged {
        Sword(Sword),
        Ring { gem: Option<u32> },
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(tag = "type", content = "data")]
    enum Adjacent {
        Sword(Sword),
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Sword(Sword),
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        sword: Sword,
    }
    for gem in [json!(7), json!(null), json!([]), json!({"cut": "round"})] {
        is_refused::<Sword>(json!({"gem": gem}), "it holds `0.gem`, which its type lacks");
        is_refused::<Tagged>(json!({"type": "Sword", "gem": gem}), "`0.gem`");
        is_refused::<Adjacent>(json!({"type": "Sword", "data": {"gem": gem}}), "`0.data.gem`");
        is_refused::<Untagged>(json!({"gem": gem}), "`0.gem`");
        is_refused::<Flat>(json!({"gem": gem}), "`0.gem`");
    }
    // Another variant keeps a field of that very name and value.
    is_refused::<Vec<Tagged>>(json!([{"type": "Sword", "gem": 7}, {"type": "Ring", "gem": 7}]), "`0.0.gem`");
    is_refused::<Vec<Tagged>>(json!([{"type": "Ring", "gem": 7}, {"type": "Sword", "gem": 7}]), "`0.1.gem`");
}

#[test]
fn a_value_that_the_new_type_cannot_hold_is_refused() {
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    enum Kind {
        Sword,
        #[serde(other)]
        Unknown,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Forgetful {
        #[serde(skip_deserializing)]
        level: u8,
    }
    is_refused::<Vec<Kind>>(["Sword", "Axe"], "`0.1` holds a value that its type does not keep");
    is_refused::<BTreeMap<Kind, u8>>(json!({"Sword": 1, "Axe": 2}), "`0.Axe`");
    is_refused::<BTreeSet<String>>(["a", "b", "a"], "more items than its type keeps");
    is_refused::<Sword>(json!({"jewel": -1}), "at `[0].jewel`");
    is_refused::<f32>(0.1_f64, "does not keep");
    is_refused::<f32>(16_777_219, "does not keep");
    is_refused::<Forgetful>(json!({"level": 3}), "`0.level`");
}

#[test]
fn a_change_that_loses_nothing_loads() {
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[serde(default)]
    struct Hero {
        #[serde(alias = "gold")]
        coins: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        pet: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        bag: Vec<u8>,
        added: bool,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Item {
        #[serde(alias = "Blade")]
        Sword {
            #[serde(alias = "gem")]
            jewel: u32,
        },
    }
    for coins in [0, 5] {
        assert_eq!(load_as(json!({"gold": coins, "pet": null, "bag": []})), Ok(Hero { coins, ..Hero::default() }));
    }
    assert_eq!(load_as(json!({"type": "Blade", "gem": 7})), Ok(Item::Sword { jewel: 7 }));
    assert_eq!(load_as((5_u8, 0.1_f32, 3, 0.5_f64)), Ok((5_i64, f64::from(0.1_f32), 3.0_f64, 0.5_f32)));
    assert_eq!(load_as([3, 1, 2]), Ok(BTreeSet::from([1, 2, 3])));
    assert_eq!(load_as([3, 1, 2]), Ok(serde_bytes::ByteBuf::from([3, 1, 2])));

    let many: Vec<_> = (0..20_000).map(|gold| json!({"gold": gold})).collect();
    assert_eq!(load_as::<Vec<Hero>>(many).map(|heroes| heroes[19_999].coins), Ok(19_999));
    let by_name: HashMap<_, _> = (0..5000).map(|gold| (format!("hero {gold}"), json!({"gold": gold}))).collect();
    assert_eq!(load_as::<HashMap<String, Hero>>(by_name).map(|heroes| heroes["hero 77"].coins), Ok(77));

    let mut by_name: Vec<_> = (0..5000).map(|gold| (format!("hero {gold}"), json!({"gold": gold}))).collect();
    by_name[4999].1["gem"] = json!("ruby");
    let by_name: BTreeMap<_, _> = by_name.into_iter().collect();
    is_refused::<HashMap<String, Hero>>(by_name, "`0.hero 4999.gem`");
}
