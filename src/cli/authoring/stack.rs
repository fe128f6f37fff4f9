//! `stack`: prints the template that gives the function the rights and events for a table's types.

use crate::cli::session::Options;
use crate::cli::terminal::{Failure, print, say};
use crate::stack::{Installation, Needs, member_template, own_template};

pub async fn run(options: &Options, for_members: bool) -> Result<(), Failure> {
    let table = match options.table_source()? {
        Some(source) => source.table(&options.settings.owner)?,
        None => options.session().await?.pin_table().await?.table,
    };
    let needs = Needs::of(&table);
    if needs.read.is_empty() {
        return Err(Failure::message(
            "the table has no types besides buckets and nodes; the main stack covers those, so you need no other stack",
        ));
    }
    if !for_members && table.accounts.is_some() {
        say("note: this template is for the function's own account; add --member for the other accounts and regions");
    }
    let installation = Installation {
        stack_name: &options.flags.stack,
        owner: &options.settings.owner.to_string(),
        member_role: &options.settings.member_role,
        is_hub: table.accounts.is_some(),
    };
    let template = if for_members { member_template } else { own_template };
    print(&template(&needs, &installation).map_err(Failure::message)?)
}
