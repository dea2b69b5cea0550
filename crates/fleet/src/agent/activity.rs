//! An activity's three calls to Temporal.

use std::time::Duration;

use sealift_core::ErrorKind;
use sealift_engine::Stop;
use temporalio_client::tonic::{Code, Request, Status};
use temporalio_client::{Client, NamespacedClient};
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

    pub async fn heartbeat(
        &self,
        beat: Beat,
    ) -> Result<RecordActivityTaskHeartbeatResponse, Status> {
        let heartbeat = RecordActivityTaskHeartbeatRequest {
            namespace: self.client.namespace(),
            task_token: self.token.clone(),
            identity: self.client.identity(),
            details: pack(&self.client, &self.address.on(beat)).await,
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
        if self.respond(outcomes).await.is_err_and(|status| is_too_large(&status)) {
            self.fail_as_too_large().await;
        }
    }

    /// Ends the operation, since another agent would come to the same message.
    pub async fn fail_as_too_large(&self) {
        let problem = "an agent's progress is too large for Temporal to take; \
                       give the job fewer prefixes or exclusions, or run it without agents";
        let stop = Stop::Failed(ErrorKind::TooLarge.because(problem));
        self.respond(vec![Outcome::Halted(stop.into())]).await.ok();
    }

    /// Tries for as long as waiting may help.
    async fn respond(&self, outcomes: Vec<Outcome>) -> Result<(), Status> {
        let completion = RespondActivityTaskCompletedRequest {
            namespace: self.client.namespace(),
            task_token: self.token.clone(),
            identity: self.client.identity(),
            result: pack(&self.client, &self.address.on(outcomes)).await,
            ..Default::default()
        };
        let mut service = self.client.connection().workflow_service();
        let is_final = |status: &Status| {
            matches!(status.code(), Code::NotFound | Code::InvalidArgument) || is_too_large(status)
        };
        loop {
            let call = within(CALL_TIMEOUT, completion.clone());
            match service.respond_activity_task_completed(call).await {
                Err(status) if !is_final(&status) => sleep(RETRY_PAUSE).await,
                reply => return reply.map(drop),
            }
        }
    }
}

/// Only its words tell this refusal from that of a busy server.
pub(super) fn is_too_large(status: &Status) -> bool {
    status.code() == Code::ResourceExhausted && status.message().contains("larger than max")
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
    use crate::task::Trail;
    use crate::temporal::Temporal;

    #[tokio::test]
    #[ignore = "needs Temporal"]
    async fn a_message_that_is_too_large_is_not_sent_for_ever() {
        let server = TemporalServer::start(&[]);
        let temporal = Temporal { address: server.address(), tls: None, api_key: None };
        let client = temporal.connect("default", "test", Keys::Service([1; 32])).await.unwrap();
        let address = Address { pool: "nas".into(), operation: "one".into(), task: 0 };
        let activity = Activity { client, token: b"unknown".into(), address };
        let huge = || vec![Outcome::Halted(Stop::Refused("x".repeat(5 << 20)).into())];

        let beat = Beat { trail: Trail { outcomes: huge(), checkpoint: None }, ..Beat::default() };
        assert!(is_too_large(&activity.heartbeat(beat).await.unwrap_err()));
        let lease = Lease::new(Default::default(), None);
        let both = async {
            activity.complete(huge()).await;
            tokio::join!(lease.end_task(huge().remove(0)), lease.keep(&activity, Beat::default)).0
        };
        assert!(timeout(Duration::from_secs(60), both).await.unwrap().is_err());
    }
}
