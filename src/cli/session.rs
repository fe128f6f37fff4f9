//! Turns flags and environment variables into a session: a live or offline account, and a rules table.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use tokio::sync::OnceCell;

use super::Failure;
use super::args::Flags;
use super::local_journal::{BothJournals, LocalJournal};
use super::terminal::{TextFile, files, progress_bar, say};
use crate::aws::Aws;
use crate::aws::operator::connect;
use crate::aws::operator::stack::Stack;
use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::clock;
use crate::dependents::recording;
use crate::document::{Limits, printable};
use crate::engine::{Engine, Invocation, Progress, Request, Settings, key_list};
use crate::model::{Report, Within};
use crate::offline::{AccountFile, DEMO_ACCOUNT, DEMO_TABLE, Offline};
use crate::reconcile::Journal;
use crate::table::Account as _;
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
    pub(super) account_names: OnceCell<CallResult<BTreeMap<String, String>>>,
    has_warned_of_records: Cell<bool>,
    stack_name: String,
    stack: OnceCell<Result<Stack, Unavailable>>,
}

/// Why the stack, or its journal, cannot be used.
#[derive(Clone)]
pub struct Unavailable {
    pub reason: String,
    /// True if the CloudFormation call failed or timed out, so the stack may exist after all.
    pub may_exist: bool,
}

impl Unavailable {
    fn absent(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), may_exist: false }
    }
}

pub struct OpenJournal {
    pub journal: Journal,
    /// Set if changes are recorded only on this machine. Holds the reason why no journal in AWS can be used, and the
    /// local journal that is used instead.
    pub only_local: Option<(Unavailable, Rc<LocalJournal>)>,
}

/// How long to wait for the stack's description. CloudFormation may be unreachable from a private network, and a
/// command must not hang in that case.
const STACK_TIMEOUT: Duration = Duration::from_secs(5);

impl Options {
    pub fn resolve(flags: Flags) -> Result<Self, Failure> {
        let mut settings = Settings::from_environment().map_err(Failure::Message)?;
        settings.demo |= flags.demo;
        settings.owner = flags.owner.clone().unwrap_or(settings.owner);
        settings.rules_parameter = flags.parameter.clone().unwrap_or(settings.rules_parameter);
        settings.member_role = flags.member_role.clone().unwrap_or(settings.member_role);
        Ok(Self { flags, settings })
    }

    pub fn is_offline(&self) -> bool {
        self.settings.demo || self.flags.offline.is_some()
    }

    /// The table that `--rules` or `--demo` names, if either does.
    pub fn table_source(&self) -> Result<Option<TextFile>, Failure> {
        match &self.flags.rules {
            Some(path) => TextFile::read_table(path).map(Some),
            None => Ok(self.settings.demo.then(|| TextFile::new("examples/rules.yaml", DEMO_TABLE))),
        }
    }

    /// Opens a session. A `--rules` file is validated first, so that users see its errors even without credentials.
    pub async fn session(&self) -> Result<Session, Failure> {
        let table = self.table_source()?.map(|source| source.table(&self.settings.owner)).transpose()?;
        self.session_with(table).await
    }

    pub async fn session_with(&self, table: Option<Rc<Table>>) -> Result<Session, Failure> {
        let states = super::state_files::read(&self.flags.terraform_state, &self.settings.owner)?;
        let mut session = self.open_account(table).await?;
        for state in states {
            recording::merge(&mut session.engine.records.given, state.records);
        }
        session.within = session.resolve_within(&self.flags.within).await?;
        Ok(session)
    }

    async fn open_account(&self, table: Option<Rc<Table>>) -> Result<Session, Failure> {
        let Some(file) = self.account_file(None)? else {
            let Flags { profile, region, stack, .. } = &self.flags;
            let aws = Rc::new(connect(profile.as_deref(), region.as_deref(), stack).await.map_err(Failure::Message)?);
            return Ok(Session {
                engine: Engine::new(aws.clone(), self.settings.clone(), table),
                offline: None,
                aws: Some(aws.clone()),
                parameters: aws,
                within: Vec::new(),
                account_names: OnceCell::new(),
                has_warned_of_records: Cell::new(false),
                stack_name: stack.clone(),
                stack: OnceCell::new(),
            });
        };
        let offline = Offline::new(AccountFile { region: self.flags.region.clone().unwrap_or(file.region), ..file });
        Ok(Session::offline(offline, self.settings.clone(), table))
    }

    /// Reads the offline account that `--offline` or `--demo` names, or else the file at `fallback`.
    pub fn account_file(&self, fallback: Option<PathBuf>) -> Result<Option<AccountFile>, Failure> {
        let source = match self.flags.offline.clone().or(fallback.filter(|_| !self.settings.demo)) {
            Some(path) => TextFile::read(&path, Limits::ACCOUNT)?,
            None if self.settings.demo => TextFile::new("examples/account.yaml", DEMO_ACCOUNT),
            None => return Ok(None),
        };
        AccountFile::parse(&source.text).map(Some).map_err(|mistakes| source.refuse(&mistakes))
    }

