//! Reads the user's files, and shows their errors with source excerpts.

use std::io::Write;
use std::path::Path;
use std::rc::Rc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::{Failure, say};
use crate::cli::lookup_files;
use crate::document::{self, Diagnostic, Diagnostics, Limits, Severity, printable};
use crate::model::Owner;
use crate::offline::AccountFile;
use crate::table::Table;

pub struct TextFile {
    pub name: String,
    pub text: String,
    /// For a rules table, the mistakes in its lookup files.
    lookup_mistakes: Option<Diagnostics>,
}

impl TextFile {
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: printable(name), text: text.into(), lookup_mistakes: None }
    }

    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path, limits: Limits) -> Result<Self, Failure> {
        let name = if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() };
        let bytes = document::read_bytes(path, limits)
            .map_err(|error| Failure::message(format!("cannot read {name}: {error}; check the path")))?;
        let file = Self::new(&name, "");
        let text = document::decode(bytes, limits).map_err(|mistake| file.refuse(&mistake.into()))?;
        Ok(Self { text, ..file })
    }

    /// Reads a rules table, and appends the rows of its lookup files to its text.
    pub fn read_table(path: &Path) -> Result<Self, Failure> {
        let file = Self::read(path, Limits::TYPED)?;
        Ok(match lookup_files::with_rows(&file.text, path.parent().unwrap_or(Path::new(""))) {
            Ok(text) => Self { text, ..file },
            Err(mistakes) => Self { lookup_mistakes: Some(mistakes), ..file },
        })
    }

    /// Parses the file as a rules table, and prints its warnings or errors.
    pub fn table(&self, owner: &Owner) -> Result<Rc<Table>, Failure> {
        let table = self.parse_table(owner).map_err(|mistakes| self.refuse(&mistakes))?;
        self.show(&table.warnings);
        Ok(Rc::new(table))
    }

    /// Parses the file as a rules table. A test file or an offline account that was passed by mistake gets a single
    /// error that says so, instead of an error for each unknown key.
    pub fn parse_table(&self, owner: &Owner) -> Result<Table, Diagnostics> {
        if let Some(mistakes) = &self.lookup_mistakes {
            return Err(mistakes.clone());
        }
        Table::parse(&self.text, owner).map_err(|mistakes| self.wrong_file_type_error().map_or(mistakes, Into::into))
    }

    fn wrong_file_type_error(&self) -> Option<Diagnostic> {
        let root = document::parse(&self.text, Limits::TYPED, &mut Diagnostics::default())?;
        let (kind, fix) = if root.get("tests").is_some() && root.get("rules").is_some() {
            ("a file of tests", "run it with `tagwright test FILE`")
        } else if root.get("account_id").is_some() && AccountFile::parse(&self.text).is_ok() {
            ("an offline account", "pass it to --offline, and pass a table to --rules")
        } else {
            return None;
        };
        Some(Diagnostic::error(root.span, format!("this is {kind}, not a table"), fix))
    }

    pub fn refuse(&self, mistakes: &Diagnostics) -> Failure {
        self.show(mistakes);
        Failure::Shown
    }

    pub fn show(&self, found: &Diagnostics) {
        let lines: Vec<_> = self.text.lines().collect();
        for diagnostic in found.iter() {
            say(&self.render(diagnostic, lines.get((diagnostic.span.line as usize).wrapping_sub(1)).copied()));
        }
        if found.errors_raised() > Diagnostics::KEPT {
            say(&format!("Only the first {} errors are shown.", Diagnostics::KEPT));
        }
    }

    fn render(&self, diagnostic: &Diagnostic, line: Option<&str>) -> String {
        const CONTEXT_CHARS: usize = 100;
        let span = diagnostic.span;
        // A long line is cut down to the text around the error, so columns in the excerpt may differ from those in the
        // file. The title therefore takes the line and column from `span`.
        let column = span.column as usize - 1;
        let skipped = column.saturating_sub(CONTEXT_CHARS);
        let mut shown = line.unwrap_or_default().chars().skip(skipped).map(|c| if c == '\t' { ' ' } else { c });
        let mut take = |count| printable(&shown.by_ref().take(count).collect::<String>());
        let before = take(column - skipped);
        let marked = take((span.length as usize).min(CONTEXT_CHARS));
        let after = take(CONTEXT_CHARS);
        let excerpt = format!("{before}{marked}{after}");
        let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let title = format!("{}:{}:{}: {}", self.name, span.line, span.column, printable(&diagnostic.message));
        let caret = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
        let snippet = line.map(|_| Snippet::source(&excerpt).line_start(span.line as usize).annotation(caret));
        let report =
            level.primary_title(title).elements(snippet).element(Level::HELP.message(printable(&diagnostic.fix)));
        Renderer::styled().render(&[report]) + "\n"
    }
}

/// Writes a file that must not exist yet.
pub fn create(path: &Path, text: &str) -> Result<(), Failure> {
    let written = std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| {
        Failure::message(format!("cannot create {}: {error}; name a new file in a folder that exists", path.display()))
    })
}

/// Checks that `--save` is used with an offline account, and that its file is safe to overwrite.
pub fn check_save(path: Option<&Path>, is_offline: bool) -> Result<(), Failure> {
    if path.is_some() && !is_offline {
        return Err(Failure::Usage("--save needs --offline or --demo; `capture` saves a live account".into()));
    }
    path.map_or(Ok(()), check_replaceable)
}

/// Refuses to overwrite anything but an empty file or an offline account, so that a typo cannot destroy a table.
pub fn check_replaceable(path: &Path) -> Result<(), Failure> {
    let text = || document::decode(std::fs::read(path).ok()?, Limits::ACCOUNT).ok();
    let is_account =
        || path.is_file() && text().is_some_and(|text| text.is_empty() || AccountFile::parse(&text).is_ok());
    if path.exists() && !is_account() {
        return Err(Failure::message(format!(
            "{} exists and is not an offline account; name another file",
            path.display()
        )));
    }
    Ok(())
}

/// Serializes the account as YAML, and checks that `--offline` could load the result. The check fails if, for example,
/// the YAML is too large.
pub fn account_text(account: &AccountFile) -> Result<String, Failure> {
    let text = account.to_yaml();
    let Err(mistakes) = AccountFile::parse(&text) else { return Ok(text) };
    let cause = mistakes.iter().next().map(|mistake| mistake.message.as_str()).unwrap_or_default();
    Err(Failure::message(format!(
        "the account was not saved, because the file could not be read back: {cause}. \
         Use fewer accounts, regions or types for each file"
    )))
}

pub fn write(path: &Path, text: &str) -> Result<(), Failure> {
    // Write a temporary file in the same folder and rename it, so that a full disk cannot leave half a file.
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let written = tempfile::NamedTempFile::new_in(folder).and_then(|mut draft| {
        draft.write_all(text.as_bytes())?;
        Ok(draft.persist(path)?)
    });
    written.map(drop).map_err(|error| Failure::message(format!("cannot write {}: {error}", path.display())))
}
