//! Reads what depends on the surveyed tags, and narrows the draft until it breaks none of that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use futures_util::future::join;
use futures_util::{StreamExt, stream};

use crate::calls::{CallResult, Deadline};
use crate::cli::dependents::Places;
use crate::cli::places::in_each;
use crate::cli::session::Session;
use crate::cli::terminal::{counted, outside};
use crate::dependents::checks::{Checks, Sources};
use crate::kinds::buckets::Bucket;
use crate::model::dependent::Verdict;
use crate::model::{Arn, Place};
use crate::survey::draft::Scope;
use crate::survey::{Key, Survey, Surveyed};
use crate::table::{KindId, Loaded, Table};

const BUCKETS_AT_ONCE: usize = 16;

pub async fn survey(session: &Session, loaded: &Loaded, resources: Vec<Surveyed>, scope: &mut Scope) -> Survey {
    let settings = &session.engine.settings;
    let places: Places = resources.iter().map(|each| each.place.clone()).collect();
    let mut sources = Sources { tag_policies: session.tag_policies(&places).await, ..Sources::default() };
    let policies = Vec::from_iter(sources.tag_policies.values().flatten().cloned());
    let mut survey = Survey::new(resources, &settings.owner, &policies);
    survey.leave_keys(&settings.denied_tag_keys, |key| {
        format!("The stack's DeniedTagKeys lists {key}, so the draft merges nothing.")
    });
    if survey.keys.iter().any(Key::changes_tags) {
        let (access, cost_tags) =
            join(session.access_keys(&places), session.engine.account.inspection().cost_allocation_tags()).await;
        survey.protect_the_bill(cost_tags.as_deref().unwrap_or_default());
        sources = Sources { access, cost_tags: Some(cost_tags), ..sources };
        leave_refused_keys(session, &mut survey, scope, (&sources, &places));
        survey.protect_tag_policies(|place| sources.tag_policies.get(&place.account_id)?.as_ref().ok());
        protect_backups(session, loaded, &mut survey, &mut scope.remarks).await;
        find_abac(session, &mut survey, &mut scope.remarks).await;
        find_terraforms(session, &mut survey, &mut scope.remarks).await;
    }
    scope.remarks.extend(outside::dependents(&sources.unread(), sources.tag_policies.len() > 1));
    survey
}

/// Makes the same checks on the draft as `push` will, and leaves alone each key that they refuse.
fn leave_refused_keys(session: &Session, survey: &mut Survey, scope: &Scope, (sources, places): (&Sources, &Places)) {
    let Ok(draft) = Table::parse(&survey.draft(scope, &survey.effects()), &session.engine.settings.owner) else {
        return;
    };
    let mut checks = Checks::new(&draft);
    for key in survey.keys.iter().filter(|key| key.renames_the_key()) {
        key.group.losers().for_each(|(old, _)| checks.add_rename(old, &key.group.winner));
    }
    for refusal in checks.judge(sources, places).iter().filter(|each| each.result == Verdict::Refused) {
        let why = refusal.message.split(';').next().unwrap_or_default();
        survey.leave_keys(refusal.key.as_slice(), |_| {
            format!("The draft merges nothing, because `push` would refuse it: {why}.")
        });
    }
}

async fn protect_backups(session: &Session, loaded: &Loaded, survey: &mut Survey, remarks: &mut Vec<String>) {
    let mut kinds_by_place = BTreeMap::<Rc<Place>, Vec<KindId>>::new();
    for (place, kind) in survey.types_with_backups_at_risk() {
        kinds_by_place.entry(place).or_default().push(kind);
    }
    let read = async |place: &Rc<Place>| {
        let mut all = Vec::new();
        for (kind, taggable) in kinds_by_place[place].iter().filter_map(|kind| Some((*kind, kind.spec().taggable?))) {
            all.push((kind, session.engine.backups(loaded, place, &taggable).await));
        }
        all
    };
    let mut backups = HashMap::new();
    let mut failures = Vec::new();
    for (place, all) in in_each(kinds_by_place.keys(), "Reading backups", read).await {
        for (kind, read) in all {
            match read {
                Ok(selections) => drop(backups.insert((place.clone(), kind), selections)),
                Err(error) => failures.push(format!("{place}: {error}")),
            }
        }
    }
    let others =
        if failures.len() > 1 { format!(", and {}", counted(failures.len() - 1, "other")) } else { String::new() };
    remarks.extend(
        failures
            .first()
            .map(|first| format!("Whether backups select by these tags was not checked ({first}{others}).")),
    );
    survey.protect_backups(&backups);
}

async fn find_abac(session: &Session, survey: &mut Survey, remarks: &mut Vec<String>) {
    let deadline = Deadline::distant();
    let read = async |(position, bucket): (usize, &Surveyed)| {
        let clients = session.engine.clients_for(&bucket.place, deadline).await?;
        let bucket = Bucket { name: &bucket.id, region: &bucket.place.region };
        CallResult::Ok(deadline.retry(|| clients.account.has_abac(bucket)).await?.then_some(position))
    };
    let buckets = survey.getting_new_values().filter(|(_, each)| each.kind.type_name() == Some("s3:bucket"));
    let results: Vec<_> = stream::iter(buckets).map(read).buffered(BUCKETS_AT_ONCE).collect().await;
    let failure = results.iter().find_map(|result| result.as_ref().err());
    remarks.extend(failure.map(|error| format!("Which buckets use ABAC was not checked ({error}).")));
    survey.with_abac = results.into_iter().flatten().flatten().collect();
}

async fn find_terraforms(session: &Session, survey: &mut Survey, remarks: &mut Vec<String>) {
    let records = &session.engine.records;
    let mut failure = records.out_of_sight.clone();
    let mut store = session.engine.journal.as_ref().map(|journal| &*journal.store);
    if let Some(journal) = store {
        let has_a_state = records.has_a_state(journal, Deadline::distant()).await;
        store = store.filter(|_| has_a_state == Ok(true));
        failure = failure.or(has_a_state.err());
    }
    let mut managed = BTreeSet::new();
    for (position, resource) in survey.changing().take_while(|_| store.is_some() || !records.given.is_empty()) {
        let arn = resource.arn();
        let Some(arn) = Arn::parse(&arn) else { continue };
        let found = match store {
            Some(store) => records.find(store, arn, Deadline::distant()).await,
            None => Ok(records.given_for(arn)),
        };
        match found {
            Ok(found) => managed.extend(found.all_tags().map(|_| position)),
            Err(error) => failure = Some(error),
        }
    }
    remarks.extend(failure.map(|error| format!("What Terraform manages was not checked ({error}).")));
    if !managed.is_empty() {
        let advice = if records.given.is_empty() { "" } else { " Run `tagwright terraform record` before you push." };
        let count = counted(managed.len(), "resource");
        remarks.push(format!(
            "Terraform manages {count} with old spellings. `plan` lists the edits to make in its source.{advice}"
        ));
    }
    survey.left_to_terraform = managed;
}
