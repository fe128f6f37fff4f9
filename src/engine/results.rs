//! Collects an invocation's outcomes into its report, and counts what the metrics need.

use std::collections::BTreeSet;

use super::job::{Job, Turn};
use super::{Input, Invocation, Progress};
use crate::log;
use crate::model::{Note, Outcome, Report, Status, UnavailableType};
use crate::table::Loaded;

#[derive(Default)]
pub struct Results {
    pub report: Report,
    /// The indexes of the SQS batch's items that have had a failure.
    pub failed: BTreeSet<usize>,
    /// The size in bytes of `report.resources`, when written as JSON.
    bytes: usize,
}

impl Results {
    /// Records what is known before the table is read, such as events that are skipped.
    pub(super) fn begin(&mut self, input: &mut Input, is_always_dry: bool, invocation: &Invocation) {
        self.report.dry_run = is_always_dry || input.is_all_dry_runs();
        for (_, request) in &mut input.requests {
            self.report.signals.creations_without_id += usize::from(request.names_no_resource);
            for outcome in request.skipped.drain(..) {
                self.add(invocation, None, false, outcome);
            }
        }
    }

    pub fn use_table(&mut self, loaded: &Loaded) {
        self.report.rules_version = loaded.version;
        self.report.dry_run |= loaded.table.terms.dry_run;
        self.report.spans_places |= loaded.table.accounts.is_some();
    }

    pub fn add(&mut self, invocation: &Invocation, job: Option<&Job>, dry_run: bool, mut outcome: Outcome) {
        // In each place, AWS may not offer hundreds of the types. That is too many to log or to report as resources, so
        // these outcomes go in a separate list.
        if let Some(unavailable) = UnavailableType::of(&outcome) {
            return self.report.unavailable.push(unavailable);
        }
        (invocation.watch)(Progress::Reported { outcome: &outcome, work: job.map(|job| &job.work), dry_run });
        let assessment = outcome.assessment.take();
        let signals = &mut self.report.signals;
        if let Some(Job { origin, turn, .. }) = job {
            let is_sweep = origin.is_sweep || *turn == Turn::Sweep;
            let is_applied = !dry_run && outcome.status != Status::Failed;
            if is_sweep && assessment.is_some_and(|assessment| assessment.breaks_tags(is_applied)) {
                signals.noncompliant += 1;
            }
            if outcome.status == Status::Failed {
                self.failed.insert(origin.item);
            }
            if origin.cause.finds_drift() && !dry_run && !outcome.changes.is_empty() {
                signals.drift_repaired += 1;
            }
        }
        signals.contested += usize::from(outcome.notes.iter().any(|note| matches!(note, Note::Contested(_))));
        signals.lost_races += usize::from(outcome.notes.iter().any(|note| matches!(note, Note::LostRace(_))));

        let Some(limit) = invocation.max_report_bytes else { return self.report.resources.push(outcome) };
        self.bytes += log::size(&outcome) + 1;
        self.report.resources.push(outcome);
        // Shortening the report is slow, so do it only when the report has grown to twice the limit. `into_report`
        // applies the exact limit at the end.
        if self.bytes > 2 * limit {
            self.report.shorten(limit);
            self.bytes = limit;
        }
    }

    pub fn into_report(mut self, invocation: &Invocation) -> Report {
        // Places and kinds run side by side, so they finish in no fixed order.
        self.report.resources.sort_by(|one, other| (&one.place, one.kind).cmp(&(&other.place, other.kind)));
        self.report.unavailable.sort_by(|one, other| (&one.place, &one.name).cmp(&(&other.place, &other.name)));
        if let Some(limit) = invocation.max_report_bytes.filter(|limit| self.bytes > *limit) {
            self.report.shorten(limit);
        }
        self.report
    }
}
