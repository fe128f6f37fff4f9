//! Output helpers, and the failures that decide a command's exit code.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::document::{EscapedJson, printable};
use indicatif::{ProgressBar, ProgressStyle};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();

pub enum Failure {
    Message(String),
    Usage(String),
    /// The error has already been printed.
    Shown,
    /// `--check` found work to do.
    Pending,
    /// The user pressed Ctrl-C. The changes made before that have already been printed.
    Interrupted,
}

impl Failure {
    pub fn message(cause: impl Display) -> Self {
        Self::Message(cause.to_string())
    }

    pub fn report(self) -> ExitCode {
        if let Self::Message(text) | Self::Usage(text) = &self {
            say(&format!("{}: {}", paint(RED.bold(), "error"), printable(text)));
        }
        ExitCode::from(match self {
            Self::Message(_) | Self::Shown => 1,
            Self::Usage(_) => 2,
            Self::Pending => 3,
            Self::Interrupted => 130,
        })
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::message(error)
    }
}

/// Styles `text`, after escaping any control characters in it. `show` and `say` strip the style when colour is off.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// Returns the colour for a diff line that starts with `sign`.
pub fn style_of(sign: char) -> Style {
    match sign {
        '+' => GREEN,
        '-' => RED,
        '~' => YELLOW,
        '@' => DIM,
        _ => Style::new(),
    }
}

/// A broken pipe is not a failure. It only means that a reader such as `head` stopped early.
fn ignore_broken_pipe(result: std::io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::message(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes styled text to stdout. The styles are stripped when colour is off.
pub fn show(text: &str) -> Result<(), Failure> {
    ignore_broken_pipe(anstream::stdout().write_all(text.as_bytes()))
}

/// Writes text to stdout, byte for byte.
pub fn print(text: &str) -> Result<(), Failure> {
    ignore_broken_pipe(std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()))
}

/// Writes a file's text to stdout. If stdout is a terminal, invisible characters are escaped. A pipe gets the exact
/// bytes.
pub fn print_file(text: &str) -> Result<(), Failure> {
    if !std::io::stdout().is_terminal() {
        return print(text);
    }
    print(&text.lines().map(|line| printable(line) + "\n").collect::<String>())
}

pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    let mut out = EscapedJson(std::io::BufWriter::new(std::io::stdout()));
    let written = serde_json::to_writer_pretty(&mut out, value).map_err(Into::into);
    ignore_broken_pipe(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
}

/// Writes a line to stderr. A failed write is ignored, because there is nowhere left to report it.
pub fn say(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Asks for confirmation, unless `yes` is set. Stdin must be a terminal, because a piped "yes" may have been meant for
/// another question.
pub fn confirm(question: &str, yes: bool) -> Result<(), Failure> {
    if yes {
        return Ok(());
    }
    if !std::io::stdin().is_terminal() {
        return Err(Failure::message("there is no terminal to ask on, so nothing was written; pass --yes to go ahead"));
    }
    write!(anstream::stderr(), "\n{} Type yes to go ahead: ", paint(BOLD, question))?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if answer.trim().eq_ignore_ascii_case("yes") {
        Ok(())
    } else {
        Err(Failure::message("the answer was not yes, so nothing was written"))
    }
}

/// Returns a flag that the first Ctrl-C or SIGTERM sets, so that writes in progress can finish and be reported. A
/// second signal ends the process.
pub fn stop_on_interrupt() -> Result<Arc<AtomicBool>, Failure> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(stop)
}

pub fn counted(count: usize, noun: &str) -> String {
    match (count, noun.strip_suffix("cy")) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{} {stem}cies", thousands(count)),
        _ => format!("{} {noun}s", thousands(count)),
    }
}

/// A number with a comma between each three digits, such as 4,290.
pub fn thousands(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", thousands(number / 1000), number % 1000) }
}

/// Creates a progress bar, which is hidden unless stderr is a terminal.
pub fn progress_bar(doing: &'static str) -> ProgressBar {
    bar_with_template(doing, "{msg}{prefix} {wide_bar} {pos}/{len} {eta}")
}

pub fn progress_in_bytes(doing: &'static str, total: u64) -> ProgressBar {
    let bar = bar_with_template(doing, "{msg} {wide_bar} {percent}% {eta}");
    bar.set_length(total);
    bar
}

fn bar_with_template(doing: &'static str, template: &str) -> ProgressBar {
    let bar = if std::io::stderr().is_terminal() { ProgressBar::new(0) } else { ProgressBar::hidden() };
    let style = ProgressStyle::with_template(template);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())).with_message(doing)
}
