use std::cell::RefCell;
use std::rc::Rc;

use playkernel::BootError;

use crate::support::*;

type Steps = Rc<RefCell<Vec<String>>>;

/// Writes down its steps. Part 2 waits for ever in the step that `hangs_in` names.
struct Part<const N: u8> {
    steps: Steps,
    hangs_in: &'static str,
}

fn step<const N: u8>(cx: &mut Cx<Part<N>>, name: &str) -> ServiceResult {
    cx.steps.borrow_mut().push(format!("{name}{N}"));
    if N == 2 && cx.hangs_in == name {
        cx.must_finish("connecting", std::future::pending(), |cx, ()| cx.steps.borrow_mut().push("connected".into()));
    }
    Ok(())
}

impl<const N: u8> Service for Part<N> {
    fn needs(needs: &mut Needs) {
        match N {
            0 => {
                needs.boot_first();
            }
            2 => {
                needs.service::<Part<1>>();
            }
            3 => {
                needs.service::<Part<2>>();
            }
            _ => {}
        }
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        step(cx, "init")
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        step(cx, "start")
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        // The boot's deadline has passed, and the rollback must still wait for this.
        cx.must_finish("saving", async {}, |cx, ()| step(cx, "saved"));
        step(cx, "stop")
    }
}

#[test]
fn a_boot_that_times_out_stops_what_had_begun_in_reverse_and_waits_for_each_save() {
    for (hangs_in, expected) in [
        ("init", "init0 init1 init2 stop2 saved2 stop1 saved1 stop0 saved0"),
        ("start", "init0 init1 init2 init3 start0 start1 start2 stop3 saved3 stop2 saved2 stop1 saved1 stop0 saved0"),
    ] {
        let steps = Steps::default();
        let result = configured("boot_deadline: 0.02")
            .service(Part::<3> { steps: steps.clone(), hangs_in })
            .service(Part::<2> { steps: steps.clone(), hangs_in })
            .service(Part::<1> { steps: steps.clone(), hangs_in })
            .service(Part::<0> { steps: steps.clone(), hangs_in })
            .boot();

        let Err(BootError::Failed { service: "Part<2>", step, cause, cleanup: None }) = result else {
            panic!("{result:?}")
        };
        assert_eq!(step, hangs_in);
        assert!(cause.to_string().ends_with("unfinished: connecting"), "{cause}");
        assert_eq!(steps.borrow().join(" "), expected);
    }
}
