use playkernel::prelude::*;

#[derive(Debug, serde::Serialize)]
struct Hit;
impl Topic for Hit {
    const NAME: &'static str = "Combat Hit";
}

fn main() {
    Kernel::builder().boot().unwrap().publish(&Hit);
}
