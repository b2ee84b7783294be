//! Words a race that the model of ordering has found.

use hal_ptx_ir::ir::Space;
use hal_ptx_ir::ordering::Race;

use crate::finding::Finding;
use crate::run::executor::Executor;
use crate::run::window::Window;
use crate::sanitize::Simulator;

impl Executor<'_> {
    /// Reports a race of this operation, at an offset of a window.
    #[cold]
    pub(super) fn report_race(&mut self, race: &Race<Simulator>, window: Window, offset: u64) {
        let Race { earlier, later, .. } = race;
        for (class, missing) in race.verdicts(window.space == Space::Global) {
            if !self.accepts_finding(class, earlier.site) {
                continue;
            }
            let this = self.thread_name(later.lane());
            let does = later.verb(race.later_writes);
            let name = self.window_name(window);
            let here = self.location();
            let that = self.context.thread_name(earlier.cluster.into(), earlier.thread.into());
            let did = earlier.verb(race.earlier_writes);
            let there = self.context.location(earlier.site);
            let message = format!(
                "{this} {does} offset {offset} of {name} at {here}, and {that} {did} it at {there}, {missing}"
            );
            let finding = Finding::new(class, self.pc, message);
            let finding = finding.with_related(earlier.site, format!("{that} {did} it here"));
            self.add_finding(finding, Some(window.start));
        }
    }
}
