use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::SystemTime;

use hal_core::Backends;

use super::*;

/// A variant that gives an answer, which should be 4, and whose work is to fill so many bytes.
struct Filler {
    device: Device,
    name: &'static str,
    answer: u32,
    bytes: usize,
}

impl Trial for Filler {
    fn check(&self) -> Result<()> {
        expect_exact("the sum", &[self.answer], &[4])
    }

    fn workload(&self) -> Result<Recording> {
        let buffer = self.device.zeros::<u8>(self.bytes)?;
        self.device.record(|commands| commands.fill(&buffer, 1))
    }
}

const TABLE: [Variant<(u32, usize)>; 4] = [
    Variant::new("cpu", is_cpu, (4, 4)),
    Variant::new("wrong", is_gpu, (5, 4)),
    Variant::new("slow", is_gpu, (4, 1 << 20)),
    Variant::new("plain", |_| true, (4, 4)),
];

/// The name of the chosen variant, and those of all that were created.
fn choose(
    table: &[Variant<(u32, usize)>],
    choice: Choice<'_>,
) -> Result<(&'static str, Vec<&'static str>)> {
    let device = Backends::new().with(hal_ptx_sim::Sim).open("sim")?;
    let created = RefCell::new(Vec::new());
    let subject = format!("the test at {:?}", *START);
    let chosen = select(&device, &subject, table, choice, |&Variant { name, sizes, .. }| {
        created.borrow_mut().push(name);
        Ok(Filler { device: device.clone(), name, answer: sizes.0, bytes: sizes.1 })
    })?;
    Ok((chosen.name, created.take()))
}

/// It keeps this run's entries in the cache apart from those of earlier runs.
static START: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);

#[test]
fn a_variant_with_a_wrong_answer_is_passed_over() -> Result<()> {
    assert_eq!(choose(&TABLE, Choice::First)?, ("slow", vec!["wrong", "slow"]));
    let error = choose(&TABLE[..2], Choice::First).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    assert!(error.to_string().contains("the sum has [5] at 0, and not [4]"), "{error}");
    Ok(())
}

#[test]
fn a_named_variant_is_tried_on_any_device_and_still_checked() -> Result<()> {
    assert_eq!(choose(&TABLE, Choice::Named("cpu"))?.0, "cpu");
    let kind = |name| choose(&TABLE, Choice::Named(name)).unwrap_err().kind();
    assert_eq!(kind("wrong"), ErrorKind::Incompatible);
    assert_eq!(kind("absent"), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn the_tuner_times_each_candidate_once_and_then_remembers() -> Result<()> {
    let (chosen, created) = choose(&TABLE, Choice::Fastest)?;
    assert_eq!(created, ["wrong", "slow", "plain"]);
    assert_ne!(chosen, "wrong");
    assert_eq!(choose(&TABLE, Choice::Fastest)?, (chosen, vec![chosen]));
    Ok(())
}
