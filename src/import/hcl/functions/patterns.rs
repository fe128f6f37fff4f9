//! Regular expressions, in the part of their syntax that Go and `regex_lite` read alike.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex, RegexBuilder};

use super::FunctionCall;
use crate::import::value::{Evaluated, Type, Val};

/// No flags but a leading `(?i)`, no named groups, no class inside a class, and no group that repeats.
static SHARED_SYNTAX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let escape = r"\\[dDwWsSnrt.*+?()\[\]{}|^$\\/_:-]";
    let member = format!(r"[a-zA-Z0-9]-[a-zA-Z0-9]|{escape}|[^\[\]\\&~^-]");
    let class = format!(r"\[\^?(?:-?(?:{member})+-?|-)\]");
    let atom = format!(r"(?:[^\\\[\](){{}}*+?|^$]|{escape}|{class})");
    let repeat = r"(?:[*+?]|\{(?:0|[1-9]\d?)(?:,(?:[1-9]\d?)?)?\})\??";
    Regex::new(&format!(r"^(?:\(\?i\))?(?:{atom}(?:{repeat})?|\((?:\?:)?|\)\??|[|^$]|\\b)*$")).ok()
});
/// `$$`, `$1` and `${1}`. Go reads `$1x` as a group's name.
static SHARED_REPLACEMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^(?:[^$]|\$\$|\$\{\d\}|\$\d\b)*$").ok());

fn fits(syntax: &Option<Regex>, text: &str) -> bool {
    syntax.as_ref().is_some_and(|syntax| syntax.is_match(text))
}

impl FunctionCall<'_> {
    fn compile(&self, pattern: &str, whole: &str) -> Evaluated<Regex> {
        self.budget.spend(self.at, 20 * (pattern.len() + 1))?;
        // Only Go folds the case of other letters, and only Rust takes a vertical tab for a space.
        let is_plain = |text: &str| text.is_ascii() && !text.contains('\u{b}');
        if is_plain(pattern)
            && is_plain(whole)
            && fits(&SHARED_SYNTAX, pattern)
            && let Ok(regex) = RegexBuilder::new(pattern).size_limit(1 << 14).build()
        {
            return Ok(regex);
        }
        Err(self.unsure("with this regular expression"))
    }

    /// Each search may read all the rest of the text, once for each state of the pattern.
    fn matches<'t>(&self, regex: &Regex, whole: &'t str, most: usize) -> Evaluated<Vec<Captures<'t>>> {
        let states = regex.as_str().len() + 100 * regex.as_str().matches('{').count();
        let search_from = |start: usize| self.budget.spend(self.at, 4 + (whole.len() - start) * (4 + states) / 8);
        search_from(0)?;
        let mut all = Vec::new();
        for found in regex.captures_iter(whole).take(most) {
            search_from(found.get(0).map_or(0, |matched| matched.end()))?;
            all.push(found);
        }
        Ok(all)
    }

    pub(super) fn replace_matches(&self, whole: &str, pattern: &str, new: &str) -> Evaluated {
        let regex = self.compile(pattern, whole)?;
        self.budget.spend(self.at, 4 * new.len())?;
        if !new.is_ascii() || !fits(&SHARED_REPLACEMENT, new) {
            return Err(self.unsure("with this replacement"));
        }
        let mut result = String::new();
        let mut copied = 0;
        for found in self.matches(&regex, whole, usize::MAX)? {
            let Some(matched) = found.get(0) else { continue };
            self.budget.spend_on_text(self.at, new.len() * (1 + matched.len()))?;
            result += &whole[copied..matched.start()];
            found.expand(new, &mut result);
            copied = matched.end();
        }
        Ok(self.text(&(result + &whole[copied..])))
    }

    pub(super) fn regex(&self, pattern: &str, whole: &str) -> Evaluated {
        let first = self.matches(&self.compile(pattern, whole)?, whole, 1)?.pop();
        self.groups(&first.ok_or_else(|| self.fails("finds no match"))?)
    }

    pub(super) fn regexall(&self, pattern: &str, whole: &str) -> Evaluated {
        let regex = self.compile(pattern, whole)?;
        let element = match regex.captures_len() {
            1 => Type::Text,
            length => Type::Tuple(vec![Type::Text; length - 1].into()),
        };
        let all = self.matches(&regex, whole, usize::MAX)?;
        Ok(self.list(element, all.iter().map(|found| self.groups(found)).collect::<Evaluated<Vec<_>>>()?))
    }

    /// The whole match, or else a tuple of its groups.
    fn groups(&self, found: &Captures) -> Evaluated {
        if found.len() == 1 {
            return Ok(self.text(&found[0]));
        }
        let texts: Option<Vec<_>> = found.iter().skip(1).map(|group| Some(self.text(group?.as_str()))).collect();
        Ok(Val::list(self.at, texts.ok_or_else(|| self.unsure("with a group that matches nothing"))?))
    }
}
