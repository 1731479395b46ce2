//! The settings page promises that a file overrides only the keys that it names. Each service's section must allow it.

use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel_bridge::BridgeSettings;
use playkernel_data::DataSettings;
use playkernel_inspector::InspectorSettings;

struct Reader<T>(PhantomData<T>);

impl<T: Section> Service for Reader<T> {
    fn needs(needs: &mut Needs) {
        needs.settings::<T>();
    }

    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

fn merged<T: Section>(in_code: T, keys: &str) -> ServiceResult<Rc<T>> {
    let file = Settings::from_text("game.ron", format!("({}: ({keys}))", T::NAME));
    let builder = Kernel::builder().section(in_code).settings(file).service(Reader::<T>(PhantomData));
    Ok(TestKernel::boot(builder)?.probe(|cx| cx.settings())?)
}

#[test]
fn a_file_overrides_only_the_keys_that_it_names_in_each_services_section() -> ServiceResult {
    let two = Duration::from_secs(2);

    let bridge = merged(BridgeSettings { max_connections: 64, ..Default::default() }, "grace: 2")?;
    assert_eq!((bridge.max_connections, bridge.grace), (64, two));

    let data = merged(DataSettings { file: "mine.sqlite".into(), ..Default::default() }, "lease: 2")?;
    assert_eq!((data.file.to_str(), data.lease), (Some("mine.sqlite"), two));

    let inspector = merged(InspectorSettings { token: "kept".into(), ..Default::default() }, "stuck_after: 2")?;
    assert_eq!((inspector.token.reveal(), inspector.stuck_after), (Some("kept"), two));
    Ok(())
}
