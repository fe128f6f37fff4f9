//! Amazon Resource Names.

use super::Place;

#[derive(Clone, Copy)]
pub struct Arn<'a> {
    pub partition: &'a str,
    pub service: &'a str,
    pub region: &'a str,
    pub account_id: &'a str,
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.strip_prefix("arn:")?.splitn(5, ':');
        let mut next = || parts.next();
        Some(Self { partition: next()?, service: next()?, region: next()?, account_id: next()?, resource: next()? })
    }

    pub fn is_in(&self, place: &Place) -> bool {
        self.region == place.region && self.account_id == place.account_id
    }
}
