//! What the names in one module stand for: its variables, locals and buckets.

use std::cell::RefCell;
use std::collections::HashMap;

use hcl_edit::expr::Expression;
use hcl_edit::structure::Block;

use super::coerce::{boolean, normalised, text};
use super::evaluate::Evaluator;
use super::parse::Parsed;
use super::{attribute, first_label, is_bucket_module, last_label};
use crate::import::budget::Budget;
use crate::import::obstacle::{Obstacle, Outcome};
use crate::import::terraform::BUCKET;
use crate::import::value::{At, Data, Entries, Val};

pub const WORKSPACE: &str = "terraform.workspace";

#[derive(Clone, Copy)]
enum Defined<'a> {
    Variable(&'a Block),
    Local(&'a Expression),
    Bucket(&'a Block),
    /// Any other resource or module.
    Elsewhere,
}

pub struct Module<'a> {
    /// By the address that expressions use, such as `var.days`.
    definitions: HashMap<String, (&'a Parsed, Defined<'a>)>,
    pub repeated: Vec<(At, String)>,
    inputs: HashMap<String, Val>,
    memo: RefCell<HashMap<String, Val>>,
    pub budget: &'a Budget,
    /// Only the root module's variables can be given with `--var`.
    pub is_root: bool,
    pub workspace: Option<&'a str>,
}

impl<'a> Module<'a> {
    /// Of several inputs with one name, the last counts.
    pub fn new(files: &'a [Parsed], inputs: Entries, budget: &'a Budget) -> Self {
        let mut module = Self {
            definitions: HashMap::new(),
            repeated: Vec::new(),
            inputs: inputs.into_iter().collect(),
            memo: RefCell::default(),
            budget,
            is_root: false,
            workspace: None,
        };
        for file in files {
            for block in file.body.blocks() {
                module.define_block(file, block);
            }
        }
        module
    }

    fn define_block(&mut self, file: &'a Parsed, block: &'a Block) {
        let (prefix, defined) = match block.ident.as_str() {
            "variable" => ("var", Defined::Variable(block)),
            "module" if is_bucket_module(block) => ("module", Defined::Bucket(block)),
            "module" => ("module", Defined::Elsewhere),
            "resource" if first_label(block) == BUCKET => (BUCKET, Defined::Bucket(block)),
            "resource" => (first_label(block), Defined::Elsewhere),
            "locals" => {
                for local in block.body.attributes() {
                    let address = format!("local.{}", local.key.as_str());
                    self.define(address, file.place(&local.key), file, Defined::Local(&local.value));
                }
                return;
            }
            _ => return,
        };
        self.define(format!("{prefix}.{}", last_label(block)), file.place(&block.ident), file, defined);
    }

    fn define(&mut self, address: String, at: At, file: &'a Parsed, defined: Defined<'a>) {
        let affordable = self.budget.spend(at, 2 + address.len() / Val::BYTES_PER_UNIT).is_ok();
        if affordable && self.definitions.insert(address.clone(), (file, defined)).is_some() {
            self.repeated.push((at, address));
        }
    }

    /// The value of an address that is used at `at`.
    pub fn named(&self, address: &str, at: At) -> Outcome {
        if let Some(known) = self.memo.borrow().get(address) {
            return Ok(known.clone());
        }
        let Some(&(file, defined)) = self.definitions.get(address) else { return self.undefined(address, at) };
        let mut evaluator = Evaluator::new(self, file);
        let value = match defined {
            Defined::Variable(block) => self.variable(&mut evaluator, block)?,
            Defined::Local(expression) => evaluator.whole(expression),
            Defined::Bucket(block) => {
                buckets(&mut evaluator, block, at).unwrap_or_else(|obstacle| Val::blocked(at, obstacle))
            }
            Defined::Elsewhere => return Err(Obstacle::unknown(format!("{address} is known only to Terraform"))),
        };
        self.memo.borrow_mut().insert(address.into(), value.clone());
        Ok(value)
    }

    fn undefined(&self, address: &str, at: At) -> Outcome {
        if address == WORKSPACE || address == "tofu.workspace" {
            let missing = || Obstacle::unknown("the workspace is not known").given_by(WORKSPACE);
            return self.workspace.map(|name| Val::text(at, normalised(name))).ok_or_else(missing);
        }
        if let Some(name) = address.strip_prefix("var.") {
            let missing = || self.lacking(name, format!("{address} is not in the files that were named"));
            return self.inputs.get(name).cloned().ok_or_else(missing);
        }
        Err(Obstacle::unknown(format!("{address} is not in the files that were named, or is known only to Terraform")))
    }

    fn lacking(&self, variable: &str, why: String) -> Obstacle {
        if self.is_root { Obstacle::unknown(why).given_by(variable) } else { Obstacle::unknown(why) }
    }

    fn variable<'e>(&self, evaluator: &mut Evaluator<'e>, block: &'e Block) -> Outcome {
        let name = first_label(block);
        let nullable = attribute(block, "nullable").and_then(Expression::as_bool).unwrap_or(true);
        let value = match (self.inputs.get(name), attribute(block, "default")) {
            (Some(input), _) if nullable || !input.is_null() => input.clone(),
            (_, Some(default)) => evaluator.whole(default),
            (_, None) => return Err(self.lacking(name, format!("var.{name} has no value"))),
        };
        let Some(constraint) = attribute(block, "type") else { return Ok(value) };
        Ok(evaluator.conform(&value, constraint).unwrap_or_else(|obstacle| {
            let misfit = self.lacking(name, format!("var.{name} does not fit its type: {}", obstacle.why));
            Val::blocked(value.at, Obstacle { at: obstacle.at, ..misfit })
        }))
    }
}

/// A bucket resource or module as other expressions see it: one bucket, a tuple or an object.
fn buckets<'e>(evaluator: &mut Evaluator<'e>, block: &'e Block, at: At) -> Outcome {
    let names: &[&str] = if block.has_ident("module") { &["s3_bucket_id"] } else { &["id", "bucket"] };
    let instances = evaluator.instances(block, |evaluator| {
        let name = bucket_name(evaluator, block).unwrap_or_else(|obstacle| Val::blocked(at, obstacle));
        Val::new(at, Data::Resource(names.iter().map(|key| (key.to_string(), name.clone())).collect()))
    })?;
    if block.body.has_attribute("for_each") {
        return Ok(Val::map(at, instances));
    }
    let all = Val::list(at, instances.into_iter().map(|(_, bucket)| bucket));
    match all.items() {
        [only] if !block.body.has_attribute("count") => Ok(only.clone()),
        _ => Ok(all),
    }
}

fn bucket_name<'e>(evaluator: &mut Evaluator<'e>, block: &'e Block) -> Outcome {
    let arguments = evaluator.block(block, &|name| matches!(name, "bucket" | "create_bucket"));
    if let Some(create) = arguments.get("create_bucket")
        && !boolean(create)?
    {
        return Err(Obstacle::unknown("this module makes no bucket"));
    }
    match arguments.get("bucket").filter(|name| !name.is_blank()) {
        Some(name) => Ok(Val::text(name.at, text(name)?)),
        None => Err(Obstacle::unknown("Terraform picks the bucket's name")),
    }
}
