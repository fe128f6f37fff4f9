//! Shows a survey as text or as JSON.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Serialize, Serializer};

use crate::cli::inventory::Inventory;
use crate::cli::session::Options;
use crate::cli::terminal::{BOLD, DIM, RED, YELLOW, counted, paint, render, thousands};
use crate::document::printable;
use crate::model::{Place, UnavailableType};
use crate::survey::{Effect, Group, Key, Survey};

const KEYS_SHOWN: usize = 25;
const VALUES_SHOWN: usize = 5;
const CONFLICTS_NAMED: usize = 3;

pub fn text(survey: &Survey, effects: &[Effect], inventory: &Inventory, place: &str, is_full: bool) -> String {
    let spellings: usize = survey.keys.iter().map(|key| key.group.spellings.len()).sum();
    let distinct = survey.keys.iter().filter(|key| key.group.similar_to.is_none()).count();
    let mut totals = format!(
        "{}, {} with no tags. {}",
        counted(survey.resources.len(), "resource"),
        thousands(survey.untagged),
        counted(spellings, "key")
    );
    if distinct < spellings {
        totals += &format!(", which look like {}", thousands(distinct));
    }
    totals += &format!(".{}", render::unavailable_types(&inventory.unavailable));
    let mut out = format!("{}\n{}\n\n", paint(DIM, place), paint(BOLD, &totals));

    let limit = |usual| if is_full { usize::MAX } else { usual };
    let is_listed = |(key, _): &(&Key, &Effect)| is_full || !key.is_owned && key.group.similar_to.is_none();
    let listed: Vec<_> = survey.keys.iter().zip(effects).filter(is_listed).take(limit(KEYS_SHOWN)).collect();
    let width =
        listed.iter().map(|(key, _)| shown(&key.group.winner).chars().count()).max().unwrap_or_default().min(30);
    for (key, effect) in &listed {
        let count = key.group.resources;
        let name = paint(BOLD, &format!("{:width$}", shown(&key.group.winner)));
        out += &format!("{name}   {} ({}%)\n", counted(count, "resource"), 100 * count / survey.resources.len());
        out += &details(survey, key, effect, limit);
    }
    if distinct > listed.len() {
        out += &format!(
            "{}\n",
            paint(DIM, &format!("{} not shown; add --full.", counted(distinct - listed.len(), "more key")))
        );
    }
    let mut unread = BTreeMap::new();
    for each in &inventory.unread {
        unread.entry(each.subject()).or_insert(each);
    }
    if !unread.is_empty() {
        out += &format!("\n{}\n", paint(RED.bold(), "Could not be read"));
    }
    for (subject, first) in unread {
        out += &format!("  {}\n", printable(&format!("{subject} in {}: {}", first.place, first.why)));
    }
    out
}

fn details(survey: &Survey, key: &Key, effect: &Effect, limit: impl Fn(usize) -> usize) -> String {
    let mut rows = Vec::new();
    if key.group.losers().next().is_some() {
        rows.push(("keys", with_counts(&key.group.spellings, limit(2 * VALUES_SHOWN))));
    }
    if !key.group.similar.is_empty() {
        rows.push(("similar keys", with_counts(&key.group.similar, limit(VALUES_SHOWN))));
    }
    let real = key.values.iter().filter(|value| !value.is_placeholder && value.group.similar_to.is_none());
    let real: Vec<&Group> = real.map(|value| &value.group).collect();
    if key.is_mostly_unique && real.len() > VALUES_SHOWN {
        rows.push(("values", format!("{}, mostly one for each resource", thousands(real.len()))));
    } else if !real.is_empty() {
        rows.push(("values", abridged(real.iter().map(|value| value_with_spellings(value)), limit(VALUES_SHOWN))));
    }
    let typos = real.iter().flat_map(|value| value.similar.iter().map(move |typo| (typo, &value.winner)));
    let typos: Vec<_> = typos.map(|((typo, count), right)| format!("{} {count} (like {right})", shown(typo))).collect();
    if !typos.is_empty() {
        rows.push(("similar values", abridged(typos.into_iter(), limit(VALUES_SHOWN))));
    }
    let placeholders = key.values.iter().filter(|value| value.is_placeholder);
    let placeholders: Vec<_> = placeholders.map(|value| (value.group.winner.clone(), value.group.resources)).collect();
    if !placeholders.is_empty() {
        rows.push(("placeholders", with_counts(&placeholders, limit(VALUES_SHOWN))));
    }
    if !effect.conflicts.is_empty() {
        let ids = effect.conflicts.iter().map(|index| survey.resources[*index].id.clone());
        rows.push(("conflicts", format!("its spellings disagree on {}", abridged(ids, limit(CONFLICTS_NAMED)))));
    }
    let rows = rows
        .into_iter()
        .map(|(label, text)| format!("  {} {}\n", paint(DIM, &format!("{label:14}")), printable(&text)));
    rows.chain(key.cautions.iter().map(|caution| format!("  {}\n", paint(YELLOW, caution)))).collect()
}

