//! Works out which provider configuration a resource uses, in order to find its `default_tags`.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl_edit::structure::Block;

use super::blocks::part_name;
use super::evaluate::Evaluator;
use super::module::Module;
use super::parse::Parsed;
use super::{attribute, first_label};
use crate::import::strict::ALL_TAGS;
use crate::import::value::{Data, Val};

const DEFAULT: &str = "aws";

/// The `default_tags` maps of each provider that a module can use, keyed by provider address, such as `aws.west`.
#[derive(Default)]
pub struct Providers(HashMap<String, Rc<[Val]>>);

/// Reads the expression that names a provider. It may be written as `aws.west`, as `"aws.west"` in Terraform 0.11, or
/// as `aws.regions[each.key]` in OpenTofu.
fn address(expression: &Expression) -> Option<String> {
    match expression {
        Expression::String(text) => Some(text.to_string()),
        Expression::Variable(name) => Some(name.to_string()),
        Expression::Traversal(traversal) => match traversal.operators.first()?.value() {
            TraversalOperator::GetAttr(alias) => Some(format!("{}.{}", address(&traversal.expr)?, alias.as_str())),
            _ => None,
        },
        _ => None,
    }
}

/// Returns a value as a slice of blocks. A list yields its items, a single value one item, and `None` no items.
fn blocks(value: Option<&Val>) -> &[Val] {
    match value {
        Some(Val { data: Data::List(items), .. }) => items,
        Some(value) => std::slice::from_ref(value),
        None => &[],
    }
}

impl Providers {
    /// Adds a module's own `provider` blocks.
    pub fn configure(&mut self, module: &Module, files: &[Parsed]) {
        for file in files {
            for block in file.body.get_blocks("provider") {
                let name = match attribute(block, "alias").and_then(Expression::as_str) {
                    Some(alias) => format!("{}.{alias}", first_label(block)),
                    None => first_label(block).into(),
                };
                // Before Terraform 0.15, a child module declared an empty `provider` block as a placeholder for a
                // provider that its caller passes in. Keep the caller's tags in that case.
                let is_proxy = block.body.iter().all(|part| matches!(part_name(part), "alias" | "version"));
                if is_proxy && self.0.contains_key(&name) {
                    continue;
                }
                let settings = Evaluator::new(module, file).block(block, &|name| name == "default_tags");
                let maps = blocks(settings.get("default_tags")).iter().flat_map(|block| {
                    if block.is_unresolved() { std::slice::from_ref(block) } else { blocks(block.get("tags")) }
                });
                self.0.insert(name, maps.filter(|tags| !tags.is_blank()).cloned().collect());
            }
        }
    }

    /// Returns the providers that a child module receives: the default provider, and those in the `providers` argument
    /// of its `module` block.
    pub fn passed_to(&self, call: &Block) -> Self {
        let mut passed = HashMap::new();
        let mut pass = |inner: String, outer: &str| {
            if let Some(tags) = self.0.get(outer) {
                passed.insert(inner, tags.clone());
            } else {
                passed.remove(&inner);
            }
        };
        pass(DEFAULT.into(), DEFAULT);
        for (key, value) in attribute(call, "providers").and_then(Expression::as_object).into_iter().flatten() {
            let inner = match key {
                ObjectKey::Ident(name) => Some(name.to_string()),
                ObjectKey::Expression(name) => address(name),
            };
            pass(inner.unwrap_or_default(), &address(value.expr()).unwrap_or_default());
        }
        Self(passed)
    }

    /// Returns the `default_tags` that apply to a resource, or to the resources of a module. Returns `None` if the
    /// block's provider is not in the imported files.
    pub fn tags_for(&self, block: &Block) -> Option<Rc<[Val]>> {
        if block.has_ident("module") {
            return self.passed_to(block).0.remove(DEFAULT);
        }
        match attribute(block, "provider") {
            Some(provider) => self.0.get(&address(provider)?).cloned(),
            None => Some(self.0.get(DEFAULT).cloned().unwrap_or_default()),
        }
    }
}

/// Adds `tags_all` to a resource's values, by merging `defaults` with its own tags. Its own tags take priority.
pub fn with_default_tags(values: &Val, defaults: &[Val]) -> Val {
    if defaults.is_empty() {
        return values.clone();
    }
    let own = blocks(values.get("tags"));
    let own_keys: HashSet<_> = own.iter().flat_map(Val::entries).map(|(key, _)| key).collect();
    let inherited = defaults.iter().map(|tags| match &tags.data {
        Data::Map(entries) => Val::map(tags.at, entries.iter().filter(|(key, _)| !own_keys.contains(key)).cloned()),
        _ => tags.clone(),
    });
    values.with(ALL_TAGS, Val::list(values.at, inherited.chain(own.iter().cloned())))
}
