//! What format 1 stored. Every later release must open these files, so they never change.

use crate::support::*;

crate::cases![format_1_opens_whole];

/// `red` has 100 gold and a gift of 5 waiting. A server that could not reach the database has moved 30 of it to `blue`.
fn format_1_opens_whole(world: &World) -> ServiceResult {
    match world.backend {
        Backend::Sqlite => {
            std::fs::write(&world.settings.file, include_bytes!("../fixtures/format-1/profiles.sqlite"))?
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
