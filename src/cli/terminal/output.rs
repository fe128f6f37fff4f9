//! Printing, and the ways in which a command ends badly.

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
    /// What went wrong has been printed already.
    Shown,
    /// `--check` found work to do.
    Pending,
    /// What was written until then has been printed.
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

/// Styled text that cannot itself steer the terminal. The streams drop the style where it is unwanted.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// For a line of a diff that starts with this sign.
pub fn style_of(sign: char) -> Style {
    match sign {
        '+' => GREEN,
        '-' => RED,
        '~' => YELLOW,
        '@' => DIM,
        _ => Style::new(),
    }
}

/// A reader that stops early, as `head` does, is no failure.
fn delivered(result: std::io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::message(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Styled text to stdout.
pub fn show(text: &str) -> Result<(), Failure> {
    delivered(anstream::stdout().write_all(text.as_bytes()))
}

/// Text to stdout, byte for byte.
pub fn print(text: &str) -> Result<(), Failure> {
    delivered(std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()))
}

/// A file's text to stdout. A pipe gets it byte for byte, and a terminal gets its invisible characters escaped.
pub fn print_file(text: &str) -> Result<(), Failure> {
    if !std::io::stdout().is_terminal() {
        return print(text);
    }
    print(&text.lines().map(|line| printable(line) + "\n").collect::<String>())
}

pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    let mut out = EscapedJson(std::io::BufWriter::new(std::io::stdout()));
    let written = serde_json::to_writer_pretty(&mut out, value).map_err(Into::into);
    delivered(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
}

/// A line to stderr. If that is closed, there is nowhere left to complain.
pub fn say(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Only a person at a terminal can answer. An answer that is piped in could be meant for anything.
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

/// The first Ctrl-C sets the flag, so that the writes under way can end and be reported. A second ends the process.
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
        (_, Some(stem)) => format!("{count} {stem}cies"),
        _ => format!("{count} {noun}s"),
    }
}

/// Hidden unless stderr is a terminal.
pub fn progress_bar(doing: &'static str) -> ProgressBar {
    let bar = if std::io::stderr().is_terminal() { ProgressBar::new(0) } else { ProgressBar::hidden() };
    let style = ProgressStyle::with_template("{msg}{prefix} {wide_bar} {pos}/{len} {eta}");
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())).with_message(doing)
}
