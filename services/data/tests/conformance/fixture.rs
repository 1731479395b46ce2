//! What format 1 stored. Every later release must open these files, so they never change.

use std::collections::BTreeMap;

use playkernel_data::admin::Record;

use crate::support::*;

crate::cases![format_1_opens_whole, what_format_1_stored_and_could_not_load_opens];

/// `red` has 100 gold and a gift of 5 waiting. A server that could not reach the database has moved 30 of it to `blue`.
fn format_1_opens_whole(world: &World) -> ServiceResult {
    match world.backend {
        Backend::Sqlite => {
            std::fs::write(&world.settings.file, include_bytes!("../fixtures/format-1/profiles.sqlite"))?;
        }
        _ => world.sql(include_str!("../fixtures/format-1/postgres.sql"))?,
    }
    ensure_eq!(world.stored_gold("red")?, Some(100));
    std::fs::create_dir(&world.settings.unsaved_folder)?;
    std::fs::write(
        world.settings.unsaved_folder.join("server.unsaved"),
        include_bytes!("../fixtures/format-1/server.unsaved"),
    )?;
    ensure_eq!((world.gold("red")?, world.gold("blue")?), (75, 130));
    Ok(())
}

type Tiles = BTreeMap<(i32, i32), u8>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Part)]
#[part("map")]
struct Map {
    tiles: Tiles,
    by_point: BTreeMap<Point, String>,
    by_wide: BTreeMap<u128, bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Point {
    x: i8,
    y: i8,
}

/// `Map`, in a version whose migration gave each tile a height.
#[derive(Clone, Default, Serialize, Deserialize)]
struct HillyMap {
    tiles: BTreeMap<(i32, i32), (u8, u8)>,
}
impl Part for HillyMap {
    const NAME: &'static str = "map";
    const MIGRATIONS: &'static [Migration] = &[|map| {
        map.remove("by_point")?;
        map.remove("by_wide")?;
        map.field("tiles")?.for_each(|tile| tile.convert(|kind: u8| (kind, 0)))
    }];
}

#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("bag")]
struct Bag(Vec<Item>);

/// It was stored without `default`, which is the mend that the error names.
#[derive(Clone, Serialize, Deserialize)]
struct Item {
    name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gems: Vec<u8>,
}

#[derive(Serialize, Deserialize, Letter)]
#[letter("survey")]
struct Survey(Tiles);

/// Format 1's first release wrote these, and then refused them: its maps have keys that are not text or numbers.
fn what_format_1_stored_and_could_not_load_opens(world: &World) -> ServiceResult {
    let admin = Admin::open(&world.settings)?;
    let letter = ("survey".to_owned(), include_bytes!("../fixtures/format-1/unreadable.letter").to_vec());
    admin.write("red", Record { letters: vec![letter], ..Record::default() }, false)?;
    let profile = include_bytes!("../fixtures/format-1/unreadable.profile");
    let hex: String = profile.iter().map(|byte| format!("{byte:02x}")).collect();
    let update = "UPDATE playkernel_profiles SET data =";
    world.either(&format!("{update} x'{hex}'"), &format!("{update} '\\x{hex}'"))?;
    let migrated = admin.read("red")?.unwrap_or_default().part::<HillyMap>()?.unwrap_or_default();
    ensure_eq!(migrated.tiles, BTreeMap::from([((1, -2), (3, 0))]));

    let mut server = world.boot_with(world.settings.clone(), |cx| {
        cx.declare::<Map>()?;
        cx.declare::<Bag>()?;
        Ok(cx.on_letter(|_, transaction, _, mail: Mail<Survey>| {
            transaction.part::<Map>(mail.session)?.tiles.extend(mail.letter.0);
            Ok(())
        })?)
    })?;
    let red = server.join("red")?;
    let expected = Map {
        tiles: [((1, -2), 3), ((8, 9), 1)].into(),
        by_point: [(Point { x: 4, y: 5 }, "well".to_owned())].into(),
        by_wide: [(u128::MAX, true)].into(),
    };
    ensure_eq!(server.kernel.sessions().part::<Map>(red)?, &expected);
    let items = &server.kernel.sessions().part::<Bag>(red)?.0;
    ensure_eq!(Vec::from_iter(items.iter().map(|it| (&*it.name, it.gems.len()))), [("stick", 0), ("ring", 1)]);
    Ok(())
}
