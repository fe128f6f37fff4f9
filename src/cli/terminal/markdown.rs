//! A plan as a pull-request comment. All that users wrote stands in code fences, where it cannot
//! become a link, a mention or markup.

use super::render::{Names, grouped, summary};
use crate::document::printable;
use crate::model::Report;

/// GitHub refuses a comment of more than 65,536 characters.
const ROOM: usize = 60_000;

pub fn comment(report: &Report) -> String {
    let mut out = format!("### tagwright plan\n\n**{}**\n", summary(report));
    let (mut used, mut omitted) = (0, 0);
    for (heading, groups) in grouped(report) {
        let mut lines = Vec::new();
        for group in groups {
            let names =
                if group.ids.len() > 1 { format!(": {}", group.names(heading, Names::Some)) } else { String::new() };
            lines.push(format!("# {}{names}", group.subject()));
            for entry in &group.entries {
                let mut cause = entry.cause.as_ref().map(|cause| format!("  ({cause})"));
                // `!` is the mark that diff highlighting knows for a changed line.
                let marked = entry.lines.iter().map(|(sign, text)| (if *sign == '~' { '!' } else { *sign }, text));
                lines.extend(marked.map(|(sign, text)| format!("{sign} {text}{}", cause.take().unwrap_or_default())));
            }
        }
        let mut body = String::new();
        for line in lines.iter().map(|line| printable(line) + "\n") {
            let line = if line.len() > ROOM / 10 {
                line.chars().take(ROOM / 40).chain("…\n".chars()).collect()
            } else {
                line
            };
            used += line.len();
            if used < ROOM { body += &line } else { omitted += 1 }
        }
        let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or_default().max(2) + 1);
        let sign = if heading.urgent() { "⚠️ " } else { "" };
        out += &format!("\n#### {sign}{}\n\n{fence}diff\n{body}{fence}\n", heading.title());
    }
    if omitted > 0 {
        out += &format!("\n**{omitted} more lines do not fit here.** Run `tagwright plan` to see them.\n");
    }
    out
}
