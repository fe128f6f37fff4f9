//! From flags and variables to an account and a table.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};

use super::Failure;
use super::args::Flags;
use super::terminal::{TextFile, files, progress_bar, say};
use crate::aws::Aws;
use crate::aws::operator::connect;
use crate::aws::operator::stack::Stack;
use crate::calls::{Deadline, Fault};
use crate::document::{Limits, printable};
use crate::engine::{Engine, Invocation, Progress, Request, Settings};
use crate::model::{Report, Within};
use crate::offline::{AccountFile, DEMO_ACCOUNT, DEMO_TABLE, Offline};
use crate::reconcile::Journal;
use crate::table::store::versions::ParameterEdits;
use crate::table::{Freshness, Loaded, Table, TableError, store};

pub struct Options {
    pub flags: Flags,
    pub settings: Settings,
}

pub struct Session {
    pub engine: Engine,
    pub offline: Option<Rc<Offline>>,
    pub aws: Option<Rc<Aws>>,
    pub parameters: Rc<dyn ParameterEdits>,
    pub within: Vec<Within>,
}

/// A command must not wait on CloudFormation, which a private network may not even reach.
const STACK_PATIENCE: Duration = Duration::from_secs(5);

impl Options {
    pub fn resolve(mut flags: Flags) -> Result<Self, Failure> {
        let mut settings = Settings::from_environment().map_err(Failure::Message)?;
        settings.demo |= flags.demo;
        settings.owner = flags.owner.clone().unwrap_or(settings.owner);
        settings.rules_parameter = flags.parameter.clone().unwrap_or(settings.rules_parameter);
        settings.member_role = flags.member_role.clone().unwrap_or(settings.member_role);
        // A whole account sorts before its regions.
        flags.within.sort();
        flags.within.dedup_by(|next, one| next == one || next.account_id == one.account_id && one.region.is_none());
        Ok(Self { flags, settings })
    }

    pub fn is_offline(&self) -> bool {
        self.settings.demo || self.flags.offline.is_some()
    }

    /// The table that `--rules` or `--demo` names, if either does.
    pub fn table_source(&self) -> Result<Option<TextFile>, Failure> {
        match &self.flags.rules {
            Some(path) => TextFile::read(path, Limits::TYPED).map(Some),
            None => Ok(self.settings.demo.then(|| TextFile::new("examples/rules.yaml", DEMO_TABLE))),
        }
    }

    /// A table in a file is checked before anything else, so that its mistakes need no credentials.
    pub async fn session(&self) -> Result<Session, Failure> {
        let table = self.table_source()?.map(|source| source.table(&self.settings.owner)).transpose()?;
        self.session_with(table).await
    }

    pub async fn session_with(&self, table: Option<Rc<Table>>) -> Result<Session, Failure> {
        let Some(file) = self.account_file(None)? else {
            let Flags { profile, region, stack, .. } = &self.flags;
            let aws = Rc::new(connect(profile.as_deref(), region.as_deref(), stack).await.map_err(Failure::Message)?);
            return Ok(Session {
                engine: Engine::new(aws.clone(), self.settings.clone(), table),
                offline: None,
                aws: Some(aws.clone()),
                parameters: aws,
                within: self.flags.within.clone(),
            });
        };
        let offline = Offline::new(AccountFile { region: self.flags.region.clone().unwrap_or(file.region), ..file });
        Ok(Session { within: self.flags.within.clone(), ..Session::offline(offline, self.settings.clone(), table) })
    }

    /// The account that `--offline` or `--demo` names, or else the one at `fallback`.
    pub fn account_file(&self, fallback: Option<PathBuf>) -> Result<Option<AccountFile>, Failure> {
        let source = match self.flags.offline.clone().or(fallback.filter(|_| !self.settings.demo)) {
            Some(path) => TextFile::read(&path, Limits::ACCOUNT)?,
            None if self.settings.demo => TextFile::new("examples/account.yaml", DEMO_ACCOUNT),
            None => return Ok(None),
        };
        AccountFile::parse(&source.text).map(Some).map_err(|mistakes| source.refuse(&mistakes))
    }

    /// For a command that has no meaning offline.
    pub async fn live(&self, command: &str) -> Result<(Session, Rc<Aws>), Failure> {
        let usage = || Failure::Usage(format!("`{command}` needs a live account; leave out --demo and --offline"));
        let session = if self.is_offline() { Err(usage()) } else { self.session_with(None).await }?;
        let aws = session.aws.clone().ok_or_else(usage)?;
        Ok((session, aws))
    }
}

impl Session {
    pub fn offline(account: Rc<Offline>, settings: Settings, table: Option<Rc<Table>>) -> Self {
        let engine = Engine::new(account.clone(), settings, table);
        Self { engine, offline: Some(account.clone()), aws: None, parameters: account, within: Vec::new() }
    }

    /// The failure says why the stack cannot be seen.
    pub async fn stack(&self, options: &Options) -> Result<Stack, String> {
        let aws = self.aws.as_ref().ok_or("an offline account has no stack")?;
        match tokio::time::timeout(STACK_PATIENCE, aws.stack(&options.flags.stack)).await {
            Ok(Ok(stack)) => Ok(stack),
            Ok(Err(error)) if error.fault == Fault::Gone => Err(error.cause),
            Ok(Err(error)) => Err(format!("the stack could not be asked ({error})")),
            Err(_) => Err("CloudFormation did not answer".into()),
        }
    }

