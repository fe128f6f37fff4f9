//! The symbol table of one Terraform module: its variables, locals and buckets.

use std::cell::RefCell;
use std::collections::HashMap;

use hcl_edit::expr::Expression;
use hcl_edit::structure::Block;

use super::parse::Parsed;
use super::{first_label, is_bucket_module, last_label};
use crate::import::budget::Budget;
use crate::import::obstacle::At;
use crate::import::terraform::BUCKET;
use crate::import::value::{BYTES_PER_UNIT, Entries, Val};

pub const WORKSPACE: &str = "terraform.workspace";

#[derive(Clone, Copy)]
pub enum Defined<'a> {
    Variable(&'a Block),
    Local(&'a Expression),
    Bucket(&'a Block),
    /// A resource or module that is not a bucket. The importer cannot evaluate its attributes.
    Elsewhere,
}

pub struct Module<'a> {
    /// The module's definitions, keyed by the address that expressions use, such as `var.days`.
    pub definitions: HashMap<String, (&'a Parsed, Defined<'a>)>,
    pub repeated: Vec<(At, String)>,
    pub inputs: HashMap<String, Val>,
    pub memo: RefCell<HashMap<String, Val>>,
    pub budget: &'a Budget,
    /// True if this is the root module. `--var` can set only the root module's variables.
    pub is_root: bool,
    pub workspace: Option<&'a str>,
}

impl<'a> Module<'a> {
    /// Collects the definitions in `files`. If `inputs` sets a variable more than once, the last value wins.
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
                    self.define(address, file.locate(&local.key), file, Defined::Local(&local.value));
                }
                return;
            }
            _ => return,
        };
        self.define(format!("{prefix}.{}", last_label(block)), file.locate(&block.ident), file, defined);
    }

    fn define(&mut self, address: String, at: At, file: &'a Parsed, defined: Defined<'a>) {
        let within_budget = self.budget.spend(at, 2 + address.len() / BYTES_PER_UNIT).is_ok();
        if within_budget && self.definitions.insert(address.clone(), (file, defined)).is_some() {
            self.repeated.push((at, address));
        }
    }
}
