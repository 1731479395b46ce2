//! `on_change` hears of a part whichever way it changes.

use std::time::Duration;

use playkernel_data::Changed;

use super::*;

#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("gems")]
struct Gems(u32);

#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("steps")]
struct Steps(u32);

#[derive(Serialize, Deserialize, Letter)]
#[letter("gift")]
struct Gift(u32);

const CURSED: u32 = 13;

struct Page(Vec<String>);

impl Page {
    fn show(&mut self, io: &mut Io, gems: Changed<Gems>) -> ServiceResult {
        ensure!(gems.part.0 != CURSED, "cursed");
        self.0.push(format!("{} {}", io.sessions.player(gems.session)?, gems.part.0));
        Ok(())
    }
}

impl Service for Page {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Steps>()?;
        cx.on_change(Self::show)?;
        cx.on_letter(|_, transaction, _, mail: Mail<Gift>| {
            transaction.part::<Gems>(mail.session)?.0 += mail.letter.0;
            Ok(())
        })?;
        Ok(())
    }
}

fn boot() -> ServiceResult<TestKernel> {
    Ok(TestKernel::boot(Kernel::builder().service(DataDriver::in_memory()).service(Page(Vec::new())))?)
}

fn shown(game: &mut TestKernel) -> String {
    game.advance(Duration::from_secs(3));
    game.with(|page: &mut Cx<Page>| std::mem::take(&mut page.0)).unwrap().join(", ")
}

#[test]
fn a_load_an_edit_a_transaction_and_a_letter_are_each_shown_once() -> ServiceResult {
    let mut game = boot()?;
    let red = game.start_session("red")?;
    assert_eq!(shown(&mut game), "red 0");

    game.sessions().part_mut::<Gems>(red)?.0 += 1;
    game.sessions().part_mut::<Gems>(red)?.0 += 1;
    assert_eq!(shown(&mut game), "red 2");

    game.sessions().transact(|transaction| {
        transaction.part::<Gems>(red)?.0 += 1;
        Ok(())
    })?;
    assert_eq!(shown(&mut game), "red 3");

    game.with(|cx: &mut Cx<Page>| cx.send_letter("red", &Gift(4))).unwrap()?;
    assert_eq!(shown(&mut game), "red 7");

    game.start_session("red")?;
    assert_eq!(shown(&mut game), "red 7");
    game.finish()
}

#[test]
fn another_part_a_failed_transaction_and_an_ended_session_show_nothing() -> ServiceResult {
    let mut game = boot()?;
    let red = game.start_session("red")?;
    let blue = game.start_session("blue")?;
    shown(&mut game);

    game.sessions().part_mut::<Steps>(red)?.0 += 1;
    let failed: ServiceResult = game.sessions().transact(|transaction| {
        transaction.part::<Gems>(red)?.0 += 1;
        deny("no")
    });
    assert!(failed.is_err());
    game.sessions().part_mut::<Gems>(blue)?.0 += 1;
    game.end_session(blue);
    assert_eq!(shown(&mut game), "");
    game.finish()
}

#[test]
fn a_handler_that_fails_for_one_player_still_runs_for_the_next() -> ServiceResult {
    let mut game = boot()?;
    let red = game.start_session("red")?;
    game.start_session("blue")?;
    game.sessions().part_mut::<Gems>(red)?.0 = CURSED;
    assert_eq!(shown(&mut game), "blue 0");
    game.expect_fault("cursed")?;
    game.finish()
}

#[test]
fn a_handler_that_would_miss_players_who_are_already_in_is_refused() -> ServiceResult {
    let mut game = boot()?;
    game.start_session("red")?;
    let late = game.with(|cx: &mut Cx<Page>| cx.on_change(|_, _, _: Changed<Steps>| {})).unwrap();
    assert!(late.is_err_and(|error| error.to_string().contains("call `on_change` in `start`")));
    game.finish()
}
