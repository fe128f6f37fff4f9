//! Lists and downloads S3 objects, for a bill that is read from its bucket.

use std::io::Write;

use futures_util::{StreamExt, stream};

use crate::aws::errors::Called;
use crate::aws::{Aws, non_empty};
use crate::calls::{CallError, CallResult, Deadline, Fault, Page};

/// Every call has ten seconds, so an object is fetched in pieces that a slow connection can finish in that time.
const PIECE: u64 = 2 << 20;
const PIECES_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Object {
    pub bucket: String,
    region: String,
    pub key: String,
    pub size: u64,
    e_tag: Option<String>,
}

impl Aws {
    pub async fn objects(&self, bucket: &str, prefix: &str) -> CallResult<Vec<Object>> {
        const CALL: &str = "s3:ListObjectsV2";
        let region = &self.region_of(bucket).await;
        let page = |cursor| async move {
            let call = self.s3(region).list_objects_v2().bucket(bucket).prefix(prefix).set_continuation_token(cursor);
            let reply = call.send().await.called(CALL)?;
            let object = |listed: aws_sdk_s3::types::Object| {
                let size = u64::try_from(listed.size?).ok()?;
                Some(Object {
                    bucket: bucket.into(),
                    region: region.clone(),
                    key: listed.key?,
                    size,
                    e_tag: listed.e_tag,
                })
            };
            let next = non_empty(reply.next_continuation_token);
            let items: Option<_> = reply.contents.unwrap_or_default().into_iter().map(object).collect();
            let is_whole = reply.is_truncated == Some(next.is_some());
            Ok(Page { items: items.filter(|_| is_whole).ok_or_else(|| crate::aws::client::damaged(CALL))?, next })
        };
        Deadline::distant().all_pages(page).await
    }

    /// S3 names a bucket's region in a header, even when it refuses the request.
    async fn region_of(&self, bucket: &str) -> String {
        let region = match self.s3(&self.place.region).head_bucket().bucket(bucket).send().await {
            Ok(reply) => reply.bucket_region,
            Err(error) => {
                error.raw_response().and_then(|reply| reply.headers().get("x-amz-bucket-region")).map(Into::into)
            }
        };
        region.filter(|region| crate::model::is_region(region)).unwrap_or_else(|| self.place.region.clone())
    }

    /// Writes the object to `out`. It fails if the object has been replaced since it was listed.
    pub async fn download(&self, object: &Object, out: &mut impl Write, advance: impl Fn(u64)) -> CallResult<()> {
        const CALL: &str = "s3:GetObject";
        let piece = async |start: u64| {
            let end = object.size.min(start + PIECE);
            let call = self.s3(&object.region).get_object().bucket(&object.bucket).key(&object.key);
            let call = call.range(format!("bytes={start}-{}", end - 1)).set_if_match(object.e_tag.clone());
            let body = call.send().await.called(CALL)?.body.collect().await.ok().map(|body| body.into_bytes());
            body.filter(|bytes| bytes.len() as u64 == end - start).ok_or_else(|| crate::aws::client::damaged(CALL))
        };
        let piece = &piece;
        let starts = stream::iter((0..object.size).step_by(PIECE as usize));
        let mut pieces = starts.map(|start| Deadline::distant().retry(move || piece(start))).buffered(PIECES_AT_ONCE);
        while let Some(bytes) = pieces.next().await.transpose()? {
            let cannot_write =
                |error| format!("the temporary copy cannot be written ({error}); set TMPDIR to a larger disk");
            out.write_all(&bytes).map_err(|error| CallError::new(CALL, Fault::Invalid, cannot_write(error)))?;
            advance(bytes.len() as u64);
        }
        Ok(())
    }
}
