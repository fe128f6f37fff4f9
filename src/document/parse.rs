//! Builds the tree from YAML events, within limits on size, nesting and alias expansion.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::{Diagnostic, Diagnostics, Node, Span, Value, quoted, text};

const MAX_DEPTH: usize = 40;
const FIX_FOR_TOO_MANY_VALUES: &str = "merge repeated rules: one rule can match many resources";

#[derive(Clone, Copy)]
pub struct Limits {
    pub mebibytes: usize,
    /// The most values that a document may hold. An anchor's values count again each time that an alias uses them.
    pub values: usize,
    /// The most values that one list may hold, including the values nested inside it.
    pub values_in_a_list: usize,
    /// If true, `!Ref x` is read as `{Ref: x}`, as CloudFormation does. If false, such a YAML tag is an error.
    pub intrinsics: bool,
}

impl Limits {
    /// Limits for files that people write by hand: rules tables, payloads and tests.
    pub const TYPED: Limits = Limits { mebibytes: 1, values: 400_000, values_in_a_list: 400_000, intrinsics: false };
    /// Limits for generated files, such as Terraform's JSON output.
    pub const GENERATED: Limits =
        Limits { mebibytes: 64, values: 8_000_000, values_in_a_list: 8_000_000, intrinsics: false };
    /// Limits for the file that describes an offline account. Its longest list is a bucket's 1,000 lifecycle rules.
    pub const ACCOUNT: Limits = Limits { values_in_a_list: 100_000, ..Self::GENERATED };

    pub fn bytes(self) -> usize {
        self.mebibytes << 20
    }

    fn list_too_long(self, span: Span) -> Diagnostic {
        let message = format!("this list exceeds the limit of {} values", self.values_in_a_list);
        Diagnostic::error(
            span,
            message,
            "check that this is the right file; write resources as a map by name, not a list",
        )
    }

    pub fn too_large(self) -> Diagnostic {
        let message = format!("the text is larger than the limit of {} MiB", self.mebibytes);
        Diagnostic::error(Span::START, message, "check that this is the right file, and shorten it")
    }
}

/// Parses one document, and adds any errors to `found`. After a minor error, such as a repeated key, the tree is still
/// returned, so the caller must check `found` too.
pub fn parse(source: &str, limits: Limits, found: &mut Diagnostics) -> Option<Node> {
    if source.len() > limits.bytes() {
        found.add(limits.too_large());
        return None;
    }
    let source = source.trim_start_matches('\u{feff}');
    if let Some(at) = source.find('\0') {
        // The YAML scanner treats NUL as the end of the text, and would silently drop everything after it.
        found.error(Span::after(&source[..at]), "the text holds a NUL character", "save it again as UTF-8");
        return None;
    }
    if let Err(mistake) = check_size_before_parsing(source, limits) {
        found.add(mistake);
        return None;
    }
    // In YAML, a leading `{` or `[` could begin a map key, as in `{a: 1}: value`. The scanner would buffer the whole
    // file while it looks for that colon. YAML allows no such key after `--- `, so adding that prefix avoids the
    // buffering.
    let lead = if source.starts_with(['{', '[']) { "--- " } else { "" };
    let scanned = if text::is_json(source) {
        Cow::Owned(format!("{lead}{}", tabs_to_spaces(&joined_surrogates(source))))
    } else {
        source.into()
    };
    let mut builder = Builder {
        events: Parser::new_from_str(&scanned),
        source,
        lead: lead.len(),
        limits,
        anchors: HashMap::new(),
        used: Size::default(),
        list: None,
        found,
    };
    builder.document().map_err(|fatal| builder.found.add(fatal)).ok()
}

/// Rejects a huge document before it is parsed, by estimating the number of values from the punctuation. Counting
/// during the parse would be too late, because the YAML scanner reads a whole `[…]` or `{…}` into memory first.
///
/// The estimate for the whole document includes punctuation inside double quotes and comments. The estimate for each
/// list leaves that punctuation out.
fn check_size_before_parsing(source: &str, limits: Limits) -> Result<(), Diagnostic> {
    let mut values = 0;
    let mut listed = 0;
    let mut depth = 0_usize;
    let mut start = 0;
    let mut closer = None;
    let mut escaped = false;
    for (at, byte) in source.bytes().enumerate() {
        let separates = matches!(byte, b',' | b':' | b'[' | b'{');
        values += usize::from(separates);
        match (closer, byte) {
            (Some(end), _) if byte == b'\n' || byte == end && !escaped => closer = None,
            (Some(_), _) => {}
            (None, b'"') => closer = Some(b'"'),
            (None, b'#') => closer = Some(b'\n'),
            (None, b'[') if depth == 0 => {
                depth = 1;
                listed = 0;
                start = at;
            }
            (None, b'[') => depth += 1,
            (None, b']') => depth = depth.saturating_sub(1),
            (None, _) => listed += usize::from(separates && depth > 0),
        }
        escaped = byte == b'\\' && !escaped;
        if values > limits.values {
            let message = format!("the text exceeds the limit of {} values", limits.values);
            return Err(Diagnostic::error(Span::START, message, FIX_FOR_TOO_MANY_VALUES));
        } else if listed > limits.values_in_a_list {
            return Err(limits.list_too_long(Span::after(&source[..start])));
        }
    }
    Ok(())
}

