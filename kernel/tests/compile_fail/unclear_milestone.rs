use playkernel::prelude::*;

#[derive(Debug, serde::Serialize, Milestone)]
#[milestone("Combat.FirstBlood")]
struct FirstBlood {
    killer: SessionId,
    victim: SessionId,
}

fn main() {}
