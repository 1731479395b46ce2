//! The harness and the test kernel must be able to fail.

use playkernel::testing::run_specs;
use playkernel::{BootError, ext::catch};

use crate::support::*;

struct Checked<const CASE: usize>;

impl<const CASE: usize> Service for Checked<CASE> {
    fn specs() -> Vec<Spec> {
        vec![specs![boots_itself, is_wrong, panics, hides_a_fault][CASE]]
    }
    fn start(_: &mut Cx<Self>) -> ServiceResult {
        assert_eq!(CASE, 0, "a service with a broken spec never starts");
        Ok(())
    }
}

fn boots_itself() -> ServiceResult {
    Ok(Kernel::builder().service(Checked::<0>).boot()?.shutdown()?)
}

fn is_wrong() -> ServiceResult {
    ensure_eq!(1 + 1, 3);
    Ok(())
}

fn panics() -> ServiceResult {
    panic!("by accident")
}

fn hides_a_fault() -> ServiceResult {
    TestKernel::of(Log::default())?.publish_named("bad name", &());
    Ok(())
}

#[test]
fn a_broken_spec_stops_the_boot_and_is_named() {
    fn check<const CASE: usize>(spec: &str, cause: &str) {
        let Err(BootError::Spec(failure)) = Kernel::builder().service(Checked::<CASE>).boot() else {
            panic!("it booted")
        };
        assert!(
            failure.spec == spec && failure.suite.starts_with("Checked") && failure.cause.contains(cause),
            "{failure}"
        );
        assert_eq!(run_specs::<Checked<CASE>>(), Err(failure), "the same spec fails under `cargo test`");
    }
    check::<1>("is_wrong", "`1 + 1` is 2, not 3");
    check::<2>("panics", "by accident");
    check::<3>("hides_a_fault", "1 unexpected fault");
}

#[test]
fn a_kernel_booted_inside_a_spec_runs_no_specs() {
    Kernel::builder().service(Checked::<0>).boot().unwrap();
}

struct Shop;
impl Service for Shop {
    fn needs(needs: &mut Needs) {
        needs.service::<Checked<1>>();
    }
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(|cx, hit: &Hit| {
            let buy = cx.ask(MayBuy(hit.0))?;
            cx.post(Sale(buy.0));
            Ok(())
        });
        Ok(())
    }
}

#[test]
fn expectations_pass_and_fail_on_what_really_happened() -> ServiceResult {
    let mut game = TestKernel::of(Shop)?;
    game.probe(|cx| cx.guard(|_, buy: &mut MayBuy| if buy.0 > 9 { deny("too dear") } else { Ok(()) }));
    game.publish(&Hit(10));
    game.expect_refused::<MayBuy>("too dear")?;
    game.expect_none::<Sale>()?;
    game.publish(&Hit(3));
    game.expect(&Sale(3))?;

    assert!(game.expect(&Sale(4)).unwrap_err().to_string().contains("had [Sale(3)]"));
    assert!(game.expect_none::<Sale>().is_err() && game.expect_refused::<MayBuy>("closed").is_err());
    assert!(game.expect_fault("anything").is_err());
    game.finish()
}

#[test]
fn a_stand_in_meets_a_need_and_plays_its_part() -> ServiceResult {
    let mut game = TestKernel::boot(Kernel::builder().service(Shop).stand_in::<Checked<1>>(Log::default()))?;
    assert_eq!(game.published("Kernel.ServiceRegistered")[0], r#"ServiceRegistered { service: "Log" }"#);
    act(&mut game, |cx| cx.guard(|_, _: &mut MayBuy| deny("closed")));
    game.publish(&Hit(1));
    Ok(game.expect_refused::<MayBuy>("closed")?)
}

#[test]
fn an_unexpected_fault_fails_the_test_however_it_ends() {
    let faulty = || {
        game(|cx| {
            cx.publish_named("bad name", &());
            Ok(())
        })
    };
    assert!(faulty().finish().unwrap_err().to_string().contains("bad name"));
    assert!(catch(|| drop(faulty())).unwrap_err().contains("bad name"));
}

#[test]
fn a_test_that_panics_shows_the_faults_that_may_have_caused_it() {
    const FAILING: &str = "RUN_THE_FAILING_TEST";
    if std::env::var_os(FAILING).is_some() {
        let mut game = game(|cx| Ok(cx.subscribe(|_, _: &Hit| ServiceResult::Err("the real cause".into()))));
        game.publish(&Hit(1));
        panic!("only the effect");
    }
    // What a failed test prints can be seen only from outside its process.
    let mut this_test = std::process::Command::new(std::env::current_exe().unwrap());
    this_test.arg("a_test_that_panics_shows").env(FAILING, "1").env_remove("RUST_TEST_NOCAPTURE");
    let printed = String::from_utf8(this_test.output().unwrap().stdout).unwrap();
    let shown = printed.lines().find(|line| line.starts_with("the test kernel also saw"));
    assert!(shown.is_some_and(|line| line.contains("the real cause")), "{printed}");
}