/// Replaces each tab outside a string with one space, which keeps column numbers the same. JSON allows tabs between
/// tokens where YAML does not.
fn tabs_to_spaces(json: &str) -> String {
    let mut in_string = false;
    let mut escaped = false;
    let spaced = json.chars().map(|c| {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        if c == '\t' && !in_string { ' ' } else { c }
    });
    spaced.collect()
}

/// Rewrites JSON's surrogate pairs (`\ud840\udc0b`) as single escapes (`\U0002000b`), since YAML has no surrogate
/// pairs.
fn joined_surrogates(json: &str) -> Cow<'_, str> {
    const BACKSLASH_OR_PAIR: &str = r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}";
    if !json.contains("\\ud") && !json.contains("\\uD") {
        return json.into();
    }
    let Ok(pairs) = regex_lite::Regex::new(BACKSLASH_OR_PAIR) else { return json.into() };
    pairs.replace_all(json, |found: &regex_lite::Captures| {
        match serde_json::from_str::<char>(&format!("\"{}\"", &found[0])) {
            Ok(whole) if whole != '\\' => format!("\\U{:08x}", whole as u32),
            _ => found[0].to_owned(),
        }
    })
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    source: &'a str,
    lead: usize,
    limits: Limits,
    /// What an alias needs to know about each YAML anchor, by the anchor's id:
    /// - the anchored node
    /// - its size, with the aliases inside it expanded
    /// - how many levels are nested inside it
    anchors: HashMap<usize, (Node, Size, usize)>,
    used: Size,
    /// The outermost list that is being parsed, if any: its position in the text, and `used.values` when it began. The
    /// growth of `used.values` since then is the list's size, which `values_in_a_list` limits.
    list: Option<(Span, usize)>,
    found: &'a mut Diagnostics,
}

