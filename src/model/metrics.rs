//! The CloudWatch metrics that the function publishes.

use super::report::{Report, Status};

const BY_STATUS: [&str; 6] = ["Failed", "Deferred", "Held", "Changed", "Unchanged", "Skipped"];

/// Every metric with its value for this report, including zeros. `tests/test_template.py` checks that the dashboard
/// shows each of them.
pub fn counts(report: &Report) -> impl Iterator<Item = (&'static str, usize)> {
    let signals = &report.signals;
    let others = [
        ("DriftRepaired", signals.drift_repaired),
        ("InvalidTable", signals.invalid_table.into()),
        ("RegistrationWithoutId", signals.creations_without_id),
        ("Noncompliant", signals.noncompliant),
        ("Contested", signals.contested),
        ("LostLifecycleChange", signals.lost_races),
    ];
    BY_STATUS.into_iter().zip(Status::ALL.map(|status| report.count(status))).chain(others)
}
