use crate::support::*;

#[test]
fn a_signal_orders_isolates_and_keeps_to_itself() -> ServiceResult {
    let door = Signal::<u32>::new("door.opened");
    let gate = Signal::<u32>::default();
    let mut game = game(|cx| {
        cx.connect(&door, |cx, by| cx.note(by));
        cx.at(1).connect(&door, |_, _| panic!("stuck"));
        cx.at(2).once().connect(&door, says("once"));
        cx.connect(&gate, says("gate"));
        cx.subscribe_named("Other.*", names)?;
        Ok(())
    });
    act(&mut game, |cx| [1, 2].map(|by| cx.emit(&door.clone(), &by)));
    assert_eq!(heard(&mut game), "once 1 2");
    assert_eq!(game.take_faults().iter().map(|fault| &fault.topic).collect::<Vec<_>>(), ["door.opened"; 2]);
    game.finish()
}

#[test]
fn dropping_a_signal_disconnects_its_listeners() {
    let door = Signal::<u32>::default();
    let mut game = game(|cx| Ok(cx.connect(&door, says("door"))));
    assert_eq!(game.wiring().len(), 1);
    drop(door);
    assert_eq!(game.wiring().len(), 0);
}
