//! Reads everything that an audit needs from the account, with progress bars, and passes it to `Judge`.

use std::cell::RefCell;
use std::rc::Rc;

use crate::audit::backups::{self, Verdict};
use crate::audit::judge::{Judge, is_audited};
use crate::audit::results::Audit;
use crate::calls::Deadline;
use crate::cli::places::in_each;
use crate::cli::session::Session;
use crate::cli::terminal::{Failure, say};
use crate::document::printable;
use crate::engine::{Invocation, Progress, Request};
use crate::model::Place;
use crate::table::{KindId, Table};

pub async fn gather(
    session: &Session,
    table: &Table,
    mut request: Request,
    grouped_by: Option<String>,
) -> Result<Audit, Failure> {
    let now = session.time();
    let is_sweep = request.sweep;
    let mut kinds = request.only.take().unwrap_or_else(|| KindId::all().collect());
    kinds.retain(|kind| is_audited(table, *kind) && (is_sweep || request.kinds_named().any(|named| named == *kind)));
    let mut judge = Judge::new(table, Audit::new(now, kinds.clone(), grouped_by));
    // A table for one account needs no access to AWS Organizations, so an audit of it does not ask for a name.
    if !table.profile_parts.description && (table.accounts.is_some() || session.offline.is_some()) {
        judge.account_names = session.account_names().await.clone().unwrap_or_default();
    }
    let judge = RefCell::new(judge);
    let watch = |progress: Progress| {
        if let Progress::Reported { outcome, work: Some(work), .. } = progress {
            judge.borrow_mut().take(outcome, work);
        }
    };
    let invocation = Invocation {
        watch: &watch,
        max_report_bytes: Some(0),
        is_audit: true,
        reports_tags: true,
        ..Invocation::until(Deadline::distant())
    };
    let report = session.serve(Request { only: Some(kinds), dry_run: true, ..request }, invocation).await?;

    let judge = judge.into_inner();
    if let Some(id) = judge.missing.as_ref().filter(|_| !is_sweep) {
        return Err(Failure::message(format!("{id} was not found; check its name and the region")));
    }
    if let Some(cause) = &judge.unplanned {
        say(&printable(&format!("warning: planning partly failed, so `apply` may fix more than shown: {cause}")));
    }
    let judge_backups = async |place: &Rc<Place>| {
        let resources = judge.needing_backups(place);
        match session.account_at(place).await {
            Ok(account) => backups::judge(&*account, (table, place), now, &resources).await,
            Err(error) => vec![Verdict::unknown(&error); resources.len()],
        }
    };
    let verdicts = in_each(judge.places_needing_backups(), "Reading backups", judge_backups).await;
    let mut audit = judge.finish(verdicts.into_iter().collect());
    audit.unavailable = report.unavailable;
    Ok(audit)
}
