//! Reads Terraform's HCL files. This file has small shared helpers, such as those that recognize a Terraform file by
//! its name or content.

mod blocks;
mod convert;
mod evaluate;
mod functions;
mod module;
mod numbers;
mod operators;
mod parse;
mod providers;
mod references;
mod scan;
mod variables;
mod walk;

use std::path::{Path, PathBuf};

use hcl_edit::expr::Expression;
use hcl_edit::structure::Block;

pub fn is_terraform(name: &str, text: &str) -> bool {
    let is_json = text.trim_start().starts_with(['{', '[']);
    looks_like_hcl(text) || is_json_configuration(name) || is_configuration(name) && !is_json
}

fn looks_like_hcl(text: &str) -> bool {
    const BLOCKS: [&str; 8] = ["resource", "module", "variable", "locals", "provider", "terraform", "data", "output"];
    let opens_block = |line: &str| {
        let rest = BLOCKS.iter().find_map(|word| line.trim_start().strip_prefix(word));
        rest.filter(|rest| rest.starts_with([' ', '\t', '"', '{']))
            .and_then(|rest| rest.split_once('{'))
            .is_some_and(|(labels, _)| !labels.contains([':', '=']))
    };
    // A CloudFormation template can contain inline Lambda code that looks like an HCL block. So a file with a
    // `Resources:` line is not treated as HCL.
    text.lines().any(opens_block) && !text.lines().any(|line| line.starts_with("Resources:"))
}

/// Lists the files in `folder` in the order that Terraform reads them. The callback `wanted` selects them by name.
pub fn files_in(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let named = |path: &PathBuf| {
        path.file_name().and_then(|name| name.to_str()).is_some_and(|name| !name.starts_with('.') && wanted(name))
    };
    let mut paths: Vec<_> = paths.filter(named).collect();
    paths.sort();
    paths
}

pub fn is_configuration(name: &str) -> bool {
    [".tf", ".tofu"].iter().any(|ending| name.trim_end_matches(".json").ends_with(ending))
}

fn is_json_configuration(name: &str) -> bool {
    is_configuration(name) && name.ends_with(".json")
}

pub fn is_variables(name: &str) -> bool {
    name.trim_end_matches(".json").ends_with(".tfvars")
}

fn is_override(name: &str) -> bool {
    let stem = name.trim_end_matches(".json").rsplit_once('.').map_or("", |(stem, _)| stem);
    is_configuration(name) && (stem == "override" || stem.ends_with("_override"))
}

/// True if Terraform loads this variables file automatically, without `-var-file`.
pub fn is_automatic(name: &str) -> bool {
    let name = name.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

/// Returns a block's first label. That is the type of a `resource` block, or the name of a block with only one label.
fn first_label(block: &Block) -> &str {
    block.labels.first().map_or("", |label| label.as_str())
}

/// Returns a block's last label, which is the name of a resource or module.
fn last_label(block: &Block) -> &str {
    block.labels.last().map_or("", |label| label.as_str())
}

fn attribute<'b>(block: &'b Block, name: &str) -> Option<&'b Expression> {
    block.body.get_attribute(name).map(|attribute| &attribute.value)
}

fn source(block: &Block) -> &str {
    attribute(block, "source").and_then(Expression::as_str).unwrap_or_default()
}

/// True if the block calls the module terraform-aws-modules/s3-bucket itself, and not one of its submodules.
fn is_bucket_module(block: &Block) -> bool {
    let path = source(block).split('?').next().unwrap_or_default().trim_end_matches('/').trim_end_matches(".git");
    let endings = ["terraform-aws-modules/s3-bucket/aws", "terraform-aws-modules/terraform-aws-s3-bucket"];
    block.has_ident("module") && endings.iter().any(|ending| path.ends_with(ending))
}
