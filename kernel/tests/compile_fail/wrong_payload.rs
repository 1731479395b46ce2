use playkernel::prelude::*;

#[derive(Debug, serde::Serialize, Topic)]
#[topic("Combat.Hit")]
struct Hit(u32);

struct Armour;
impl Service for Armour {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.publish::<Hit>(&"ten");
        cx.subscribe(|_, hit: &Hit| hit.0);
        Ok(())
    }
}

fn main() {}
