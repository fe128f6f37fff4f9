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
        let ["arn", partition, service, region, account_id, resource] = text.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self { partition, service, region, account_id, resource })
    }

    pub fn is_in(&self, place: &Place) -> bool {
        self.region == place.region && self.account_id == place.account_id
    }
}
