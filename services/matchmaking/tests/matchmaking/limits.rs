//! Each limit takes exactly its value, and refuses one more.

use crate::support::*;

#[derive(Room)]
#[room("Horde", seats = 200)]
struct Horde;

fn hordes(size: usize, settings: MatchmakingSettings) -> ServiceResult<TestKernel> {
    let matchmaking = Matchmaking::default().mode(Mode::new("horde", size..=size, |_, _| Horde));
    Ok(TestKernel::boot(Kernel::builder().section(settings).service(matchmaking).service(Heard::default()))?)
}

#[test]
fn a_match_may_have_128_players() -> ServiceResult {
    let mut game = hordes(128, MatchmakingSettings::default())?;
    for player in 0..129 {
        game.queue(&player.to_string(), "horde", 0)?;
    }
    game.advance(3 * SECOND);
    let sizes: Vec<_> = game.heard().matches.iter().map(|lineup| lineup.players().count()).collect();
    assert_eq!(sizes, [128]);

    let error = hordes(129, MatchmakingSettings::default()).err().expect("it booted").to_string();
    assert!(error.contains("within 1..=128"), "{error}");
    game.finish()
}

#[test]
fn a_party_may_have_64_players_and_be_matched() -> ServiceResult {
    let parties_of = |party_size| MatchmakingSettings { party_size, ..MatchmakingSettings::default() };
    let mut game = hordes(128, parties_of(64))?;
    for side in ["red", "blue"] {
        let names: Vec<_> = (0..65).map(|number| format!("{side}{number}")).collect();
        game.party(&Vec::from_iter(names.iter().map(String::as_str)));
        game.queue(&names[0], "horde", 0)?;
    }
    assert_eq!(game.heard().failures, [JoinFailure::PartyFull; 2]);
    game.advance(3 * SECOND);
    assert_eq!(game.heard().matches[0].players().count(), 128);

    let error = hordes(128, parties_of(65)).err().expect("it booted").to_string();
    assert!(error.contains("from 1 to 64"), "{error}");
    game.finish()
}
