//! What the names in one module stand for: its variables, locals and buckets.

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
    /// Any other resource or module.
    Elsewhere,
}

pub struct Module<'a> {
    /// By the address that expressions use, such as `var.days`.
    pub definitions: HashMap<String, (&'a Parsed, Defined<'a>)>,
    pub repeated: Vec<(At, String)>,
    pub inputs: HashMap<String, Val>,
    pub memo: RefCell<HashMap<String, Val>>,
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
        let affordable = self.budget.spend(at, 2 + address.len() / BYTES_PER_UNIT).is_ok();
        if affordable && self.definitions.insert(address.clone(), (file, defined)).is_some() {
            self.repeated.push((at, address));
        }
    }
}
