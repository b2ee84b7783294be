//! The runs as JUnit XML.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Case, Outcome, Run};

fn test_case(profile: &str, case: &Case) -> TestCase {
    let mut status = match case.outcome {
        Outcome::Passed => TestCaseStatus::success(),
        Outcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Skipped | Outcome::ExpectedFailure => TestCaseStatus::skipped(),
    };
    status.set_message(&*case.message);
    let mut test = TestCase::new(&*case.name, status);
    test.set_classname(profile)
        .set_time(Duration::try_from_secs_f64(case.seconds).unwrap_or_default());
    test
}

pub(super) fn render(runs: &[Run]) -> Result<String> {
    let mut report = Report::new("conformance");
    for run in runs {
        let mut suite = TestSuite::new(&*run.profile);
        suite.add_test_cases(run.cases.iter().map(|case| test_case(&run.profile, case)));
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drivers_words_stay_text() -> Result<()> {
        let message = "kernel `\"/><a>&\u{1}]]>`".to_owned();
        let case =
            Case { name: "a<b".into(), outcome: Outcome::Failed, message, seconds: f64::NAN };
        let mut suite = TestSuite::new("sim");
        suite.add_test_case(test_case("sim", &case));
        let xml = Report::new("all").add_test_suite(suite).to_string()?;
        assert!(
            xml.contains("a&lt;b")
                && xml.contains("&quot;/&gt;&lt;a&gt;&amp;")
                && !xml.contains('\u{1}'),
            "{xml}"
        );
        Ok(())
    }
}
