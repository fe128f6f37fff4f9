//! From flags and variables to an account and a table.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::rc::Rc;

use chrono::{DateTime, SubsecRound, Utc};
use indicatif::{ProgressBar, ProgressStyle};

use super::Failure;
use super::args::Flags;
use super::terminal::TextFile;
use crate::aws::Aws;
use crate::aws::operator::connect;
use crate::calls::Deadline;
use crate::document::Limits;
use crate::engine::{Engine, Invocation, Progress, Request, Settings};
use crate::model::{Place, Report};
use crate::offline::{AccountFile, DEMO_ACCOUNT, DEMO_TABLE, Offline};
use crate::table::{Freshness, Loaded, Table, TableError, store};

pub struct Options {
    pub flags: Flags,
    pub settings: Settings,
}

pub struct Session {
    pub engine: Engine,
    pub offline: Option<Rc<Offline>>,
    pub aws: Option<Rc<Aws>>,
}

impl Options {
    pub fn resolve(flags: Flags) -> Result<Self, Failure> {
        let mut settings = Settings::from_environment().map_err(Failure::Message)?;
        settings.demo |= flags.demo;
        settings.owner = flags.owner.clone().unwrap_or(settings.owner);
        settings.rules_parameter = flags.parameter.clone().unwrap_or(settings.rules_parameter);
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
                aws: Some(aws),
            });
        };
        let offline = Offline::new(AccountFile { region: self.flags.region.clone().unwrap_or(file.region), ..file });
        Ok(Session {
            engine: Engine::new(offline.clone(), self.settings.clone(), table),
            offline: Some(offline),
            aws: None,
        })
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
    /// When the account was as it is seen.
    pub fn time(&self) -> DateTime<Utc> {
        let captured_at = self.offline.as_ref().and_then(|offline| offline.state.borrow().captured_at);
        captured_at.unwrap_or_else(|| Utc::now().trunc_subsecs(0))
    }

    pub fn place_in_words(&self) -> String {
        let Place { account_id, region } = &**self.engine.account.place();
        format!("Account {account_id}, {region}{}", if self.offline.is_some() { ", offline" } else { "" })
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
        let bar = if std::io::stderr().is_terminal() { ProgressBar::new(0) } else { ProgressBar::hidden() };
        bar.set_style(ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {eta}")?);
        bar.set_message(if request.dry_run { "Planning" } else { "Applying" });
        let watch = |progress: Progress| match progress {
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
