//! The value of one `--in` flag.

use std::str::FromStr;

use crate::model::{Within, is_region};

#[derive(Clone)]
pub enum WithinFlag {
    Id(Within),
    Name { name: String, region: Option<String> },
}

impl FromStr for WithinFlag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let first_part = text.split('/').next().unwrap_or_default();
        if first_part.chars().all(|c| c.is_ascii_digit() || c == '-') {
            return text.parse().map(Self::Id);
        }
        Ok(match text.rsplit_once('/').filter(|(_, region)| is_region(region)) {
            Some((name, region)) => Self::Name { name: name.into(), region: Some(region.into()) },
            None => Self::Name { name: text.into(), region: None },
        })
    }
}
