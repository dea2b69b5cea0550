//! Refusals that come before any operation: wrong region, wrong time, no payer.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::Call;
use crate::WrongRegion;
use crate::reply::{Refusal, Reply};

const MAX_SKEW: SignedDuration = SignedDuration::from_mins(15);

pub(super) fn refusal(call: &Call) -> Option<Reply> {
    wrong_region(call).or_else(|| wrong_time(call).or_else(|| no_payer(call)).map(Reply::from))
}

fn wrong_region(call: &Call) -> Option<Reply> {
    let region = &call.config.region;
    let signed = call.request.region().filter(|signed| signed != region)?;
    let message = format!("the region '{signed}' is wrong; expecting '{region}'");
    let refusal = match call.config.wrong_region {
        WrongRegion::Accepted => return None,
        WrongRegion::Redirected => Refusal::new(301, "PermanentRedirect", message),
        WrongRegion::Malformed => {
            Refusal::new(400, "AuthorizationHeaderMalformed", message).detail("Region", region)
        }
    };
    Some(Reply::from(refusal).with("x-amz-bucket-region", region))
}

fn wrong_time(call: &Call) -> Option<Refusal> {
    let text = call.request.header("x-amz-date")?;
    let signed = Offset::UTC.to_timestamp(DateTime::strptime("%Y%m%dT%H%M%SZ", text).ok()?).ok()?;
    let now = call.config.now();
    (now.duration_since(signed).abs() > MAX_SKEW).then(|| {
        Refusal::new(403, "RequestTimeTooSkewed", "the request's time is too far from the server's")
            .detail("RequestTime", text)
            .detail("ServerTime", now)
            .detail("MaxAllowedSkewMilliseconds", MAX_SKEW.as_millis())
    })
}

fn no_payer(call: &Call) -> Option<Refusal> {
    let pays = || call.request.header("x-amz-request-payer") == Some("requester");
    (call.config.requester_pays && !pays())
        .then(|| Refusal::new(403, "AccessDenied", "Access Denied"))
}