    /// Gives the engine the journal that the variable or the stack names. The failure says why there is none.
    pub async fn find_journal(&mut self, options: &Options) -> Result<Journal, String> {
        let Settings { journal_table, journal_days, owner, .. } = &options.settings;
        let journal = match (&self.aws, journal_table) {
            (None, _) => self.offline.as_ref().and_then(Offline::journal).ok_or("the offline file has no `journal`")?,
            (Some(aws), Some(table)) => aws.journal(table, *journal_days),
            (Some(aws), None) => {
                let stack = self.stack(options).await.map_err(|why| why + "; TAGWRIGHT_JOURNAL_TABLE can name one")?;
                let (name, days) =
                    (&stack.name, stack.parameters.get("JournalDays").and_then(|days| days.parse().ok()));
                if stack.parameters.get("Owner").is_some_and(|theirs| *theirs != owner.to_string()) {
                    return Err(format!("the stack {name} has another owner; name this one's with --stack"));
                }
                let table = stack
                    .output("JournalTable")
                    .map_err(|_| format!("the stack {name} has none; deploy it with Journal=true"))?;
                aws.journal(table, days.unwrap_or(*journal_days))
            }
        };
        Ok(self.engine.journal.insert(journal).clone())
    }

    /// Before a run that writes.
    pub async fn keep_journal(&mut self, options: &Options) {
        if let Err(why) = self.find_journal(options).await
            && self.aws.is_some()
        {
            say(&printable(&format!("warning: this run is not journalled, so it cannot be undone: {why}")));
        }
    }

    pub fn save(&self, path: Option<&Path>) -> Result<(), Failure> {
        let Some((path, offline)) = path.zip(self.offline.as_ref()) else { return Ok(()) };
        files::write(path, &files::account_text(&offline.state.borrow())?)
    }

    /// When the account was as it is seen.
    pub fn time(&self) -> DateTime<Utc> {
        let captured_at = self.offline.as_ref().and_then(|offline| offline.state.borrow().captured_at);
        captured_at.unwrap_or_else(|| Utc::now().trunc_subsecs(0))
    }

    pub fn place_in_words(&self) -> String {
        let (home, offline) = (self.engine.account.place(), if self.offline.is_some() { ", offline" } else { "" });
        let has_accounts = self.engine.table.as_ref().is_some_and(|loaded| loaded.table.accounts.is_some());
        match Vec::from_iter(self.within.iter().map(Within::to_string)).join(", ") {
            only if !only.is_empty() => format!("Only in {only}{offline}"),
            _ if has_accounts => format!("The table's accounts, from {}, {}{offline}", home.account_id, home.region),
            _ => format!("{}{offline}", home.in_words()),
        }
    }

    /// Loads the table and keeps it, so that what is applied is what was shown.
    pub async fn pin_table(&mut self) -> Result<Loaded, Failure> {
        match self.engine.load(Freshness::Now, Deadline::distant()).await {
            Ok(loaded) => Ok(self.engine.table.insert(loaded).clone()),
            Err(error) => Err(self.table_failure(error).await),
        }
    }

    /// Serves a request, with a progress bar if stderr is a terminal.
    pub async fn serve(&self, request: Request, invocation: Invocation<'_>) -> Result<Report, Failure> {
        let (bar, places_left) = (progress_bar(if request.dry_run { "Planning" } else { "Applying" }), Cell::new(0));
        let count_down = |left: usize| {
            places_left.set(left);
            bar.set_prefix(if left > 1 { format!(", {left} places left") } else { String::new() });
        };
        let watch = |progress: Progress| match progress {
            Progress::Places(count) => count_down(count),
            Progress::PlaceDone => count_down(places_left.get().saturating_sub(1)),
            Progress::Found(count) => bar.inc_length(count as u64),
            Progress::Advanced => bar.inc(1),
            reported => (invocation.watch)(reported),
        };
        let result = self.engine.serve(request, &Invocation { watch: &watch, ..invocation }).await;
        bar.finish_and_clear();
        Ok(result?)
    }

    /// Shows an invalid stored table like an invalid file.
    pub async fn table_failure(&self, error: TableError) -> Failure {
        if let TableError::Invalid(_, mistakes) = &error
            && let Ok((source, _)) = self.stored().await
        {
            return source.refuse(mistakes);
        }
        match error {
            TableError::Missing(name) if self.offline.is_some() => {
                Failure::message(format!("the offline account has no table at {name}; name one with --rules"))
            }
            TableError::Missing(name) => Failure::message(format!(
                "there is no rules table at {name} in {}; check the account and region, or store one with `tagwright push`",
                self.engine.account.place()
            )),
            other => other.into(),
        }
    }

    /// The stored table's text and version.
    pub async fn stored(&self) -> Result<(TextFile, i64), TableError> {
        let (account, name) = (&*self.engine.account, &self.engine.settings.rules_parameter);
        let parameter = store::read(account, name, Deadline::distant()).await?;
        Ok((
            TextFile::new(name, &store::resolve(account, name, &parameter.value, Deadline::distant()).await?),
            parameter.version,
        ))
    }
}
