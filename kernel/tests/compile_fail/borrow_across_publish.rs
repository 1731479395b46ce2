use playkernel::prelude::*;

#[derive(Debug, serde::Serialize, Topic)]
#[topic("Combat.Hit")]
struct Hit(u32);

struct Volley {
    arrows: Vec<u32>,
}
impl Service for Volley {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        for arrow in &cx.arrows {
            cx.publish(&Hit(*arrow));
        }
        Ok(())
    }
}

fn main() {}
