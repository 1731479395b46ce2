use playkernel::settings::{Environment, Secret, SettingsError};
use playkernel::{KernelBuilder, files};
use serde::Deserialize;

use crate::support::*;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ShopSettings {
    tax: u8,
    key: Secret,
    stalls: Vec<Stall>,
}

#[derive(Debug, Deserialize)]
enum Stall {
    Fish { price: u32 },
    Closed,
}

impl Section for ShopSettings {
    const NAME: &'static str = "shop";

    fn overrides(&mut self, environment: &mut Environment) -> Result<(), SettingsError> {
        environment.set("key", &mut self.key)?;
        environment.set("tax", &mut self.tax)
    }
}

struct Shop;
impl Service for Shop {
    fn needs(needs: &mut Needs) {
        needs.settings::<ShopSettings>();
    }
    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

const FILE: &str = r#"// Settings
(
    shop: (
        tax: 5,
        key: "from the file",
        stalls: [Closed, Fish(
            price: 3,
        )],
    ),
    kernel: (
        tick_rate: 30,
        shutdown_deadline: 2.5,
    ),
)
"#;

fn with_file(bytes: impl AsRef<[u8]>) -> Result<KernelBuilder, files::FileError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Ok(Kernel::builder().settings(Settings::load(&file)?))
}

fn read(builder: KernelBuilder) -> ServiceResult<std::rc::Rc<ShopSettings>> {
    Ok(TestKernel::boot(builder.service(Shop))?.probe(|cx| cx.settings())?)
}

#[test]
fn a_section_comes_from_the_default_the_code_the_file_and_the_environment_in_turn() -> ServiceResult {
    let in_code = || ShopSettings { tax: 1, ..ShopSettings::default() };
    assert_eq!(read(Kernel::builder())?.tax, 0);
    assert_eq!(read(with_file("()")?.section(in_code()))?.tax, 1);
    let filed = read(with_file(format!("\u{feff}{}", FILE.replace('\n', "\r\n")))?.section(in_code()))?;
    assert!(filed.tax == 5 && matches!(filed.stalls[..], [Stall::Closed, Stall::Fish { price: 3 }]));

    let secret =
        read(with_file(FILE)?.environment([("PLAYKERNEL_SHOP_KEY", "hunter2\n"), ("PLAYKERNEL_OTHER_X", "")]))?;
    assert_eq!(secret.key.reveal(), Some("hunter2"));
    assert!(!format!("{secret:?}").contains("hunter2"));
    Ok(())
}

#[test]
fn a_mistake_in_the_file_stops_the_boot_with_its_line_and_cause() -> ServiceResult {
    for (from, to, line, cause) in [
        ("tax:", "taxes:", 4, "no key `taxes`"),
        ("price: 3,", "price: 3, size: 1,", 7, "no key `stalls.1.size`"),
        ("tick_rate", "tickrate", 11, "`kernel` has no key `tickrate`"),
        ("shop:", "shops:", 3, "no service has a section `shops`"),
        ("kernel:", "shop:", 10, "comes twice"),
        ("tax: 5,", "tax: 5, tax: 6,", 4, "duplicate"),
        ("tax: 5", "tax: 500", 4, "out of bounds"),
        ("tax: 5", "tax: \"5\"", 4, "integer"),
        ("tick_rate: 30", "tick_rate: 0", 11, "nonzero"),
        ("tick_rate: 30", "budget_percent: 101", 11, "1 to 100"),
        ("2.5", "-1", 12, "seconds"),
    ] {
        let error = read(with_file(FILE.replace(from, to))?).unwrap_err().to_string();
        assert!(error.contains(&format!(":{line}:")) && error.contains(cause), "{to}: {error}");
    }
    let error = with_file(b"(\n shop: (key: \"caf\xe9\"))").err().ok_or("it was read")?.to_string();
    assert!(error.contains(":2:18: this is not UTF-8"), "{error}");
    Ok(())
}

#[test]
fn a_misspelt_empty_or_bad_variable_stops_the_boot() {
    for (name, value, cause) in [
        ("PLAYKERNEL_SHOP_KEYS", "hunter2", "overrides nothing"),
        ("PLAYKERNEL_SHOP_KEY", "", "is empty"),
        ("PLAYKERNEL_SHOP_TAX", "hunter2", "bad value"),
    ] {
        let error = read(Kernel::builder().environment([(name, value)])).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_file_may_fill_its_limit_but_not_pass_it() -> ServiceResult {
    let file = tempfile::NamedTempFile::new()?;
    file.as_file().set_len(files::MAX_BYTES + 1)?;
    assert!(matches!(Settings::load(&file), Err(files::FileError::TooLarge { .. })));
    file.as_file().set_len(files::MAX_BYTES)?;
    Settings::load(&file)?;
    Ok(())
}
