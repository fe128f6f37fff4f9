//! Reads everything that an audit needs, with progress bars, and passes it to `Judge`.

use std::cell::RefCell;
use std::rc::Rc;

use crate::audit::backups::{PolicyCoverage, Snapshots};
use crate::audit::judge::{Judge, is_audited};
use crate::audit::results::Audit;
use crate::calls::Deadline;
use crate::cli::places::in_each;
use crate::cli::session::Session;
use crate::cli::terminal::{Failure, say};
use crate::document::printable;
use crate::engine::{Invocation, Progress, Request};
use crate::model::Place;
use crate::table::shared::VOLUME;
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
    let has_volumes = kinds.iter().any(|kind| kind.type_name() == Some(VOLUME));
    let read_snapshots = async |place: &Rc<Place>| match session.account_at(place).await {
        Ok(account) => Snapshots::read(&*account, now).await,
        Err(error) => Snapshots::unread(now, error),
    };
    let mut judge = Judge::new(table, kinds.clone(), Audit::new(now, grouped_by));
    if has_volumes && table.requires_backups() {
        // If the accounts and regions cannot be listed, ignore the error here. The dry run below will report it.
        let places = session.places_asked(table, &request).await.unwrap_or_default();
        judge.snapshots.extend(in_each(&places, "Reading snapshots", read_snapshots).await);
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
        ..Invocation::until(Deadline::distant())
    };
    let report = session.serve(Request { only: Some(kinds), dry_run: true, ..request }, invocation).await?;

    let mut judge = judge.into_inner();
    if let Some(id) = judge.missing.as_ref().filter(|_| !is_sweep) {
        return Err(Failure::message(format!("{id} was not found; check its name and the region")));
    }
    if let Some(cause) = &judge.unplanned {
        say(&printable(&format!("warning: planning partly failed, so `apply` may fix more than shown: {cause}")));
    }
    let needed = judge.policies_needed();
    let unread: Vec<_> = needed.keys().filter(|place| !judge.snapshots.contains_key(*place)).collect();
    judge.snapshots.extend(in_each(unread, "Reading snapshots", read_snapshots).await);
    let read_policies = async |place: &Rc<Place>| {
        let instances = needed[place].iter().map(String::as_str).collect();
        PolicyCoverage::read(&*session.account_at(place).await?, place, table, instances).await
    };
    let policies = in_each(needed.keys(), "Reading policies", read_policies).await;
    let mut audit = judge.finish(&policies.into_iter().collect());
    audit.unavailable = report.unavailable;
    Ok(audit)
}
