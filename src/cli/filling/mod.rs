//! `fill`: writes the tags that people entered in worksheets. The writes go through the same loop as all others, so they
//! are guarded and journalled.

mod sheets;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use sheets::AnsweredRow;

use super::args::Filling;
use super::dependents::Places;
use super::planning::apply::{Shown, ask_and_write};
use super::planning::plan::{DRY_TABLE, preview, shown, unless_failed};
use super::session::{Options, Session};
use super::terminal::{Failure, counted, files, outside, say};
use crate::calls::Deadline;
use crate::dependents::checks::Sources;
use crate::document::{printable, quoted};
use crate::engine::{Invocation, Progress, Request, Work};
use crate::model::answers::{AllAnswers, Answer, Answers};
use crate::model::{Arn, GLOBAL_REGION, Note, Outcome, Place, Report, Target, Urgency};
use crate::reconcile::ParsedName;
use crate::table::{KindId, Table};

/// A resource as its ARN names it. The ARN may lack the account, the region or both.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Named {
    kind: KindId,
    id: String,
    account: Option<String>,
    region: Option<String>,
}

pub async fn run(options: &Options, args: &Filling) -> Result<(), Failure> {
    files::check_save(args.save.as_deref(), options.is_offline())?;
    let rows = args.files.iter().map(|path| sheets::read(path)).collect::<Result<Vec<_>, _>>()?;
    let mut session = options.session().await?;
    let table = session.pin_table().await?.table;
    if table.terms.dry_run {
        say(DRY_TABLE);
    }
    session.learn_from_the_stack().await;
    let mut rejected = Vec::new();
    let located = locate(&session, &table, rows.into_iter().flatten().collect(), &mut rejected).await?;
    let mut request = Request { dry_run: true, ..Request::default() };
    let mut answers = AllAnswers::new();
    let sources = read_sources(&session, &located.keys().map(|(place, ..)| place.clone()).collect()).await;
    for ((place, kind, id), cells) in located {
        let mut by_key = without_disagreements(cells, &mut rejected);
        for (key, answer) in &mut by_key {
            answer.objection = sources.objection(&table.terms, (&place, kind), key, &answer.value);
        }
        request.named.push((place.clone(), Work::Resource(kind, Target::named(&id))));
        answers.insert((place, kind.spec().word, id), Answers { by_key, overwrites: args.overwrite });
    }

    let changes = RefCell::new(Shown::default());
    let watch = |progress: Progress| changes.borrow_mut().watch(progress);
    let invocation = Invocation { answers: Some(&answers), ..Invocation::until(Deadline::distant()) };
    let mut report = session.serve(request, Invocation { watch: &watch, ..invocation }).await?;
    session.name_accounts(&mut report).await;
    reject_unreached(&mut report, &answers);
    let home = session.engine.account.place();
    for (location, why) in rejected {
        report.resources.push(Outcome::noted(home, ("row", &location), Note::Rejected(format!("{location}: {why}"))));
    }
    preview(options, &shown(&session, &report, args.detail))?;
    ask_and_write(options, &mut session, (&mut report, changes.take()), invocation, (args.detail, args.yes)).await?;
    session.save(args.save.as_deref())?;

    reject_unreached(&mut report, &answers);
    let notes = || report.resources.iter().flat_map(|outcome| &outcome.notes);
    let rejections = notes().filter(|note| matches!(note, Note::Rejected(_))).count();
    if rejections > 0 && rejections == notes().filter(|note| note.urgency() == Urgency::Failed).count() {
        let count = counted(rejections, "answer");
        return Err(Failure::message(format!(
            "{count} could not be used; correct the rows listed above, and run `fill` again"
        )));
    }
    unless_failed(&report)?;
    match notes().find(|note| note.urgency() == Urgency::Deferred) {
        Some(note) => Err(Failure::message(format!("some answers were not written yet: {}", note.text()))),
        None => Ok(()),
    }
}

async fn read_sources(session: &Session, places: &Places) -> Sources {
    let sources = Sources {
        access: session.access_keys(places).await,
        tag_policies: session.tag_policies(places).await,
        cost_tags: None,
    };
    for line in outside::dependents(&sources.unread(), places.len() > 1) {
        say(&printable(&line));
    }
    sources
}

type Cells = Vec<(String, Answer)>;
/// Each rejection's file and line, and its reason.
type Rejections = Vec<(String, String)>;

