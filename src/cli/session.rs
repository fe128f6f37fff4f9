//! From flags and variables to an account and a table.

use std::rc::Rc;

use aws_config::meta::region::RegionProviderChain;
use aws_config::{Region, SdkConfig};
use aws_credential_types::provider::ProvideCredentials;

use super::args::Flags;
use super::files::Source;
use super::output::Failure;
use crate::aws::{self, Aws};
use crate::calls::Deadline;
use crate::document::Limits;
use crate::engine::{Engine, Settings, variable};
use crate::offline::{AccountFile, DEMO_ACCOUNT, DEMO_TABLE, Offline};
use crate::store::{self, TableError};
use crate::table::Table;

pub struct Options {
    pub flags: Flags,
    pub settings: Settings,
}

pub struct Session {
    pub engine: Engine,
    pub offline: Option<Rc<Offline>>,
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
        if !self.is_offline() {
            return Ok(Session {
                engine: Engine::new(Rc::new(self.aws().await?), self.settings.clone(), table),
                offline: None,
            });
        }
        let source = match &self.flags.offline {
            Some(path) => Source::read(path, Limits::GENERATED)?,
            None => Source::new("examples/account.yaml", DEMO_ACCOUNT),
        };
        let file = AccountFile::parse(&source.text).map_err(|mistakes| source.refuse(&mistakes))?;
        let offline = Offline::new(AccountFile { region: self.flags.region.clone().unwrap_or(file.region), ..file });
        Ok(Session { engine: offline.engine(self.settings.clone(), table), offline: Some(offline) })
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
                aws_config::provider_config::ProviderConfig::without_region().with_http_client(aws::http_client());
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
            Ok(caller) => Aws::new(config, &caller).map_err(Failure::Message),
            Err(error) => Err(credentials_failure(&config).await.unwrap_or_else(|| error.into())),
        }
    }
}

async fn credentials_failure(config: &SdkConfig) -> Option<Failure> {
    use aws_credential_types::provider::error::CredentialsError::CredentialsNotLoaded;
    let cause = match config.credentials_provider()?.provide_credentials().await.err()? {
        CredentialsNotLoaded(_) => "no AWS credentials were found".into(),
        other => format!("the AWS credentials cannot be used ({})", aws::errors::causes(&other)),
    };
    Some(Failure::message(format!("{cause}; pass --profile, run `aws sso login`, or try --demo")))
}

impl Session {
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
