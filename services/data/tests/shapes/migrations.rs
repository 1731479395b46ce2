//! The helpers of a migration.

use std::collections::BTreeMap;

use playkernel_data::prelude::*;
use playkernel_data::{Value, migrate};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Hero {
    silver: u64,
    pet: Option<String>,
    speed: f32,
    bag: Vec<Item>,
    skills: BTreeMap<String, (u8, u8)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Item {
    Torch,
    Sword { wear: u8 },
}

impl Part for Hero {
    const NAME: &'static str = "hero";
    const MIGRATIONS: &'static [Migration] = &[
        |hero| {
            hero.rename("gold", "silver")?;
            hero.field("silver")?.convert(|gold: u64| gold * 100)
        },
        |hero| {
            let walk = hero.field("walk")?.as_f64().ok_or("it is not a number")?;
            hero.remove("walk")?;
            hero.add("speed", walk / 10.0)?;
            hero.field("skills")?.for_each(|skill| skill.convert(|level: u8| (level, 0)))?;
            hero.field("bag")?.for_each(|item| {
                item.rename_variant("Lamp", "Torch")?;
                item.rename_variant("Blade", "Sword")?;
                if item.has("Sword") {
                    item.field("Sword")?.add("wear", 0)?;
                }
                Ok(())
            })
        },
    ];
}

#[test]
fn the_helpers_change_one_thing_each_and_leave_the_rest() {
    let old = json!({"gold": 5, "pet": "owl", "walk": 1, "bag": ["Lamp", {"Blade": {}}], "skills": {"swim": 2}});
    let expected = Hero {
        silver: 500,
        pet: Some("owl".into()),
        speed: 0.1,
        bag: vec![Item::Torch, Item::Sword { wear: 0 }],
        skills: [("swim".into(), (2, 0))].into(),
    };
    assert_eq!(migrate::part(1, &old), Ok(expected.clone()));
    assert_eq!(migrate::part(3, &expected), Ok(expected));
}

#[test]
fn a_step_that_does_not_fit_names_its_version_and_what_is_there() {
    let error = migrate::part::<Hero>(1, &json!({"coins": 5})).unwrap_err().to_string();
    assert!(error.contains("from version 1 failed: there is no field `gold`, only [coins]"), "{error}");
    assert!(migrate::part::<Hero>(0, &Hero::default()).unwrap_err().to_string().contains("the first is 1"));
}

#[test]
fn no_helper_overwrites_or_drops_what_is_there() {
    #[derive(Serialize, Deserialize)]
    struct OnlyGold {
        gold: u8,
    }
    let mut hero = Value::Map(vec![("gold".into(), 1.into()), ("silver".into(), 2.into())]);
    let before = hero.clone();
    for (outcome, cause) in [
        (hero.rename("gold", "silver"), "already a field `silver`"),
        (hero.add("gold", 0), "already a field `gold`"),
        (hero.convert(|old: OnlyGold| old.gold), "it holds `silver`"),
        (hero.for_each(|number| number.add("wear", 0)), "expected a struct with named fields, but found a number"),
        (hero.rename_variant("gold", "coins"), "expected an enum"),
    ] {
        assert!(outcome.unwrap_err().to_string().contains(cause), "{cause}");
    }
    assert_eq!(hero, before);
}

#[test]
fn has_knows_a_variant_with_or_without_data() {
    let sword = Value::Map(vec![("Sword".into(), 3.into())]);
    assert!(sword.has("Sword") && !sword.has("Torch"));
    let torch = Value::from("Torch");
    assert!(torch.has("Torch") && !torch.has("Sword"));
}
