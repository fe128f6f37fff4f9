//! Arranges `--help`: the commands are grouped by task, and each has an example.

use clap::{Command, CommandFactory};

use super::args::Arguments;

/// Each group's title, and an example of each of its commands. An example starts with the command's name.
const GROUPS: [(&str, &[&str]); 6] = [
    (
        "Write a rules table",
        &[
            "survey --write rules.yaml",
            "init rules.yaml",
            "import infra/ --var env=prod",
            "validate rules.yaml",
            "test rules.test.yaml",
            "types --json",
            "schema",
        ],
    ),
    (
        "Preview and make changes",
        &[
            "plan --rules rules.yaml",
            "explain web-logs-prod",
            "push rules.yaml",
            "apply --type ec2:volume",
            "terraform record terraform.tfstate",
        ],
    ),
    (
        "Report on tags, backups and spend",
        &["audit --costs s3://billing/exports --html audit.html", "fill todo/web.csv"],
    ),
    ("Recover from a mistake", &["log --since 2h", "undo 7", "rollback --to 6", "history", "pull --at 6"]),
    (
        "Deploy and run the function",
        &[
            "stack --rules rules.yaml",
            "doctor",
            "invoke --demo events/bucket-created.json",
            "redrive --dry-run",
            "selftest 111122223333",
        ],
    ),
    ("Other", &["capture account.yaml", "completions bash"]),
];

pub fn command() -> Command {
    let mut command = Arguments::command();
    let heading = *command.get_styles().get_header();
    let mut listing = String::new();
    for (title, examples) in GROUPS {
        listing += &format!("{heading}{title}:{heading:#}\n");
        for example in examples {
            let name = example.split(' ').next().unwrap_or_default();
            let about = command.find_subcommand(name).and_then(Command::get_about).cloned().unwrap_or_default();
            listing += &format!("  {name:12} {about}\n");
            let after = format!("{heading}Example:{heading:#}\n  tagwright {example}");
            command = command.mut_subcommand(name, |own| own.after_help(after));
        }
        listing += "\n";
    }
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n\
         To try it with no AWS account, run `tagwright survey --demo`.\n\
         For a command's flags and an example, run `tagwright help COMMAND`.\n\n\
         {listing}{heading}Global options:{heading:#}\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_listed_once_with_an_example_that_parses() {
        let mut listed = Vec::new();
        for example in GROUPS.iter().flat_map(|(_, examples)| *examples) {
            let matches = command().try_get_matches_from(["tagwright"].into_iter().chain(example.split(' '))).unwrap();
            listed.push(matches.subcommand_name().unwrap().to_owned());
        }
        let all = Arguments::command();
        let mut visible =
            Vec::from_iter(all.get_subcommands().filter(|each| !each.is_hide_set()).map(Command::get_name));
        listed.sort();
        visible.sort_unstable();
        assert_eq!(listed, visible);
    }
}
