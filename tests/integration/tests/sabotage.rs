//! The conformance suite passes a backend that is awkward but right, and catches each that is wrong.

#![allow(clippy::unwrap_used)]

use std::time::Duration;

use hal_conformance::{Outcome, Report, Suite};
use hal_core::KnownFault;
use hal_test_support::found;
use hal_tests::wrapper::Sabotage::*;
use hal_tests::wrapper::Wrapper;
use hal_vulkan::Vulkan;

fn run_suite(wrapper: Wrapper<Vulkan>, suite: Suite) -> Option<Report> {
    found("vulkan", suite.time_limit(Duration::from_secs(100)).run_backend(wrapper))?.pop()
}

fn run(wrapper: Wrapper<Vulkan>, filter: &str) -> Option<Report> {
    run_suite(wrapper, Suite::new().filter(filter))
}

#[test]
fn core_orders_everything_for_an_awkward_backend() {
    let suite = Suite::new().without("texture_");
    let Some(report) = run_suite(Wrapper::new(Vulkan), suite) else { return };
    assert!(report.is_success() && report.passed() >= 300, "{report}");
}

#[test]
fn an_awkward_backend_samples_textures() {
    let Some(report) = run(Wrapper::new(Vulkan), "texture_") else { return };
    assert!(report.is_success() && report.passed() >= 40, "{report}");
}

#[test]
fn core_replays_for_a_backend_without_recordings() {
    let Some(report) = run(Wrapper { records: false, ..Wrapper::new(Vulkan) }, "recording") else {
        return;
    };
    assert!(report.is_success(), "{report}");
}

/// Each case passes on the same wrapper without the sabotage, in the first two tests here.
#[test]
fn each_sabotage_is_caught() {
    let table = [
        (DropsWaitsBetweenQueues, "ordering.read_after_write_across_queues"),
        (DropsWaitsBetweenQueues, "ordering.an_event_joins_two_queues"),
        (DropsBarriers, "ordering.a_chain_of_every_command"),
        (PollsCompleteEarly, "events.polling_ends_in_a_true_and_stable_completion"),
        (WaitsReturnEarly, "events.a_wait_returns_after_the_work"),
        (FreesEarly, "lifetimes.work_on_another_queue_keeps_a_dropped_buffer"),
        (SharesOneAllocation, "ordering.a_chain_of_every_command"),
        (SkipsZeroing, "memory.reused_memory_reads_as_zero"),
        (TruncatesCopies, "transfers.odd_copies_leave_their_neighbours"),
        (TruncatesUploads, "transfers.odd_writes_leave_their_neighbours"),
        (TruncatesDownloads, "transfers.odd_reads_give_their_bytes"),
        (FillsOneWordTooMany, "transfers.byte_fills_at_every_alignment"),
        (SwapsFillBytes, "transfers.fills_repeat_elements_of_any_size"),
        (IgnoresViewOffsets, "arguments.views_bind_at_the_advertised_alignment"),
        (BindsToTheEndOfTheAllocation, "wgsl_bounds.writes_past_a_view_are_dropped"),
        (DropsTheLastGroup, "grids.groups_are_run_exactly"),
        (IgnoresTheThirdAxis, "grids.every_id_is_right_in_three_dimensions"),
        (LaunchesTwice, "grids.threads_round_up_to_whole_groups"),
        (ReusesTheFirstValue, "arguments.each_launch_keeps_its_own_values"),
        (ReplaysOnlyOnce, "recordings.a_replay_sees_current_contents"),
        (RecordsWithoutBarriers, "recordings.every_command_keeps_its_order"),
        (StopsTheClock, "events.timestamps_span_the_work"),
        (NeverTrims, "memory.trim_gives_memory_back"),
        (MapsAStaleCopy, "memory.mapped_writes_reach_kernels"),
        (OverstatesItsAlignment, "info.limits_agree_with_each_other"),
        (SwapsClampAndMirror, "texture_sampling.every_mode_of_a_row"),
        (DropsTheBorderColour, "texture_sampling.every_mode_of_a_row"),
        (UsesOneAddressMode, "texture_sampling.every_mode_of_a_picture"),
        (NeverBlendsLevels, "texture_sampling.every_choice_of_level_in_a_row"),
        (IgnoresSrgb, "texture_sampling.every_format_of_a_row"),
        (ViewsTheFirstLevel, "texture_sampling.one_level_is_a_texture_of_its_own"),
        (IgnoresRowPitch, "images.regions_and_pitches_of_buffers"),
        (IgnoresImageOrigins, "images.regions_are_copied_between_kinds_and_levels"),
    ];
    for (sabotage, case) in table {
        let sabotaged = || run(Wrapper { sabotage: Some(sabotage), ..Wrapper::new(Vulkan) }, case);
        // On a busy machine, core's own polling can run the work that a dropped wait was to leave undone.
        let tries = if sabotage == DropsWaitsBetweenQueues { 5 } else { 1 };
        let reports = Vec::from_iter((0..tries).map_while(|_| sabotaged()));
        let outcomes = Vec::from_iter(reports.iter().map(|report| &report.cases[0].outcome));
        let is_caught = |outcome: &&Outcome| matches!(outcome, Outcome::Failed { reason, .. } if !reason.contains("did not end"));
        assert!(
            outcomes.is_empty() || outcomes.iter().any(is_caught),
            "{sabotage:?} in {case}: {outcomes:?}"
        );
    }
}

#[test]
fn a_known_fault_must_fail() {
    let describe = |description: &mut hal_core::Description| {
        description
            .known_faults
            .push(KnownFault::new("grids.groups_are_run_exactly", "it drops a group"));
    };
    let outcome = |sabotage| {
        Some(
            run(Wrapper { describe, sabotage, ..Wrapper::new(Vulkan) }, "groups_are_run_exactly")?
                .cases[0]
                .outcome
                .clone(),
        )
    };
    let Some(listed) = outcome(Some(DropsTheLastGroup)) else { return };
    assert!(
        matches!(listed, Outcome::ExpectedFailure { reason, .. } if reason == "it drops a group")
    );
    assert!(
        matches!(outcome(None), Some(Outcome::Failed { reason: why, .. }) if why.contains("it passed"))
    );
}

#[test]
fn a_case_that_hangs_fails() {
    let wrapper = Wrapper::new(Vulkan);
    let controls = wrapper.controls.clone();
    controls.held.store(true, std::sync::atomic::Ordering::SeqCst);
    let suite =
        Suite::new().filter("segments_make_up_a_whole").time_limit(Duration::from_millis(200));
    let Some(reports) = found("vulkan", suite.run_backend(wrapper)) else { return };
    assert!(
        matches!(&reports[0].cases[0].outcome, Outcome::Failed { reason: why, .. } if why.contains("did not end"))
    );
}

#[test]
fn case_names_are_distinct() {
    let names = Suite::new().case_names();
    assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), names.len());
}