    /// Opens a session for a command that needs a live account. `--demo` and `--offline` are usage errors.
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
        Self {
            engine,
            offline: Some(account.clone()),
            aws: None,
            parameters: account,
            within: Vec::new(),
            account_names: OnceCell::new(),
            has_warned_of_records: Cell::new(false),
            stack_name: String::new(),
            stack: OnceCell::new(),
        }
    }

    /// Describes the stack. The first result is cached, even if it is a failure.
    pub async fn stack(&self) -> Result<&Stack, Unavailable> {
        let ask = async || {
            let aws = self.aws.as_ref().ok_or(Unavailable::absent("an offline account has no stack"))?;
            let reason = match tokio::time::timeout(STACK_TIMEOUT, aws.stack(&self.stack_name)).await {
                Ok(Ok(stack)) => return Ok(stack),
                Ok(Err(error)) if error.fault == Fault::Gone => return Err(Unavailable::absent(error.cause)),
                Ok(Err(error)) => format!("the stack could not be read ({error})"),
                Err(_) => "CloudFormation did not answer".into(),
            };
            Err(Unavailable { reason, may_exist: true })
        };
        self.stack.get_or_init(ask).await.as_ref().map_err(Clone::clone)
    }

    /// Returns the stack, unless its `Owner` parameter shows that it belongs to another installation.
    async fn own_stack(&self) -> Result<&Stack, Unavailable> {
        let stack = self.stack().await?;
        if stack.parameter("Owner").is_some_and(|theirs| theirs != self.engine.settings.owner.to_string()) {
            let name = &stack.name;
            return Err(Unavailable::absent(format!(
                "the stack {name} has another owner; name this installation's stack with --stack"
            )));
        }
        Ok(stack)
    }

    /// Adds the stack's `DeniedTagKeys` to the settings. IAM stops the Lambda function from writing those tag keys. The
    /// CLI runs with the user's own credentials, which have no such limit, so the planner must enforce the list.
    ///
    /// This also finds the journal, so that a plan can read Terraform's records and earlier renames.
    pub async fn learn_from_the_stack(&mut self) {
        // A command that writes opens the journal again, and reports a failure then.
        let _ = self.open_journal().await;
        let Ok(stack) = self.own_stack().await else { return };
        let keys = key_list(stack.parameter("DeniedTagKeys").unwrap_or_default());
        self.engine.settings.denied_tag_keys.extend(keys);
    }

    async fn journal_in_aws(&self, aws: &Rc<Aws>) -> Result<Journal, Unavailable> {
        let Settings { journal_table, journal_days, .. } = &self.engine.settings;
        if let Some(table) = journal_table {
            return Ok(aws.journal(table, *journal_days));
        }
        let stack = self.own_stack().await?;
        let days = stack.parameter("JournalDays").and_then(|days| days.parse().ok());
        let no_journal =
            |_| Unavailable::absent(format!("the stack {} has no journal; deploy it with Journal=true", stack.name));
        Ok(aws.journal(stack.output("JournalTable").map_err(no_journal)?, days.unwrap_or(*journal_days)))
    }

    /// Opens the journal and gives it to the engine. New entries go to the journal in AWS, or to the local journal if
    /// the one in AWS is unavailable. Entries are read from both, where possible. Fails if neither is available.
    pub async fn open_journal(&mut self) -> Result<OpenJournal, String> {
        let mut only_local = None;
        let journal = match &self.aws {
            None => self.offline.as_ref().and_then(Offline::journal).ok_or("the offline file has no `journal`")?,
            Some(aws) => {
                match (self.journal_in_aws(aws).await, LocalJournal::locate(aws.place(), &self.engine.settings)) {
                    (Ok(journal), Ok(local)) => {
                        Journal { store: Rc::new(BothJournals { in_aws: journal.store, local }), ..journal }
                    }
                    (Ok(journal), Err(_)) => journal,
                    (Err(why), Ok(local)) => {
                        let cause = format!("{}; set TAGWRIGHT_JOURNAL_TABLE", why.reason);
                        self.engine.records.out_of_sight =
                            why.may_exist.then(|| CallError::new("finding the stack's journal", Fault::Invalid, cause));
                        let store = Rc::new(local);
                        only_local = Some((why, store.clone()));
                        Journal { store, who: aws.caller_arn().into(), days: self.engine.settings.journal_days }
                    }
                    (Err(why), Err(no_folder)) => return Err(format!("{}, and {no_folder}", why.reason)),
                }
            }
        };
        self.engine.journal = Some(journal.clone());
        Ok(OpenJournal { journal, only_local })
    }

    /// Opens the journal before a run that writes. On a live account, this fails if the changes cannot be recorded.
    pub async fn keep_journal(&mut self) -> Result<(), Failure> {
        let unrecorded = |cause: String| {
            Failure::message(format!("nothing was changed, because the changes cannot be recorded: {cause}"))
        };
        let open = match self.open_journal().await {
            Ok(open) => open,
            Err(_) if self.aws.is_none() => return Ok(()),
            Err(cause) => return Err(unrecorded(cause)),
        };
        let Some((why, local)) = open.only_local else { return Ok(()) };
        let folder = local.folder.display();
        local.prepare(open.journal.days).map_err(|error| {
            unrecorded(format!("cannot write to {folder} ({error}); set XDG_STATE_HOME to a folder that you can write"))
        })?;
        say(&printable(&format!(
            "The changes are recorded on this machine, in {folder}, where `log` and `undo` find them."
        )));
        if why.may_exist {
            say(&printable(&format!(
                "warning: {}, so the stack's journal and DeniedTagKeys are not used; \
                 set TAGWRIGHT_JOURNAL_TABLE and TAGWRIGHT_DENIED_TAG_KEYS to use them",
                why.reason
            )));
        }
        Ok(())
    }

    pub fn save(&self, path: Option<&Path>) -> Result<(), Failure> {
        let Some((path, offline)) = path.zip(self.offline.as_ref()) else { return Ok(()) };
        files::write(path, &files::account_text(&offline.state.borrow())?)
    }

    /// Returns the current time. For an offline account that records when it was captured, returns the capture time
    /// instead.
    pub fn time(&self) -> DateTime<Utc> {
        let captured_at = self.offline.as_ref().and_then(|offline| offline.state.borrow().captured_at);
        captured_at.unwrap_or_else(|| clock::now().trunc_subsecs(0))
    }

    pub fn place_in_words(&self) -> String {
        let home = self.engine.account.place();
        let offline = if self.offline.is_some() { ", offline" } else { "" };
        let has_accounts = self.engine.table.as_ref().is_some_and(|loaded| loaded.table.accounts.is_some());
        match Vec::from_iter(self.within.iter().map(Within::to_string)).join(", ") {
            only if !only.is_empty() => format!("Only in {only}{offline}"),
            _ if has_accounts => format!("The table's accounts, from {}, {}{offline}", home.account_id, home.region),
            _ => format!("{}{offline}", home.in_words()),
        }
    }

    /// Loads the table and keeps it for the whole session, so that the plan and the apply use the same version.
    pub async fn pin_table(&mut self) -> Result<Loaded, Failure> {
        match self.engine.load(Freshness::Now, Deadline::distant()).await {
            Ok(loaded) => Ok(self.engine.table.insert(loaded).clone()),
            Err(error) => Err(self.table_failure(error).await),
        }
    }

    /// Runs a request, with a progress bar if stderr is a terminal.
    pub async fn serve(&self, request: Request, invocation: Invocation<'_>) -> Result<Report, Failure> {
        let doing = if request.dry_run { "Planning" } else { "Applying" };
        let invocation = Invocation { is_a_preview: request.dry_run, ..invocation };
        let handle = async |invocation: Invocation<'_>| self.engine.handle_request(request, &invocation).await;
        let report = with_progress(doing, invocation, handle).await?;
        self.warn_of_unchecked_records();
        Ok(report)
    }

    pub fn warn_of_unchecked_records(&self) {
        if let Some(error) = &*self.engine.records.unchecked.borrow()
            && !self.has_warned_of_records.replace(true)
        {
            say(&printable(&format!("warning: what Terraform manages was not checked ({error})")));
        }
    }

    /// Turns a table error into a CLI failure. An invalid stored table is shown with source excerpts, as a file is.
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
                "there is no rules table at {name} in {}; check the account and region, \
                 or store one with `tagwright push`",
                self.engine.account.place()
            )),
            other => other.into(),
        }
    }

    /// The stored table's text and version.
    pub async fn stored(&self) -> Result<(TextFile, i64), TableError> {
        let account = &*self.engine.account;
        let name = &self.engine.settings.rules_parameter;
        let parameter = store::read(account, name, Deadline::distant()).await?;
        Ok((
            TextFile::new(name, &store::resolve(account, name, &parameter.value, Deadline::distant()).await?),
            parameter.version,
        ))
    }
}

