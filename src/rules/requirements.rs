//! Checks `require_tags`, `allow_values` and `require_backup` for the audit. These checks look at a resource as it is now, and never
//! change it.

use std::rc::Rc;

use super::accents::composed;
use super::{
    Decision, Evaluation, Facts, Gap, Known, Move, Pattern, Placeholders, Resource, Rule, Standing, TagRules, Verdict,
};
use crate::document::quoted;
use crate::model::{Assessment, BackupNeed, Breach, Check, Checked, Problem, Tags, tags};

const PATTERNS_SHOWN: usize = 5;

#[derive(Debug, Default)]
pub struct Requirements {
    pub tags: Vec<RequiredTag>,
    pub backup_within_hours: Option<u32>,
}

#[derive(Debug)]
pub struct RequiredTag {
    pub key: Rc<str>,
    pub any: Vec<Pattern>,
    /// True for `allow_values`, and false for `require_tags`.
    pub may_be_absent: bool,
    pub placeholders: Placeholders,
}

impl Requirements {
    pub fn subjects(&self) -> impl Iterator<Item = Checked> {
        let tags = self.tags.iter().map(|required| Checked::Tag(required.key.clone()));
        tags.chain(self.backup_within_hours.map(|_| Checked::Backup))
    }

    pub fn is_empty(&self) -> bool {
        self.tags.is_empty() && self.backup_within_hours.is_none()
    }
}

impl RequiredTag {
    fn value_in<'t>(&self, tags: &'t Tags) -> Option<&'t String> {
        tags.get(&*self.key).or_else(|| tags.get(&*composed(&self.key)))
    }

    fn is_met_by(&self, tags: &Tags) -> bool {
        self.value_in(tags).map_or(self.may_be_absent, |value| {
            !self.placeholders.include(value) && self.any.iter().any(|pattern| pattern.matches(value))
        })
    }

    fn breach(&self, now: &Tags, after: &Tags) -> Option<Breach> {
        if self.is_met_by(now) {
            return None;
        }
        let (problem, detail) = match (self.value_in(now), tags::near_key(&self.key, now)) {
            (Some(value), _) if self.placeholders.include(value) => {
                let value = if value.is_empty() { "an empty value".into() } else { format!("the value `{value}`") };
                (Problem::Missing, format!("{value} counts as missing"))
            }
            (Some(_), _) if self.any.is_empty() => (Problem::WrongValue, "this key is not allowed".into()),
            (Some(value), _) if value.is_empty() => {
                (Problem::WrongValue, format!("the value is empty, but must match {}", self.wanted(value)))
            }
            (Some(value), _) => (Problem::WrongValue, format!("the value is `{value}`, not {}", self.wanted(value))),
            (None, Some((key, value))) => (Problem::Missing, format!("it is absent, but there is `{key}={value}`")),
            (None, None) => (Problem::Missing, "it is absent".into()),
        };
        Some(Breach { problem, detail, apply_mends: self.is_met_by(after) })
    }

    /// Describes the expected value for a message. If a pattern differs from `value` only in case or spaces, shows that
    /// pattern. Otherwise shows the first few patterns.
    fn wanted(&self, value: &str) -> String {
        let is_near = |text: &String| tags::same_letters(text, value.trim());
        let texts = self.any.iter().map(Pattern::to_string);
        if let Some(near) = texts.clone().find(is_near) {
            return format!("{}, which differs only in case or spaces", quoted(&near));
        }
        let shown = Vec::from_iter(texts.take(PATTERNS_SHOWN).map(|text| quoted(&text))).join(" or ");
        if self.any.len() > PATTERNS_SHOWN { shown + " or another" } else { shown }
    }
}

impl Evaluation<'_> {
    /// Checks the resource against the requirements of the rules that match it. `after` returns the tags that the
    /// resource will have once the plan is applied, and is called only if a rule has requirements.
    pub fn assess(&self, rules: &TagRules, resource: &impl Resource, after: impl FnOnce() -> Tags) -> Assessment {
        let view = self.view(resource);
        let in_play = self.in_play.iter().map(|(index, standing)| (&*rules.list[*index], *standing));
        let groups = rules.group_by.iter().map(|source| match view.read(source) {
            Known::Is(value) => Some(value.to_owned()),
            Known::Absent | Known::Unknown(_) => None,
        });
        let mut assessment = Assessment {
            rules_in_play: in_play.clone().map(|(rule, _)| rule.span).collect(),
            lacks_parent: self.lacks_parent,
            groups: groups.collect(),
            ..Assessment::default()
        };
        for (key, movement) in &self.moves {
            let Move::Conflict { tags, rule } = movement else { continue };
            let breach = Some(Breach::lasting(Problem::Conflict, format!("the values differ: {tags}")));
            assessment.checks.push(Check {
                rule: Some(rule.name.clone()),
                subject: Checked::Rename((*key).into()),
                breach,
            });
        }
        for (key, rule, why) in &self.left_over {
            // Report the stale value only if no later rule has set or removed the tag.
            if self.tags.get(key).is_some_and(|(decision, _)| *decision == Decision::Leave) {
                let detail = format!("the value is still `{}`, but {why}", self.current[*key]);
                assessment.checks.push(Check {
                    rule: Some(rule.name.clone()),
                    subject: Checked::Tag((*key).into()),
                    breach: Some(Breach::lasting(Problem::WrongValue, detail)),
                });
            }
        }
        let requiring: Vec<_> = in_play.filter(|(rule, _)| !rule.requirements.is_empty()).collect();
        if requiring.is_empty() {
            return assessment;
        }
        let after = after();
        for (rule, standing) in requiring {
            match matches!(standing, Standing::Undecided | Standing::Held).then(|| rule.matcher.verdict(&view)) {
                Some(Verdict::Undecided(_, Gap::NotApplicable(_))) => {}
                Some(Verdict::Undecided(source, gap)) => {
                    let detail = format!("the rule is undecided: {source} {}", gap.reason());
                    let breach = Some(Breach::lasting(Problem::Unknown, detail));
                    assessment.checks.push(Check {
                        rule: Some(rule.name.clone()),
                        subject: Checked::Everything,
                        breach,
                    });
                    assessment.unchecked.extend(rule.requirements.subjects());
                }
                _ => self.check(rule, &after, &mut assessment),
            }
        }
        assessment
    }

    fn check(&self, rule: &Rule, after: &Tags, assessment: &mut Assessment) {
        assessment.checks.extend(rule.requirements.tags.iter().map(|required| Check {
            rule: Some(rule.name.clone()),
            subject: Checked::Tag(required.key.clone()),
            breach: required.breach(self.current, after),
        }));
        let is_stricter = |hours: &u32| assessment.backup.as_ref().is_none_or(|need| *hours < need.within_hours);
        if let Some(within_hours) = rule.requirements.backup_within_hours.filter(is_stricter) {
            let rule = rule.name.clone();
            let tags = self.current.clone();
            let tags_after_apply = after.clone();
            let need = BackupNeed {
                rule,
                within_hours,
                tags,
                tags_after_apply,
                created: None,
                parent: None,
                unique_id: None,
                device: None,
            };
            assessment.backup = Some(need.into());
        }
    }
}