/// Works out which resource each row is about.
async fn locate(
    session: &Session,
    table: &Table,
    rows: Vec<AnsweredRow>,
    rejected: &mut Rejections,
) -> Result<BTreeMap<(Rc<Place>, KindId, String), Cells>, Failure> {
    let places = session.places(Some(table)).await?.places;
    let covers_the_global_region = places.iter().any(|place| place.region == GLOBAL_REGION);
    let mut candidates = Vec::new();
    for row in rows {
        let Some(named) = Named::parse(&row.arn, session.engine.account.place()) else {
            rejected
                .push((row.location, format!("{} is not the ARN of a type that tagwright knows", quoted(&row.arn))));
            continue;
        };
        let fitting = Vec::from_iter(places.iter().filter(|place| named.may_be_in(place)).cloned());
        candidates.push((row, named, fitting));
    }
    // A bucket's ARN names no account, so search the table's places for it.
    let unplaced = candidates.iter().filter(|(.., places)| places.len() > 1).map(|(_, named, _)| named);
    let kinds: BTreeSet<_> =
        unplaced.clone().map(|named| named.kind).filter(|kind| table.covering(*kind).is_ok()).collect();
    let ids: HashSet<String> = unplaced.map(|named| named.id.clone()).collect();
    let mut found = HashSet::new();
    let mut unread = String::new();
    if !kinds.is_empty() {
        let inventory = session.inventory(kinds.into_iter().collect(), |id, _| ids.contains(id)).await?;
        unread.extend(
            inventory
                .unread
                .first()
                .map(|each| format!(", although {} could not be read: {}", each.subject(), each.why)),
        );
        found.extend(
            inventory.resources.into_iter().chain(inventory.skipped).map(|each| (each.place, each.kind, each.id)),
        );
    }
    let mut located = BTreeMap::<_, Cells>::new();
    for (row, Named { kind, id, .. }, mut places) in candidates {
        let is_searched = places.len() > 1;
        let is_global = kind.spec().taggable.is_some_and(|taggable| taggable.is_global);
        places.retain(|place| !is_searched || found.contains(&(place.clone(), kind, id.clone())));
        let why = match (&places[..], table.covering(kind)) {
            (_, Err(note)) => note.text(),
            ([place], _) => {
                located.entry((place.with_profile(None), kind, id)).or_default().extend(row.answers);
                continue;
            }
            ([], _) if is_searched => format!("it was not found in the table's accounts and regions{unread}"),
            ([], _) if is_global && !covers_the_global_region => {
                format!("its type is global, and is tagged only if {GLOBAL_REGION} is among the table's regions")
            }
            ([], _) => "it is outside the table's accounts and regions".into(),
            _ => "several of the table's accounts have such a resource; choose one with --in".into(),
        };
        rejected.push((row.location, format!("{} is not tagged, because {why}", row.arn)));
    }
    Ok(located)
}

impl Named {
    fn parse(text: &str, home: &Place) -> Option<Self> {
        let arn = Arn::parse(text)?;
        let given = |part: &str| (!part.is_empty()).then(|| part.to_owned());
        let place = Place::new(
            &given(arn.account_id).unwrap_or(home.account_id.clone()),
            &given(arn.region).unwrap_or(home.region.clone()),
        );
        KindId::all().rev().find_map(|kind| {
            let ParsedName::Resource(id) = kind.info().named(text, &place)? else { return None };
            let region = if kind.spec().taggable?.is_global { Some(GLOBAL_REGION.into()) } else { given(arn.region) };
            Some(Self { kind, id, account: given(arn.account_id), region })
        })
    }

    fn may_be_in(&self, place: &Place) -> bool {
        self.account.as_ref().is_none_or(|account| *account == place.account_id)
            && self.region.as_ref().is_none_or(|region| *region == place.region)
    }
}

/// If two rows give one resource different values for a key, neither is written.
fn without_disagreements(cells: Cells, rejected: &mut Rejections) -> BTreeMap<String, Answer> {
    let mut by_key = BTreeMap::<String, Vec<Answer>>::new();
    for (key, answer) in cells {
        by_key.entry(key).or_default().push(answer);
    }
    let mut agreed = BTreeMap::new();
    for (key, mut answers) in by_key {
        if answers.iter().all(|answer| answer.value == answers[0].value) {
            agreed.insert(key, answers.remove(0));
            continue;
        }
        for answer in &answers {
            let Some(other) = answers.iter().find(|other| other.value != answer.value) else { continue };
            let why = format!(
                "{key} is not set to {}, because {} says {}",
                quoted(&answer.value),
                other.location,
                quoted(&other.value)
            );
            rejected.push((answer.location.clone(), why));
        }
    }
    agreed
}

/// A sweep just skips a resource that is gone or ignored. Here someone's answer is then lost, so it is a rejection.
fn reject_unreached(report: &mut Report, all: &AllAnswers) {
    for outcome in &mut report.resources {
        let Some(position) = outcome.notes.iter().position(|note| note.urgency() == Urgency::Skipped) else { continue };
        let Some(answers) = all.get(&(outcome.place.clone(), outcome.kind, outcome.id.clone())) else { continue };
        let why = outcome.notes.remove(position).text();
        for location in BTreeSet::from_iter(answers.by_key.values().map(|answer| &answer.location)) {
            outcome.add(Note::Rejected(format!("{location}: the row is not used, because {why}")));
        }
    }
}
