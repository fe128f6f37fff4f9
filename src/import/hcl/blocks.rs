//! Evaluates Terraform blocks: their arguments, their nested and dynamic blocks, and `count` and `for_each`.

use std::collections::HashMap;

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Structure};

use super::convert::{elements, text, whole_number};
use super::evaluate::Evaluator;
use super::{attribute, first_label};
use crate::import::obstacle::Obstacle;
use crate::import::value::{BYTES_PER_UNIT, Data, Entries, Evaluated, Val};

const META: [&str; 9] =
    ["count", "for_each", "depends_on", "provider", "providers", "lifecycle", "provisioner", "source", "version"];
const MAX_INSTANCES: usize = 5000;

/// Returns the name of an argument or nested block. For `dynamic "rule"`, the name is `rule`.
pub fn part_name(part: &Structure) -> &str {
    match part {
        Structure::Attribute(attribute) => attribute.key.as_str(),
        Structure::Block(block) if block.has_ident("dynamic") => first_label(block),
        Structure::Block(block) => block.ident.as_str(),
    }
}

fn key_and_value(key: Val, value: Val) -> Val {
    Val::map(key.at, [("key".into(), key), ("value".into(), value)])
}

impl<'a> Evaluator<'a> {
    /// Expands `count` or `for_each` on a resource or module. Calls `make` once for each instance, with `count` or
    /// `each` in scope, and returns the results by instance key.
    pub fn instances(&mut self, block: &'a Block, make: impl Fn(&mut Self) -> Val) -> Evaluated<Entries> {
        let (name, expression) = match (attribute(block, "count"), attribute(block, "for_each")) {
            (None, None) => return Ok(vec![(String::new(), make(self))]),
            (Some(count), None) => ("count", count),
            (None, Some(each)) => ("each", each),
            (Some(_), Some(_)) => return Err(Obstacle::invalid("a block cannot have both `count` and `for_each`")),
        };
        let at = self.locate(expression);
        let value = self.argument(expression);
        let bound = if name == "count" { self.count_bindings(&value) } else { self.for_each_bindings(&value) };
        let mut instances = Entries::new();
        for (key, binding) in bound.map_err(|obstacle| obstacle.or_at(at))? {
            self.budget().spend(at, 4)?;
            instances.push((key, self.with(&[(name, binding)], &make)));
        }
        Ok(instances)
    }

    fn count_bindings(&self, count: &Val) -> Evaluated<Entries> {
        let at = count.at;
        let count = usize::try_from(whole_number(count)?).map_err(|_| Obstacle::invalid("`count` is negative"))?;
        if count > MAX_INSTANCES {
            return Err(self.budget().refuse(at, format!("`count` exceeds the limit of {MAX_INSTANCES} instances")));
        }
        let binding = |index| Val::map(at, [("index".into(), Val::count(at, index))]);
        Ok((0..count).map(|index| (index.to_string(), binding(index))).collect())
    }

    fn for_each_bindings(&self, each: &Val) -> Evaluated<Entries> {
        self.budget().spend(each.at, each.size().units)?;
        let bound = elements(each)?.into_iter().map(|(key, value)| {
            // A resource's `for_each` accepts only a map or a set. So treat a list as a set, where `each.key` is the
            // same as `each.value`.
            let key = if matches!(each.data, Data::List(_)) { value.clone() } else { key };
            Ok((text(&key)?, key_and_value(key, value)))
        });
        bound.collect()
    }

    /// Evaluates the arguments of a resource or module, except meta-arguments such as `count` and `depends_on`.
    pub fn arguments(&mut self, block: &'a Block) -> Val {
        self.block(block, &|name| !META.contains(&name))
    }

    /// Evaluates a block's arguments and nested blocks. The callback `wanted` selects them by name. Nested blocks
    /// become lists, as in Terraform's JSON.
    pub fn block(&mut self, block: &'a Block, wanted: &dyn Fn(&str) -> bool) -> Val {
        let at = self.locate(&block.ident);
        let is_module = block.has_ident("module");
        let mut entries = Entries::new();
        let mut nested = Vec::<(&str, Vec<Val>)>::new();
        let mut positions = HashMap::new();
        for part in &block.body {
            let name = part_name(part);
            if let Err(limit) = self.budget().spend(at, 2 + name.len() / BYTES_PER_UNIT) {
                return Val::blocked(at, limit);
            }
            if !wanted(name) {
                continue;
            }
            match part {
                // `self.argument` treats `30` and `"30"` as the same, because a resource's schema converts both to one
                // type. Terraform may not convert a module's input, so there the difference matters.
                Structure::Attribute(each) if is_module => entries.push((name.into(), self.top_level(&each.value))),
                Structure::Attribute(each) => entries.push((name.into(), self.argument(&each.value))),
                Structure::Block(inner) => {
                    let position = *positions.entry(name).or_insert(nested.len());
                    if position == nested.len() {
                        nested.push((name, Vec::new()));
                    }
                    let blocks = self
                        .nested(inner)
                        .unwrap_or_else(|obstacle| vec![Val::blocked(self.locate(&inner.ident), obstacle)]);
                    nested[position].1.extend(blocks);
                }
            }
        }
        for (name, blocks) in nested {
            entries.push((name.into(), Val::list(blocks.first().map_or(at, |first| first.at), blocks)));
        }
        Val::map(at, entries)
    }

    /// Evaluates a nested block. An ordinary block yields one value, and a `dynamic` block one for each iteration.
    fn nested(&mut self, block: &'a Block) -> Evaluated<Vec<Val>> {
        if !block.has_ident("dynamic") {
            return Ok(vec![self.block(block, &|_| true)]);
        }
        let contents: Vec<_> = block.body.blocks().collect();
        let is_known = |part: &Structure| matches!(part_name(part), "for_each" | "iterator" | "labels" | "content");
        if let Some(stray) = block.body.iter().find(|part| !is_known(part)) {
            return Err(
                Obstacle::invalid("this must be inside the dynamic block's `content`").or_at(self.locate(stray))
            );
        }
        let (Some(each), &[content]) = (attribute(block, "for_each"), &contents[..]) else {
            return Err(Obstacle::invalid("a dynamic block needs `for_each` and one `content`"));
        };
        let iterator = attribute(block, "iterator").and_then(Expression::as_variable);
        let iterator = iterator.map_or(first_label(block), |name| name.as_str());
        let at = self.locate(each);
        let collection = self.argument(each);
        self.budget().spend(at, collection.size().units)?;
        let mut blocks = Vec::new();
        // A set of objects is iterated in source order, which may differ from Terraform's order. That affects only the
        // order of list items in the rules table.
        for (key, value) in elements(&collection).map_err(|obstacle| obstacle.or_at(at))? {
            self.budget().spend(at, 4)?;
            blocks.push(self.with(&[(iterator, key_and_value(key, value))], |inner| inner.block(content, &|_| true)));
        }
        Ok(blocks)
    }
}
