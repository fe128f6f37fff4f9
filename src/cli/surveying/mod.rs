//! `survey`: reads every resource's tags, shows how they are spelled, and drafts a rules table. It changes nothing.

mod narrowing;
mod output;

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use serde_json::{Value, json};

use super::args::Surveying;
use super::inventory::Inventory;
use super::session::{Options, Session};
use super::terminal::{Failure, counted, files, print_json, say, show};
use crate::document::printable;
use crate::model::{GLOBAL_REGION, Place};
use crate::survey::draft::Scope;
use crate::table::type_names::{self, NEWEST_EDITION};
use crate::table::{Loaded, Table};

pub async fn run(options: &Options, args: &Surveying) -> Result<(), Failure> {
    if options.flags.rules.is_some() {
        return Err(Failure::Usage(
            "`survey` needs no table, so it takes no --rules; to draft one, use --write".into(),
        ));
    }
    if let Some(path) = args.write.as_deref().filter(|path| path.symlink_metadata().is_ok()) {
        return Err(Failure::message(format!("{} already exists; give --write a new file", path.display())));
    }
    let types = if args.types.is_empty() { vec!["*".to_owned()] } else { args.types.clone() };
    let selected = type_names::select(&types, NEWEST_EDITION)
        .map_err(|(_, (message, fix))| Failure::Usage(format!("--type: {message}; {fix}")))?;
    let mut session = options.session_with(None).await?;
    let loaded = table_for_reading(&session, args, &types)?;
    session.engine.table = Some(loaded.clone());
    let places = session.places(Some(&loaded.table)).await?.places;
    let mut inventory = session.inventory(selected.kinds, |_, _| true).await?;

    let mut scope = scope_of(&inventory, types, &places, loaded.table.accounts.is_some());
    session.learn_from_the_stack().await;
    let survey = narrowing::survey(&session, &loaded, std::mem::take(&mut inventory.resources), &mut scope).await;
    let effects = survey.effects();
    if options.flags.json {
        print_json(&output::json(&survey, &effects, &inventory))?;
    } else {
        show(&output::text(&survey, &effects, &inventory, &session.place_in_words_for(&places), args.full))?;
    }
    scope.remarks.iter().for_each(|remark| say(&printable(&format!("note: {remark}"))));
    if let Some(path) = &args.write {
        write_draft(options, path, &survey.draft(&scope, &effects))?;
        say(&output::what_was_written(options, path, &survey, &effects));
    }
    match unread_subjects(&inventory) {
        unread if unread.is_empty() => Ok(()),
        unread => Err(Failure::message(format!("the survey is incomplete, because it could not read {unread}"))),
    }
}

/// A table that covers what the user asked to survey. Its one rule only requires a tag, so it plans no change.
fn table_for_reading(session: &Session, args: &Surveying, types: &[String]) -> Result<Loaded, Failure> {
    let home = session.engine.account.place();
    let rule = json!({"name": "survey", "types": types, "require_tags": {"Name": "*"}});
    let mut table = json!({"version": 1, "catalogue": NEWEST_EDITION, "resources": [rule]});
    if args.organization || !args.regions.is_empty() || !session.within.is_empty() {
        let mut regions: BTreeSet<_> = args.regions.iter().collect();
        if regions.is_empty() && session.within.is_empty() {
            regions.insert(&home.region);
        }
        let has_regions = !regions.is_empty();
        for within in &session.within {
            regions.extend(within.region.as_ref().or((!has_regions).then_some(&home.region)));
        }
        table["accounts"] = json!({"regions": regions});
        if !session.within.is_empty() {
            table["accounts"]["ids"] = session.within.iter().map(|within| json!(within.account_id)).collect();
        } else if !args.organization {
            table["accounts"]["ids"] = json!([home.account_id]);
        }
    }
    let table = Table::parse(&table.to_string(), &session.engine.settings.owner).map_err(|mistakes| {
        let each = mistakes.iter().map(|mistake| format!("{}; {}", mistake.message, mistake.fix));
        Failure::Usage(Vec::from_iter(each).join(" | "))
    })?;
    Ok(Loaded { table: table.into(), version: None })
}

/// Leaves out the types and accounts from which nothing could be read.
fn scope_of(inventory: &Inventory, mut types: Vec<String>, places: &BTreeSet<Rc<Place>>, spans_places: bool) -> Scope {
    let kinds_read: BTreeSet<_> = inventory.resources.iter().map(|resource| resource.kind).collect();
    let accounts_read: BTreeSet<_> = inventory.resources.iter().map(|resource| &resource.place.account_id).collect();
    let failed_kinds = BTreeSet::from_iter(inventory.unread.iter().filter_map(|unread| unread.kind));
    types.extend(
        failed_kinds.difference(&kinds_read).filter_map(|kind| kind.type_name()).map(|name| format!("!{name}")),
    );
    let mut places: BTreeSet<&Place> = places.iter().map(|place| &**place).collect();
    let failed_accounts = inventory.unread.iter().filter(|unread| unread.kind.is_none());
    for failed in failed_accounts.map(|unread| &unread.place.account_id).filter(|id| !accounts_read.contains(id)) {
        if places.iter().any(|place| place.account_id != *failed) {
            places.retain(|place| place.account_id != *failed);
        }
    }
    let mut remarks = Vec::new();
    if inventory.lacks_global_types {
        remarks.push(format!("Global types, such as hosted zones, are surveyed and managed only in {GLOBAL_REGION}."));
    }
    Scope { types, accounts: spans_places.then(|| accounts_section(&places)), remarks }
}

fn accounts_section(places: &BTreeSet<&Place>) -> Value {
    let ids: BTreeSet<_> = places.iter().map(|place| &place.account_id).collect();
    let regions: BTreeSet<_> = places.iter().map(|place| &place.region).collect();
    let pairs = ids.iter().flat_map(|id| regions.iter().map(|region| Place::new(id, region)));
    let unsurveyed = Vec::from_iter(pairs.filter(|place| !places.contains(&**place)));
    if unsurveyed.is_empty() {
        json!({"regions": regions, "ids": ids})
    } else {
        json!({"regions": regions, "match": {"account_id": ids}, "exclude": unsurveyed})
    }
}

fn write_draft(options: &Options, path: &Path, text: &str) -> Result<(), Failure> {
    Table::parse(text, &options.settings.owner).map_err(|mistakes| {
        Failure::message(format!("the draft was not written, because it is not valid: {}", mistakes.summary("draft")))
    })?;
    files::create(path, text)
}

fn unread_subjects(inventory: &Inventory) -> String {
    let subjects: BTreeSet<_> = inventory.unread.iter().map(|unread| unread.subject()).collect();
    type_names::abridged(subjects.iter().map(String::as_str).collect())
}

impl Session {
    fn place_in_words_for(&self, places: &BTreeSet<Rc<Place>>) -> String {
        let accounts: BTreeSet<_> = places.iter().map(|place| &place.account_id).collect();
        let regions: BTreeSet<_> = places.iter().map(|place| place.region.as_str()).collect();
        let offline = if self.offline.is_some() { ", offline" } else { "" };
        match places.first().filter(|_| places.len() == 1) {
            Some(only) => format!("{}{offline}", only.in_words()),
            None => {
                format!("{} in {}{offline}", counted(accounts.len(), "account"), Vec::from_iter(regions).join(", "))
            }
        }
    }
}
