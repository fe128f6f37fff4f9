//! Parses the `accounts` section, which says which accounts and regions the table covers.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::document::{quoted, suggestion};
use crate::model::{Place, REGIONS, is_account_id};
use crate::rules::Shape::{List, Match, Text};
use crate::rules::{
    ACCOUNT_ID, ACCOUNT_NAME, Block, Field, Fields, Gap, Matcher, OU, Pattern, REGION, Reader, Shape, Source, Verdict,
    Vocabulary, may, must,
};

pub const ACCOUNTS: Field = may(
    "accounts",
    Shape::Block(&BLOCK),
    "The accounts and regions that the table covers. Default: the stack's own account and region.",
);

static BLOCK: Block = Block {
    name: "`accounts`",
    fields: &[
        must("regions", List(&Text), "The regions to cover in each account."),
        may(
            "match",
            Match(vocabulary),
            "An account must meet all of these conditions. Default: every active account is covered.",
        ),
        may(
            "exclude",
            List(&Match(vocabulary)),
            "Sets of conditions. An account that meets all the conditions of any set is left out.",
        ),
        may(
            "ids",
            List(&Text),
            "The exact account ids to cover. Unlike `match`, this needs no access to AWS Organizations.",
        ),
    ],
};

const WHOLE_ID: &str = "write all twelve digits, with the leading zeros and no dashes";

fn vocabulary() -> Vocabulary {
    Vocabulary {
        name: "an account",
        facts: vec![&ACCOUNT_ID, &ACCOUNT_NAME, &OU, &REGION],
        has_tags: false,
        has_parent: false,
    }
}

pub struct Accounts {
    /// The regions to cover in each account. There is at least one.
    pub regions: Vec<String>,
    pub choice: Choice,
}

/// How the table selects accounts.
pub enum Choice {
    Ids(BTreeSet<String>),
    /// The organization's active accounts that meet `match` and do not meet `exclude`.
    Matching(Matcher),
}

impl Accounts {
    /// Whether the table selects this account and region. None if that depends on account details that are not known.
    pub fn chooses(&self, place: &Place) -> Option<bool> {
        let matcher = match &self.choice {
            Choice::Ids(ids) => return Some(ids.contains(&place.account_id)),
            Choice::Matching(matcher) => matcher,
        };
        match (matcher.verdict(place), place.profile.as_ref().and_then(|profile| profile.is_active)) {
            (Verdict::Missed(_) | Verdict::Excluded(_), _) | (_, Some(false)) => Some(false),
            (Verdict::Matched | Verdict::Undecided(_, Gap::MISTAKE), Some(true)) => Some(true),
            _ => None,
        }
    }

    /// Returns a place for each of the table's regions, in the same account as `place`. Places that the table does not
    /// select are left out. A place is kept if `chooses` cannot tell yet.
    pub fn places_in_account(&self, place: &Place) -> Vec<Rc<Place>> {
        let each = self.regions.iter().map(|region| place.in_region(region));
        each.filter(|place| self.chooses(place) != Some(false)).collect()
    }

    pub fn chooses_by_region(&self) -> bool {
        let is_region = |source: &Source| matches!(source, Source::Fact(fact) if fact.name == REGION.name);
        self.matcher().is_some_and(|matcher| matcher.conditions().any(|condition| is_region(&condition.source)))
    }

    /// True if `accounts.exclude` was probably meant to exclude `place`, but cannot match because of a mistake.
    pub fn probably_excludes(&self, place: &Place) -> bool {
        self.matcher().is_some_and(|matcher| matches!(matcher.verdict(place), Verdict::Undecided(_, Gap::MISTAKE)))
    }

    pub fn matcher(&self) -> Option<&Matcher> {
        if let Choice::Matching(matcher) = &self.choice { Some(matcher) } else { None }
    }
}

pub fn read(reader: &mut Reader, top: Fields) -> Option<Accounts> {
    let fields = reader.block(top, ACCOUNTS.name)?;
    let regions = read_checked_list(reader, fields, "regions", |typed| {
        let near = || suggestion(typed, REGIONS.iter().copied()).unwrap_or("eu-west-1");
        let fix = || format!("write it like `{}`; if the region is new, upgrade tagwright", near());
        (!REGIONS.contains(&typed)).then(|| (format!("no region is named {}", quoted(typed)), fix()))
    });
    let regions = regions.into_iter().collect();
    if fields.get("ids").is_none() {
        let matcher = reader.matcher(fields, &vocabulary(), &mut Vec::new());
        // With a mistyped id in `exclude`, tagwright would change an account that was meant to be left alone. So a
        // table with this error never loads, even if it is already stored.
        if let Some(typed) = mistyped_id(&matcher) {
            reader.error(top.span(ACCOUNTS.name), format!("{} is not an account id", quoted(typed)), WHOLE_ID);
        }
        return Some(Accounts { regions, choice: Choice::Matching(matcher) });
    }
    for other in ["match", "exclude"].into_iter().filter(|other| fields.get(other).is_some()) {
        let fix = "remove one of them; to combine ids with conditions, use `match: {account_id: […]}`";
        reader.error(
            fields.span(other),
            format!("`ids` lists the accounts exactly, so it cannot go with `{other}`"),
            fix,
        );
    }
    let ids = read_checked_list(reader, fields, "ids", |typed| {
        (!is_account_id(typed)).then(|| (format!("{} is not an account id", quoted(typed)), WHOLE_ID.into()))
    });
    Some(Accounts { regions, choice: Choice::Ids(ids) })
}

fn mistyped_id(matcher: &Matcher) -> Option<&str> {
    let is_of_ids = |source: &Source| matches!(source, Source::Fact(fact) if fact.name == ACCOUNT_ID.name);
    let of_ids = matcher.conditions().filter(|condition| is_of_ids(&condition.source));
    of_ids.flat_map(|condition| &condition.any).find_map(|pattern| match pattern {
        Pattern::Glob(glob) if glob.is_plain() && !is_account_id(glob.text()) => Some(glob.text()),
        _ => None,
    })
}

/// Reads a list of strings, which must have at least one item. `mistake` checks each item, and returns an error message
/// and a suggested fix if the item is invalid.
fn read_checked_list(
    reader: &mut Reader,
    fields: Fields,
    name: &str,
    mistake: impl Fn(&str) -> Option<(String, String)>,
) -> BTreeSet<String> {
    if let Some(node) = fields.get(name).filter(|node| !node.is_null() && node.items().is_empty()) {
        reader.error(node.span, format!("an empty `{name}` selects nothing"), "list at least one");
    }
    let mut texts = BTreeSet::new();
    for node in reader.list(fields, name) {
        let Some(text) = reader.raw(node) else { continue };
        if let Some((message, fix)) = mistake(text) {
            reader.error(node.span, message, fix);
        }
        texts.insert(text.into());
    }
    texts
}
