use playkernel::prelude::*;
use playkernel::rooms::*;

#[derive(Room)]
#[room("Duel")]
struct NoSeats;

#[derive(Room)]
#[room("Duel", seats = 2, timeout = 30)]
struct UnknownOption;

#[derive(Room)]
#[room("Duel", seats = 2)]
struct Generic<T>(T);

struct Plain;

fn open(io: &mut Io) {
    _ = io.create_room(Plain);
}

fn main() {}
