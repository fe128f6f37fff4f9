//! `for` expressions.

use std::collections::BTreeMap;

use hcl_edit::expr::ForExpr;

use super::coerce::{elements, ordered};
use super::evaluate::Evaluator;
use crate::document::quoted;
use crate::import::obstacle::{Obstacle, Outcome, Reason};
use crate::import::value::{At, Data, Entries, Val};

const TURN_STEPS: usize = 8;
/// Why a loop's names are unknown while its condition is only tried. That is no ground for a doubt.
pub const STAND_IN: &str = "the loop has no turns";

impl<'a> Evaluator<'a> {
    pub fn comprehension(&mut self, each: &'a ForExpr, at: At) -> Outcome {
        let collection = self.value(&each.intro.collection_expr)?;
        self.budget().spend(at, collection.size().units)?;
        let elements =
            elements(&collection).map_err(|obstacle| obstacle.placed(self.place(&each.intro.collection_expr)))?;
        let keeps_order = each.key_expr.is_none() || each.grouping;
        if keeps_order && matches!(collection.data, Data::List(_)) {
            ordered(&collection)?;
        }
        if elements.is_empty() {
            self.rehearse_condition(each, at)?;
        }
        let mut groups = BTreeMap::<String, Vec<Val>>::new();
        for (key, value) in elements {
            self.budget().spend(at, TURN_STEPS)?;
            let Some((key, value)) = self.with(&loop_names(each, key, value), |inner| inner.iteration(each))? else {
                continue;
            };
            groups.entry(key).or_default().push(value);
        }
        if each.key_expr.is_none() {
            return Ok(Val::list(at, groups.into_values().flatten()));
        }
        let entries = groups.into_iter().map(|(key, values)| match &values[..] {
            [only] if !each.grouping => Ok((key, only.clone())),
            _ if each.grouping => Ok((key, Val::list(at, values))),
            _ => Err(Obstacle::invalid(format!("this loop gives the key {} twice", quoted(&key)))),
        });
        Ok(Val::map(at, entries.collect::<Outcome<Entries>>()?))
    }

    /// One turn of a loop, unless its condition skips it. The key is "" in a loop that makes a tuple.
    fn iteration(&mut self, each: &'a ForExpr) -> Outcome<Option<(String, Val)>> {
        if let Some(condition) = &each.cond
            && !self.condition(&condition.expr)?
        {
            return Ok(None);
        }
        let key = match &each.key_expr {
            Some(key) => self.text(key)?,
            None => String::new(),
        };
        Ok(Some((key, self.value(&each.value_expr)?)))
    }

    /// Terraform tries a loop's condition on unknown values first, so it can fail even if there are no turns.
    fn rehearse_condition(&mut self, each: &'a ForExpr, at: At) -> Outcome<()> {
        let Some(condition) = &each.cond else { return Ok(()) };
        let unknown = Val::unknown(at, STAND_IN);
        let names = loop_names(each, unknown.clone(), unknown);
        match self.with(&names, |inner| inner.condition(&condition.expr)) {
            Err(obstacle) if obstacle.reason != Reason::Unknown => Err(Obstacle::unsure("this loop's condition")),
            _ => Ok(()),
        }
    }
}

fn loop_names(each: &ForExpr, key: Val, value: Val) -> [(&str, Val); 2] {
    let key_name = each.intro.key_var.as_ref().map_or("", |name| name.as_str());
    [(key_name, key), (each.intro.value_var.as_str(), value)]
}
