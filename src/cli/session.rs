//! From flags and variables to an account and a table.

use std::path::PathBuf;
use std::rc::Rc;

use aws_config::Region;
use aws_config::meta::region::RegionProviderChain;

use super::args::Flags;
use super::stack::Stack;
use super::terminal::files::Source;
use super::terminal::output::Failure;
use crate::aws::errors::NO_CREDENTIALS;
use crate::aws::{self, Aws};
use crate::calls::{CallError, Deadline, Fault};
use crate::document::Limits;
use crate::engine::{Engine, Settings, variable};
use crate::offline::{AccountFile, DEMO_ACCOUNT, DEMO_TABLE, Offline};
use crate::table::store::{Freshness, Loaded, TableError};
use crate::table::{Table, store};

pub struct Options {
    pub flags: Flags,
    pub settings: Settings,
}

pub struct Session {
    pub engine: Engine,
    pub offline: Option<Rc<Offline>>,
    pub aws: Option<Rc<Aws>>,
    stack: String,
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
    pub fn table_source(&self) -> Result<Option<Source>, Failure> {
        match &self.flags.rules {
            Some(path) => Source::read(path, Limits::TYPED).map(Some),
            None => Ok(self.settings.demo.then(|| Source::new("examples/rules.yaml", DEMO_TABLE))),
        }
    }

    /// A table in a file is checked before anything else, so that its mistakes need no credentials.
    pub async fn session(&self) -> Result<Session, Failure> {
        let table = self.table_source()?.map(|source| source.table(&self.settings.owner)).transpose()?;
        self.session_with(table).await
    }

    pub async fn session_with(&self, table: Option<Rc<Table>>) -> Result<Session, Failure> {
        let Some(file) = self.account_file(None)? else {
            return Ok(self.session_on(Rc::new(self.aws().await?), table));
        };
        let offline = Offline::new(AccountFile { region: self.flags.region.clone().unwrap_or(file.region), ..file });
        let engine = offline.engine(self.settings.clone(), table);
        Ok(Session { engine, offline: Some(offline), aws: None, stack: self.flags.stack.clone() })
    }

    pub fn session_on(&self, aws: Rc<Aws>, table: Option<Rc<Table>>) -> Session {
        let engine = Engine::new(aws.clone(), self.settings.clone(), table);
        Session { engine, offline: None, aws: Some(aws), stack: self.flags.stack.clone() }
    }

    /// The account that `--offline` or `--demo` names, or else the one at `fallback`.
    pub fn account_file(&self, fallback: Option<PathBuf>) -> Result<Option<AccountFile>, Failure> {
        let source = match self.flags.offline.clone().or(fallback.filter(|_| !self.settings.demo)) {
            Some(path) => Source::read(&path, Limits::ACCOUNT)?,
            None if self.settings.demo => Source::new("examples/account.yaml", DEMO_ACCOUNT),
            None => return Ok(None),
        };
        AccountFile::parse(&source.text).map(Some).map_err(|mistakes| source.refuse(&mistakes))
    }

    /// The account, for a command that has no meaning offline.
    pub async fn live(&self, command: &str) -> Result<Aws, Failure> {
        if self.is_offline() {
            return Err(Failure::Usage(format!("`{command}` needs a live account; leave out --demo and --offline")));
        }
        self.aws().await
    }

    async fn aws(&self) -> Result<Aws, Failure> {
        let mut loader = aws::loader();
        if let Some(profile) = &self.flags.profile {
            // As in the AWS CLI, a profile named on the command line wins over keys in the environment.
            let context =
                aws_config::provider_config::ProviderConfig::without_region().with_http_client(aws::http::client());
            let named =
                self.flags.region.clone().or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION"));
            let in_profile =
                aws_config::profile::ProfileFileRegionProvider::builder().configure(&context).profile_name(profile);
            let region =
                RegionProviderChain::first_try(named.map(Region::new)).or_else(in_profile.build()).region().await;
            let keys =
                aws_config::profile::ProfileFileCredentialsProvider::builder().configure(&context.with_region(region));
            loader = loader.profile_name(profile).credentials_provider(keys.profile_name(profile).build());
        }
        if let Some(region) = &self.flags.region {
            loader = loader.region(Region::new(region.clone()));
        }
        let config = loader.load().await;
        if config.region().is_none() {
            return Err(Failure::message(
                "no region is set; pass --region, set AWS_REGION, or give the profile a region",
            ));
        }
        match aws::caller(&config, Deadline::distant()).await {
            Ok(caller) => {
                let mut aws = Aws::new(config, &caller).map_err(Failure::Message)?;
                aws.silence.gives_up = true;
                Ok(aws)
            }
            Err(error) => Err(explained(error, self.flags.profile.clone().or_else(|| variable("AWS_PROFILE")))),
        }
    }
}

/// The first call is where a lack of credentials shows.
fn explained(error: CallError, profile: Option<String>) -> Failure {
    let cause = match error.fault {
        Fault::Denied if error.cause == NO_CREDENTIALS => error.cause,
        Fault::Denied => format!("the AWS credentials cannot be used ({})", error.cause),
        _ => return error.into(),
    };
    Failure::message(match profile {
        Some(name) => {
            format!("{cause}; check that the profile {name} exists, or run `aws sso login` or `aws login` for it")
        }
        None => format!("{cause}; pass --profile, run `aws sso login` or `aws login`, or try --demo"),
    })
}

impl Session {
    /// Loads the table and keeps it, so that what is applied is what was shown.
    pub async fn pin_table(&mut self) -> Result<Loaded, Failure> {
        let loaded = match self.engine.load(Freshness::Now, Deadline::distant()).await {
            Ok(loaded) => loaded,
            Err(error) => return Err(self.table_failure(error).await),
        };
        if loaded.table.snapshot_policies.iter().flatten().any(|policy| policy.execution_role_arn.is_none()) {
            self.find_dlm_role().await;
        }
        Ok(self.engine.table.insert(loaded).clone())
    }

    /// Without a stack to ask, a policy that exists keeps its role, and a new one fails and says why.
    pub async fn find_dlm_role(&mut self) {
        if let (None, Some(aws)) = (&self.engine.settings.dlm_role, &self.aws) {
            let stack = Stack::read(&aws.config, &self.stack).await.ok();
            self.engine.settings.dlm_role = stack.and_then(|stack| stack.output("DlmRoleArn").ok().map(Into::into));
        }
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
    pub async fn stored(&self) -> Result<(Source, i64), TableError> {
        let (account, name) = (&*self.engine.account, &self.engine.settings.rules_parameter);
        let parameter = store::read(account, name, Deadline::distant()).await?;
        Ok((
            Source::new(name, &store::resolve(account, name, &parameter.value, Deadline::distant()).await?),
            parameter.version,
        ))
    }
}
