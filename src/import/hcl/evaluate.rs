//! Evaluates the part of Terraform's language that needs no provider. Everything else is unknown.
//!
//! The HCL crates' evaluators stop at the first value that they lack, and keep neither places nor
//! repeated keys.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ForExpr, ObjectKey, Traversal, TraversalOperator};
use hcl_edit::structure::{Block, Body, Structure};
use hcl_edit::template::Element;

use super::{functions, is_bucket_module, label, parse::original_key, source};
use crate::import::terraform::BUCKET;
use crate::import::value::{At, Entries, Kind, Val};

const META: [&str; 8] =
    ["count", "for_each", "depends_on", "provider", "providers", "lifecycle", "provisioner", "version"];
const MAX_DEPTH: usize = 100;
const MAX_INSTANCES: f64 = 5000.0;

/// The names that a loop or an instance binds, innermost last.
pub type Scope = Entries;

pub fn place(file: usize, part: &impl Span) -> At {
    let span = part.span().unwrap_or(0..1);
    At::Bytes(file, span.start, span.end)
}

enum Definition<'a> {
    Local(&'a Expression),
    Block(&'a Block),
}

pub struct Module<'a> {
    /// By the address that expressions use, such as `var.days`.
    definitions: HashMap<String, (usize, Definition<'a>)>,
    pub repeated: Vec<(At, String)>,
    inputs: Entries,
    memo: RefCell<HashMap<String, Val>>,
    /// The work left for the whole import.
    fuel: Rc<Cell<usize>>,
    depth: Cell<usize>,
}

impl<'a> Module<'a> {
    pub fn new(bodies: &'a [(usize, Body)], inputs: Entries, fuel: Rc<Cell<usize>>) -> Self {
        let (mut definitions, mut repeated) = (HashMap::new(), Vec::new());
        for (file, block) in bodies.iter().flat_map(|(file, body)| body.blocks().map(|block| (*file, block))) {
            let mut define = |address: String, at, definition| {
                repeated.extend(definitions.insert(address.clone(), (file, definition)).map(|_| (at, address)));
            };
            let (at, whole) = (place(file, &block.ident), Definition::Block(block));
            match block.ident.as_str() {
                "variable" => define(format!("var.{}", label(block, 0)), at, whole),
                "module" => define(format!("module.{}", label(block, 0)), at, whole),
                "resource" => define(format!("{}.{}", label(block, 0), label(block, 1)), at, whole),
                "locals" => block.body.attributes().for_each(|each| {
                    define(
                        format!("local.{}", each.key.as_str()),
                        place(file, &each.key),
                        Definition::Local(&each.value),
                    )
                }),
                _ => {}
            }
        }
        Self { definitions, repeated, inputs, memo: RefCell::default(), fuel, depth: Cell::new(0) }
    }

    /// Each instance's key and bindings, or the value that keeps them from being known.
    pub fn instances(&self, file: usize, block: &Block) -> Result<Vec<(Option<String>, Scope)>, Val> {
        let meta =
            |name| block.body.get_attribute(name).map(|attribute| self.value(file, &attribute.value, &Scope::new()));
        if let Some(count) = meta("count") {
            let number =
                count.as_number().filter(|number| (0.0..=MAX_INSTANCES).contains(number)).ok_or(count.clone())?;
            let scope = |index: usize| {
                vec![(
                    "count".into(),
                    Val::map(count.at, [("index".into(), Val::new(count.at, Kind::Number(index as f64)))]),
                )]
            };
            return Ok((0..number as usize).map(|index| (Some(index.to_string()), scope(index))).collect());
        }
        let Some(each) = meta("for_each") else { return Ok(vec![(None, Scope::new())]) };
        let instances = functions::elements(&each)?.into_iter().map(|(key, value)| {
            // Here a list can only be a set, whose keys are its values.
            let key = if matches!(each.kind, Kind::List(_)) { value.clone() } else { key };
            Ok((
                Some(key.as_text().ok_or(key.clone())?),
                vec![("each".into(), Val::map(each.at, [("key".into(), key), ("value".into(), value)]))],
            ))
        });
        instances.collect()
    }

    /// A resource's or module's arguments. Nested blocks become lists, as in Terraform's JSON.
    pub fn body(&self, file: usize, block: &Block, scope: &Scope) -> Val {
        let all = self.block(file, block, scope);
        let own = |key: &str| !META.contains(&key) && key != "source";
        if all.is_unresolved() {
            all
        } else {
            Val::map(all.at, all.entries().iter().filter(|(key, _)| own(key)).cloned())
        }
    }

    fn block(&self, file: usize, block: &Block, scope: &Scope) -> Val {
        let (mut entries, mut nested) = (Entries::new(), Vec::<(String, Vec<Val>)>::new());
        for part in &block.body {
            let (name, blocks) = match part {
                Structure::Attribute(each) => {
                    entries.push((original_key(&each.key).into(), self.value(file, &each.value, scope)));
                    continue;
                }
                Structure::Block(inner) if inner.has_ident("dynamic") => {
                    (label(inner, 0), self.dynamic(file, inner, scope))
                }
                Structure::Block(inner) => (inner.ident.as_str(), vec![self.block(file, inner, scope)]),
            };
            match nested.iter_mut().find(|(other, _)| other == name) {
                Some((_, earlier)) => earlier.extend(blocks),
                None => nested.push((name.into(), blocks)),
            }
        }
        let at = place(file, &block.ident);
        entries.extend(
            nested
                .into_iter()
                .map(|(name, blocks)| (name, Val::list(blocks.first().map_or(at, |first| first.at), blocks))),
        );
        Val::map(at, entries)
    }

    fn dynamic(&self, file: usize, block: &Block, scope: &Scope) -> Vec<Val> {
        let at = place(file, &block.ident);
        let (Some(each), Some(content)) =
            (block.body.get_attribute("for_each"), block.body.get_blocks("content").next())
        else {
            return vec![Val::invalid(at, "a dynamic block needs `for_each` and `content`")];
        };
        let iterator = block
            .body
            .get_attribute("iterator")
            .and_then(|name| name.value.as_variable())
            .map_or(label(block, 0), |name| name.as_str());
        let bound = |(key, value)| {
            let binding = (iterator.into(), Val::map(at, [("key".into(), key), ("value".into(), value)]));
            self.block(file, content, &[&scope[..], &[binding]].concat())
        };
        functions::elements(&self.value(file, &each.value, scope))
            .map_or_else(|obstacle| vec![obstacle], |all| all.into_iter().map(bound).collect())
    }

    pub fn value(&self, file: usize, expression: &Expression, scope: &Scope) -> Val {
        let at = place(file, expression);
        if self.fuel.get() == 0 || self.depth.get() > MAX_DEPTH {
            return Val::unknown(at, "the configuration refers to itself, or is too intricate");
        }
        self.depth.set(self.depth.get() + 1);
        let value = self.attempt(file, expression, scope, at).unwrap_or_else(|obstacle| obstacle);
        self.depth.set(self.depth.get() - 1);
        self.fuel.set(self.fuel.get().saturating_sub(
            if expression.is_func_call() || expression.is_string_template() { 10 * value.weight() } else { 10 },
        ));
        value
    }

    /// The error is the unresolved value that stood in the way.
    fn attempt(&self, file: usize, expression: &Expression, scope: &Scope, at: At) -> Result<Val, Val> {
        let value = |inner: &Expression| self.value(file, inner, scope);
        Ok(match expression {
            Expression::Null(_) => Val::new(at, Kind::Null),
            Expression::Bool(boolean) => Val::new(at, Kind::Bool(*boolean.value())),
            Expression::Number(number) => Val::new(at, number.as_f64().map_or(Kind::Null, Kind::Number)),
            Expression::String(text) => Val::text(at, text.as_str()),
            Expression::Array(items) => Val::list(at, items.iter().map(value)),
            Expression::Object(object) => {
                let entries = object.iter().map(|(key, entry)| {
                    let key = match key {
                        ObjectKey::Ident(name) => name.as_str().to_owned(),
                        ObjectKey::Expression(key) => functions::text(&value(key))?,
                    };
                    Ok((original_key(&key).to_owned(), value(entry.expr())))
                });
                Val::map(at, entries.collect::<Result<Vec<_>, Val>>()?)
            }
            Expression::StringTemplate(template) => match template.as_single_element() {
                Some(Element::Interpolation(only)) => value(&only.expr),
                _ => {
                    let pieces = template.iter().map(|element| match element {
                        Element::Literal(text) => Ok(text.to_string()),
                        Element::Interpolation(piece) if !piece.strip.strip_start() && !piece.strip.strip_end() => {
                            functions::text(&value(&piece.expr))
                        }
                        _ => Err(Val::unknown(at, "template directives are not evaluated")),
                    });
                    Val::text(at, pieces.collect::<Result<String, _>>()?)
                }
            },
            Expression::HeredocTemplate(_) => Val::unknown(at, "a heredoc is not evaluated"),
            Expression::Parenthesis(inner) => value(inner.inner()),
            Expression::Variable(name) => {
                let bound = scope.iter().rfind(|(bound, _)| bound == name.as_str());
                bound.map_or_else(
                    || Val::unknown(at, format!("`{}` is not known here", name.as_str())),
                    |(_, value)| value.clone(),
                )
            }
            Expression::Conditional(choice) => {
                let mut branches = [&choice.true_expr, &choice.false_expr];
                branches.rotate_left(usize::from(!functions::boolean(&value(&choice.cond_expr))?));
                let chosen = value(branches[0]);
                // Both branches take one type, and a list beside a set becomes a set.
                if !chosen.items().is_empty() && value(branches[1]).is_set { functions::set(chosen) } else { chosen }
            }
            Expression::FuncCall(call) if !call.name.is_namespaced() => {
                let mut arguments: Vec<_> = call.args.iter().map(value).collect();
                if let Some(last) = arguments.pop_if(|_| call.args.expand_final()) {
                    arguments.extend(functions::list(&last)?.iter().cloned());
                }
                functions::call(call.name.name.as_str(), &arguments, at)?
            }
            Expression::FuncCall(_) => Val::unknown(at, "a provider's function is not evaluated"),
            Expression::Traversal(traversal) => self.traverse(file, traversal, scope, at)?,
            Expression::UnaryOp(operation) => {
                functions::unary(*operation.operator.value(), &value(&operation.expr), at)?
            }
            Expression::BinaryOp(operation) => functions::binary(
                *operation.operator.value(),
                &value(&operation.lhs_expr),
                &value(&operation.rhs_expr),
                at,
            )?,
            Expression::ForExpr(each) => self.comprehension(file, each, scope, at)?,
        })
    }

    fn comprehension(&self, file: usize, each: &ForExpr, scope: &Scope, at: At) -> Result<Val, Val> {
        let (mut items, mut entries) = (Vec::new(), Entries::new());
        for (key, value) in functions::elements(&self.value(file, &each.intro.collection_expr, scope))? {
            let key = each.intro.key_var.as_ref().map(|name| (name.as_str().to_owned(), key));
            let scope: Scope =
                scope.iter().cloned().chain(key).chain([(each.intro.value_var.as_str().to_owned(), value)]).collect();
            if each
                .cond
                .as_ref()
                .map_or(Ok(true), |condition| functions::boolean(&self.value(file, &condition.expr, &scope)))?
            {
                let value = self.value(file, &each.value_expr, &scope);
                match &each.key_expr {
                    Some(_) if each.grouping => return Err(Val::unknown(at, "grouping is not evaluated")),
                    Some(key) => entries.push((functions::text(&self.value(file, key, &scope))?, value)),
                    None => items.push(value),
                }
            }
            if self.fuel.get() == 0 {
                return Err(Val::unknown(at, "the configuration is too intricate"));
            }
        }
        Ok(if each.key_expr.is_some() { Val::map(at, entries) } else { Val::list(at, items) })
    }

    fn traverse(&self, file: usize, traversal: &Traversal, scope: &Scope, at: At) -> Result<Val, Val> {
        let mut steps = traversal.operators.iter().map(|step| step.value()).peekable();
        let free = traversal.expr.as_variable().filter(|root| scope.iter().all(|(bound, _)| bound != root.as_str()));
        let mut value = match (free, steps.peek()) {
            (Some(root), Some(TraversalOperator::GetAttr(name))) => {
                steps.next();
                self.named(&format!("{}.{}", root.as_str(), name.as_str()), at)
            }
            _ => self.value(file, &traversal.expr, scope),
        };
        for step in steps {
            let key = match step {
                TraversalOperator::GetAttr(name) => name.as_str().to_owned(),
                TraversalOperator::LegacyIndex(index) => index.value().to_string(),
                TraversalOperator::Index(index) => functions::text(&self.value(file, index, scope))?,
                _ => return Err(Val::unknown(at, "a splat is not evaluated")),
            };
            value = functions::member(&value, &key, at);
        }
        Ok(value)
    }

    fn named(&self, address: &str, at: At) -> Val {
        if let Some(known) = self.memo.borrow().get(address) {
            return known.clone();
        }
        let input = address
            .strip_prefix("var.")
            .and_then(|name| self.inputs.iter().rfind(|(given, _)| given == name))
            .map(|(_, value)| value.clone());
        let value = match self.definitions.get(address) {
            Some((file, Definition::Local(expression))) => self.value(*file, expression, &Scope::new()),
            Some((file, Definition::Block(block))) if block.has_ident("variable") => {
                let attribute = |name| block.body.get_attribute(name).map(|attribute| &attribute.value);
                let input = input.filter(|input| {
                    !input.is_null() || attribute("nullable").and_then(Expression::as_bool) != Some(false)
                });
                let Some(value) =
                    input.or_else(|| attribute("default").map(|default| self.value(*file, default, &Scope::new())))
                else {
                    return Val::unknown(at, format!("{address} has no value"));
                };
                attribute("type").map_or(value.clone(), |kind| self.conform(*file, &value, kind))
            }
            Some((file, Definition::Block(block))) if label(block, 0) == BUCKET || is_bucket_module(source(block)) => {
                self.buckets(*file, block, at).unwrap_or_else(|obstacle| obstacle)
            }
            Some(_) => return Val::unknown(at, format!("{address} is known only to Terraform")),
            None => {
                return input.unwrap_or_else(|| {
                    Val::unknown(
                        at,
                        format!("{address} is not in the files that were named, or is known only to Terraform"),
                    )
                });
            }
        };
        self.memo.borrow_mut().insert(address.into(), value.clone());
        value
    }

    /// A bucket resource or module as other expressions see it: one bucket, a list or a map.
    fn buckets(&self, file: usize, block: &Block, at: At) -> Result<Val, Val> {
        let instances = self.instances(file, block)?.into_iter().map(|(key, scope)| {
            let name = block
                .body
                .get_attribute("bucket")
                .map(|name| self.value(file, &name.value, &scope))
                .filter(|name| !name.is_null());
            (
                key.unwrap_or_default(),
                Val::new(
                    at,
                    Kind::Bucket(name.unwrap_or_else(|| Val::unknown(at, "Terraform picks the bucket's name")).into()),
                ),
            )
        });
        let mut instances: Entries = instances.collect();
        Ok(match () {
            _ if block.body.has_attribute("count") => Val::list(at, instances.into_iter().map(|(_, bucket)| bucket)),
            _ if block.body.has_attribute("for_each") => Val::map(at, instances),
            _ => instances.remove(0).1,
        })
    }
}
