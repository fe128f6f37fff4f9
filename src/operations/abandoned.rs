//! Finds and disables "abandoned" lifecycle rules. A lifecycle rule is abandoned if tagwright created it, it deletes
//! objects, and a new table would no longer manage it. S3 would then go on deleting, and tagwright would never disable
//! or remove the rule.
//!
//! This happens if the new table has no `buckets` section, ignores the bucket, or no longer covers the account or
//! region. It also happens if `dry_run` is set on the table, or on the table rule that defines the lifecycle rule.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_util::{StreamExt, stream};

use super::OperationError;
use super::undo::reversals;
use crate::calls::{Deadline, Fault};
use crate::engine::{Engine, Invocation, Request, Work};
use crate::kinds::buckets::{self, Bucket, BucketRules};
use crate::model::Obstacle;
use crate::model::{Note, Place, Report, Reversal, Target};
use crate::reconcile::Undoing;
use crate::rules::Purpose;
use crate::table::store::earlier::EMPTY_TABLE;
use crate::table::{KindId, Loaded, Table};

const PLACES_AT_ONCE: usize = 10;

#[derive(Default)]
pub struct Abandoned {
    /// The IDs of the abandoned lifecycle rules, by place and bucket name.
    pub rules: BTreeMap<(Rc<Place>, String), Vec<String>>,
    /// The errors from reads that failed. If there are any, `rules` may be incomplete.
    pub failures: Vec<String>,
}

fn bucket_rules(table: &Table) -> Option<&BucketRules> {
    table.bucket_rules().filter(|_| table.manages_lifecycle())
}

/// Finds the lifecycle rules that the `new` table would abandon. A rule is reported only if one of the `earlier` tables
/// managed it. If none did, the user has already chosen to leave that rule running.
pub async fn find(engine: &Engine, earlier: &[Rc<Table>], new: &Rc<Table>) -> Abandoned {
    let mut found = Abandoned::default();
    let mut places = BTreeMap::<Rc<Place>, Vec<&Rc<Table>>>::new();
    for table in earlier.iter().filter(|table| table.manages_lifecycle()) {
        match engine.covered(Some(table)).await {
            Ok(covered) => {
                found.failures.extend(covered.in_doubt);
                for place in covered.places {
                    places.entry(place).or_default().push(table);
                }
            }
            Err(error) => found.failures.push(error.to_string()),
        }
    }
    let searches = stream::iter(&places)
        .map(|(place, earlier)| async move { (place, find_in_place(engine, place, earlier, new).await) });
    let mut searches = searches.buffered(PLACES_AT_ONCE);
    while let Some((place, result)) = searches.next().await {
        match result {
            Ok(more) => {
                found.rules.extend(more.rules);
                found.failures.extend(more.failures);
            }
            Err(note) => found.failures.push(format!("{place}: {}", note.text())),
        }
    }
    // Ignore failed reads if no earlier table has a lifecycle rule that deletes objects. The unread buckets are then
    // unlikely to hold an abandoned rule, so they should not block the command.
    if !earlier.iter().filter_map(|table| bucket_rules(table)).any(BucketRules::deletes) {
        found.failures.clear();
    }
    found
}

