//! What each format stored. Every later release must open these files, so they never change.

use std::collections::BTreeMap;

use playkernel_data::admin::Record;

use crate::admin::{GUEST, KILLS, LAP, boot_with, top};
use crate::guilds::*;
use crate::support::*;

crate::cases![format_1_opens_whole, what_format_1_stored_and_could_not_load_opens, format_2_opens_whole];

pub fn install_format_1(world: &World) -> ServiceResult {
    let sqlite = include_bytes!("../fixtures/format-1/profiles.sqlite");
    install(world, sqlite, include_str!("../fixtures/format-1/postgres.sql"))
}

fn install(world: &World, sqlite: &[u8], postgres: &str) -> ServiceResult {
    match world.backend {
        Backend::Sqlite => Ok(std::fs::write(&world.settings.file, sqlite)?),
        _ => world.sql(postgres),
    }
}

fn leave_unsaved(world: &World, file: &[u8]) -> ServiceResult {
    std::fs::create_dir(&world.settings.unsaved_folder)?;
    Ok(std::fs::write(world.settings.unsaved_folder.join("server.unsaved"), file)?)
}

/// `red` has 100 gold and a gift of 5 waiting. A server that could not reach the database has moved 30 of it to `blue`.
fn format_1_opens_whole(world: &World) -> ServiceResult {
    install_format_1(world)?;
    ensure_eq!(world.stored_gold("red")?, Some(100));
    leave_unsaved(world, include_bytes!("../fixtures/format-1/server.unsaved"))?;
    ensure_eq!((world.gold("red")?, world.gold("blue")?), (75, 130));
    Ok(())
}

/// The guest has 100 gold, 7 kills, a lap, a weekly score and the account `red`. `order-1` has sent `blue` a gift of 5.
/// `cheat` is banned, and so is `gone`, who has been erased. The guild has 50 gold.
///
/// A server that could not save has, with the key `order-2`, given the guest 20 of that and 2 kills, and cleared their lap.
fn format_2_opens_whole(world: &World) -> ServiceResult {
    let sqlite = include_bytes!("../fixtures/format-2/profiles.sqlite");
    install(world, sqlite, include_str!("../fixtures/format-2/postgres.sql"))?;
    let admin = Admin::open(&world.settings)?;
    let scores = admin.export("red")?.ok_or("no link")?.scores;
    let scores = Vec::from_iter(scores.iter().map(|score| (&*score.board, score.points, &*score.label)));
    ensure_eq!(scores, [("kills", 7, "Red"), ("lap", 61_000, "Red"), ("wins@week-2027-01-04", 1, "Red")]);
    ensure_eq!(admin.read_record("guild", "Knights")?.ok_or("no guild")?.value::<Guild>()?.gold, 50);
    leave_unsaved(world, include_bytes!("../fixtures/format-2/server.unsaved"))?;

    let mut server = boot_with(world, DataSettings { key_lifetime: Duration::MAX, ..world.settings.clone() })?;
    let kills = top(&mut server, KILLS);
    ensure_eq!(Vec::from_iter(kills.iter().map(|row| (row.player.as_str(), row.score))), [(GUEST, 9), ("blue", 3)]);
    ensure!(top(&mut server, LAP).is_empty());
    for (player, reason) in [("cheat", "banned: cheating"), ("gone", "banned")] {
        ensure!(server.kernel.start_session(player).is_err_and(|error| error.to_string().contains(reason)));
    }
    for order in ["order-1", "order-2"] {
        ensure_eq!(server.pay_order(order, "blue", 1).wait([&mut server]), Err(TransactionError::AlreadyDone));
    }
    let guest = server.join("red")?;
    let blue = server.join("blue")?;
    ensure_eq!((server.gold(guest)?, server.gold(blue)?, server.guild_gold("Knights")?), (120, 105, Some(30)));
    ensure_eq!(server.kernel.sessions().score(guest, KILLS, 1, "Red")?, 10);
    ensure!(server.game().faults.is_empty(), "{:?}", server.game().faults);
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
