use playkernel::prelude::*;

struct Buy;

struct Shop;
impl Service for Shop {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|_, _, _: &Buy| {});
        Ok(())
    }
}

fn main() {}