fn value_with_spellings(value: &Group) -> String {
    let others = Vec::from_iter(value.losers().map(|(spelling, _)| shown(spelling))).join(", ");
    let also = if others.is_empty() { others } else { format!(" (also {others})") };
    format!("{} {}{also}", shown(&value.winner), thousands(value.resources))
}

fn with_counts(spellings: &[(String, usize)], limit: usize) -> String {
    abridged(spellings.iter().map(|(text, count)| format!("{} {}", shown(text), thousands(*count))), limit)
}

fn abridged(items: impl ExactSizeIterator<Item = String>, limit: usize) -> String {
    let more = items.len().saturating_sub(limit);
    let text = Vec::from_iter(items.take(limit)).join(", ");
    if more > 0 { format!("{text} and {} more", thousands(more)) } else { text }
}

/// Makes an empty text and outer spaces visible.
fn shown(text: &str) -> String {
    if text.is_empty() {
        "(empty)".into()
    } else if text.trim() != text {
        format!("\"{text}\"")
    } else {
        text.into()
    }
}

pub fn what_was_written(options: &Options, path: &Path, survey: &Survey, effects: &[Effect]) -> String {
    let changing: Vec<_> = survey.keys.iter().zip(effects).filter(|(_, effect)| effect.changed > 0).collect();
    let effect = match changing.iter().min_by_key(|(_, effect)| std::cmp::Reverse(effect.changed)) {
        None => "It changes no tag.".into(),
        Some((key, effect)) => format!(
            "It would bring {} to one spelling on {}{}{}.",
            key.group.winner,
            counted(effect.changed, "resource"),
            if key.keeps_an_old_spelling() { " (the old keys stay too)" } else { "" },
            if changing.len() > 1 {
                format!(", and tidy {}", counted(changing.len() - 1, "other key"))
            } else {
                String::new()
            }
        ),
    };
    let account = match &options.flags.offline {
        Some(file) => format!(" --offline {}", file.display()),
        None if options.settings.demo => " --demo".into(),
        None => String::new(),
    };
    let states = options.flags.terraform_state.iter().map(|state| format!(" --terraform-state {}", state.display()));
    let account = account + &states.collect::<String>();
    let name = path.display();
    let lines = [format!("Wrote {name}. {effect}"), format!("Next: tagwright plan --rules {name}{account}")];
    format!("\n{}", lines.map(|line| printable(&line)).join("\n"))
}

#[derive(Serialize)]
pub struct SurveyJson<'a> {
    resources: usize,
    untagged: usize,
    keys: Vec<KeyJson<'a>>,
    unread: Vec<UnreadJson<'a>>,
    unavailable: &'a [UnavailableType],
}

#[derive(Serialize)]
struct KeyJson<'a> {
    key: &'a str,
    #[serde(flatten)]
    group: GroupJson<'a>,
    values: Vec<ValueJson<'a>>,
    conflicts: Vec<String>,
    notes: &'a [String],
}

#[derive(Serialize)]
struct ValueJson<'a> {
    value: &'a str,
    #[serde(flatten)]
    group: GroupJson<'a>,
    placeholder: bool,
}

#[derive(Serialize)]
struct GroupJson<'a> {
    resources: usize,
    #[serde(serialize_with = "as_map")]
    spellings: &'a [(String, usize)],
    #[serde(serialize_with = "as_map")]
    similar: &'a [(String, usize)],
    #[serde(skip_serializing_if = "Option::is_none")]
    similar_to: Option<&'a str>,
}

#[derive(Serialize)]
struct UnreadJson<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(flatten)]
    place: &'a Place,
    reason: &'a str,
}

fn as_map<S: Serializer>(counts: &[(String, usize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(counts.iter().map(|(text, count)| (text, count)))
}

pub fn json<'a>(survey: &'a Survey, effects: &[Effect], inventory: &'a Inventory) -> SurveyJson<'a> {
    let of_group = |group: &'a Group| GroupJson {
        resources: group.resources,
        spellings: &group.spellings,
        similar: &group.similar,
        similar_to: group.similar_to.as_deref(),
    };
    let keys = survey.keys.iter().zip(effects).map(|(key, effect)| KeyJson {
        key: &key.group.winner,
        group: of_group(&key.group),
        values: (key.values.iter())
            .map(|value| ValueJson {
                value: &value.group.winner,
                group: of_group(&value.group),
                placeholder: value.is_placeholder,
            })
            .collect(),
        conflicts: effect.conflicts.iter().map(|index| survey.resources[*index].arn()).collect(),
        notes: &key.cautions,
    });
    let unread = inventory.unread.iter().map(|unread| UnreadJson {
        kind: unread.kind.and_then(|kind| kind.type_name()).unwrap_or("account"),
        place: &unread.place,
        reason: &unread.why,
    });
    SurveyJson {
        resources: survey.resources.len(),
        untagged: survey.untagged,
        keys: keys.collect(),
        unread: unread.collect(),
        unavailable: &inventory.unavailable,
    }
}