async fn find_in_place(
    engine: &Engine,
    place: &Rc<Place>,
    earlier: &[&Rc<Table>],
    new: &Rc<Table>,
) -> Result<Abandoned, Note> {
    let deadline = Deadline::distant();
    let is_managed = new.manages_lifecycle()
        && match engine.select(new, place, deadline).await {
            Ok(_) => true,
            Err(Note::Skipped(_) | Note::Missing(_)) => false,
            Err(note) => return Err(note),
        };
    let has_dry_rules = bucket_rules(new).is_some_and(BucketRules::has_dry_lifecycle);
    let mut found = Abandoned::default();
    if is_managed && !has_dry_rules && earlier.iter().all(|table| new.ignores_no_more_than(table)) {
        return Ok(found);
    }

    let account = &engine.clients_for(place, deadline).await?.account;
    let is_unread = |name: &str| !is_managed || new.ignores(&buckets::SPEC, place, name);
    let mut names = deadline.all_pages(|cursor| account.list_buckets(cursor)).await?;
    names.retain(|name| earlier.iter().any(|table| !table.ignores(&buckets::SPEC, place, name)));
    names.retain(|name| has_dry_rules || is_unread(name));
    let reads = stream::iter(&names)
        .map(async |name| (name, deadline.retry(|| account.lifecycle(Bucket { name, region: &place.region })).await));
    let mut reads = reads.buffered(buckets::SPEC.at_once);
    while let Some((name, read)) = reads.next().await {
        let rules = match read {
            Ok(configuration) => configuration.rules,
            Err(error) if error.fault == Fault::Gone => continue,
            Err(error) => {
                found.failures.push(format!("the bucket {name}: {error}"));
                continue;
            }
        };
        let running = rules.iter().filter(|rule| rule.deletes() && engine.settings.owner.table_id(rule.id()).is_some());
        let mut ids: BTreeSet<String> = running.map(|rule| rule.id().into()).collect();
        if !ids.is_empty() && !is_unread(name) {
            ids = left_by_dry_rules(engine, new, place, name).await?;
        }
        let mut once_managed = BTreeSet::new();
        for table in earlier.iter().filter(|table| !ids.is_empty() && !table.ignores(&buckets::SPEC, place, name)) {
            once_managed.extend(&ids - &left_by_dry_rules(engine, table, place, name).await?);
        }
        if !once_managed.is_empty() {
            found.rules.insert((place.clone(), name.clone()), once_managed.into_iter().collect());
        }
    }
    Ok(found)
}

/// Returns the IDs of the bucket's lifecycle rules that are abandoned because their table rule has `dry_run: true`.
/// The answer depends on which table rules match the bucket, so this function makes a plan for the bucket.
async fn left_by_dry_rules(
    engine: &Engine,
    table: &Rc<Table>,
    place: &Rc<Place>,
    name: &str,
) -> Result<BTreeSet<String>, Note> {
    if !bucket_rules(table).is_some_and(BucketRules::has_dry_lifecycle) {
        return Ok(BTreeSet::new());
    }
    let report = plan_buckets(engine, table, [(place.clone(), name.into())]).await;
    let report = report.map_err(|error| Note::Impossible(Obstacle::PlanFailed(error.to_string())))?;
    let notes = report.resources.iter().flat_map(|outcome| &outcome.notes);
    let ids: BTreeSet<String> =
        notes.filter_map(|note| if let Note::LeftRunning(id) = note { Some(id.clone()) } else { None }).collect();
    match report.failure() {
        Some(cause) if ids.is_empty() => Err(Note::Impossible(Obstacle::PlanFailed(cause))),
        _ => Ok(ids),
    }
}

/// Plans the named buckets under `table`, which need not be the stored table. Nothing is written.
pub async fn plan_buckets(
    engine: &Engine,
    table: &Rc<Table>,
    names: impl IntoIterator<Item = (Rc<Place>, String)>,
) -> Result<Report, OperationError> {
    let work = |(place, name)| Some((place, Work::Resource(KindId::of_word(buckets::SPEC.word)?, Target::named(name))));
    let request = Request { named: names.into_iter().filter_map(work).collect(), dry_run: true, ..Request::default() };
    let loaded = Loaded { table: table.clone(), version: None };
    Ok(engine
        .handle_request(request, &Invocation { table: Some(&loaded), ..Invocation::until(Deadline::distant()) })
        .await?)
}

/// Disables the abandoned lifecycle rules, and records that in the journal. `cause` is the reason to record, such as "a
/// rollback to version 3".
pub async fn disable(
    engine: &Engine,
    abandoned: &Abandoned,
    cause: &str,
    invocation: Invocation<'_>,
) -> Result<Report, OperationError> {
    let reversals = abandoned.rules.iter().map(|((place, name), ids)| {
        let reversal = Reversal { rules_to_disable: ids.clone(), ..Reversal::default() };
        (((**place).clone(), buckets::SPEC.word, name.clone()), reversal)
    });
    let undoing = Undoing { what: format!("deletions, for {cause}"), reversals: reversals.collect() };
    let table = Table::parse_for(EMPTY_TABLE, &engine.settings.owner, Purpose::Undoing)
        .map_err(|mistakes| OperationError::Refused(mistakes.summary("the empty table")))?;
    let loaded = Loaded { table: table.into(), version: None };
    let request = reversals::request(&undoing, None, false);
    Ok(engine
        .handle_request(request, &Invocation { table: Some(&loaded), undoing: Some(&undoing), ..invocation })
        .await?)
}
