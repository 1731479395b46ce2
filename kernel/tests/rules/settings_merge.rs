use std::collections::BTreeMap;
use std::rc::Rc;

use playkernel::settings::{Environment, SettingsError, seconds};
use playkernel::{Config, KernelBuilder};
use serde::Deserialize;

use crate::support::*;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Rules {
    #[serde(alias = "old_name")]
    name: String,
    port: u16,
    #[serde(deserialize_with = "seconds")]
    round: Duration,
    maps: Vec<Size>,
    prices: BTreeMap<String, u8>,
    bonus: Option<u8>,
    small: Size,
    large: Size,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Size {
    width: u8,
    height: u8,
}

impl Section for Rules {
    const NAME: &'static str = "rules";

    fn overrides(&mut self, environment: &mut Environment) -> Result<(), SettingsError> {
        environment.set("port", &mut self.port)
    }
}

struct Reader<T>(std::marker::PhantomData<T>);

impl<T: Section> Service for Reader<T> {
    fn needs(needs: &mut Needs) {
        needs.settings::<T>();
    }

    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

fn read<T: Section>(builder: KernelBuilder) -> ServiceResult<Rc<T>> {
    Ok(TestKernel::boot(builder.service(Reader::<T>(Default::default())))?.probe(|cx| cx.settings())?)
}

fn with_rules(keys: &str) -> KernelBuilder {
    Kernel::builder().settings(Settings::from_text("test.ron", format!("(kernel: (), rules: ({keys}))")))
}

fn in_code() -> Rules {
    let size = Size { width: 1, height: 2 };
    Rules {
        name: "code".into(),
        port: 7,
        round: ms(500),
        maps: vec![size.clone(), size.clone()],
        prices: [("fish".into(), 3)].into(),
        bonus: Some(4),
        small: size.clone(),
        large: size,
    }
}

#[test]
fn the_file_overrides_only_the_kernels_keys_that_it_names() -> ServiceResult {
    let config: Rc<Config> =
        read(configured("tick_rate: 30").section(Config { max_sessions: 64, ..Config::default() }))?;
    assert_eq!(config.tick_rate.get(), 30);
    assert_eq!(config.max_sessions, 64);
    Ok(())
}

#[test]
fn the_file_overrides_only_the_keys_that_it_names_in_a_games_own_section() -> ServiceResult {
    let size = |width, height| Size { width, height };
    for (keys, expected) in [
        ("", in_code()),
        ("port: 0", Rules { port: 0, ..in_code() }),
        ("old_name: \"file\", round: 2", Rules { name: "file".into(), round: ms(2000), ..in_code() }),
        ("bonus: None", Rules { bonus: None, ..in_code() }),
        ("maps: [(width: 9)]", Rules { maps: vec![size(9, 0)], ..in_code() }),
        ("prices: {\"ale\": 1}", Rules { prices: [("ale".into(), 1)].into(), ..in_code() }),
        (
            "small: (width: 8), port: 1, large: Size(height: 9), bonus: 5",
            Rules { small: size(8, 2), port: 1, large: size(1, 9), bonus: Some(5), ..in_code() },
        ),
    ] {
        assert_eq!(*read::<Rules>(with_rules(keys).section(in_code()))?, expected, "{keys}");
    }
    Ok(())
}

#[test]
fn a_section_that_cannot_be_merged_stops_the_boot_only_if_it_is_given_twice() -> ServiceResult {
    #[derive(Debug, Default, Deserialize)]
    #[serde(default)]
    struct Times {
        #[serde(deserialize_with = "seconds")]
        round: Duration,
        #[serde(deserialize_with = "seconds")]
        pause: Duration,
    }
    impl Section for Times {
        const NAME: &'static str = "rules";
    }

    let times = || Times { round: ms(1), pause: ms(2) };
    assert_eq!(read::<Times>(with_rules("round: 1"))?.round, ms(1000));
    assert_eq!(read::<Times>(configured("").section(times()))?.pause, ms(2));
    let error = read::<Times>(with_rules("round: 1").section(times())).unwrap_err().to_string();
    assert!(error.contains("`rules`") && error.contains("in one place only"), "{error}");
    Ok(())
}

/// What Kubernetes sets for a Service with one named port.
fn service_variables(service: &str) -> Vec<(String, &'static str)> {
    let variables = [
        ("SERVICE_HOST", "10.0.0.11"),
        ("SERVICE_PORT", "7350"),
        ("SERVICE_PORT_WEB_SOCKET", "7350"),
        ("PORT", "tcp://10.0.0.11:7350"),
        ("PORT_7350_TCP", "tcp://10.0.0.11:7350"),
        ("PORT_7350_TCP_PROTO", "tcp"),
        ("PORT_7350_TCP_PORT", "7350"),
        ("PORT_7350_UDP_ADDR", "10.0.0.11"),
    ];
    variables.map(|(suffix, value)| (format!("{service}_{suffix}"), value)).into()
}

#[test]
fn the_variables_of_a_kubernetes_service_are_not_overrides() -> ServiceResult {
    for service in ["PLAYKERNEL_KERNEL", "PLAYKERNEL_RULES", "PLAYKERNEL_RULES_DB"] {
        let builder = Kernel::builder().section(in_code()).environment(service_variables(service));
        assert_eq!(*read::<Rules>(builder)?, in_code(), "{service}");
    }
    Ok(())
}

#[test]
fn a_misspelling_beside_a_kubernetes_service_still_stops_the_boot() {
    for name in ["PLAYKERNEL_KERNEL_PORT", "PLAYKERNEL_RULES_PROT", "PLAYKERNEL_RULES_PORT_X_TCP"] {
        let mut variables = service_variables("PLAYKERNEL_RULES");
        variables.push((name.into(), "8080"));
        let error = read::<Rules>(Kernel::builder().environment(variables)).unwrap_err().to_string();
        assert!(error.contains(&format!("{name} overrides nothing")), "{error}");
    }
}
