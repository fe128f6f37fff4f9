//! The Systems Manager calls that read and tag hybrid nodes (managed instances outside EC2).

use async_trait::async_trait;
use aws_sdk_ssm::types::ResourceTypeForTagging::ManagedInstance;
use aws_sdk_ssm::types::{
    DescribeActivationsFilter, DescribeActivationsFilterKeys, InstanceInformation, InstanceInformationStringFilter, Tag,
};

use super::call_names::{self, CallName};
use super::errors::Called;
use super::{Aws, non_empty};
use crate::calls::{CallResult, Page};
use crate::kinds::nodes;
use crate::kinds::nodes::{Activation, BATCH, NodeFilter, NodeId, NodeInfo};
use crate::model::Tags;
use crate::rules::TagWrite;

fn node(info: InstanceInformation) -> Option<(NodeId, NodeInfo)> {
    let id = NodeId::parse(info.instance_id.as_deref()?)?;
    let info = NodeInfo {
        name: non_empty(info.name),
        activation_id: non_empty(info.activation_id),
        iam_role: non_empty(info.iam_role),
        source_type: non_empty(info.source_type.map(|kind| kind.as_str().into())),
        computer_name: non_empty(info.computer_name),
        ip_address: non_empty(info.ip_address),
        platform_type: non_empty(info.platform_type.map(|kind| kind.as_str().into())),
        platform_name: non_empty(info.platform_name),
        platform_version: non_empty(info.platform_version),
        registered: info.registration_date.as_ref().and_then(super::to_chrono),
    };
    Some((id, info))
}

#[async_trait(?Send)]
impl nodes::Reads for Aws {
    async fn describe_nodes(
        &self,
        filter: NodeFilter<'_>,
        cursor: Option<String>,
    ) -> CallResult<Page<(NodeId, NodeInfo)>> {
        const CALL: CallName = call_names::SSM_DESCRIBE_INSTANCE_INFORMATION;
        let (key, values) = match filter {
            NodeFilter::All => ("ResourceType", vec!["ManagedInstance".into()]),
            NodeFilter::Ids(ids) => ("InstanceIds", ids.iter().map(ToString::to_string).collect()),
            NodeFilter::Activation(id) => ("ActivationIds", vec![id.into()]),
        };
        let filter =
            InstanceInformationStringFilter::builder().key(key).set_values(Some(values)).build().called(CALL)?;
        let call =
            self.ssm().describe_instance_information().filters(filter).max_results(BATCH as i32).set_next_token(cursor);
        let reply = call.send().await.called(CALL)?;
        let items = reply.instance_information_list.into_iter().flatten().filter_map(node).collect();
        Ok(Page { items, next: non_empty(reply.next_token) })
    }

    async fn describe_activations(
        &self,
        ids: &[String],
        cursor: Option<String>,
    ) -> CallResult<Page<(String, Activation)>> {
        let filter = DescribeActivationsFilter::builder().filter_key(DescribeActivationsFilterKeys::ActivationIds);
        let call = self.ssm().describe_activations().filters(filter.set_filter_values(Some(ids.into())).build());
        let reply = call
            .max_results(BATCH as i32)
            .set_next_token(cursor)
            .send()
            .await
            .called(call_names::SSM_DESCRIBE_ACTIVATIONS)?;
        let items = reply.activation_list.into_iter().flatten().filter_map(|found| {
            let activation =
                Activation { name: non_empty(found.default_instance_name), description: non_empty(found.description) };
            Some((found.activation_id?, activation))
        });
        Ok(Page { items: items.collect(), next: non_empty(reply.next_token) })
    }

    async fn node_tags(&self, id: &str) -> CallResult<Tags> {
        let call = self.ssm().list_tags_for_resource().resource_type(ManagedInstance).resource_id(id);
        let reply = call.send().await.called(call_names::SSM_LIST_TAGS_FOR_RESOURCE)?;
        Ok(reply.tag_list.into_iter().flatten().map(|tag| (tag.key, tag.value)).collect())
    }
}

#[async_trait(?Send)]
impl nodes::Writes for Aws {
    async fn retag_node(&self, id: &str, write: &TagWrite) -> CallResult<()> {
        match write {
            TagWrite::Remove(keys) => {
                let call = self.ssm().remove_tags_from_resource().resource_type(ManagedInstance).resource_id(id);
                call.set_tag_keys(Some(keys.keys().cloned().collect()))
                    .send()
                    .await
                    .called(call_names::SSM_REMOVE_TAGS_FROM_RESOURCE)
                    .map(drop)
            }
            TagWrite::Set(tags) => {
                const CALL: CallName = call_names::SSM_ADD_TAGS_TO_RESOURCE;
                let tags = tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build());
                let call = self.ssm().add_tags_to_resource().resource_type(ManagedInstance).resource_id(id);
                call.set_tags(Some(tags.collect::<Result<_, _>>().called(CALL)?)).send().await.called(CALL).map(drop)
            }
        }
    }
}