/// Runs `work` with an invocation whose progress is shown as a bar, if stderr is a terminal.
pub async fn with_progress<T>(
    doing: &'static str,
    invocation: Invocation<'_>,
    work: impl AsyncFnOnce(Invocation<'_>) -> T,
) -> T {
    let bar = progress_bar(doing);
    let places_left = Cell::new(0);
    let kinds_left = Cell::new(0);
    let count = |left: &Cell<usize>, number: usize| {
        left.set(number);
        bar.set_prefix(match (places_left.get(), kinds_left.get()) {
            (places @ 2.., _) => format!(", {places} account-region pairs left"),
            (_, kinds @ 2..) => format!(", {kinds} types left"),
            _ => String::new(),
        });
    };
    let watch = |progress: Progress| match progress {
        Progress::Places(places) => count(&places_left, places),
        Progress::PlaceDone => count(&places_left, places_left.get().saturating_sub(1)),
        Progress::Kinds(kinds) => count(&kinds_left, kinds_left.get() + kinds),
        Progress::KindDone => count(&kinds_left, kinds_left.get().saturating_sub(1)),
        Progress::Found(count) => bar.inc_length(count as u64),
        Progress::Advanced => bar.inc(1),
        reported => (invocation.watch)(reported),
    };
    let result = work(Invocation { watch: &watch, ..invocation }).await;
    bar.finish_and_clear();
    result
}
