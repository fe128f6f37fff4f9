//! Renders a plan as a pull-request comment. All text that users wrote goes inside code fences, where it cannot become
//! a link, a mention or markup.

use super::entries::Heading;
use super::render::{GROUPED, ResourceGroup, appendices, grouped, summary};
use super::{by_cause, tallies};
use crate::cli::args::Detail;
use crate::document::printable;
use crate::model::Report;

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 58_000;

struct Section {
    title: String,
    language: &'static str,
    lines: Vec<String>,
}

pub fn comment(report: &Report, place: &str, detail: Detail) -> String {
    let is_plain = |c: &char| c.is_alphanumeric() || " ,.:-/'".contains(*c);
    let place: String = printable(place).chars().filter(is_plain).take(1000).collect();
    let mut text = format!("### tagwright plan\n\n{place}\n\n**{}**\n", summary(report));
    let mut sections = by_resource(report, detail);
    let all_lines = || sections.iter().flat_map(|section| &section.lines);
    let is_long = !detail.full && all_lines().count() > by_cause::MAX_LINES;
    if is_long || all_lines().map(String::len).sum::<usize>() > MAX_BYTES * 3 / 4 {
        text += &format!("\n{}\n", if detail.full { "This is grouped by cause, so that it fits." } else { GROUPED });
        let each = by_cause::sections(report, detail).into_iter();
        sections = each.map(|(heading, lines)| section(heading, lines.iter().map(marked).collect())).collect();
    }
    let mut lists = appendices(report, detail);
    if !detail.summary {
        lists.insert(0, (tallies::TITLE, tallies::by_rule_and_key(report)));
    }
    lists.retain(|(_, lines)| !lines.is_empty());
    sections.extend(lists.into_iter().map(|(title, lines)| Section { title: title.into(), language: "text", lines }));
    shorten_to_fit(&mut sections);
    text.extend(sections.iter().map(Section::markdown));
    text
}

fn section(heading: Heading, lines: Vec<String>) -> Section {
    let sign = if heading.urgent() { "⚠️ " } else { "" };
    Section { title: format!("{sign}{}", heading.title()), language: "diff", lines }
}

fn by_resource(report: &Report, detail: Detail) -> Vec<Section> {
    let each = grouped(report, detail).into_iter().map(|(heading, groups)| {
        section(heading, groups.iter().flat_map(|group| lines(group, heading, detail)).collect())
    });
    each.collect()
}

/// GitHub's diff highlighting marks a changed line with `!`, not `~`.
fn marked((sign, text): &(char, String)) -> String {
    format!("{} {text}", if *sign == '~' { '!' } else { *sign })
}

fn lines(group: &ResourceGroup, heading: Heading, detail: Detail) -> Vec<String> {
    let names = if group.ids.len() > 1 { format!(": {}", group.names(heading, detail)) } else { String::new() };
    let place = group.place.map(|place| format!("{}: ", place.in_words())).unwrap_or_default();
    let mut lines = vec![format!("# {place}{}{names}", group.subject())];
    for entry in &group.entries {
        let mut cause = entry.cause.as_ref().map(|cause| format!("  ({cause})"));
        lines.extend(entry.lines.iter().map(|line| marked(line) + &cause.take().unwrap_or_default()));
    }
    lines
}

/// Gives each section an equal share of the comment. The smallest go first, and leave what they do not use to the rest.
fn shorten_to_fit(sections: &mut [Section]) {
    let mut by_size: Vec<&mut Section> = sections.iter_mut().collect();
    by_size.sort_by_cached_key(|section| section.lines.iter().map(String::len).sum::<usize>());
    let mut room = MAX_BYTES;
    let mut waiting = by_size.len();
    for section in by_size {
        let share = room / waiting;
        let mut used = 0;
        let mut kept = Vec::new();
        for line in &section.lines {
            let line = fit_for_a_fence(line);
            if used + line.len() >= share {
                break;
            }
            used += line.len() + 1;
            kept.push(line);
        }
        if let omitted @ 1.. = section.lines.len() - kept.len() {
            kept.push(format!("# {omitted} more lines do not fit here. Run `tagwright plan --full` to see them."));
        }
        section.lines = kept;
        room -= used;
        waiting -= 1;
    }
}

fn fit_for_a_fence(line: &str) -> String {
    const LONGEST: usize = 3000;
    let line = printable(line);
    if line.len() > LONGEST { format!("{}…", &line[..line.floor_char_boundary(LONGEST)]) } else { line }
}

impl Section {
    fn markdown(&self) -> String {
        let Self { title, language, lines } = self;
        let body = lines.join("\n");
        let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or_default().max(2) + 1);
        format!("\n#### {title}\n\n{fence}{language}\n{body}\n{fence}\n")
    }
}
