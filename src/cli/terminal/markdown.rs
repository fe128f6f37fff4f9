//! Renders a plan as a pull-request comment. All text that users wrote goes inside code fences, where it cannot become
//! a link, a mention or markup.

use super::render::{Heading, ResourceGroup, appendices, grouped, summary};
use crate::cli::args::Detail;
use crate::document::printable;
use crate::model::Report;

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;

pub fn comment(report: &Report, place: &str, detail: Detail) -> String {
    let place: String = printable(place).chars().filter(|c| c.is_alphanumeric() || " ,.:-/'".contains(*c)).collect();
    let text = format!("### tagwright plan\n\n{place}\n\n**{}**\n", summary(report));
    let mut comment = Comment { text, used: 0, omitted: 0 };
    for (heading, groups) in grouped(report, detail) {
        let sign = if heading.urgent() { "⚠️ " } else { "" };
        let lines: Vec<_> = groups.iter().flat_map(|group| lines(group, heading, detail)).collect();
        comment.add(&format!("{sign}{}", heading.title()), "diff", &lines);
    }
    for (title, lines) in appendices(report, detail) {
        comment.add(title, "text", &lines);
    }
    if comment.omitted > 0 {
        comment.text +=
            &format!("\n**{} more lines do not fit here.** Run `tagwright plan` to see them.\n", comment.omitted);
    }
    comment.text
}

fn lines(group: &ResourceGroup, heading: Heading, detail: Detail) -> Vec<String> {
    let names = if group.ids.len() > 1 { format!(": {}", group.names(heading, detail)) } else { String::new() };
    let place = group.place.map(|place| format!("{}: ", place.in_words())).unwrap_or_default();
    let mut lines = vec![format!("# {place}{}{names}", group.subject())];
    for entry in &group.entries {
        let mut cause = entry.cause.as_ref().map(|cause| format!("  ({cause})"));
        // GitHub's diff highlighting marks a changed line with `!`, not `~`.
        let marked = entry.lines.iter().map(|(sign, text)| (if *sign == '~' { '!' } else { *sign }, text));
        lines.extend(marked.map(|(sign, text)| format!("{sign} {text}{}", cause.take().unwrap_or_default())));
    }
    lines
}

struct Comment {
    text: String,
    /// The total size in bytes of the lines passed to `add`, including those that did not fit in the comment.
    used: usize,
    /// The number of lines that did not fit.
    omitted: usize,
}

impl Comment {
    fn add(&mut self, title: &str, language: &str, lines: &[String]) {
        let mut body = String::new();
        for line in lines.iter().map(|line| printable(line) + "\n") {
            let line = if line.len() > MAX_BYTES / 10 {
                line.chars().take(MAX_BYTES / 40).chain("…\n".chars()).collect()
            } else {
                line
            };
            self.used += line.len();
            if self.used < MAX_BYTES { body += &line } else { self.omitted += 1 }
        }
        let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or_default().max(2) + 1);
        self.text += &format!("\n#### {title}\n\n{fence}{language}\n{body}{fence}\n");
    }
}
