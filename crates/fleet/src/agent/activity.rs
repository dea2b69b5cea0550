//! An activity's three calls to Temporal.

use std::time::Duration;

use prost::Message;
use sealift_core::ErrorKind;
use sealift_engine::Stop;
use temporalio_client::tonic::{Code, Request, Status};
use temporalio_client::{Client, NamespacedClient};
use temporalio_common::protos::temporal::api::common::v1::Payloads;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    PollActivityTaskQueueRequest, RecordActivityTaskHeartbeatRequest,
    RecordActivityTaskHeartbeatResponse, RespondActivityTaskCompletedRequest,
};
use tokio::time::sleep;

use super::RETRY_PAUSE;
use crate::task::{Address, Beat, Errand, Letter, Outcome};
use crate::temporal::{pack, unpack};

const CALL_TIMEOUT: Duration = Duration::from_secs(4);
/// Temporal's default limit on a heartbeat's details and on a result.
const LARGEST_PAYLOAD: usize = 2 << 20;

#[derive(Clone)]
pub(super) struct Activity {
    client: Client,
    token: Vec<u8>,
    address: Address,
}

impl Activity {
    /// Waits for a task, for a little less than `patience`.
    pub async fn poll(
        client: &Client,
        queue: &str,
        patience: Duration,
    ) -> Result<Option<(Self, Errand)>, Status> {
        let poll = PollActivityTaskQueueRequest {
            namespace: client.namespace(),
            task_queue: Some(TaskQueue { name: queue.into(), ..TaskQueue::default() }),
            identity: client.identity(),
            ..Default::default()
        };
        let mut service = client.connection().workflow_service();
        let reply = service.poll_activity_task_queue(within(patience, poll)).await?.into_inner();
        if reply.task_token.is_empty() {
            return Ok(None);
        }
        let letter = unpack::<Letter<Errand>>(&client.options().data_converter, reply.input).await;
        let Some(Letter { address, body }) = letter.filter(|it| it.address.is_served_by(queue))
        else {
            tracing::warn!("{queue} held a task that the service did not put there");
            return Ok(None);
        };
        Ok(Some((Self { client: client.clone(), token: reply.task_token, address }, body)))
    }

    /// Fails as `OutOfRange` if Temporal would never take it.
    pub async fn heartbeat(
        &self,
        beat: Beat,
    ) -> Result<RecordActivityTaskHeartbeatResponse, Status> {
        let details = pack(&self.client, &self.address.on(beat)).await;
        if is_too_large(details.as_ref()) {
            return Err(Status::out_of_range("the heartbeat is too large"));
        }
        let heartbeat = RecordActivityTaskHeartbeatRequest {
            namespace: self.client.namespace(),
            task_token: self.token.clone(),
            identity: self.client.identity(),
            details,
            ..Default::default()
        };
        let mut service = self.client.connection().workflow_service();
        Ok(service
            .record_activity_task_heartbeat(within(CALL_TIMEOUT, heartbeat))
            .await?
            .into_inner())
    }

    /// Returns once Temporal has the outcomes, or will never take them.
    pub async fn complete(&self, outcomes: Vec<Outcome>) {
        let completion = RespondActivityTaskCompletedRequest {
            namespace: self.client.namespace(),
            task_token: self.token.clone(),
            identity: self.client.identity(),
            result: self.result(outcomes).await,
            ..Default::default()
        };
        let mut service = self.client.connection().workflow_service();
        while let Err(status) =
            service.respond_activity_task_completed(within(CALL_TIMEOUT, completion.clone())).await
            && !matches!(status.code(), Code::NotFound | Code::InvalidArgument)
        {
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn result(&self, outcomes: Vec<Outcome>) -> Option<Payloads> {
        match pack(&self.client, &self.address.on(outcomes)).await {
            result if !is_too_large(result.as_ref()) => result,
            _ => pack(&self.client, &self.address.on(vec![too_large()])).await,
        }
    }
}

fn is_too_large(payloads: Option<&Payloads>) -> bool {
    payloads.is_some_and(|payloads| payloads.encoded_len() > LARGEST_PAYLOAD)
}

/// Ends the operation, since another agent would come to the same message.
pub(super) fn too_large() -> Outcome {
    let problem = "an agent's progress is over the 2 MiB that Temporal takes; \
                   give the job fewer prefixes or exclusions, or run it without agents";
    Outcome::Halted(Stop::Failed(ErrorKind::TooLarge.because(problem)).into())
}

fn within<T>(timeout: Duration, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(timeout);
    request
}

#[cfg(test)]
mod tests {
    use sealift_testkit::servers::TemporalServer;
    use tokio::time::timeout;

    use super::*;
    use crate::agent::lease::Lease;
    use crate::codec::Keys;
    use crate::tally::Halt;
    use crate::temporal::Temporal;

    #[tokio::test]
    #[ignore = "needs Temporal"]
    async fn a_message_that_is_too_large_becomes_a_failure() {
        let server = TemporalServer::start(&[]);
        let temporal = Temporal { address: server.address(), tls: None, api_key: None };
        let client = temporal.connect("default", "test", Keys::Service([1; 32])).await.unwrap();
        let address = Address { pool: "nas".into(), operation: "one".into(), task: 0 };
        let activity = Activity { client, token: b"unknown".into(), address };
        let of_len = |len| Outcome::Halted(Halt::Refused("x".repeat(len)));

        let converter = &activity.client.options().data_converter;
        for (len, fits) in [(1 << 20, true), (3 << 20, false)] {
            let result = activity.result(vec![of_len(len)]).await;
            let sent = unpack::<Letter<Vec<Outcome>>>(converter, result).await.unwrap().body;
            match &sent[..] {
                [Outcome::Halted(Halt::Refused(_))] => assert!(fits),
                [Outcome::Halted(Halt::Failed { message, .. })] => {
                    assert!(!fits && message.contains("2 MiB"));
                }
                _ => panic!("another outcome"),
            }
        }
        let lease = Lease::new(Default::default(), None);
        let saving = async {
            tokio::join!(lease.end_task(of_len(5 << 20)), lease.keep(&activity, Beat::default)).0
        };
        assert!(timeout(Duration::from_secs(60), saving).await.unwrap().is_err());
    }
}