impl<'a> Builder<'a> {
    fn span_between(&self, start: Marker, end: Marker) -> Span {
        let lead = if start.line() == 1 { self.lead } else { 0 };
        let length = if start.line() == end.line() { end.col().saturating_sub(start.col()) } else { 1 };
        Span {
            line: start.line() as u32,
            column: start.col().saturating_sub(lead) as u32 + 1,
            length: length.max(1) as u32,
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), Diagnostic> {
        match self.events.next_event() {
            Some(Ok((event, span))) => Ok((event, self.span_between(span.start, span.end))),
            Some(Err(error)) => {
                Err(text::syntax_error(self.source, self.span_between(*error.marker(), *error.marker()), error.info()))
            }
            None => Ok((Event::StreamEnd, Span::START)),
        }
    }

    fn document(&mut self) -> Result<Node, Diagnostic> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => break,
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, span) => {
                    let (node, _) = self.node(event, span, 0)?;
                    if !node.is_null() && root.replace(node).is_some() {
                        let fix = "remove the `---` between them and merge the two";
                        return Err(Diagnostic::error(span, "a second document starts here", fix));
                    }
                }
            }
        }
        root.ok_or_else(|| {
            Diagnostic::error(Span::START, "the text is blank", "check that this is the right file or parameter")
        })
    }

    fn count_against_limits(&mut self, size: Size, depth: usize, span: Span) -> Result<(), Diagnostic> {
        self.used.values += size.values;
        self.used.bytes += size.bytes;
        if depth > MAX_DEPTH {
            return Err(Diagnostic::error(
                span,
                format!("nesting exceeds the limit of {MAX_DEPTH} levels"),
                "use fewer levels of lists and maps",
            ));
        }
        if self.used.values > self.limits.values || self.used.bytes > self.limits.bytes() * 8 {
            let message = format!(
                "with its aliases expanded, the text exceeds the limit of {} values or {} MiB",
                self.limits.values,
                self.limits.mebibytes * 8
            );
            return Err(Diagnostic::error(span, message, FIX_FOR_TOO_MANY_VALUES));
        }
        match self.list {
            Some((start, before)) if self.used.values - before > self.limits.values_in_a_list => {
                Err(self.limits.list_too_long(start))
            }
            _ => Ok(()),
        }
    }

    /// Returns the node and its height (the number of levels nested inside it). The height is needed to enforce the
    /// nesting limit where an alias reuses the node.
    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<(Node, usize), Diagnostic> {
        let before = self.used;
        self.count_against_limits(Size { values: 1, bytes: 0 }, depth, span)?;
        let (value, height, anchor, tag) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.count_against_limits(Size { values: 0, bytes: text.len() }, depth, span)?;
                let plain = style == ScalarStyle::Plain && tag.as_ref().is_none_or(|tag| tag.suffix != "str");
                if let Some(mistake) = text::mistyped(&text, span).filter(|_| plain) {
                    self.found.add(mistake);
                }
                (Value::Scalar { text: text.into(), plain }, 0, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => {
                let outer = self.list;
                self.list.get_or_insert((span, self.used.values));
                let (items, height) = self.children(depth)?;
                self.list = outer;
                (Value::List(items.into()), height, anchor, tag)
            }
            Event::MappingStart(anchor, tag) => {
                let (items, height) = self.children(depth)?;
                (self.map(items), height, anchor, tag)
            }
            Event::Alias(anchor) => {
                let Some((node, size, height)) = self.anchors.get(&anchor).cloned() else {
                    return Err(Diagnostic::error(
                        span,
                        "this alias is inside the value that it refers to",
                        "move the alias outside that value",
                    ));
                };
                self.count_against_limits(size, depth + height, span)?;
                return Ok((node, height));
            }
            _ => return Err(text::syntax_error(self.source, span, "the text ends too soon")),
        };
        let node = self.apply_yaml_tag(Node { span, value }, tag.as_deref());
        if anchor != 0 {
            let size = Size { values: self.used.values - before.values, bytes: self.used.bytes - before.bytes };
            self.anchors.insert(anchor, (node.clone(), size, height));
        }
        Ok((node, height))
    }

    fn children(&mut self, depth: usize) -> Result<(Vec<Node>, usize), Diagnostic> {
        let mut children = Vec::new();
        let mut tallest = 0;
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                return Ok((children, tallest + 1));
            }
            let (child, height) = self.node(event, span, depth + 1)?;
            tallest = tallest.max(height);
            children.push(child);
        }
    }

    fn apply_yaml_tag(&mut self, node: Node, tag: Option<&Tag>) -> Node {
        let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema()) else { return node };
        if !self.limits.intrinsics {
            let message = format!("the YAML tag {} is not supported here", quoted(&tag.to_string()));
            self.found.error(node.span, message, "write the value itself; put text that starts with `!` in quotes");
            return node;
        }
        let name = if tag.suffix == "Ref" { tag.suffix.clone() } else { format!("Fn::{}", tag.suffix) };
        let key = Node { span: node.span, value: Value::Scalar { text: name.into(), plain: false } };
        Node { span: node.span, value: Value::Map([(key, node)].into()) }
    }

    fn map(&mut self, children: Vec<Node>) -> Value {
        let mut entries = Vec::<(Node, Node)>::with_capacity(children.len() / 2);
        let mut merged = Vec::new();
        // Only a large map uses a hash set to find repeated keys. Nearly every map is small, and for a small map a
        // linear search is faster.
        let mut seen = (children.len() > 32).then(HashSet::new);
        let is_new = |text: &str, entries: &[(Node, Node)]| entries.iter().all(|(key, _)| key.key() != text);
        let mut children = children.into_iter();
        while let (Some(key), Some(mut value)) = (children.next(), children.next()) {
            if value.text() == Some("") && value.is_null() {
                // For `key:` with no value, the parser gives the position of the next token, which is often on another
                // line. Point errors at the key instead.
                value.span = key.span;
            }
            match &key.value {
                Value::Scalar { text, plain: true } if &**text == "<<" => merged.push(value),
                Value::Scalar { text, .. }
                    if seen.as_mut().map_or_else(|| is_new(text, &entries), |seen| seen.insert(text.clone())) =>
                {
                    entries.push((key, value))
                }
                Value::Scalar { .. } => self.report_repeated_key(&key, &value, &entries),
                _ => self.found.error(key.span, "a key must be text", "put text that starts with `{` or `[` in quotes"),
            }
        }
        let mut seen: HashSet<Rc<str>> =
            entries.iter().take_while(|_| !merged.is_empty()).map(|(key, _)| key.key().into()).collect();
        for source in merged.iter().flat_map(Node::items) {
            let Some(inherited) = source.entries() else {
                self.found.error(
                    source.span,
                    "`<<` merges maps only",
                    "follow `<<` with an alias of a map, as in `<<: *defaults`",
                );
                continue;
            };
            entries.extend(inherited.iter().filter(|(key, _)| seen.insert(key.key().into())).cloned());
        }
        Value::Map(entries.into())
    }

    fn report_repeated_key(&mut self, key: &Node, value: &Node, earlier: &[(Node, Node)]) {
        if self.found.errors_raised() > Diagnostics::KEPT {
            return;
        }
        let first = earlier.iter().find(|(name, _)| name.key() == key.key()).and_then(|(_, value)| value.text());
        let fix = match (first, value.text()) {
            (Some(first), Some(second)) if first == second => "remove this one".into(),
            (None, None) => "write the key once, and move what is under this one to the first".into(),
            (first, second) => {
                let list = format!("{}: [{}, {}]", key.key(), first.unwrap_or("…"), second.unwrap_or("…"));
                format!("write the key once; where several values are allowed, use a list: {}", quoted(&list))
            }
        };
        let message = format!("the key {} is repeated, so one of its values would be lost", quoted(key.key()));
        self.found.error(key.span, message, fix);
    }
}
